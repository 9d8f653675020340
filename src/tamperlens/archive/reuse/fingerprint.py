"""What is kept of a photo to know it again: small copies and SIFT features, of the whole and of each panel."""

import hashlib
import io
import json
import zlib
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from tamperlens.archive.reuse import vocabulary
from tamperlens.archive.reuse.alignment import bounds
from tamperlens.archive.reuse.grain import sample_grain
from tamperlens.archive.reuse.logos import is_logo
from tamperlens.layout.pictures import find_pictures
from tamperlens.matching.sift import sift_features
from tamperlens.orientation import Box
from tamperlens.photo import Photo

VERSION = 2
"""Changes with anything that makes stored features unlike new ones, the vocabulary included."""

_COPY_PIXELS = 360_000
_COPY_BYTES = 50_000
_LAYOUT_PIXELS = 700_000  # at least, and up to four times as many
_SIFT_PIXELS = 140_000
_FEATURES = 560
_GRID = 5
_STORED = 400  # of those features
_MOST_PANELS = 40
_MORE_FEATURES = 1000
_CLOSE_PIXELS = 420_000

FEATURE = np.dtype([("word", "<u2"), ("signature", "u1", 8), ("frame", "<u4")])


@dataclass(frozen=True, eq=False)
class View:
    """A whole photo, or one of the pictures inside it."""

    box: Box
    """In the photo's upright pixels."""
    copy: bytes
    """A JPEG file."""
    frames: np.ndarray
    """float32 (n, 4): each feature's x, y, size and angle in radians, with the view's longer side as 1."""
    descriptors: np.ndarray
    """float16 (n, 4, 4, 8). Any first few are spread over the view."""


@dataclass(frozen=True, eq=False)
class Fingerprint:
    size: tuple[int, int]
    """The photo's width and height."""
    digest: str | None
    """Equal for equal pixels. None where the photo itself was not seen."""
    grain: bytes
    views: tuple[View, ...]
    """The whole photo, then its panels. A logo or a blank sheet has none, and matches nothing."""

    def standing_for(self, size: tuple[int, int]) -> Fingerprint:
        """That of a photo of this size, given that of a picture drawn from it."""
        scale = np.diag([*np.divide(size, self.size), 1])
        return Fingerprint(size, None, b"", tuple(replace(v, box=bounds(scale, v.box, size[::-1])) for v in self.views))

    def to_bytes(self) -> bytes:
        np.save(
            file := io.BytesIO(),
            json.dumps([self.size, self.digest, self.grain.hex(), [view.box for view in self.views]]),
        )
        for view in self.views:
            for array in (np.frombuffer(view.copy, np.uint8), view.frames, view.descriptors):
                np.save(file, array)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Fingerprint:
        size, digest, grain, boxes = json.loads(np.load(file := io.BytesIO(data)).item())
        views = (View(tuple(box), np.load(file).tobytes(), np.load(file), np.load(file)) for box in boxes)
        return cls(tuple(size), digest, bytes.fromhex(grain), tuple(views))


def fingerprint(photo: Photo) -> Fingerprint:
    pixels, size = np.ascontiguousarray(photo.pixels), (photo.width, photo.height)
    factor = max(1, min(int((size[0] * size[1] / _LAYOUT_PIXELS) ** 0.5), *size))
    reduced = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    small = _small(reduced)
    if photo.rendered or is_logo(small):  # the pages of one template are alike by design
        return Fingerprint(size, "", b"", ())
    panels = [describe(pixels, box) for box in _panels(reduced, factor, size)]
    views = [_view(small, (0, 0, *size), thorough=not panels), *panels]
    digest = f"{hashlib.sha256(views[0].copy).hexdigest()[:32]}{zlib.crc32(pixels.data):08x}"
    return Fingerprint(size, digest, sample_grain(pixels), tuple(views))


def stored_features(view: View) -> bytes:
    x, y, size, angle = view.frames[:_STORED].T
    features = np.empty(len(x), FEATURE)
    features["word"], features["signature"] = vocabulary.encode(view.descriptors[:_STORED])
    steps = [x * 512, y * 512, -12 * np.log2(size), angle * 64 / np.pi % 128]
    features["frame"] = [1 << 23, 1 << 14, 1 << 7, 1] @ np.clip(steps, 0, [[511], [511], [127], [127]]).astype(int)
    return features.tobytes()


def described_anew(box: Box, copy: bytes) -> View:
    """A view that an earlier version made, with today's features."""
    return replace(_view(decode(copy), box), copy=copy)


def describe(pixels: np.ndarray, box: Box) -> View:
    x, y, width, height = box
    return _view(_small(pixels[y : y + height, x : x + width]), box)


def _panels(reduced: np.ndarray, factor: int, size: tuple[int, int]) -> list[Box]:
    """The largest few, in their order."""
    boxes = [
        bounds(np.diag([factor, factor, 1]), box, size[::-1]) for box in find_pictures(reduced) if min(box[2:]) >= 32
    ]
    largest = sorted(boxes, key=lambda box: -box[2] * box[3])[:_MOST_PANELS]
    return [box for box in boxes if box in largest]


def _view(small: np.ndarray, box: Box, thorough: bool = False) -> View:
    """`thorough` adds features that are searched for, but not stored: fainter ones, to find a pasted part; and on a
    flat ground finer ones, since a page in a screenshot is small, and has no border to be cut out by."""
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    found = [_features(grey, _SIFT_PIXELS, _MORE_FEATURES if thorough else _FEATURES)]
    if thorough and np.bincount(grey.ravel()).max() > 0.5 * grey.size:
        found.append(_features(grey, _CLOSE_PIXELS, _MORE_FEATURES))
    return View(box, _encode(small), *map(np.concatenate, zip(*found, strict=True)))


def _small(pixels: np.ndarray) -> np.ndarray:
    return _resized(pixels, min(_COPY_PIXELS, pixels.size // 3))


def decode(copy: bytes) -> np.ndarray:
    """uint8 (h, w, 3) RGB."""
    return np.asarray(Image.open(io.BytesIO(copy), formats=["JPEG"]).convert("RGB"))


def _resized(pixels: np.ndarray, area: int) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = min((area / (width * height)) ** 0.5, 4000 / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _encode(pixels: np.ndarray) -> bytes:
    for quality in (80, 62, 48):
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if file.tell() <= _COPY_BYTES:
            return file.getvalue()
    return _encode(_resized(pixels, int(pixels.size / 3 * 0.85 * _COPY_BYTES / file.tell())))


def _features(grey: np.ndarray, area: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    found = sift_features(cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX), area, most)
    x, y = found.points.real + 0.5, found.points.imag + 0.5
    # Each cell of a grid gives its strongest feature in turn, so that a quiet part of the photo can be found too.
    cells = x * _GRID // grey.shape[1] + _GRID * (y * _GRID // len(grey))
    by_cell = np.argsort(cells, kind="stable")
    turns = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
    order = by_cell[np.lexsort((turns, by_cell >= _FEATURES))]
    sizes = np.column_stack([x, y, np.abs(found.frames)]) / max(grey.shape)
    frames = np.column_stack([sizes, np.angle(found.frames)]).astype(np.float32)
    return frames[order], found.descriptors[order].astype(np.float16)
