"""Runs the fusion head's two graphs, and the scout's, on one picture of moderate size."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.detectors.fusion.inputs import head_inputs, scout_inputs
from tamperlens.runtime.session import open_session
from tamperlens.traces.maps import TraceMaps

COARSE_FILE, REFINE_FILE, SCOUT_FILE = "draft.onnx", "review.onnx", "scout.onnx"


class HeadOutput(NamedTuple):
    """Both maps cover the picture as padded to whole cells."""

    logits: np.ndarray
    """One per 2×2 pixels."""
    confidence: np.ndarray
    """One per cell."""


class HeadRunner:
    def __init__(self, folder: Path, boldness: float, threads: int, device: str) -> None:
        self._coarse, self._refine = (
            open_session(folder / file, threads, device) for file in (COARSE_FILE, REFINE_FILE)
        )
        self._no_features = np.zeros((16, 16, self._coarse.get_inputs()[-1].shape[-1]), np.int8)
        self._boldness = boldness

    def __call__(self, pixels: np.ndarray, traces: TraceMaps, features: np.ndarray) -> HeadOutput:
        logits, confidence = self._refine.run(None, self._run_coarse(pixels, traces, features))
        return HeadOutput(logits[0, 0] + self._boldness, confidence[0, 0])

    def screen(self, pixels: np.ndarray, traces: TraceMaps) -> np.ndarray:
        """A quick logit for each cell: the coarse stage, without the backbone."""
        return cv2.blur(self._run_coarse(pixels, traces, self._no_features)["suspicion"][0, 0], (5, 5))

    def _run_coarse(self, pixels: np.ndarray, traces: TraceMaps, features: np.ndarray) -> dict[str, np.ndarray]:
        """All that the refinement reads."""
        arrays = (*head_inputs(pixels, traces).values(), features)
        batch = {given.name: array[None] for given, array in zip(self._coarse.get_inputs(), arrays, strict=True)}
        names = [output.name for output in self._coarse.get_outputs()]
        outputs = dict(zip(names, self._coarse.run(names, batch), strict=True))
        return outputs | {name: batch[name] for name in ("traces", "partner")}


class ScoutRunner:
    def __init__(self, folder: Path, device: str) -> None:
        self._session = open_session(folder / SCOUT_FILE, 1, device)  # its layers are too small to share out

    def __call__(self, pixels: np.ndarray, traces: TraceMaps) -> np.ndarray:
        """A rough logit for each cell."""
        batch = {name: array[None] for name, array in scout_inputs(pixels, traces).items()}
        return cv2.blur(self._session.run(None, batch)[0][0, 0], (5, 5))
