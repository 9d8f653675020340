"""Edits that change or paint over what is there."""

import cv2
import numpy as np

from tamperlens.datasets.synthesis.brushes import (
    Donors,
    Layer,
    warp,
)
from tamperlens.datasets.synthesis.history import regrade, sharpen, to_uint8
from tamperlens.datasets.synthesis.lettering import lettering
from tamperlens.datasets.synthesis.selections import area_share, feather, select, stroke
from tamperlens.datasets.synthesis.sources import Scene


def retouch(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    pixels = host.pixels
    match rng.integers(6):
        case 0:
            pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(1, 3))
        case 1:
            pixels = cv2.medianBlur(pixels, int(rng.choice([3, 5])))
        case 2:
            pixels = cv2.bilateralFilter(pixels, 7, rng.uniform(25, 70), 3)
        case 3:
            pixels = warp(pixels, rng.uniform(3, 8), rng)
        case 4:
            side = int(rng.integers(4, 16))
            blocks = cv2.resize(pixels, None, fx=1 / side, fy=1 / side, interpolation=cv2.INTER_AREA)
            pixels = cv2.resize(blocks, host.shape[::-1], interpolation=cv2.INTER_NEAREST)
        case _:
            pixels = regrade(sharpen(pixels, 1, rng.uniform(0, 1.5)), 2.5, rng)
    return pixels, feather(select(host, area_share(rng, 0.01, 0.2), rng, objects=0.5), rng, soft=0.5)


def recolour(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Another hue for one thing, or a tint over it."""
    colours = cv2.cvtColor(host.pixels, cv2.COLOR_RGB2HSV_FULL)
    if rng.random() < 0.6:
        colours[..., 0] += np.uint8(rng.integers(25, 231))
    else:
        colours[..., 0], colours[..., 1] = rng.integers(256), rng.integers(200)
    pixels = regrade(cv2.cvtColor(colours, cv2.COLOR_HSV2RGB_FULL), 0.8, rng)
    return pixels, feather(select(host, area_share(rng, 0.01, 0.25), rng, objects=0.9), rng, soft=0.3)


def brush(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Paint: scratches, a dent's light and shade, or a cover in a colour picked from the photo."""
    mask = select(host, area_share(rng, 0.003, 0.06), rng, objects=0.15)
    picked = np.array(cv2.mean(host.pixels, mask)[:3])
    match rng.integers(3):
        case 0:
            start, heading = rng.uniform(0.15, 0.85, 2) * host.shape[::-1], rng.uniform(0, 2 * np.pi)
            width, length = int(rng.choice([1, 2, 2, 3, 5, 8])), rng.uniform(0.12, 0.5) * min(host.shape)
            lines = [
                stroke(host.shape, start + rng.normal(0, 6, 2), heading + rng.normal(0, 0.15), length, width, rng)
                for _ in range(rng.integers(1, 6))
            ]
            tone = rng.uniform(0, 255, 3) if rng.random() < 0.2 else rng.choice([25, 225]) + rng.normal(0, 12)
            return _coat(host, np.broadcast_to(tone, 3), np.max(lines, 0) * rng.uniform(0.5, 1))
        case 1:
            relief = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), min(12, 1 + np.sqrt(mask.sum()) / 6))
            slope = np.tensordot(rng.normal(size=2), np.gradient(relief), 1)
            light = rng.uniform(0.2, 0.6) * slope / (np.abs(slope).max() + 1e-6) - rng.uniform(0.1, 0.5) * relief
            pixels = to_uint8(warp(host.pixels, rng.uniform(0, 2), rng) * (1 + light[..., None]))
            return pixels, feather(mask, rng, soft=1)
        case _:
            tone = picked + rng.normal(0, 3, 3) if rng.random() < 0.7 else rng.uniform(0, 255, 3)
            return _coat(host, tone, feather(mask, rng, soft=0.5) * rng.choice([1, rng.uniform(0.5, 1)]))


def add_text(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Typed words, perhaps over erased ones. On a drawn page they would be as good as the rest, so it gets none."""
    ink = lettering(host.shape, rng.uniform(0.2, 0.8, 2), rng.uniform(0.035, 0.14), 6 * (rng.random() < 0.5), rng)
    mask = cv2.dilate((ink > 0).astype(np.uint8), None, iterations=2)
    if not mask.any() or np.mean(cv2.Laplacian(host.pixels[..., 1], cv2.CV_16S)[mask > 0] == 0) > 0.5:
        return host.pixels, np.zeros_like(ink)
    ground = host.pixels
    if rng.random() < 0.5:
        mask = cv2.rectangle(mask, cv2.boundingRect(mask), 1, -1)
        ground = np.broadcast_to(to_uint8(np.quantile(ground[mask > 0], 0.6, axis=0)), ground.shape)
    tone = rng.uniform(0, 255, 3) if rng.random() < 0.3 else rng.uniform(0, 60) + 195 * (ground[mask > 0].mean() < 110)
    return to_uint8(ground + ink[..., None] * (tone - ground.astype(np.float32))), mask.astype(np.float32)


def _coat(host: Scene, colour: np.ndarray, opacity: np.ndarray) -> Layer:
    """Paint of one colour. What it tints faintly is left alone, so that the mask holds what shows."""
    return np.broadcast_to(to_uint8(colour), host.pixels.shape), np.float32(opacity * (opacity > 0.05))
