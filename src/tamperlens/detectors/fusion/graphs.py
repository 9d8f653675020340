"""Runs the fusion head on one picture of moderate size."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.detectors.fusion.inputs import head_inputs
from tamperlens.runtime.session import open_session
from tamperlens.traces.cells import CELL, pool
from tamperlens.traces.clones import clone_layer
from tamperlens.traces.maps import CLONE, Traces

COARSE_FILE, REFINE_FILE = "draft.onnx", "review.onnx"
_EXACT, _EXACT_SHARE = 0.9, 0.02  # of the clone layer, and of the picture that must reach it
_MARKED = 2.0  # a logit

Feed = dict[str, np.ndarray]


class HeadOutput(NamedTuple):
    """Both maps cover the picture as padded to whole cells."""

    logits: np.ndarray
    """One per 2×2 pixels."""
    evidence: np.ndarray
    """One per cell."""


class HeadRunner:
    def __init__(self, folder: Path, boldness: float, threads: int, device: str) -> None:
        self._draft, self._review = (
            open_session(folder / file, threads, device) for file in (COARSE_FILE, REFINE_FILE)
        )
        width = next(given.shape[-1] for given in self._draft.get_inputs() if given.name == "features")
        self._no_features, self._boldness = np.zeros((16, 16, width), np.int8), boldness

    def __call__(self, pixels: np.ndarray, traces: Traces, features: np.ndarray) -> HeadOutput:
        """A second pass may redraw the mask. The evidence stays the first's, which raises fewer false alarms."""
        inputs = head_inputs(pixels, traces, features)
        draft = self._drafted(inputs)
        logits, evidence = self._reviewed(draft)
        if np.mean(clone_layer(traces.maps[CLONE]) > _EXACT) > _EXACT_SHARE:
            # A copy is a natural-looking thing, so the backbone vouches for it.
            without_backbone = self._drafted(inputs | {"features": np.zeros_like(features)})
            logits = (logits + self._reviewed(without_backbone).logits) / 2
        elif logits.max() > _MARKED:
            # With its own mask for a draft, the review settles which side of a seam is the paste.
            logits = self._reviewed(draft | {"suspicion": pool(logits, CELL // 2)[None, None]}).logits
        return HeadOutput(logits + self._boldness, evidence)

    def scout(self, pixels: np.ndarray, traces: Traces) -> np.ndarray:
        """A quick logit for each cell: the draft, from the traces and the grain alone."""
        return cv2.blur(self._drafted(head_inputs(pixels, traces, self._no_features))["suspicion"][0, 0], (5, 5))

    def _drafted(self, inputs: Feed) -> Feed:
        batch = {name: array[None] for name, array in inputs.items()}
        names = [output.name for output in self._draft.get_outputs()]
        draft = dict(zip(names, self._draft.run(names, batch), strict=True))
        return draft | {name: batch[name] for name in ("traces", "partner")}

    def _reviewed(self, draft: Feed) -> HeadOutput:
        logits, evidence = self._review.run(None, draft)
        return HeadOutput(logits[0, 0], evidence[0, 0])
