"""Trains and exports the default model: its head, and perhaps adapters in its backbone."""

import copy
import hashlib
import shutil
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from torch.nn import functional

from tamperlens.detectors.fusion.augment import recoloured, turned, without
from tamperlens.detectors.fusion.backbone import Backbone
from tamperlens.detectors.fusion.frozen import frozen_graph
from tamperlens.detectors.fusion.graphs import COARSE_FILE, REFINE_FILE, SCOUT_FILE, HeadOutput
from tamperlens.detectors.fusion.inputs import BACKBONE_FILE, PATCH, BackboneRunner, backbone_view, head_inputs
from tamperlens.detectors.fusion.loss import fusion_losses, scout_loss
from tamperlens.detectors.fusion.network import Coarse, Conclusion, FusionHead
from tamperlens.detectors.fusion.scout import Scout
from tamperlens.detectors.text.predict import SHIPPED_GRAPH as TEXT_GRAPH
from tamperlens.errors import UsageError
from tamperlens.outputs import replacing
from tamperlens.photo import Photo
from tamperlens.runtime.card import checksum
from tamperlens.runtime.user_cache import user_cache
from tamperlens.traces.cells import CELL, pad_to, pool
from tamperlens.traces.maps import channels_of, compute_traces
from tamperlens.training import trained_parts
from tamperlens.training.half_storage import store_weights_as_float16
from tamperlens.training.onnx_export import check_onnx, export_onnx, quantise_matmuls
from tamperlens.training.task import Batch, Example, Task

_AXES = {
    "residual": {1: "height", 2: "width"},
    "fine": {2: "fine_rows", 3: "fine_columns"},
    "features": {1: "token_rows", 2: "token_columns"},
    "tokens": {2: "token_rows", 3: "token_columns"},
    **{name: {1: "rows", 2: "columns"} for name in ("traces", "partner")},
    **{name: {2: "rows", 3: "columns"} for name in ("cells", "suspicion", "seams", "planes")},
    "green": {2: "height", 3: "width"},
}
_SIDES = (768, 640, 576, 512, 480, 384, 256)
"""Photos are cropped to these heights and widths, so that they can share batches."""


@dataclass(frozen=True)
class FusionSettings:
    backbone: str = "facebook/dinov2-small"
    backbone_width: int = 384
    depths: int = 4
    """How many of the backbone's four quarters run. The head reads the end of each."""
    int8: bool = True
    traces: tuple[str, ...] = ("jpeg_history", "noise", "clone")
    adapter_rank: int = 0
    """Of the update that each of the backbone's matrices learns. At 0 it is frozen, and its features can be cached."""
    adapter_lr_scale: float = 0.4
    frozen_backbone: str = ""
    """The checksum of a model's graph, to use in place of `backbone` where there are no adapters."""
    tokens: int = 384
    width: int = 48
    context_width: int = 128
    pixel_depth: int = 0
    """Further layers on the pixels' noise, before it is pooled into cells."""
    scout: bool = False
    """Whether a small network learns to point out where the head should look in a large photo."""
    border_weight: float = 2.0
    edit_weight: float = 3.0
    """Of edited pixels."""
    boldness: float = 0.0
    """Added to the mask's logits outside training. At 0, the heat map is a probability."""
    drop_features: float = 0.15
    """How often an example loses its backbone features. Without such gaps the head leans on one input."""
    drop_history: float = 0.25
    """The same for the JPEG history, which where it shows is so plain that the head would learn little else."""
    drop_clones: float = 0.07
    """The same for the clones, and for their partners."""


