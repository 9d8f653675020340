"""A small U-Net over pixels at native size, and over the spectrum of each 8×8 block, where JPEG history shows."""

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn import functional

from tamperlens.traces.cells import CELL


def _layer(given: int, made: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(given, made, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(made), nn.ReLU(inplace=True))


class _Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(_layer(width, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class TextNetwork(nn.Module):
    """uint8 (B, H, W, 4) planes in, (B, 1, H / 8, W / 8) logits out."""

    cosines: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        basis = dct(np.eye(CELL), norm="ortho", axis=0)
        self.register_buffer("cosines", torch.tensor(np.kron(basis, basis)).float().view(-1, 1, CELL, CELL), False)
        self.pixels = nn.Sequential(
            _layer(4, width // 4, 4, 2),
            _layer(width // 4, width // 2, 3, 2),
            _Residual(width // 2),
            _layer(width // 2, width, 3, 2),
        )
        self.spectrum = nn.Sequential(_layer(CELL**2, width, 1), _layer(width, width, 1))
        self.strokes = _Residual(width)
        self.glyphs = nn.Sequential(_layer(width, width, 3, 2), _Residual(width))
        self.words = nn.Sequential(_layer(width, width, 3, 2), _Residual(width), _Residual(width))
        self.glyphs_in_words = _Residual(width)
        self.decide = nn.Sequential(_layer(width, width // 2), nn.Conv2d(width // 2, 1, 3, padding=1))

    def forward(self, planes: Tensor) -> Tensor:
        centred = planes.permute(0, 3, 1, 2).float() - 128
        with torch.autocast(planes.device.type, enabled=False):  # a step of one grey level matters here
            spectrum = functional.conv2d(centred[:, :1], self.cosines, stride=CELL).abs().log1p() - 1
        strokes = self.strokes(self.pixels(centred / 64) + self.spectrum(spectrum))
        glyphs = self.glyphs(strokes)
        glyphs = self.glyphs_in_words(glyphs + functional.interpolate(self.words(glyphs), scale_factor=2.0))
        return self.decide(strokes + functional.interpolate(glyphs, scale_factor=2.0))
