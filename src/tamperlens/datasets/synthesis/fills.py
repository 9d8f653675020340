"""Edits that remove a thing or draw it anew."""

import cv2
import numpy as np

from tamperlens.datasets.synthesis.brushes import (
    Donors,
    Layer,
    diffuse,
    heal,
    match_colours,
    mosaic,
    move,
    steepen,
    warp,
)
from tamperlens.datasets.synthesis.history import add_grain, regrade, sharpen, to_uint8
from tamperlens.datasets.synthesis.painters import NO_HINT, paint
from tamperlens.datasets.synthesis.selections import area_share, feather, scribbles, select
from tamperlens.datasets.synthesis.sources import Scene


def removal(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Fill a region by diffusion from its border, or with the nearby patch that best continues that border."""
    mask = cv2.dilate(select(host, area_share(rng, 0.004, 0.1), rng, objects=0.5), None, iterations=2)
    if rng.random() < 0.35:
        return diffuse(host.pixels, mask), feather(mask, rng, soft=0.4)
    ring = np.nonzero(cv2.dilate(mask, None, iterations=3) - mask)
    reach = 1.5 * np.sqrt(mask.sum()) + 12
    angles = rng.uniform(0, 2 * np.pi, 12)
    shifts = (np.column_stack([np.cos(angles), np.sin(angles)]) * reach * rng.uniform(0.7, 1.5, (12, 1))).astype(int)
    padded = int(2 * reach)
    canvas = cv2.copyMakeBorder(host.pixels, padded, padded, padded, padded, cv2.BORDER_REFLECT)
    patches = [canvas[padded + dy :, padded + dx :][: host.shape[0], : host.shape[1]] for dy, dx in shifts]
    pixels = min(patches, key=lambda patch: np.abs(patch[ring].astype(int) - host.pixels[ring]).sum())
    if rng.random() < 0.6:
        pixels = heal(pixels, host.pixels, mask)
    return pixels, feather(mask, rng, soft=0.7)


def regenerate(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Imitate generative fill: the right colours and rough shapes, drawn small and enlarged, without the grain."""
    mask = select(host, area_share(rng, 0.015, 0.6), rng, objects=0.8)
    height, width = host.shape
    pixels = warp(host.pixels, rng.uniform(1, 7), rng)
    if rng.random() < 0.35:  # other detail on the same tones
        other = donors().pixels
        detail = other.astype(np.float32) - cv2.blur(other, (25, 25))
        pixels = to_uint8(cv2.blur(pixels, (15, 15)) + rng.uniform(0.4, 1) * detail)
    shrink = rng.uniform(1.4, 4)
    small = cv2.resize(pixels, (int(width / shrink) + 1, int(height / shrink) + 1), interpolation=cv2.INTER_AREA)
    pixels = cv2.resize(small, (width, height), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.65:  # learned upsamplers restore crisp edges, though not texture
        pixels = cv2.addWeighted(pixels, 0.4, steepen(pixels), 0.6, 0)
    pixels = regrade(sharpen(pixels, 0.5 * shrink, rng.uniform(0, 0.8)), 0.25, rng)
    if rng.random() < 0.6:
        pixels = add_grain(pixels, rng.uniform(0.3, 1.3), rng)
    return pixels, feather(mask, rng, soft=0.4)


def redraw(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Imitate a good generative fill: a whole, crisp object that lacks only the finest texture and the grain."""
    mask = select(host, area_share(rng, 0.02, 0.7), rng, objects=0.92)
    mask = cv2.dilate(mask, None, iterations=int(rng.integers(0, 3)))
    pixels = warp(host.pixels, rng.uniform(0.3, 2.5), rng) if rng.random() < 0.6 else host.pixels
    if rng.random() < 0.7:
        pixels = cv2.bilateralFilter(pixels, 5, rng.uniform(8, 45), 2)
    if rng.random() < 0.3:
        pixels = cv2.medianBlur(pixels, 3)
    shrink = rng.uniform(1.15, 2.1)
    small = cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    pixels = cv2.resize(small, host.shape[::-1], interpolation=cv2.INTER_LANCZOS4)
    crisp = rng.uniform(0, 0.6)
    pixels = sharpen(cv2.addWeighted(pixels, 1 - crisp, steepen(pixels), crisp, 0), 1.3, rng.uniform(0, 0.7))
    if rng.random() < 0.7:  # mottled, as a generator's flat areas are
        mottle = rng.standard_normal((host.shape[0] // 2, host.shape[1] // 2, 3), np.float32) * 0.4
        mottle += rng.standard_normal((*mottle.shape[:2], 1), np.float32)
        pixels = to_uint8(pixels + rng.uniform(0.2, 1.5) * cv2.resize(mottle, host.shape[::-1]))
    return regrade(pixels, rng.uniform(0.1, 0.6), rng), feather(mask, rng, soft=0.3)


def patch_fill(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Content-aware fill: a mosaic of small patches from around the hole."""
    mask = _hole(host, 0.004, 0.15, rng)
    pixels = mosaic(host.pixels, mask, rng)
    return heal(pixels, host.pixels, mask) if rng.random() < 0.6 else pixels, feather(mask, rng, soft=0.4)


def inpaint(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """A learned eraser: a painter fills the hole from its border, perhaps guided by a mosaic."""
    mask = scribbles(host.shape, rng) if rng.random() < 0.25 else _hole(host, 0.005, 0.25, rng)
    if mask.mean() > 0.3:  # what a large generator would make up is as plausible as what was there
        hint, coarseness = warp(host.pixels, rng.uniform(1, 6), rng), rng.uniform(2.5, 10)
    elif rng.random() < 0.55:
        hint, coarseness = heal(mosaic(host.pixels, mask, rng), host.pixels, mask), rng.uniform(2, 8)
    else:
        hint, coarseness = diffuse(host.pixels, mask), NO_HINT
    return paint(host.pixels, hint, mask, coarseness, rng), feather(mask, rng, soft=0.2)


def repaint(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Generative fill: a painter draws a thing anew, or puts another in its place."""
    if rng.random() < 0.25:
        donor = donors()
        hint, shape = move(donor.pixels, select(donor, area_share(rng, 0.01, 0.3), rng, 0.9), rng, 0.6, apart=False)
        hint = np.where(shape[..., None], match_colours(hint, host.pixels, shape, rng.uniform(0.3, 1)), host.pixels)
        mask = cv2.dilate(shape, None, iterations=int(rng.integers(1, 8)))
    else:
        mask = select(host, area_share(rng, 0.012, 0.7), rng, objects=0.85)
        mask = cv2.dilate(mask, None, iterations=int(rng.integers(0, 3)))
        hint = warp(host.pixels, rng.uniform(0.3, 5), rng) if rng.random() < 0.75 else host.pixels
        if rng.random() < 0.5:  # generators draw clean, rounded forms
            hint = cv2.medianBlur(hint, int(rng.choice([3, 5])))
        hint = regrade(hint, rng.uniform(0, 0.6), rng)
    return paint(host.pixels, hint, mask, np.exp(rng.uniform(np.log(2), np.log(7))), rng), feather(mask, rng, soft=0.25)


def _hole(host: Scene, least: float, most: float, rng: np.random.Generator) -> np.ndarray:
    """A thing to remove, with the generous margin that an eraser's brush leaves."""
    mask = select(host, area_share(rng, least, most), rng, objects=0.5)
    reach = 2 * int(rng.integers(1, 8)) + 1
    return cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach)))