class FusionTask(Task):
    Settings = FusionSettings
    storage = "int8"

    def __init__(self, settings: FusionSettings) -> None:
        super().__init__()
        self.settings = settings
        if "clone" not in settings.traces:
            raise UsageError("model.traces must include clone, whose matches the head compares.")
        if not 1 <= settings.depths <= 4:
            raise UsageError("model.depths must be 1 to 4.")
        self.channels = channels_of(settings.traces)
        self.head = FusionHead(
            self.channels,
            settings.depths * settings.backbone_width,
            settings.width,
            settings.context_width,
            settings.pixel_depth,
        )
        self.backbone = self._new_backbone() if settings.adapter_rank else None
        self.scout = Scout(len(self.channels)) if settings.scout else None
        self.head.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def cache_key(self) -> str:
        settings = self.settings
        graph = (
            None if self.backbone else settings.frozen_backbone or (settings.backbone, settings.int8, settings.depths)
        )
        return f"{graph} {settings.tokens} {self.channels}"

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
        traces = compute_traces(photo, self.settings.traces).window(
            *(slice(part.start // CELL, part.stop // CELL) for part in crop)
        )
        pixels = np.ascontiguousarray(photo.stored[crop])
        share = pool(pad_to(mask[crop].astype(np.float32)), 2).astype(np.float16)
        example = head_inputs(pixels, traces) | {"mask": share[None]}
        if self.backbone:
            return example | {"view": backbone_view(pixels, self.settings.tokens)}
        return example | {"features": self._frozen_backbone(pixels)}

    def augment_batch(self, batch: Batch) -> Batch:
        batch = turned(batch, self.channels, *(torch.rand(3) < torch.tensor([0.2, 0.5, 0.3])).tolist())
        lots, settings = torch.rand(4, len(batch["mask"]), device=batch["mask"].device), self.settings
        batch = without(batch, self.channels, lots[0] < settings.drop_history, *(lots[1:3] < settings.drop_clones))
        if self.backbone:
            batch["view"] = recoloured(batch["view"])
        # Losing a few channels keeps the head from knowing the training photos by heart.
        channels = torch.rand(len(lots[3]), self.head.tokens.in_features, device=lots.device) > 0.1
        kept = channels & (lots[3] >= settings.drop_features)[:, None]
        return batch | {"features": self._backbone_features(batch) * kept[:, None, None]}

    def logits(self, batch: Batch) -> Tensor:
        return self.head.conclude(*self._coarse(batch))[0] + self.settings.boldness

    def features(self, batch: Batch) -> Tensor:
        return self.head.review(*self._coarse(batch))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        head, mask, traces, partner = self.head, batch["mask"].float(), batch["traces"], batch["partner"]
        cells, fine = head.encode(batch["residual"], traces, partner)
        coarse = head.fused(cells, fine, partner, self._backbone_features(batch))
        weights = self.settings.border_weight, self.settings.edit_weight
        losses = fusion_losses(*head.conclude(coarse, traces, partner), coarse, mask, *weights)
        if head.early:
            shares = functional.avg_pool2d(mask, CELL // 2)
            losses["early"] = 0.5 * functional.binary_cross_entropy_with_logits(head.early(cells).float(), shares)
        if self.scout:
            losses["scout"] = scout_loss(self.scout(**_for_scout(batch)), mask)
        return losses

    def parameter_groups(self) -> list[dict[str, Any]]:
        groups: list[dict[str, Any]] = [{"params": list(self.head.parameters())}]
        if self.scout:
            groups.append({"params": list(self.scout.parameters()), "lr_scale": 5})
        if self.backbone:
            rate = self.settings.adapter_lr_scale
            groups.append({"params": list(self.backbone.maps.parameters()), "lr_scale": rate})
            # The patches' filters are changed in place, and would be forgotten at that rate.
            groups.append({"params": list(self.backbone.patches.parameters()), "lr_scale": rate / 20})
        return groups

    def load_trained(self, folder: Path) -> None:
        state = trained_parts.load(folder)
        if not self.backbone:  # the frozen graph holds the adapters
            state = {name: tensor for name, tensor in state.items() if not name.startswith("backbone.")}
        # A recipe may grow the model. New adapters and pixel layers change nothing until they have learnt.
        grown = ("backbone.", "head.at_half.", "head.at_quarter.", "head.early.", "scout.")
        self.restore(
            {name: new for name, new in trained_parts.state_of(self).items() if name.startswith(grown)} | state
        )

    @torch.no_grad()
    def export(self, folder: Path) -> dict[str, Any]:
        if self.backbone:
            _export_backbone(copy.deepcopy(self.backbone), self.settings.int8, folder / BACKBONE_FILE)
        else:
            shutil.copyfile(self._backbone_graph(), folder / BACKBONE_FILE)
        backbone = BackboneRunner(folder / BACKBONE_FILE, self.settings.tokens, torch.get_num_threads())
        photos = [_random_batch(backbone, self.settings.traces, *shape) for shape in ((256, 384), (328, 264))]
        stages = [
            self.head.eval()(**photo)._asdict() | {name: photo[name] for name in ("traces", "partner")}
            for photo in photos
        ]
        for file, module, (example, other), outputs in (
            (COARSE_FILE, self.head, photos, Coarse._fields),
            (REFINE_FILE, Conclusion(self.head), stages, HeadOutput._fields),
        ):
            export_onnx(module, example, outputs, folder / file, _AXES)
            check_onnx(module, other, folder / file)
            store_weights_as_float16(folder / file)
        if self.scout:
            export_onnx(self.scout, _for_scout(photos[0]), ["suspicion"], folder / SCOUT_FILE, _AXES)
        shutil.copyfile(TEXT_GRAPH, folder / TEXT_GRAPH.name)
        settings = self.settings
        return {
            "traces": list(settings.traces),
            "channels": self.channels,
            "tokens": settings.tokens,
            "scout": settings.scout,
            "exact_copies": True,
            "weighted_heatmap": True,
            "pictures": {"tail": 1.3},
            "boldness": settings.boldness,
        }

    def _coarse(self, batch: Batch) -> tuple[Coarse, Tensor, Tensor]:
        traces, partner = batch["traces"], batch["partner"]
        return self.head(batch["residual"], traces, partner, self._backbone_features(batch)), traces, partner

    def _backbone_features(self, batch: Batch) -> Tensor:
        if "features" in batch or not self.backbone:
            return batch["features"]
        return self.backbone(batch["view"].permute(0, 3, 1, 2).float())

    def _new_backbone(self) -> Backbone:
        return Backbone(self.settings.backbone, self.settings.adapter_rank, self.settings.depths)

    @cached_property
    def _frozen_backbone(self) -> BackboneRunner:
        """The head learns from the very graph that ships, int8 rounding included."""
        return BackboneRunner(self._backbone_graph(), self.settings.tokens, torch.get_num_threads())

    def _backbone_graph(self) -> Path:
        if self.settings.frozen_backbone:
            return frozen_graph(self.settings.frozen_backbone)
        source = self.settings.backbone
        weights = Path(source) / "model.safetensors"
        facts = checksum(weights) if weights.is_file() else source, self.settings.int8, self.settings.depths
        name = hashlib.sha256(repr(facts).encode())
        graph = user_cache() / "backbones" / f"{name.hexdigest()[:24]}.onnx"
        with FileLock(graph.with_suffix(".lock")):
            if not graph.exists():
                with replacing(graph) as draft:
                    _export_backbone(self._new_backbone(), self.settings.int8, draft)
        return graph


def _for_scout(batch: Batch) -> Batch:
    """What `inputs.scout_inputs` gives, taken from the head's inputs."""
    green, planes = batch["residual"][..., 1::3], batch["traces"].float()
    return {"green": green.permute(0, 3, 1, 2), "planes": planes.permute(0, 3, 1, 2)}


def _random_batch(backbone: BackboneRunner, traces: tuple[str, ...], height: int, width: int) -> Batch:
    noise = np.random.default_rng(0).integers(0, 256, (height // 4, width // 4, 3), np.uint8)
    pixels = cv2.resize(noise, (width, height))
    pixels[:64, :64] = pixels[96:160, 128:192]
    example = head_inputs(pixels, compute_traces(Photo(pixels), traces)) | {"features": backbone(pixels)}
    return {name: torch.from_numpy(array)[None] for name, array in example.items()}


def _export_backbone(backbone: Backbone, int8: bool, path: Path) -> None:
    backbone.eval().merge()
    view = {"view": 255 * torch.rand(1, 3, 16 * PATCH, 24 * PATCH, generator=torch.Generator().manual_seed(0))}
    export_onnx(backbone, view, ["features"], path, {"view": {2: "height", 3: "width"}})
    if int8:
        quantise_matmuls(path, path)


def _crop_side(side: int) -> int:
    return next((size for size in _SIDES if size <= side), _SIDES[-1])


def _crop(centre: int, side: int) -> slice:
    size = _crop_side(side)
    start = int(np.clip(centre - size // 2, 0, side - size)) // CELL * CELL
    return slice(start, start + size)
