"""Makes forgeries whose edited region a real generator has drawn, as a data set for `tamperlens train`.

    pip install diffusers
    python recipes/generative_fill.py PHOTOS INSTANCES.json OUT [--count 1200] [--bfloat16]

A region passes through Stable Diffusion's autoencoder (`stabilityai/sd-vae-ft-mse`, MIT), which is the last step of
its inpainting. Drawn small and with a little noise in its code, it comes back with a generator's garbled detail.
A quarter of the regions are erased first, by a painter (recipes/painter.py).
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from diffusers import AutoencoderKL

from tamperlens.cli.terminal import progress
from tamperlens.datasets.synthesis.brushes import steepen
from tamperlens.datasets.synthesis.collection import synthesize
from tamperlens.datasets.synthesis.edits import EDITS
from tamperlens.datasets.synthesis.fills import inpaint
from tamperlens.datasets.synthesis.history import regrade, sharpen, to_uint8
from tamperlens.datasets.synthesis.samples import KINDS, Framing
from tamperlens.datasets.synthesis.selections import feather, select
from tamperlens.datasets.synthesis.sources import read_outlines
from tamperlens.folders import find_photos

MOST_PIXELS = 128 * 128  # that the autoencoder draws: two cores take about a second for them
FRAMING = Framing({(256, 256): 0.7, (256, 384): 0.3}, native_share=0.05)


class Painter:
    def __init__(self, bfloat16):
        network = AutoencoderKL.from_pretrained("stabilityai/sd-vae-ft-mse")
        self.network = network.eval().to(memory_format=torch.channels_last)
        self.precision = torch.autocast("cpu", enabled=bfloat16)

    def __call__(self, host, donors, rng):
        if rng.random() < 0.25:
            pixels, opacity = inpaint(host, donors, rng)
            mask = np.uint8(opacity > 0)
        else:
            mask = select(host, np.exp(rng.uniform(np.log(0.02), np.log(0.5))), rng, objects=0.9)
            mask = cv2.dilate(mask, None, iterations=int(rng.integers(0, 3)))
            pixels = host.pixels.copy()
        if mask.any():
            x, y, width, height = cv2.boundingRect(cv2.dilate(mask, None, iterations=6))
            box = np.s_[y : y + height, x : x + width]
            pixels[box] = self.redraw(pixels[box], rng)
        return regrade(pixels, rng.uniform(0, 0.3), rng), feather(mask, rng, soft=0.3)

    @torch.no_grad()
    def redraw(self, pixels, rng):
        shrink = max(rng.uniform(1, 1.9), np.sqrt(pixels[..., 0].size / MOST_PIXELS))
        size = [8 * max(2, round(side / shrink / 8)) for side in pixels.shape[1::-1]]
        small = torch.from_numpy(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
        with self.precision:
            code = self.network.encode(small.permute(2, 0, 1)[None] / 127.5 - 1).latent_dist.mean.float()
            code += torch.from_numpy(rng.normal(0, rng.uniform(0, 0.7), code.shape)).float()
            decoded = self.network.decode(code).sample[0].float()
        drawn = to_uint8(127.5 * (decoded.permute(1, 2, 0).numpy() + 1))
        drawn = cv2.resize(drawn, pixels.shape[1::-1], interpolation=cv2.INTER_LANCZOS4)
        crisp = rng.uniform(0, 0.6) * min(1, shrink - 1)  # learned upsamplers restore edges
        return sharpen(cv2.addWeighted(drawn, 1 - crisp, steepen(drawn), crisp, 0), 1, crisp * rng.random())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("photos", "outlines", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bfloat16", action="store_true", help="Faster, on a CPU that has such instructions.")
    options = parser.parse_args()
    EDITS["generate"], KINDS["generate"] = Painter(options.bfloat16), 0
    photos, outlines = list(find_photos(options.photos)), read_outlines(options.outlines)
    rows = synthesize(photos, outlines, options.out, options.count, options.seed, 0, 1, {"generate": 1}, FRAMING)
    print(f"Wrote {sum(1 for _ in progress(rows, options.count, 'Painting'))} samples to {options.out}.")


if __name__ == "__main__":
    main()
