"""What the fusion head reads. Training and inference both build it here."""

from pathlib import Path

import cv2
import numpy as np

from tamperlens.runtime.session import open_session
from tamperlens.traces.cells import pad_to
from tamperlens.traces.maps import Traces

BACKBONE_FILE = "backbone.onnx"
PATCH = 14


class BackboneRunner:
    def __init__(self, graph: Path, tokens: int, threads: int, device: str = "cpu") -> None:
        self._session, self._tokens = open_session(graph, threads, device), tokens

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 (H, W, 3) to int8 (h, w, channels), on a grid of about `tokens` that keeps the photo's proportions."""
        aspect = np.sqrt(np.clip(pixels.shape[1] / pixels.shape[0], 1 / 16, 16))
        size = [PATCH * round(np.sqrt(self._tokens) * stretch) for stretch in (aspect, 1 / aspect)]
        shrinks = size[0] < pixels.shape[1]
        view = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
        features = self._session.run(None, {"view": view.transpose(2, 0, 1)[None].astype(np.float32, order="C")})[0]
        return np.rint(features[0]).astype(np.int8)


def head_inputs(pixels: np.ndarray, traces: Traces, features: np.ndarray) -> dict[str, np.ndarray]:
    """One example, without a batch axis. `partner` becomes a flat index: a cell's own if its twin is out of frame."""
    rows, columns = traces.maps.shape[1:]
    x, y = np.rint(traces.partner).astype(np.int64)
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    return {
        "grain": _grain(pad_to(pixels)),
        "traces": traces.maps.transpose(1, 2, 0).astype(np.float16, order="C"),
        "partner": np.where(inside, y * columns + x, np.arange(rows * columns).reshape(rows, columns)),
        "features": features,
    }


def _grain(pixels: np.ndarray) -> np.ndarray:
    """int8 (H/2, W/2, 12): each 2×2 square's colours less their surroundings, squashed.

    Seams and noise are a few grey levels high, so that without the high pass and the squashing, content drowns them.
    """
    kernel = np.full((3, 3), -2 / 9, np.float32)
    kernel[1, 1] += 2
    levels = (np.arange(256) - 128) / 8
    squashed = cv2.LUT(cv2.filter2D(pixels, -1, kernel, delta=128), np.int8(127 * levels / (1 + np.abs(levels))))
    pairs = squashed.reshape(len(pixels), -1, 6)
    return np.concatenate([pairs[0::2], pairs[1::2]], axis=2)
