"""Clones: parts of the photo that stand in it twice. Matched points propose transforms; correlation tests them."""

import cv2
import numpy as np

from tamperlens.matching.geometry import Transform, find_shifts, find_warps
from tamperlens.matching.keypoints import match_features, shift_matches
from tamperlens.matching.sift import sift_features
from tamperlens.photo import Photo
from tamperlens.photo.pixels import shrunk
from tamperlens.traces.cells import CELL, cell_shape, pad_to
from tamperlens.traces.clones.stamps import find_stamps
from tamperlens.traces.clones.verification import CHANNELS, OFFSETS, verify
from tamperlens.traces.trace import Maps, Trace, Wording

_SEARCH_PIXELS = 1_400_000
_SIFT_PIXELS = (220_000, 600_000)  # the least and most


def clone_trace(photo: Photo) -> Maps:
    """The maps of `verify`."""
    native = pad_to(cv2.cvtColor(photo.stored, cv2.COLOR_RGB2GRAY))
    grey = _shrink(native, _SEARCH_PIXELS)
    smooth = grey.astype(np.float32)
    transforms = [transform for matches in shift_matches(smooth) for transform in find_shifts(matches)]
    transforms += _warps(grey)
    maps = _regrid(verify(smooth, transforms), native)
    if grey is not native and (stamps := find_stamps(native)):
        closer = verify(native, stamps)
        better = (closer["match_fine"] > 0.3) & (closer["match"] >= maps["match"])  # below, only JPEG blocks agree
        maps = {name: np.where(better, closer[name], layer) for name, layer in maps.items()}
    return maps


def _warps(grey: np.ndarray) -> list[Transform]:
    """Scaled and rotated copies."""
    area = min(np.clip(0.7 * grey.size, *_SIFT_PIXELS), 2.5 * grey.size)
    features = sift_features(grey, area, max(1200, int(area / 330)))
    pixel = np.sqrt(2.2 * grey.size / area)
    return [transform for matches in match_features(features, features) for transform in find_warps(matches, pixel)]


def clone_layer(maps: Maps) -> np.ndarray:
    """0..1: above 0 only in matches whose finest detail agrees too, which look-alikes' seldom does."""
    return maps["match"] * np.clip((maps["match_fine"] - 0.4) / 0.4, 0, 1)


def partners(maps: Maps) -> np.ndarray:
    """float32 (rows, columns, 2): each cell's partner as x and y, in cells; itself where it has none."""
    return np.moveaxis(np.indices(maps["match"].shape, np.float32)[::-1] + [maps[name] for name in OFFSETS], 0, -1)


def _regrid(maps: Maps, pixels: np.ndarray) -> Maps:
    """The trace on the cells of a larger or smaller copy of the picture."""
    size, before = cell_shape(pixels.shape)[::-1], maps["match"].shape[::-1]
    moved = {name: cv2.resize(layer, size, interpolation=cv2.INTER_NEAREST_EXACT) for name, layer in maps.items()}
    return moved | {name: moved[name] * (new / old) for name, new, old in zip(OFFSETS, size, before, strict=True)}


TRACE = Trace(
    "clone",
    CHANNELS,
    clone_trace,
    _regrid,
    clone_layer,
    Wording(
        "Clones",
        "Bright areas come in pairs: the same pixels stand in two places, perhaps turned, scaled or mirrored.",
        "things that really repeat, such as tiles, windows and printed letters.",
        ("Unique", "Repeated"),
    ),
    clue="it repeats another part of the photo",
)


def _shrink(grey: np.ndarray, most: int) -> np.ndarray:
    """To about `most` pixels at most, in whole cells."""
    scale = np.sqrt(most / grey.size)
    if scale >= 1:
        return grey
    size = [max(1, round(side * scale / CELL)) * CELL for side in grey.shape[::-1]]
    return shrunk(grey, size)
