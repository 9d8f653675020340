"""What the fusion head reads. Training and inference both build it here."""

from pathlib import Path

import cv2
import numpy as np

from tamperlens.runtime.session import open_session
from tamperlens.traces.cells import CELL, pad_to
from tamperlens.traces.clones import partners
from tamperlens.traces.maps import TraceMaps

BACKBONE_FILE = "backbone.onnx"
PATCH = 14


def backbone_view(pixels: np.ndarray, tokens: int) -> np.ndarray:
    """The picture at about so many patches, in its own proportions."""
    aspect = np.sqrt(np.clip(pixels.shape[1] / pixels.shape[0], 1 / 16, 16))
    size = [PATCH * round(np.sqrt(tokens) * stretch) for stretch in (aspect, 1 / aspect)]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC)


class BackboneRunner:
    def __init__(self, graph: Path, tokens: int, threads: int, device: str = "cpu") -> None:
        self._session, self._tokens = open_session(graph, threads, device), tokens

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 (H, W, 3) to int8 (h, w, channels), on a grid of about `tokens` that keeps the photo's proportions."""
        view = backbone_view(pixels, self._tokens)
        features = self._session.run(None, {"view": view.transpose(2, 0, 1)[None].astype(np.float32, order="C")})[0]
        return np.rint(features[0]).astype(np.int8)


def head_inputs(pixels: np.ndarray, traces: TraceMaps) -> dict[str, np.ndarray]:
    """One example, without a batch axis. `partner` is a flat index: a cell's own if its match is out of frame."""
    rows, columns = traces.shape
    x, y = np.rint(partners(traces.maps["clone"])).astype(np.int64).transpose(2, 0, 1)
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    pairs = _residual(pad_to(pixels)).reshape(rows * CELL, -1, 6)
    return {
        "residual": np.concatenate([pairs[0::2], pairs[1::2]], axis=2),  # each 2×2 square's colours
        "traces": np.stack(traces.planes(), axis=2, dtype=np.float16),
        "partner": np.where(inside, y * columns + x, np.arange(rows * columns).reshape(rows, columns)),
    }


def scout_inputs(pixels: np.ndarray, traces: TraceMaps) -> dict[str, np.ndarray]:
    """A part of the head's inputs, with the channels first: the green residual, and the traces."""
    green = _residual(pad_to(cv2.extractChannel(pixels, 1)))
    squares = np.stack([green[row::2, column::2] for row in range(2) for column in range(2)])
    return {"green": squares, "planes": np.stack(traces.planes(), dtype=np.float32)}


def _residual(pixels: np.ndarray) -> np.ndarray:
    """int8: each pixel less its surroundings, squashed.

    Seams and noise are a few grey levels high, so that without the high pass and the squashing, content drowns them.
    """
    kernel = np.full((3, 3), -2 / 9, np.float32)
    kernel[1, 1] += 2
    levels = (np.arange(256) - 128) / 8
    return cv2.LUT(cv2.filter2D(pixels, -1, kernel, delta=128), np.int8(127 * levels / (1 + np.abs(levels))))
