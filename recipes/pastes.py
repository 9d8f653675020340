"""Writes the two subsets of a synthetic set that the shipped FL-MobileViT was finished on, beside its index.

    python recipes/pastes.py SYNTH

pastes.csv holds the splices and copy-moves. small-pastes.csv keeps those of up to 384 pixels a side whose mask stays
off the frame and covers under a quarter. Otherwise large regions, with seams that shrinking has blurred, fill the loss.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image


def is_small(path: Path) -> bool:
    mask = np.asarray(Image.open(path)) > 0
    return max(mask.shape) <= 384 and mask.mean() < 0.25 and mask[2:-2, 2:-2].sum() == mask.sum()


folder = Path(sys.argv[1])
with (folder / "index.csv").open(newline="") as file:
    pastes = [row for row in csv.DictReader(file) if row["kind"] in ("splice", "copy-move")]
for name, rows in {"pastes": pastes, "small-pastes": [row for row in pastes if is_small(folder / row["mask"])]}.items():
    with (folder / f"{name}.csv").open("w", newline="") as file:
        index = csv.DictWriter(file, pastes[0])
        index.writeheader()
        index.writerows(rows)
