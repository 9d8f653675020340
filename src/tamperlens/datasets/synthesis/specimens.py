"""Drawn blots and micrographs: plain grounds with a few smooth, similar shapes, all of them innocent."""

import cv2
import numpy as np

from tamperlens.datasets.synthesis.history import add_grain, to_uint8
from tamperlens.datasets.synthesis.sources import Scene


def draw_blot(shape: tuple[int, int], rng: np.random.Generator) -> Scene:
    """Lanes of bands on film, from a whole gel to a single band. Each band has an outline."""
    pitch = min(shape) * np.exp(rng.uniform(-2.3, 0.1))
    density, outlines = np.zeros(shape, np.float32), []
    for row in rng.uniform(0, shape[0], rng.integers(1, 3 + int(shape[0] / pitch))):
        thickness, smile = rng.uniform(0.04, 0.18), rng.normal(0, 0.04)
        for lane in np.arange(-rng.random(), shape[1] / pitch + 1):
            centre = np.array([lane * pitch, row + smile * lane * pitch + rng.normal(0, 0.02 * pitch)])
            radii = pitch * np.array([0.38, thickness]) * np.exp(rng.normal(0, (0.08, 0.25)))
            if rng.random() < 0.8:
                cv2.fillPoly(density, [np.int32(_blob(centre, radii, 0.6, rng))], np.exp(rng.normal(-0.2, 1)))
                outlines.append([_blob(centre, radii + 0.08 * pitch, 0.7, rng)])
    blur = pitch * rng.uniform(0.015, 0.07)
    density = cv2.stackBlur(density, (2 * int(2.5 * blur) + 1,) * 2)
    density += rng.uniform(0, 0.4) * cv2.blur(density, (1, 1 + int(pitch)))  # the smear along a lane
    density += _clouds(shape, rng.integers(2, 7), rng) * rng.uniform(0, 0.08)
    density += _clouds(shape, rng.integers(10, 90), rng) * rng.uniform(0, 0.02)
    for _ in range(rng.integers(8)):
        cv2.circle(density, np.int32(rng.random(2) * shape[::-1]), int(rng.integers(3)), rng.uniform(0.1, 1), -1)
    film = rng.uniform(110, 255) * np.exp(-cv2.GaussianBlur(density, (0, 0), 0.8))
    film = 255 - film if rng.random() < 0.1 else film
    return Scene(_exposed(film[..., None] * (1 + rng.normal(0, rng.choice([0, 0, 0.04]), 3)), rng), outlines)


def draw_cells(shape: tuple[int, int], rng: np.random.Generator) -> Scene:
    """Fluorescent cells on black, or stained ones on a bright field."""
    radius, light, outlines = min(shape) * np.exp(rng.uniform(-3.8, -2)), np.zeros((*shape, 3), np.float32), []
    centres = rng.random((int(rng.uniform(0.02, 0.15) * shape[0] * shape[1] / radius**2) + 1, 2)) * shape[::-1]
    for size, colour in zip((1, 0.5), rng.permutation(np.eye(3)) + rng.uniform(0, 0.5, (3, 3)), strict=False):
        stain = np.zeros(shape, np.float32)
        for centre in centres:
            outlines.append([_blob(centre, size * radius * np.exp(rng.normal(0, 0.2, 2)), 1, rng)])
            cv2.fillPoly(stain, [np.int32(outlines[-1][0])], np.exp(rng.normal(-0.7, 0.4)))
        stain *= 1 + rng.uniform(0, 0.4) * _clouds(shape, rng.integers(30, 120), rng)
        light += cv2.GaussianBlur(stain, (0, 0), rng.uniform(0.7, 3))[..., None] * np.float32(colour)
    field = rng.uniform(0, 25) + 220 * light if rng.random() < 0.6 else rng.uniform(170, 250) * np.exp(-light)
    return Scene(_exposed(field, rng), outlines[:: 1 + len(outlines) // 12])


def _blob(centre: np.ndarray, radii: np.ndarray, roundness: float, rng: np.random.Generator) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    wobble = np.cos(np.outer(angles, (2, 3, 4)) + rng.uniform(0, 7, 3)) @ rng.normal(0, 0.06, 3)
    return centre + radii * np.sign(circle) * np.abs(circle) ** roundness * (1 + wobble[:, None])


def _clouds(shape: tuple[int, int], count: np.integer, rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.standard_normal((count, count), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def _exposed(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a sensor's grain, which is grey on grey film, and perhaps enlarged for print."""
    pixels = add_grain(to_uint8(light), np.exp(rng.uniform(-1, 1.3)), rng)
    if np.ptp(light[0, 0]) == 0:
        pixels = np.repeat(pixels[..., :1], 3, axis=2)
    return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 2)) if rng.random() < 0.4 else pixels
