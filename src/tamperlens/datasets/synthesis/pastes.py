"""Edits that paste pixels, from another photo or from the same one."""

import cv2
import numpy as np

from tamperlens.datasets.synthesis.brushes import (
    Donors,
    Layer,
    heal,
    match_colours,
    move,
    warp,
)
from tamperlens.datasets.synthesis.history import regrade
from tamperlens.datasets.synthesis.selections import area_share, feather, select, side_of_frame
from tamperlens.datasets.synthesis.sources import Scene


def splice(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    donor, style = donors(), rng.random()
    if style < 0.14:
        pixels, mask = donor.pixels, side_of_frame(host.shape, rng)
    elif style < 0.26:
        pixels, mask = donor.pixels, select(donor, rng.uniform(0.08, 0.4), rng, objects=0.2)
    else:
        mask = select(donor, area_share(rng, 0.003, 0.3), rng, objects=0.85)
        mask = cv2.erode(mask, None, iterations=int(rng.integers(3)))  # a careful cut leaves no fringe
        pixels, mask = move(donor.pixels, mask, rng, reshape=0.6, apart=False)
    if rng.random() < 0.4 and mask.any():
        pixels = match_colours(pixels, host.pixels, mask, rng.uniform(0.2, 0.8))
    return pixels, feather(mask, rng, soft=0.15)


def soft_splice(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """A careful paste: unscaled, toned like its new place, and faded in."""
    donor = donors()
    mask = select(donor, area_share(rng, 0.004, 0.25), rng, objects=0.5)
    return _toned(donor.pixels, host.pixels, mask, rng), feather(mask, rng, soft=1)


def stamp(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """A clone stamp: the same care, with pixels from elsewhere in the photo."""
    mask = select(host, area_share(rng, 0.004, 0.2), rng, objects=0.3)
    pixels, mask = move(host.pixels, mask, rng, reshape=0, apart=True)
    return _toned(pixels, host.pixels, mask, rng), feather(mask, rng, soft=1)


def copy_move(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    mask = select(host, area_share(rng, 0.004, 0.25), rng, objects=0.5)
    pixels, mask = move(host.pixels, mask, rng, reshape=0.5, apart=True)
    if rng.random() < 0.18:
        pixels = regrade(pixels, 0.8, rng)
    return pixels, feather(mask, rng, soft=0.2)


def blended_copy(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """A copy put where its border fits best, then healed in, as over a look-alike: little but the twin shows it."""
    mask = select(host, area_share(rng, 0.015, 0.25), rng, objects=0.6)
    mask = cv2.dilate(mask, None, iterations=int(rng.integers(1, 5)))

    def misfit(moved: Layer) -> float:
        border = moved[1] - cv2.erode(moved[1], None, iterations=2)
        spoilt = (moved[1] & mask).sum() > 0.1 * mask.sum() or moved[1].sum() < 0.5 * mask.sum()
        return sum(cv2.mean(cv2.absdiff(moved[0], host.pixels), border)) + 1000 * spoilt

    pixels, moved = min((move(host.pixels, mask, rng, reshape=0.75, apart=True) for _ in range(6)), key=misfit)
    if rng.random() < 0.2:  # bent to fit
        pixels = warp(pixels, rng.uniform(0.2, 0.8), rng)
    if rng.random() < 0.3:
        pixels = regrade(pixels, 0.8, rng)
    return heal(pixels, host.pixels, moved) if rng.random() < 0.6 else pixels, feather(moved, rng, soft=0.7)


def _toned(pixels: np.ndarray, host: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if not mask.any():
        return pixels
    return heal(pixels, host, mask) if rng.random() < 0.25 else match_colours(pixels, host, mask, rng.uniform(0.5, 1))
