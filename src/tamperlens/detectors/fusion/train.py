"""Trains and exports the default model's head. The traces and the frozen backbone's features can be cached."""

import hashlib
import shutil
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from tamperlens.detectors.fusion.backbone import DEPTHS, Backbone
from tamperlens.detectors.fusion.graphs import COARSE_FILE, REFINE_FILE, HeadOutput
from tamperlens.detectors.fusion.inputs import BACKBONE_FILE, PATCH, BackboneRunner, head_inputs
from tamperlens.detectors.fusion.loss import fusion_losses
from tamperlens.detectors.fusion.network import Coarse, Conclusion, FusionHead
from tamperlens.errors import UsageError
from tamperlens.outputs import replacing
from tamperlens.photo import Photo
from tamperlens.runtime.card import checksum, model_folder
from tamperlens.runtime.user_cache import user_cache
from tamperlens.traces import maps
from tamperlens.traces.cells import CELL, pad_to, pool
from tamperlens.traces.clones.verification import QUARTERS
from tamperlens.training.half_storage import store_weights_as_float16
from tamperlens.training.onnx_export import check_onnx, export_onnx, quantise_matmuls
from tamperlens.training.task import Batch, Example, Task

DROPPABLE = ("history", "clones", "partners", "backbone")
_INPUTS = ("grain", "traces", "partner", "features")
_AXES = {
    "grain": {1: "height", 2: "width"},
    "fine": {2: "fine_rows", 3: "fine_columns"},
    "features": {1: "token_rows", 2: "token_columns"},
    "tokens": {2: "token_rows", 3: "token_columns"},
    **{name: {1: "rows", 2: "columns"} for name in ("traces", "partner")},
    **{name: {2: "rows", 3: "columns"} for name in ("cells", "suspicion", "seams")},
}
_SIDES = (768, 640, 576, 512, 480, 384, 256)
"""Photos are cropped to these heights and widths, so that they can share batches."""


@dataclass(frozen=True)
class FusionSettings:
    backbone: str = "facebook/dinov2-small"
    backbone_width: int = 384
    int8: bool = True
    tokens: int = 384
    width: int = 48
    context_width: int = 128
    border_weight: float = 2.0
    edit_weight: float = 3.0
    """Of edited pixels."""
    boldness: float = 1.4
    """Added to the mask's logits outside training. Real edits are subtler than synthetic ones, so the head is timid."""
    drop_features: float = 0.15
    """How often an example loses its backbone features. Without such gaps the head leans on one input."""
    drop_history: float = 0.25
    """The same for the JPEG history, which where it shows is so plain that the head would learn little else."""
    drop_clones: float = 0.07
    """The same for the clones, and for their partners."""


