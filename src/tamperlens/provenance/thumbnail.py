"""Compares a photo with its embedded thumbnail, which many editors leave as it was."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.errors import TamperlensError
from tamperlens.orientation import upright, upright_box
from tamperlens.photo import Photo, PhotoFile
from tamperlens.results import Finding

_SIDE = 128
_SEARCH_SIDE = 48
_LARGEST = 4_000_000
_SAME_SCENE = 0.6
"""The correlation that a thumbnail of the same scene reaches, even where a good part of it was changed."""


class _Fit(NamedTuple):
    correlation: float
    thumbnail: np.ndarray
    """Turned to match."""
    matrix: np.ndarray
    """(2, 3): from the small photo's pixels to the thumbnail's."""


def thumbnail_conflicts(photo: Photo, data: bytes | None) -> Iterator[Finding]:
    """At most one. Bars, a crop, a turn and a change of tone are allowed for."""
    if (padded := _decode(data)) is None:
        return
    thumbnail = _shrunk(_without_bars(padded), 2 * _SIDE)
    if min(thumbnail.shape[:2]) < 32 or min(photo.stored.shape[:2]) < 64:
        return
    small = _shrunk(photo.stored, _SIDE)
    if min(small.shape[:2]) < 24 or min(_grey(thumbnail).std(), _grey(small).std()) < 4:
        return
    correlation, mask = _compare(small, thumbnail)
    # What passed for bars may be a page's own margins.
    if _agrees(correlation, mask) or _agrees(*_compare(small, _shrunk(padded, 2 * _SIDE))):
        return
    if mask is None or mask.mean() > 0.5 or (not mask.any() and correlation < 0.8):
        whole = (0, 0, photo.width, photo.height)
        yield Finding("metadata_conflict", "The thumbnail embedded in the file shows another picture.", whole)
    elif mask.any():
        scale = np.tile(np.divide(photo.stored.shape[1::-1], small.shape[1::-1]), 2)
        x, y, width, height = (cv2.boundingRect(mask.view(np.uint8)) * scale).astype(int).tolist()
        box = upright_box((x, y, width, height), photo.stored.shape, photo.orientation)
        yield Finding("metadata_conflict", "The thumbnail embedded in the file shows something else here.", box)


def _compare(small: np.ndarray, thumbnail: np.ndarray) -> tuple[float, np.ndarray | None]:
    """The correlation and the changes of the first fit that agrees, or else of the best. Another scene has none."""
    tried = []
    for guess in _fits(small, thumbnail):
        fit = _refined(small, guess)
        tried.append((fit.correlation, _changed(small, fit) if fit.correlation > _SAME_SCENE else None))
        if _agrees(*tried[-1]):
            return tried[-1]
    return max(tried, key=lambda one: one[0])


def _agrees(correlation: float, changed: np.ndarray | None) -> bool:
    return correlation > 0.9 and changed is not None and not changed.any()


def _decode(data: bytes | None) -> np.ndarray | None:
    with suppress(TamperlensError):
        file = PhotoFile(data or b"")
        (place, *_) = file.places()
        return file.load(place).stored if place.pixels < _LARGEST else None
    return None


def _without_bars(pixels: np.ndarray) -> np.ndarray:
    """Cameras pad a thumbnail to 160×120, with black or white, evenly on both sides."""
    for _ in range(2):
        grey = _grey(pixels)
        plain = (np.percentile(grey, 95, axis=1) < 24) | (np.percentile(grey, 5, axis=1) > 240)
        bar = min(np.argmin(plain), np.argmin(plain[::-1]))
        pixels = (pixels[bar + 1 : -bar - 1] if 1 < bar < len(plain) / 2 - 8 else pixels).swapaxes(0, 1)
    return pixels


def _shrunk(pixels: np.ndarray, side: float) -> np.ndarray:
    step = max(1, int(max(pixels.shape) / side / 6))
    pixels = pixels[step // 2 :: step, step // 2 :: step]
    scale = min(1, side / max(pixels.shape))
    size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _fits(small: np.ndarray, thumbnail: np.ndarray) -> Iterator[_Fit]:
    """Guesses at how the two lie on each other: first as they are, then the best of all turns and crops."""
    yield _Fit(0, thumbnail, np.diag(np.divide(thumbnail.shape[1::-1], small.shape[1::-1])) @ np.eye(2, 3))
    found = []
    for orientation in range(1, 9):
        turned = np.ascontiguousarray(upright(thumbnail, orientation))
        found += [_Fit(score, turned, matrix) for score, matrix in _crops(small, turned, 0.3)]
        found += [
            _Fit(score, turned, cv2.invertAffineTransform(matrix)) for score, matrix in _crops(turned, small, 0.7)
        ]
    yield from sorted(found, key=lambda fit: -fit.correlation)[:6]


def _crops(part: np.ndarray, whole: np.ndarray, least: float) -> Iterator[tuple[float, np.ndarray]]:
    """At each size, where `part` fits best into `whole`. A small piece fits anywhere, so it scores less."""
    ground, piece = _grey(_shrunk(whole, _SEARCH_SIDE)), _grey(part)
    to_whole = np.divide(whole.shape[1::-1], ground.shape[::-1])
    largest = np.divide(ground.shape, piece.shape).min()
    for share in np.geomspace(1, least, round(-16 * np.log(least))):
        size = np.rint(np.multiply(piece.shape[::-1], largest * share)).astype(int)
        if size.min() >= 6:
            scores = cv2.matchTemplate(
                ground, cv2.resize(piece, size, interpolation=cv2.INTER_AREA), cv2.TM_CCOEFF_NORMED
            )
            _, score, _, corner = cv2.minMaxLoc(scores)
            matrix = np.column_stack([np.diag(size / piece.shape[::-1]), corner]) * to_whole[:, None]
            yield score - 0.1 * (1 - share), matrix


def _refined(small: np.ndarray, fit: _Fit) -> _Fit:
    """Aligned to a fraction of a pixel, which also takes up a straightened horizon."""
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-4)
    try:
        correlation, matrix = cv2.findTransformECC(
            _grey(small), _grey(fit.thumbnail), fit.matrix.astype(np.float32), cv2.MOTION_AFFINE, until, None, 5
        )
    except cv2.error:  # it does not converge on unrelated pictures
        return fit._replace(correlation=0)
    stretch = np.linalg.svd(matrix[:, :2] @ np.linalg.inv(fit.matrix[:, :2]), compute_uv=False)
    return _Fit(correlation if stretch.min() > 0.75 and stretch.max() < 1.33 else 0, fit.thumbnail, matrix)


def _changed(small: np.ndarray, fit: _Fit) -> np.ndarray:
    """bool, on the small photo: the patches that no change of tone explains."""

    def onto_photo(pixels: np.ndarray, border: int) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, fit.matrix, small.shape[1::-1], flags=flags, borderMode=border)

    seen = onto_photo(np.ones(fit.thumbnail.shape[:2], np.uint8), cv2.BORDER_CONSTANT)
    seen = cv2.erode(seen, np.ones((5, 5)), borderValue=0) > 0
    blur = max(1.0, 1 / np.sqrt(abs(np.linalg.det(fit.matrix[:, :2]))))
    old, new = (
        cv2.GaussianBlur(np.float32(one), None, blur)
        for one in (onto_photo(fit.thumbnail, cv2.BORDER_REPLICATE), small)
    )
    if seen.sum() < 200:
        return np.zeros_like(seen)
    old = _toned(old, new, seen)
    # Sharpening and a slight misfit move a value only within the range of its neighbours.
    near = np.ones((2 * round(blur) + 1,) * 2)
    outside = np.maximum(new - cv2.dilate(old, near), cv2.erode(old, near) - new)
    outside = (
        np.maximum(outside, np.maximum(old - cv2.dilate(new, near), cv2.erode(new, near) - old)).max(axis=2) * seen
    )
    misfit = 3 * np.percentile(outside[seen], 75)
    limit = 13 + (misfit if fit.correlation > 0.9 else min(misfit, 8))  # or a large change would raise its own bar
    # Some cameras pick a thumbnail's pixels without averaging, which turns fine stripes into thin false lines.
    thick = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(2 * blur) + 1,) * 2)
    count, labels = cv2.connectedComponents((outside > limit).view(np.uint8))
    solid = np.bincount(labels[cv2.erode((outside > limit).view(np.uint8), thick) > 0], minlength=count) > 0
    strong = np.bincount(labels[outside > 1.7 * limit], minlength=count) >= 6 * blur**2
    return (strong & solid)[labels]


def _toned(old: np.ndarray, new: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """`old` in the colours of `new`, by a curve and a colour mix that are fitted to the pixels that agree."""
    colours = old / 255
    terms = np.dstack(
        [np.ones(seen.shape, np.float32), colours, colours**2, colours**3, colours * colours[..., [1, 2, 0]]]
    )
    given, wanted = np.float64(terms[seen][::5]), new[seen][::5]
    weights = np.ones(len(given))
    for _ in range(5):
        weighted = given.T * weights
        mix = np.linalg.solve(weighted @ given + 1e-4 * np.eye(13), weighted @ wanted)
        errors = np.linalg.norm(given @ mix - wanted, axis=1)
        weights = 1 / (1 + (errors / (2 + 2 * np.median(errors))) ** 2) ** 2
    return np.clip(terms @ np.float32(mix), 0, 255)
