"""A forgery made on the spot, from scikit-image's sample photos, with its true mask."""

import cv2
import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from tamperlens.datasets.synthesis.history import encode, reopen
from tamperlens.overlay import overlay
from tamperlens.results import Analysis


def forge() -> tuple[bytes, np.ndarray]:
    """A JPEG of a launch pad, opened, given a second rocket and saved again; and the bool mask of the paste."""
    photo = reopen(encode(data.rocket(), "JPEG", quality=80))
    rocket = np.array([[322, 124], [329, 134], [331, 160], [331, 396], [314, 396], [314, 160], [315, 134]])
    outline = cv2.dilate(cv2.fillPoly(np.zeros(photo.shape[:2], np.uint8), [rocket], 1), None, iterations=3)
    shift = np.array([[1, 0, -59], [0, 1, 3]], np.float32)
    copy, mask = (cv2.warpAffine(layer, shift, photo.shape[1::-1]) for layer in (photo, outline))
    opacity = np.minimum(cv2.distanceTransform(mask, cv2.DIST_L2, 3) / 3, 1)
    return encode(cv2.blendLinear(copy, photo, opacity, 1 - opacity), "JPEG", quality=92), mask > 0


def side_by_side(analysis: Analysis, truth: np.ndarray) -> np.ndarray:
    """uint8 RGB: the forgery, what the analysis found, and the truth."""
    pixels = analysis.photo.pixels
    panels = {
        "Forgery": pixels,
        f"Tamperlens: {analysis.verdict.value}": analysis.picture(),
        "Truth": overlay(pixels, truth.astype(np.float32), truth),
    }
    framed = []
    for title, panel in panels.items():
        picture = Image.fromarray(np.pad(panel, ((44, 6), (6, 6), (0, 0)), constant_values=255))
        ImageDraw.Draw(picture).text((8, 8), title, fill=(20, 20, 30), font_size=26)
        framed.append(np.asarray(picture))
    return np.hstack(framed)
