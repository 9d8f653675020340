"""Trains FL-MobileViT and its ablation variants."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from tamperlens.detectors.fl_mobilevit.design import Design
from tamperlens.detectors.fl_mobilevit.heads import ProjectionHead, resize
from tamperlens.detectors.fl_mobilevit.loss import contrastive_loss, weighted_cross_entropy
from tamperlens.detectors.fl_mobilevit.network import LOW_STRIDE, FlMobileVit
from tamperlens.detectors.fl_mobilevit.pretrained import start_from_checkpoint
from tamperlens.detectors.whole_image import square_view
from tamperlens.errors import UsageError
from tamperlens.photo import Photo
from tamperlens.training.half_storage import store_weights_as_float16
from tamperlens.training.onnx_export import check_onnx, export_onnx
from tamperlens.training.task import Batch, Example, Task


class Variant(NamedTuple):
    focused: bool
    contrasted: tuple[str, ...]
    """The levels that have a contrastive loss."""
    aspp: bool


VARIANTS = {
    "A": Variant(False, (), True),
    "B": Variant(False, ("low",), True),
    "C": Variant(False, ("high",), True),
    "D": Variant(False, ("low", "high"), True),
    "E": Variant(False, ("low", "high"), False),
    "F": Variant(True, (), True),
    "G": Variant(True, ("low",), True),
    "H": Variant(True, ("high",), True),
    "I": Variant(True, ("low", "high"), True),
    "J": Variant(True, ("low", "high"), False),
}


@dataclass(frozen=True)
class FlMobileVitSettings(Design):
    variant: Literal["A", "B", "C", "D", "E", "F", "G", "H", "I", "J"] = "I"
    """A row of the paper's ablation. I is the full model."""
    size: int = 256
    checkpoint: str | None = None
    """A MobileViT in the transformers format, by hub name or folder, that both streams start from."""
    tampered_weight: float = 11.0
    temperature: float = 0.1
    balance: float = 0.5
    """λ, the low level's share of the joint contrastive loss."""
    contrast_weight: float = 1.0
    """Of the contrastive loss beside the cross-entropy. Eq. 12 has 1."""
    anchors: int = 0
    """Cells an image that stand for all in the contrastive loss; 0 takes every cell."""
    augment: bool = False
    """Whether training photos are mirrored left to right, and their colour channels shuffled, at random."""

    def __post_init__(self) -> None:
        rules = {
            "`size` must be a multiple of 64, from 64 up": self.size >= 64 and self.size % 64 == 0,
            "`head_width` and `projection_width` must be 2 or more": min(self.head_width, self.projection_width) >= 2,
            "`focusing_power` must be 1 or more": self.focusing_power >= 1,
            "`tampered_weight` and `temperature` must be above 0": self.tampered_weight > 0 and self.temperature > 0,
            "`balance` must lie between 0 and 1": 0 <= self.balance <= 1,
            "`anchors` and `contrast_weight` must be 0 or more": self.anchors >= 0 and self.contrast_weight >= 0,
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise UsageError(f"In [model], {'; '.join(broken)}.")


class FlMobileVitTask(Task):
    Settings = FlMobileVitSettings
    storage = "int8"

    def __init__(self, settings: FlMobileVitSettings) -> None:
        super().__init__()
        self.settings = settings
        variant = VARIANTS[settings.variant]
        self.network = FlMobileVit(settings, variant.focused, variant.aspp)
        channels = {"low": self.network.low_channels, "high": self.network.high_channels}
        self.projections = nn.ModuleDict(
            {level: ProjectionHead(channels[level], settings.projection_width) for level in variant.contrasted}
        )
        joint = len(variant.contrasted) == 2
        self.level_weights = {"low": settings.balance if joint else 1, "high": 1 - settings.balance if joint else 1}
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def initialise(self) -> None:
        if self.settings.checkpoint:
            start_from_checkpoint(self.network, self.settings, self.settings.checkpoint)

    def cache_key(self) -> str:
        return f"size {self.settings.size}"

    def prepare(self, photo: Photo, mask: np.ndarray) -> Example:
        cells = self.settings.size // LOW_STRIDE
        share = cv2.resize(mask.astype(np.float32), (cells, cells), interpolation=cv2.INTER_AREA)
        image = np.rint(255 * square_view(photo.stored, self.settings.size)).astype(np.uint8)
        return {"image": image, "mask": share.clip(0, 1)[None]}

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        if not self.settings.augment:
            return example
        step = rng.choice([-1, 1])
        image = example["image"][rng.permutation(3)]
        return {"image": image[..., ::step].copy(), "mask": example["mask"][..., ::step].copy()}

    def logits(self, batch: Batch) -> Tensor:
        return self.network(batch["image"] / 255)

    def features(self, batch: Batch) -> Tensor:
        return self.network.head.features(*self.network.levels(batch["image"] / 255))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 10 and 12."""
        settings, share = self.settings, batch["mask"]
        low, high = self.network.levels(batch["image"] / 255)
        terms = {"cross_entropy": weighted_cross_entropy(self.network.head(low, high), share, settings.tampered_weight)}
        for level, project in self.projections.items():
            embeddings = resize(project(low if level == "low" else high), share.shape[-2:])
            contrast = contrastive_loss(embeddings, share > 0.5, settings.temperature, settings.anchors)
            terms[f"contrast_{level}"] = settings.contrast_weight * self.level_weights[level] * contrast
        return terms

    def export(self, folder: Path) -> dict[str, Any]:
        size, graph = self.settings.size, folder / "model.onnx"
        # Smooth noise: a photo's residuals are faint, and white noise would drive the SRM stream far out of range.
        coarse = torch.rand(1, 3, size // 16, size // 16, generator=torch.Generator().manual_seed(0))
        inputs = {"image": resize(coarse, (size, size))}
        export_onnx(self.network, inputs, ["logits"], graph)
        store_weights_as_float16(graph)
        check_onnx(self.network, inputs, graph, tolerance=0.03)
        return {"traces": [], "size": size}
