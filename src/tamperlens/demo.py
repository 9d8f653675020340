"""The demo's files, made on the spot: a forged photo, a receipt with a changed total, and a photo used twice."""

import cv2
import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from tamperlens.datasets.synthesis.history import add_grain, encode, reopen
from tamperlens.overlay import overlay
from tamperlens.results import Analysis

_RECEIPT = {
    "White paint": "8.50",
    "Brushes, set of three": "6.25",
    "Masking tape": "2.40",
    "Sandpaper, coarse": "3.15",
    "Wood screws": "4.60",
    "Door hinges": "7.30",
    "Wall filler": "5.45",
    "Dust sheet": "3.90",
    "Paint roller": "6.75",
    "Garden gloves": "4.90",
    "TOTAL": "53.20",
}


def forge() -> tuple[bytes, np.ndarray]:
    """A JPEG of a launch pad, opened, given a second rocket and saved again; and the bool mask of the paste."""
    photo = reopen(encode(data.rocket(), "JPEG", quality=80))
    rocket = np.array([[322, 124], [329, 134], [331, 160], [331, 396], [314, 396], [314, 160], [315, 134]])
    outline = cv2.dilate(cv2.fillPoly(np.zeros(photo.shape[:2], np.uint8), [rocket], 1), None, iterations=3)
    shift = np.array([[1, 0, -59], [0, 1, 3]], np.float32)
    copy, mask = (cv2.warpAffine(layer, shift, photo.shape[1::-1]) for layer in (photo, outline))
    opacity = np.minimum(cv2.distanceTransform(mask, cv2.DIST_L2, 3) / 3, 1)
    return encode(cv2.blendLinear(copy, photo, opacity, 1 - opacity), "JPEG", quality=92), mask > 0


def changed_receipt() -> bytes:
    """A PNG scan of a made-up receipt. The 8 of its paint was copied in front of its total, which then reads 853.20."""
    page, rng = Image.new("L", (620, 800), 238), np.random.default_rng(0)
    pen = ImageDraw.Draw(page)
    pen.text((310, 70), "HARDWARE STORE", 45, anchor="ms", font_size=28)
    for row, (item, price) in enumerate(_RECEIPT.items()):
        pen.text((50, 160 + 50 * row), item, 45, anchor="ls", font_size=28)
        pen.text((570, 160 + 50 * row), price, 45, anchor="rs", font_size=28)
    # Paper takes ink unevenly, so no two printed characters are alike.
    wobble = cv2.GaussianBlur(rng.normal(0, 2.5, (page.height, page.width, 2)), (0, 0), 2)
    places = (np.dstack(np.indices(page.size[::-1])[::-1]) + wobble).astype(np.float32)
    printed = cv2.remap(np.asarray(page.convert("RGB")), places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    scan = Image.fromarray(add_grain(cv2.GaussianBlur(printed, (0, 0), 0.7), 3, rng))
    left, digit = (round(pen.textlength(text, font_size=28)) for text in ("8.50", "8"))
    eight = scan.crop((570 - left, 134, 570 - left + digit, 166))
    scan.paste(eight, (570 - left - 2 * digit, 134 + 50 * (len(_RECEIPT) - 1)))
    return encode(np.asarray(scan), "PNG")


def used_twice() -> tuple[bytes, bytes]:
    """Two JPEGs: a photo, and a mirrored part of it."""
    photo = data.coffee()
    return encode(photo, "JPEG", quality=90), encode(cv2.flip(photo[20:370, 60:540], 1), "JPEG", quality=75)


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
