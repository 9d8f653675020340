"""A task of a few thousand weights that uses every hook. Run as a script, it is the CLI with this task registered."""

from dataclasses import dataclass

import cv2
import numpy as np
from torch import nn
from torch.nn import functional

from tamperlens.training.onnx_export import export_onnx
from tamperlens.training.task import Task


class TinyTask(Task):
    @dataclass(frozen=True)
    class Settings:
        width: int = 24
        dropout: float = 0.1

    def __init__(self, settings):
        super().__init__()
        width = settings.width
        self.network = nn.Sequential(
            nn.Conv2d(3, width, 1).requires_grad_(False),
            nn.BatchNorm2d(width),
            nn.Dropout(settings.dropout),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, 1, 1),
        )

    def cache_key(self):
        return "halved"

    def bucket(self, height, width):
        return height, width

    def prepare(self, photo, mask):
        image = cv2.resize(photo.stored, None, fx=0.5, fy=0.5).transpose(2, 0, 1) / np.float32(255)
        return {"image": image, "mask": mask[None, ::2, ::2].astype(np.float32)}

    def augment(self, example, rng):
        return {name: array[..., ::-1] for name, array in example.items()} if rng.random() < 0.5 else example

    def logits(self, batch):
        return self.network(batch["image"])

    def losses(self, batch):
        return {"bce": functional.binary_cross_entropy_with_logits(self.logits(batch), batch["mask"])}

    def export(self, folder):
        import torch

        export_onnx(self.network, {"image": torch.rand(1, 3, 16, 16)}, ["logits"], folder / "model.onnx")
        return {"traces": [], "size": 16}


if __name__ == "__main__":
    from tamperlens.cli.app import main
    from tamperlens.training.registry import TASKS

    TASKS["tiny"] = "tiny_task:TinyTask"
    main()
