"""The regions that a forger selects. Each function returns a uint8 (H, W) mask of 0 and 1."""

import cv2
import numpy as np

from tamperlens.datasets.synthesis.sources import Outline, Scene


def select(scene: Scene, share: float, rng: np.random.Generator, objects: float) -> np.ndarray:
    """About `share` of the frame; with probability `objects`, something that follows the scene's own edges."""
    if rng.random() >= objects:
        return (_geometric if rng.random() < 0.45 else _lasso)(scene.shape, share, rng)
    outlined = [fill(outline, scene.shape) for outline in scene.outlines[:12]]
    fitting = [mask for mask in outlined if max(0.004, share / 6) < mask.mean() < min(0.7, share * 5)]
    if fitting:
        return fitting[rng.integers(len(fitting))]
    # Of a few tries, the one whose border runs along the strongest edges is the most like an object.
    grey = cv2.cvtColor(scene.pixels, cv2.COLOR_RGB2GRAY)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, None)
    tries = [_lasso(scene.shape, share, rng) for _ in range(3)]
    return _snap(scene.pixels, max(tries, key=lambda mask: cv2.mean(edges, mask)[0]))


def area_share(rng: np.random.Generator, least: float, most: float) -> float:
    """A share of the frame, with small and large ones about as likely."""
    return least * (most / least) ** (rng.random() ** 0.75)


def stroke(
    shape: tuple[int, int], start: np.ndarray, heading: float, length: float, width: int, rng: np.random.Generator
) -> np.ndarray:
    """The float32 opacity of a line drawn freehand."""
    headings = heading + np.cumsum(rng.normal(0, rng.choice([0.03, 0.12, 0.4]), 16))
    points = start + np.cumsum(length / 16 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
    line = cv2.polylines(np.zeros(shape, np.uint8), [np.int32(16 * points)], False, 255, width, cv2.LINE_AA, 4)
    return line / np.float32(255)


def scribbles(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Broad zigzags and boxes, which may cover most of the frame."""
    mask, size = np.zeros(shape, np.uint8), np.array(shape[::-1])
    for _ in range(rng.integers(1, 7)):
        points = rng.random(2) * size + np.cumsum(rng.normal(0, 0.13, (rng.integers(2, 12), 2)) * size, axis=0)
        cv2.polylines(mask, [np.int32(points)], False, 1, int(rng.uniform(0.03, 0.16) * min(shape)))
    for _ in range(rng.integers(4)):
        mask |= _geometric(shape, area_share(rng, 0.02, 0.35), rng)
    return mask


def fill(outline: Outline, shape: tuple[int, int]) -> np.ndarray:
    return cv2.fillPoly(np.zeros(shape, np.uint8), [np.rint(polygon).astype(np.int32) for polygon in outline], 1)


def side_of_frame(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A strip or corner that touches the frame, cut off by a straight or wavering line."""
    height, width = shape
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, rng.choice([0.02, 0.15, 0.6]))
    y, x = np.ogrid[:height, :width]
    depth = (x * np.cos(angle) + y * np.sin(angle)).astype(np.float32)
    waver = rng.normal(0, rng.choice([0, 0.01, 0.04]) * width, (5, 5)).astype(np.float32)
    depth += cv2.resize(waver, (width, height), interpolation=cv2.INTER_CUBIC)
    return (depth < np.quantile(depth[::8, ::8], rng.uniform(0.08, 0.45))).astype(np.uint8)


def feather(mask: np.ndarray, rng: np.random.Generator, soft: float) -> np.ndarray:
    """float32 opacity. It fades inward, so no pixel outside the mask changes; `soft` is the chance of a wide fade."""
    inside = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
    fade = rng.uniform(2, 8) if rng.random() < soft else rng.choice([0.5, 1.5, 2])
    return np.minimum(inside / min(fade, max(0.5, inside.max() / 3)), 1).astype(np.float32)


def _place(points: np.ndarray, shape: tuple[int, int], share: float, tilt: float, rng: np.random.Generator) -> Outline:
    stretch = np.exp(rng.normal(0, 0.25))
    turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    points = points * (stretch, 1 / stretch) @ turn
    points *= np.sqrt(share * shape[0] * shape[1] / max(cv2.contourArea(points.astype(np.float32)), 0.1))
    return [points + rng.uniform(0.1, 0.9, 2) * shape[::-1]]


def _circle(corners: int) -> np.ndarray:
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _geometric(shape: tuple[int, int], share: float, rng: np.random.Generator) -> np.ndarray:
    points = _circle(int(rng.choice([3, 4, 4, 4, 5, 6, 48, 48])))
    tilt = 0 if rng.random() < 0.6 else rng.uniform(0, 2 * np.pi)
    return fill(_place(points, shape, share, tilt, rng), shape)


def _lasso(shape: tuple[int, int], share: float, rng: np.random.Generator) -> np.ndarray:
    waves = np.arange(2, 16)
    spectrum = rng.normal(0, rng.uniform(0.1, 0.5), len(waves)) / waves ** rng.uniform(1, 2)
    phases = np.linspace(0, 2 * np.pi, 64, endpoint=False)[:, None] * waves + rng.uniform(0, 7, len(waves))
    points = _circle(64) * np.exp(np.cos(phases) @ spectrum)[:, None]
    return fill(_place(points, shape, share, rng.uniform(0, 2 * np.pi), rng), shape)


def _snap(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Move a border to the strongest edges near it, as a magnetic lasso does."""
    reach = np.ones((2 * max(1, int(np.sqrt(mask.sum()) / 5)) + 1,) * 2, np.uint8)
    markers = (2 * cv2.erode(mask, reach) + 1 - cv2.dilate(mask, reach)).astype(np.int32)
    snapped = cv2.watershed(cv2.GaussianBlur(pixels, (5, 5), 0), markers)[1:-1, 1:-1] == 2
    return cv2.medianBlur(np.pad(snapped, 1, "edge").astype(np.uint8), 5)
