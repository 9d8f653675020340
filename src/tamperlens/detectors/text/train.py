"""Trains and exports the text network, on crops of sheets or of whole pages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tamperlens.detectors.text.inputs import GRAPH_FILE, STRIDE, planes_of
from tamperlens.detectors.text.network import TextNetwork
from tamperlens.photo import Photo
from tamperlens.traces.cells import CELL, pool
from tamperlens.training.half_storage import store_weights_as_float16
from tamperlens.training.onnx_export import check_onnx, export_onnx
from tamperlens.training.task import Batch, Example, Task

_KEPT, _CROP = (320, 512), (128, 192)


@dataclass(frozen=True)
class TextSettings:
    width: int = 64
    jpeg_share: float = 0.55
    """Of crops that are saved once more, as JPEG."""


class TextTask(Task):
    Settings = TextSettings
    storage = "int8"

    def __init__(self, settings: TextSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = TextNetwork(settings.width)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def cache_key(self) -> str:
        return str(_KEPT)

    def prepare(self, photo: Photo, mask: np.ndarray) -> Example:
        """A page is cut down to a sheet around an edit; a smaller one is mirrored to fill it."""
        grow = [(0, max(0, kept - side)) for kept, side in zip(_KEPT, mask.shape, strict=True)]
        pixels, mask = np.pad(photo.stored, (*grow, (0, 0)), "symmetric"), np.pad(mask, grow, "symmetric")
        window = _window(mask, _KEPT, np.random.default_rng(0), 1)
        return {"pixels": pixels[window], "mask": pool(np.float32(mask[window]))[None]}

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        shares = example["mask"][0]
        rows, columns = _window(shares > 0, (_CROP[0] // CELL, _CROP[1] // CELL), rng, 0.75, 1)
        pixels = example["pixels"][CELL * rows.start : CELL * rows.stop, CELL * columns.start : CELL * columns.stop]
        shares = shares[rows, columns]
        for axis in np.flatnonzero(rng.random(2) < (0.2, 0.3)).tolist():
            pixels, shares = cv2.flip(pixels, axis), np.flip(shares, axis)
        if rng.random() < 0.2:
            pixels = pixels[..., rng.permutation(3)]
        if rng.random() < 0.06:
            pixels = 255 - pixels
        if rng.random() < self.settings.jpeg_share:
            quality = int(rng.triangular(60, 92, 101))
            file = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            pixels = cv2.imdecode(file, cv2.IMREAD_COLOR_RGB)
        return {"pixels": pixels, "mask": shares[None]}

    def augment_batch(self, batch: Batch) -> Batch:
        if torch.rand(()) < 0.1:  # pages that were scanned on their side
            return {"pixels": batch["pixels"].transpose(1, 2).contiguous(), "mask": batch["mask"].mT}
        return batch

    def logits(self, batch: Batch) -> Tensor:
        planes = np.stack([planes_of(pixels) for pixels in batch["pixels"].cpu().numpy()])
        return self.network(torch.from_numpy(planes).to(batch["pixels"].device))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """A page is judged by its peak, so the worst false cell of each crop has a term of its own."""
        logits, mask = self.logits(batch).float(), batch["mask"]
        clean = functional.max_pool2d(mask, 5, 1, 2) == 0
        return {
            "cells": functional.binary_cross_entropy_with_logits(logits, mask, pos_weight=mask.new_tensor(2.0)),
            "peak": 0.04 * (functional.softplus(logits) * clean).amax((1, 2, 3)).mean(),
        }

    @torch.no_grad()
    def export(self, folder: Path) -> dict[str, Any]:
        noise = np.random.default_rng(0).integers(0, 256, (5 * STRIDE, 7 * STRIDE, 3), np.uint8)
        example, other = ({"planes": torch.from_numpy(planes_of(noise[skip:, skip:]))[None]} for skip in (0, STRIDE))
        export_onnx(self.network, example, ["logits"], folder / GRAPH_FILE, {"planes": {1: "height", 2: "width"}})
        check_onnx(self.network, other, folder / GRAPH_FILE)
        store_weights_as_float16(folder / GRAPH_FILE)
        return {"traces": []}


def _window(
    mask: np.ndarray, size: tuple[int, int], rng: np.random.Generator, on_edit: float, grid: int = CELL
) -> tuple[slice, slice]:
    """With the chance `on_edit`, a window that holds a point of the mask. Its corner lies on the grid."""
    room = np.subtract(mask.shape, size)
    corner = rng.integers(room + 1)
    if mask.any() and rng.random() < on_edit:
        corner = np.clip(rng.choice(np.argwhere(mask)) - rng.uniform(0.15, 0.85, 2) * size, 0, room)
    top, left = (corner // grid * grid).astype(int).tolist()
    return slice(top, top + size[0]), slice(left, left + size[1])
