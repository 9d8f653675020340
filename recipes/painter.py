"""Trains a painter: one of the small generators with which synthesis makes learned fill.

    python recipes/painter.py PHOTOS OUT.onnx [--upsampling shuffle] [--perceptual facebook/dinov2-small] [--minutes 3]

It is a U-Net that turns a blurred hint inside a hole into sharp detail, against a patch discriminator as in pix2pixHD
(Wang et al. 2018). Painters that upsample differently leave different marks. It wants a GPU.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from tamperlens.datasets.synthesis.painters import NO_HINT, STRIDE
from tamperlens.datasets.synthesis.selections import area_share, scribbles, select
from tamperlens.datasets.synthesis.sources import Scene, cut
from tamperlens.detectors.fusion.backbone import Backbone
from tamperlens.folders import find_photos
from tamperlens.photo import load_photo
from tamperlens.training.half_storage import store_weights_as_float16
from tamperlens.training.onnx_export import export_onnx

SIDE, STORED, WIDTHS = 224, 320, (16, 32, 48, 64, 96)


def convolve(inputs, outputs, stride=1, dilation=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation), nn.LeakyReLU(0.2))


class Painter(nn.Module):
    def __init__(self, upsampling):
        super().__init__()
        pairs = list(pairwise(WIDTHS))
        self.enter, self.leave = convolve(6, WIDTHS[0]), nn.Conv2d(WIDTHS[0], 3, 3, padding=1)
        self.down = nn.ModuleList(nn.Sequential(convolve(a, b, 2), convolve(b, b)) for a, b in pairs)
        self.middle = nn.ModuleList(convolve(WIDTHS[-1], WIDTHS[-1], dilation=rate) for rate in (2, 4, 1))
        self.up = nn.ModuleList(
            nn.Sequential(nn.Conv2d(b, 4 * a, 1), nn.PixelShuffle(2))
            if upsampling == "shuffle"
            else nn.Sequential(nn.Conv2d(b, a, 1), nn.Upsample(scale_factor=2, mode=upsampling))
            for a, b in reversed(pairs)
        )
        self.mix = nn.ModuleList(nn.Sequential(convolve(a, a), convolve(a, a)) for a, _ in reversed(pairs))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, a=0.6)
                nn.init.zeros_(layer.bias)
        nn.init.zeros_(self.leave.weight)

    def forward(self, canvas):
        """(B, 6, H, W): the hinted picture in −1..1, the hole, noise and the hint's coarseness."""
        skips = [self.enter(canvas * canvas.new_tensor([1, 1, 1, 0.5, 0.1, 0.5]).view(6, 1, 1))]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        maps = skips.pop()
        for layer in self.middle:
            maps = maps + layer(maps)
        for up, mix in zip(self.up, self.mix, strict=True):
            maps = up(maps) + skips.pop()
            maps = maps + mix(maps)
        return canvas[:, :3] + 0.2 * self.leave(maps)


class Critic(nn.ModuleList):
    def __init__(self):
        layers = [nn.Conv2d(a, b, 4, 2, 1) for a, b in ((4, 48), (48, 96), (96, 192), (192, 192))]
        super().__init__(map(nn.utils.spectral_norm, [*layers, nn.Conv2d(192, 1, 3, padding=1)]))

    def forward(self, picture, hole):
        """Each layer's features; the last is the verdict on each patch."""
        features = [torch.cat([4 * picture, hole], 1)]
        for layer in self:
            features.append(layer(functional.leaky_relu(features[-1], 0.2) if features[1:] else features[0]))
        return features[1:]


def hinted(picture, hole, rng):
    """Four groups of the batch get hints of their own coarseness. The last only continues the hole's border."""
    canvases = []
    scales = [*np.exp(rng.uniform(np.log(2), np.log(9), 3)), NO_HINT]
    for real, gap, scale in zip(picture.chunk(4), hole.chunk(4), scales, strict=False):
        if scale < NO_HINT:
            hint = functional.interpolate(
                functional.adaptive_avg_pool2d(real, round(SIDE / scale)), SIDE, mode="bicubic"
            )
        else:
            known, sums = torch.cat([real, torch.ones_like(gap)], 1) * (1 - gap), 1e-12
            for side in (2, 8, 16, 56, SIDE):
                sums = (
                    sums + functional.interpolate(functional.avg_pool2d(known, side), SIDE, mode="bilinear") / side**2
                )
            hint = sums[:, :3] / sums[:, 3:]
        level = torch.full_like(gap, np.log(scale) / np.log(NO_HINT))
        canvases.append(torch.cat([real.lerp(hint, gap), gap, torch.randn_like(gap), level], 1))
    return torch.cat(canvases).contiguous(memory_format=torch.channels_last)


