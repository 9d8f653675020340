"""Runs a network that sees the whole photo shrunk to a square, as both papers' do."""

from pathlib import Path

import cv2
import numpy as np

from tamperlens.detectors.prediction import Prediction, to_heatmap
from tamperlens.photo import Photo
from tamperlens.runtime.session import open_session


def square_view(pixels: np.ndarray, size: int) -> np.ndarray:
    """uint8 (H, W, 3) to float32 (3, size, size), 0..1. Training and inference both resize with this."""
    shrinks = min(pixels.shape[:2]) >= size
    view = cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return view.transpose(2, 0, 1).astype(np.float32, order="C") / 255


class WholeImagePredictor:
    """The graph takes `image` (1, 3, size, size) and gives `logits` (1, 1, h, w).

    Each further output, (1, 1, h, w) in 0..1, becomes the layer of its name.
    """

    def __init__(self, graph: Path, size: int, threads: int, device: str) -> None:
        self._session = open_session(graph, threads, device)
        self._size = size

    def __call__(self, photo: Photo) -> Prediction:
        names = [output.name for output in self._session.get_outputs()]
        outputs = self._session.run(names, {"image": square_view(photo.stored, self._size)[None]})
        maps = {name: output[0, 0] for name, output in zip(names, outputs, strict=True)}
        logits = maps.pop("logits")
        side = max(1, min(logits.shape) // 16)
        return Prediction(to_heatmap(logits, photo.stored.shape), cv2.blur(logits, (side, side)), maps)
