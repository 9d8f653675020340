"""EASA for the trainer and the exporter."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from tamperlens.detectors.easa.losses import edge_label, edge_loss, mask_loss
from tamperlens.detectors.easa.network import Design, Easa
from tamperlens.detectors.easa.sam import load_sam
from tamperlens.detectors.whole_image import square_view
from tamperlens.photo import Photo
from tamperlens.training.task import Batch, Example, Task


class EasaTask(Task):
    @dataclass(frozen=True)
    class Settings(Design):
        sam: str = "facebook/sam-vit-base"
        positive_weight: float = 5.0
        edge_weight: float = 0.2
        edge_radius: int = 3
        """Half the edge band's width, in pixels of the resized mask."""
        flips: bool = False
        decoder_lr_scale: float = 1.0
        int8: bool = True
        """Whether the graph's image encoder multiplies in int8."""

    storage = "int8"

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.network = Easa(load_sam(settings.sam), settings)

    def cache_key(self) -> str:
        return f"size {self.settings.size}"

    def prepare(self, photo: Photo, mask: np.ndarray) -> Example:
        size = self.settings.size
        cells = cv2.resize(mask.astype(np.float32), (size // 4, size // 4), interpolation=cv2.INTER_AREA)
        return {"image": square_view(photo.stored, size), "mask": (cells[None] > 0.5).astype(np.float32)}

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        if self.settings.flips and rng.random() < 0.5:
            return {name: array[..., ::-1] for name, array in example.items()}
        return example

    def logits(self, batch: Batch) -> Tensor:
        return self.network(batch["image"])[0]

    def features(self, batch: Batch) -> Tensor:
        return self.network.embed(batch["image"])

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits, log_edges = self.network(batch["image"])
        losses = {"mask": mask_loss(logits, batch["mask"], self.settings.positive_weight)}
        if log_edges is not None:
            label = edge_label(batch["mask"], log_edges.shape[-1], self.settings.edge_radius)
            losses["edge"] = self.settings.edge_weight * edge_loss(log_edges, label)
        return losses

    def parameter_groups(self) -> list[dict[str, Any]]:
        decoder = set(self.network.sam.mask_decoder.parameters())
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return [
            {"params": [each for each in trained if each in decoder], "lr_scale": self.settings.decoder_lr_scale},
            {"params": [each for each in trained if each not in decoder]},
        ]

    def migrated(self, name: str, stored: Tensor) -> Tensor:
        branch = self.network.edge_attention
        return branch.widened(stored) if branch and ".edge_attention." in name else stored

    def checkpoint_gradients(self) -> None:
        self.network.recompute = True

    def autocast_frozen(self, dtype: torch.dtype) -> None:
        for layer in self.network.sam.vision_encoder.modules():
            if isinstance(layer, nn.Linear) and not layer.weight.requires_grad:
                layer.to(dtype)

    def export(self, folder: Path) -> dict[str, Any]:
        """The trained parts are all that the folder holds. The first use builds the graph and checks it."""
        sam = self.settings.sam
        model = asdict(self.settings) | {"sam": Path(sam).name if Path(sam).is_absolute() else sam}
        return {"traces": [], "size": self.settings.size, "model": model, "sam_digest": self.sam_digest()}

    def sam_digest(self) -> str:
        """Tells the SAM that the parts were trained on from any other, by its frozen weights."""
        digest = hashlib.sha256()
        for name, parameter in sorted(self.network.sam.named_parameters()):
            if not parameter.requires_grad and not name.endswith("pos_embed"):  # resizing rounds by machine
                digest.update(parameter.contiguous().numpy().data)
        return digest.hexdigest()