def load(path):
    return cut(Scene(load_photo(path).pixels, []), (STORED, STORED), np.random.default_rng(0), 0.3).pixels


def hole_mask(rng):
    blank = Scene(np.zeros((SIDE, SIDE, 3), np.uint8), [])
    return scribbles(blank.shape, rng) if rng.random() < 0.4 else select(blank, area_share(rng, 0.1, 0.7), rng, 0)


def train(painter, photos, options):
    device, rng = "cuda" if torch.cuda.is_available() else "cpu", np.random.default_rng(0)
    with ThreadPoolExecutor() as pool:
        pictures = torch.from_numpy(np.stack(list(pool.map(load, photos)))).to(device).permute(0, 3, 1, 2)
    holes = torch.from_numpy(np.stack([hole_mask(rng) for _ in range(1000)]))[:, None].to(device)
    critic, backbone = Critic(), Backbone(options.perceptual).to(device) if options.perceptual else None
    if backbone:
        backbone.eval().merge()
        backbone.requires_grad_(False)
    optimisers = [
        torch.optim.Adam(each.to(device, memory_format=torch.channels_last).parameters(), betas=(0.5, 0.99))
        for each in (painter, critic)
    ]
    began, step = time.monotonic(), 0
    while (done := (time.monotonic() - began) / 60 / options.minutes) < 1:
        top, left = rng.integers(STORED - SIDE, size=2)
        chosen = torch.randint(len(pictures), [options.batch], device=device)
        real = pictures[:, :, top : top + SIDE, left : left + SIDE][chosen] / 127.5 - 1
        hole = holes[torch.randint(len(holes), [options.batch], device=device)].float()
        canvas = hinted(real, hole, rng)
        with torch.autocast(device, torch.bfloat16):
            fake = real.lerp(painter(canvas).float(), hole)
            features = [each.float().chunk(2) for each in critic(torch.cat([fake, real]), hole.repeat(2, 1, 1, 1))]
            # Only the tones must be right: an exact match would reward blur.
            loss = 3 * functional.avg_pool2d(fake - real, 4).abs().mean() + 0.5 * (fake - real).abs().mean()
            loss = loss + 0.3 * sum((ours - theirs.detach()).abs().mean() for ours, theirs in features[:-1])
            if backbone:
                loss = loss + (backbone(127.5 * (fake + 1)) - backbone(127.5 * (real + 1))).abs().mean() / 12
        judged, believed = features[-1]
        inside = functional.avg_pool2d(hole, STRIDE)
        loss = loss + 0.3 * (functional.softplus(-judged) * inside).mean()
        doubt = ((functional.softplus(judged) + functional.softplus(-believed)) * inside).mean()
        loss.backward(inputs=list(painter.parameters()), retain_graph=True)
        doubt.backward(inputs=list(critic.parameters()))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 7e-4 * min((step + 1) / 50, 1, 2.1 - 2 * done)
            optimiser.step()
            optimiser.zero_grad()
        if (step := step + 1) % 500 == 1:
            print(f"step {step}, {done:.0%}: painter {loss.item():.3f}, critic {doubt.item():.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("photos", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--upsampling", choices=["shuffle", "nearest", "bilinear"], default="nearest")
    parser.add_argument("--perceptual", help="a DINOv2 whose features the result should match too")
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--batch", type=int, default=24)
    options = parser.parse_args()
    torch.manual_seed(0)
    painter = Painter(options.upsampling)
    train(painter, find_photos(options.photos), options)
    canvas = {"canvas": torch.rand(1, 6, 4 * STRIDE, 6 * STRIDE)}
    painter = painter.to("cpu", memory_format=torch.contiguous_format)
    export_onnx(painter, canvas, ["picture"], options.out, {"canvas": {2: "height", 3: "width"}})
    store_weights_as_float16(options.out)


if __name__ == "__main__":
    main()
