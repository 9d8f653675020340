"""Makes small, careful edits in large camera originals, as a data set for `tamperlens evaluate`.

    python benchmarks/small_edits.py PHOTOS OUT [--count 60]

Each JPEG of 5 MP or more in PHOTOS gets, in turn, a splice, a clone or a removal that covers 0.1% to 0.5% of it.
Edits are feathered over 3 to 8 pixels and colour-matched, and are saved at quality 90 to 95. The place is drawn
uniformly, and drawn again only if the edit would change the pixels by under two grey levels.
"""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tamperlens.datasets.synthesis.brushes import match_colours
from tamperlens.datasets.synthesis.fills import removal
from tamperlens.datasets.synthesis.selections import select
from tamperlens.datasets.synthesis.sources import Scene
from tamperlens.folders import find_photos
from tamperlens.photo import load_photo

KINDS = ("splice", "clone", "removal")
SIDE = 768  # of the window in which an edit is made


def window(pixels, rng):
    top, left = (rng.integers(side - SIDE) for side in pixels.shape[:2])
    return slice(top, top + SIDE), slice(left, left + SIDE)


def edit(host, donor, kind, rng):
    """Change `host` in place, and return the mask."""
    while True:
        place, area = window(host, rng), rng.uniform(0.001, 0.005) * host[..., 0].size
        scene = Scene(host[place].copy(), [])
        if kind == "removal":
            layer, opacity = removal(scene, None, rng)
            mask = (opacity > 0).astype(np.uint8)
        else:
            source = donor if kind == "splice" else host
            layer = source[window(source, rng)].copy()
            mask = select(Scene(layer, []), area / SIDE**2, rng, objects=0.5)
            layer = match_colours(layer, scene.pixels, mask, 0.8)
        opacity = np.minimum(cv2.distanceTransform(mask, cv2.DIST_L2, 3) / rng.uniform(3, 8), 1).astype(np.float32)
        edited = cv2.blendLinear(np.ascontiguousarray(layer), scene.pixels, opacity, 1 - opacity)
        change = np.mean(cv2.mean(cv2.absdiff(edited, scene.pixels), mask)[:3])
        if 0.001 <= mask.sum() / host[..., 0].size <= 0.005 and change >= 2:
            whole = np.zeros(host.shape[:2], bool)
            host[place], whole[place] = edited, mask
            return whole


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=60)
    options = parser.parse_args()
    photos = [path for path in find_photos(options.photos) if load_photo(path).stored[..., 0].size >= 5e6]
    options.out.mkdir(parents=True)
    rng, rows = np.random.default_rng(0), [("image", "mask", "label", "group")]
    for number in range(options.count):
        kind, index = KINDS[number % 3], number // 3
        host, donor = (load_photo(photos[(index + step) % len(photos)]).stored.copy() for step in (0, 1))
        mask, name = edit(host, donor, kind, rng), f"{number:03}-{kind}"
        Image.fromarray(host).save(options.out / f"{name}.jpg", quality=int(rng.integers(90, 96)))
        Image.fromarray(mask).save(options.out / f"{name}.png")
        rows.append((f"{name}.jpg", f"{name}.png", 1, photos[index % len(photos)].stem))
    with (options.out / "index.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main()