class FusionTask(Task):
    Settings = FusionSettings

    def __init__(self, settings: FusionSettings) -> None:
        super().__init__()
        self.settings = settings
        self.head = FusionHead(DEPTHS * settings.backbone_width, settings.width, settings.context_width)
        self.head.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def cache_key(self) -> str:
        return f"{self.settings.backbone} {self.settings.int8} {self.settings.tokens} {maps.VERSION}"

    def bucket(self, height: int, width: int) -> Hashable:
        return _crop_side(height), _crop_side(width)

    def prepare(self, photo: Photo, mask: np.ndarray) -> Example:
        """A photo is cropped around its edit, at native size, after its traces are taken from the whole."""
        height, width = mask.shape
        if min(height, width) < _SIDES[-1]:
            grow = ((0, max(0, _SIDES[-1] - height)), (0, max(0, _SIDES[-1] - width)))
            photo, mask = Photo(np.pad(photo.stored, (*grow, (0, 0)))), np.pad(mask, grow)
        x, y, columns, rows = cv2.boundingRect(mask.astype(np.uint8)) if mask.any() else (0, 0, width, height)
        crop = _crop(y + rows // 2, mask.shape[0]), _crop(x + columns // 2, mask.shape[1])
        traces = maps.compute_traces(photo).window(*(slice(part.start // CELL, part.stop // CELL) for part in crop))
        pixels = np.ascontiguousarray(photo.stored[crop])
        share = pool(pad_to(mask[crop].astype(np.float32)), 2)
        return head_inputs(pixels, traces, self._backbone(pixels)) | {"mask": share[None]}

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        for axis in np.flatnonzero(rng.random(2) < (0.25, 0.5)):
            example = _mirrored(example, int(axis))
        settings = self.settings
        chances = (settings.drop_history, settings.drop_clones, settings.drop_clones, settings.drop_features)
        example = without(example, *compress(DROPPABLE, rng.random(len(chances)) < chances))
        # Losing a few channels keeps the head from knowing the training photos by heart.
        return example | {"features": example["features"] * (rng.random(example["features"].shape[2]) > 0.1)}

    def logits(self, batch: Batch) -> Tensor:
        return self.head.conclude(*self._drafted(batch))[0] + self.settings.boldness

    def features(self, batch: Batch) -> Tensor:
        return self.head.review(*self._drafted(batch))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        drafted, weights = self._drafted(batch), (self.settings.border_weight, self.settings.edit_weight)
        return fusion_losses(*self.head.conclude(*drafted), drafted[0], batch["mask"], *weights)

    @torch.no_grad()
    def export(self, folder: Path) -> dict[str, Any]:
        shutil.copyfile(self._backbone_graph(), folder / BACKBONE_FILE)
        photos = [self._random_batch(*shape) for shape in ((256, 384), (328, 264))]
        drafts = [
            self.head.eval()(**photo)._asdict() | {name: photo[name] for name in ("traces", "partner")}
            for photo in photos
        ]
        for file, module, (example, other), outputs in (
            (COARSE_FILE, self.head, photos, Coarse._fields),
            (REFINE_FILE, Conclusion(self.head), drafts, HeadOutput._fields),
        ):
            export_onnx(module, example, outputs, folder / file, _AXES)
            check_onnx(module, other, folder / file)
            store_weights_as_float16(folder / file)
        traces = {"traces": list(maps.NAMES), "traces_version": maps.VERSION}
        return traces | {"tokens": self.settings.tokens, "boldness": self.settings.boldness}

    def _drafted(self, batch: Batch) -> tuple[Coarse, Tensor, Tensor]:
        return self.head(*(batch[name] for name in _INPUTS)), batch["traces"], batch["partner"]

    def _random_batch(self, height: int, width: int) -> Batch:
        noise = np.random.default_rng(0).integers(0, 256, (height // 4, width // 4, 3), np.uint8)
        pixels = cv2.resize(noise, (width, height))
        pixels[:64, :64] = pixels[96:160, 128:192]
        example = head_inputs(pixels, maps.compute_traces(Photo(pixels)), self._backbone(pixels))
        return {name: torch.from_numpy(example[name])[None] for name in _INPUTS}

    @cached_property
    def _backbone(self) -> BackboneRunner:
        """The head learns from the very graph that ships, int8 rounding included."""
        return BackboneRunner(self._backbone_graph(), self.settings.tokens, torch.get_num_threads())

    def _backbone_graph(self) -> Path:
        source = self.settings.backbone
        if (source, self.settings.int8) == (FusionSettings.backbone, True):  # fine-tuning then needs no download
            return model_folder("default") / BACKBONE_FILE
        weights = Path(source) / "model.safetensors"
        name = hashlib.sha256(f"{checksum(weights) if weights.is_file() else source} {self.settings.int8}".encode())
        graph = user_cache() / "backbones" / f"{name.hexdigest()[:24]}.onnx"
        with FileLock(graph.with_suffix(".lock")):
            if not graph.exists():
                with replacing(graph) as draft:
                    _build_backbone(self.settings, draft)
        return graph


def without(example: Example, *inputs: str) -> Example:
    """The example as if some of `DROPPABLE` had shown nothing."""
    traces, partner, features = example["traces"].copy(), example["partner"], example["features"]
    if "history" in inputs:
        traces[..., maps.JPEG.start : maps.JPEG.start + 6] = traces[..., maps.JPEG.start + 7] = 0
    if "clones" in inputs:
        traces[..., maps.CLONE] = 0
    if "clones" in inputs or "partners" in inputs:
        partner = np.arange(partner.size).reshape(partner.shape)
    if "backbone" in inputs:
        features = np.zeros_like(features)
    return example | {"traces": traces, "partner": partner, "features": features}


def _mirrored(example: Example, axis: int) -> Example:
    """Flip the rows (0) or columns (1). The backbone's features only change places, which costs nothing."""
    flipped = {name: np.flip(array, axis + (name == "mask")) for name, array in example.items()}
    quarters = np.flip(np.arange(4).reshape(2, 2), axis).ravel()
    flipped["grain"] = flipped["grain"].take((3 * quarters[:, None] + np.arange(3)).ravel(), 2)
    order = np.arange(maps.CHANNELS)
    order[maps.CLONE][QUARTERS] = order[maps.CLONE][QUARTERS][quarters]
    flipped["traces"] = flipped["traces"].take(order, 2)
    places = np.arange(example["partner"].size).reshape(example["partner"].shape)
    return flipped | {"partner": np.flip(places, axis).ravel()[flipped["partner"]]}


def _build_backbone(settings: FusionSettings, path: Path) -> None:
    try:
        backbone = Backbone(settings.backbone)
    except OSError as error:
        raise UsageError(f"The backbone {settings.backbone} cannot be loaded: {error}") from error
    view = {"view": 255 * torch.rand(1, 3, 16 * PATCH, 24 * PATCH, generator=torch.Generator().manual_seed(0))}
    export_onnx(backbone, view, ["features"], path, {"view": {2: "height", 3: "width"}})
    if settings.int8:
        quantise_matmuls(path, path)


def _crop_side(side: int) -> int:
    return next((size for size in _SIDES if size <= side), _SIDES[-1])


def _crop(centre: int, side: int) -> slice:
    size = _crop_side(side)
    start = int(np.clip(centre - size // 2, 0, side - size)) // CELL * CELL
    return slice(start, start + size)
