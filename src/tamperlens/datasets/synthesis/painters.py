"""Learned fill. A painter is a small generative network that turns a blurred hint into sharp, invented detail.

`recipes/painter.py` trains one. It need not be a good artist to leave what any generator leaves: detail that no lens
drew, without the photo's grain and JPEG history.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from tamperlens.datasets.synthesis.history import to_uint8
from tamperlens.errors import UsageError
from tamperlens.runtime.session import open_session
from tamperlens.runtime.user_cache import user_cache
from tamperlens.traces.cells import pad_to

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

STRIDE = 16
NO_HINT = 32.0
"""The `coarseness` of a hint that only continues the hole's border."""
_MOST_PIXELS = 400 * 400  # a larger hole is painted small and enlarged, as editors do too
_CONTEXT = 24


def paint(
    pixels: np.ndarray, hint: np.ndarray, mask: np.ndarray, coarseness: float, rng: np.random.Generator
) -> np.ndarray:
    """Fill the mask from `hint`, of which the painter sees one pixel in every `coarseness` each way."""
    x, y, width, height = cv2.boundingRect(mask)
    box = np.s_[max(0, y - _CONTEXT) : y + height + _CONTEXT, max(0, x - _CONTEXT) : x + width + _CONTEXT]
    size = mask[box].shape[::-1]
    shrink = max(rng.uniform(1, 2) if rng.random() < 0.2 else 1, np.sqrt(mask[box].size / _MOST_PIXELS))
    known, rough, hole = (_shrunk(layer[box], shrink) for layer in (pixels, hint, mask))
    if coarseness < NO_HINT:
        rough = cv2.resize(_shrunk(rough, coarseness), hole.shape[::-1], interpolation=cv2.INTER_CUBIC)
    level = np.full(hole.shape, np.log(coarseness) / np.log(NO_HINT))
    canvas = np.where(hole[..., None], rough, known) / 127.5 - 1
    layers = pad_to(np.dstack([canvas, hole, rng.standard_normal(hole.shape), level]).astype(np.float32), STRIDE)
    painter = _session((graphs := painter_graphs())[rng.integers(len(graphs))])
    drawn = painter.run(None, {"canvas": layers.transpose(2, 0, 1)[None].copy()})[0][0].transpose(1, 2, 0)
    painted = pixels.copy()
    drawn = to_uint8(127.5 * (drawn[: hole.shape[0], : hole.shape[1]] + 1))
    painted[box] = cv2.resize(drawn, size, interpolation=cv2.INTER_CUBIC)
    return painted


def _shrunk(layer: np.ndarray, factor: float) -> np.ndarray:
    return cv2.resize(
        layer, [max(1, round(side / factor)) for side in layer.shape[1::-1]], interpolation=cv2.INTER_AREA
    )


def painter_graphs() -> list[Path]:
    if not (graphs := sorted((folder := user_cache() / "painters").glob("*.onnx"))):
        raise UsageError(f"Learned fill needs a painter in {folder}: train one with recipes/painter.py.")
    return graphs


@cache
def _session(graph: Path) -> InferenceSession:
    return open_session(graph, 1)
