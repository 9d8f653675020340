"""The habits of people who change text in a picture. Each edit draws on a `Sheet`, and marks what it changed."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from tamperlens.datasets.synthesis.history import to_uint8
from tamperlens.datasets.synthesis.text.typesetting import random_text, typeset
from tamperlens.detectors.text.glyphs import Window, find_glyphs, find_words, ink_of, window_of

_AROUND = 8


class Sheet:
    """A part of a page, with the words that it held before any edit."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.before, self.pixels = pixels, pixels.copy()
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        ink = ink_of(grey)
        self.strokes, self.near_ink = ink > 0, cv2.dilate(ink, np.ones((5, 5))) > 0
        self.mask = np.zeros(grey.shape, bool)
        self.bilevel = bool(np.isin(grey[::4, ::4], (0, 255)).all())
        glyphs = find_glyphs(ink)
        glyphs = glyphs[glyphs[:, 3] >= 0.55 * np.quantile(glyphs[:, 3], 0.7)] if len(glyphs) else glyphs
        words = find_words(glyphs, grey.shape)
        self.words = [word for word in words if self._is_text(word)]

    def _is_text(self, word: np.ndarray) -> bool:
        """Not a bar code, a halftone, or a word that the sheet cuts through."""
        window, height = window_of(word, 2), np.median(word[:, 3])
        rows, columns = _size(window)
        inside = window[0].start > 0 and window[0].stop < len(self.mask) and window[1].stop < self.mask.shape[1]
        return (
            inside
            and len(word) > 1
            and 7 <= height <= 100
            and height < columns
            and rows < 1.6 * height + 4
            and word[:, 2].mean() > height / 4
        )

    def pick(self, rng: np.random.Generator) -> np.ndarray:
        """The glyphs of a word, or of a part of one."""
        word = self.words[rng.integers(len(self.words))]
        length = min(len(word), int(rng.choice([1, 2, 3, 5, 8, 20], p=[0.25, 0.1, 0.1, 0.25, 0.2, 0.1])))
        first = rng.integers(len(word) - length + 1)
        return word[first : first + length]

    def paper(self, window: Window) -> np.ndarray:
        """(n, 3): the pixels in and around a window that are no ink."""
        wide = _grown(window, _AROUND)
        blank = ~self.near_ink[wide]
        return self.before[wide][blank if blank.any() else ~blank]

    def blank_near(self, window: Window, rng: np.random.Generator) -> Window | None:
        """A window of the same size that holds no ink."""
        for _ in range(30):
            other = self.fitted(
                window[0].start + rng.normal(0, 50), window[1].start + rng.normal(0, 120), _size(window)
            )
            if other and not self.near_ink[other].any():
                return other
        return None

    def fitted(self, top: float, left: float, size: tuple[int, ...]) -> Window | None:
        """The window of that size and corner, if it lies within the sheet and clear of earlier edits."""
        window = slice(round(top), round(top) + size[0]), slice(round(left), round(left) + size[1])
        fits = min(top, left) >= 0 and self.mask[window].shape == size[:2]
        return window if fits and not self.mask[window].any() else None


def erase(sheet: Sheet, glyphs: np.ndarray, rng: np.random.Generator) -> None:
    """On paper without grain this leaves no trace, and is not marked: a model must not learn to accuse a gap."""
    window = window_of(glyphs, int(rng.integers(1, 5 + glyphs[:, 3].max() // 6)))
    paper = sheet.paper(window)
    _cover(sheet, window, rng)
    offset = np.abs(np.median(sheet.pixels[window], (0, 1)) - np.median(paper, 0)).max()
    sheet.mask[window] |= offset >= 2 or np.abs(paper - np.median(paper, 0)).mean() > 0.5


def retype(sheet: Sheet, glyphs: np.ndarray, fonts: Sequence[Path], rng: np.random.Generator, add: bool) -> None:
    """New text in place of the glyphs or, with `add`, on blank paper in their style."""
    old = window_of(glyphs)
    height, width = np.quantile(glyphs[:, 3], 0.8) * rng.normal(1, 0.06), _size(old)[1]
    text = random_text(max(1, round(width / height / 0.75)), rng)
    face = typeset(text, fonts[int(rng.integers(len(fonts)))], height, rng.random() < 0.88)
    if rng.random() < 0.3 or face.shape[1] > 1.1 * width:
        face = cv2.resize(face, (max(width, face.shape[1] // 2), len(face)), interpolation=cv2.INTER_AREA)
    face = np.pad(face, 2)
    if rng.random() < 0.35:
        face = cv2.GaussianBlur(face, (0, 0), rng.uniform(0.4, 1.1))
    top = np.median(glyphs[:, 1] + glyphs[:, 3]) - height - 2 + rng.normal(0, 0.04 * height)
    place = sheet.fitted(top, old[1].start - 2 + rng.random() * (width + 4 - face.shape[1]), face.shape)
    if not (place := place and (sheet.blank_near(place, rng) if add else place)):
        return
    strokes, paper = sheet.before[old][sheet.strokes[old]], np.median(sheet.paper(old), 0)
    ink = strokes[np.argsort(np.abs(strokes - paper).sum(1))[int(rng.uniform(0.4, 1) * len(strokes))]]
    if rng.random() < 0.2 and ink.sum() < paper.sum():
        ink = np.full(3, rng.uniform(0, 1) ** 2 * ink.mean())
    if not add:
        erase(sheet, glyphs, rng)
    if sheet.bilevel and rng.random() < 0.4:
        face = face.round()
    elif rng.random() < 0.15:
        ink = ink + rng.normal(0, rng.uniform(2, 12), (*face.shape, 1))
    _blend(sheet, place, ink, face)
    sheet.mask[place] = True


def paste(sheet: Sheet, glyphs: np.ndarray, donor: Sheet, rng: np.random.Generator) -> None:
    """Glyphs from this sheet or another, over the given ones."""
    height, width = _size(window_of(glyphs))
    choices = [window_of(donor.pick(rng)[: len(glyphs)]) for _ in range(12)]
    choices = [window for window in choices if donor is not sheet or window != window_of(glyphs)]
    if not choices:
        return
    source = min(choices, key=lambda w: abs(np.log(_size(w)[0] / height)) + abs(np.log(_size(w)[1] / width)))
    patch = donor.before[_grown(source, int(rng.integers(1, 4 + height // 8)))]
    scale = height / _size(source)[0]
    if resized := abs(scale - 1) > 0.2 or rng.random() < 0.3:
        scale *= rng.uniform(0.9, 1.1)
        patch = cv2.resize(patch, None, fx=scale, fy=scale, interpolation=int(rng.choice([1, 2, 3])))
    top, left = glyphs[:, 1].min() + (height - len(patch)) / 2, glyphs[0, 0] + (width - patch.shape[1]) / 2
    place = sheet.fitted(top + rng.normal(0, 0.04 * height), left, patch.shape)
    if not place or not 0.4 < scale < 1.6 or patch.shape[1] > 2 * width + height:
        return
    paper = sheet.paper(place)
    if donor is sheet and not resized and (sheet.bilevel or paper.std(0).max() < 0.3):
        return  # as good as the original: only the search for twins can tell
    if donor is not sheet and rng.random() < 0.8:
        patch = to_uint8(patch + np.median(paper, 0) - np.median(donor.paper(source), 0))
    if patch.shape[1] < width + 2 or rng.random() < 0.2:
        erase(sheet, glyphs, rng)
    opacity = np.ones(patch.shape[:2], np.float32)
    if rng.random() < 0.3:
        opacity = cv2.blur(opacity, (3, 3), borderType=cv2.BORDER_CONSTANT)
    _blend(sheet, place, patch, opacity)
    sheet.mask[place] = True


def _cover(sheet: Sheet, window: Window, rng: np.random.Generator) -> None:
    """A box or a brush of the paper's colour, a patch of blank paper, or inpainting."""
    paper, size = sheet.paper(window), sheet.mask[window].shape
    colour, opacity = np.median(paper, 0), np.ones(size, np.float32)
    if rng.random() < 0.25:  # the strokes alone
        opacity = cv2.blur(sheet.near_ink[window].astype(np.float32), (int(rng.choice([1, 3])),) * 2)
    match rng.choice(["median", "picked", "white", "grain", "patch", "inpaint"], p=[0.3, 0.12, 0.06, 0.1, 0.2, 0.22]):
        case "picked":
            colour = paper[rng.integers(len(paper))]
        case "white" if colour.min() > 215:
            colour = np.full(3, 255)
        case "grain":
            colour = colour + rng.normal(0, paper.std(0).mean() * rng.uniform(0.5, 1.2), (*size, rng.choice([1, 3])))
        case "patch" if blank := sheet.blank_near(window, rng):
            colour = sheet.before[blank][: size[0], : size[1]]
        case "inpaint":
            wide = _grown(window, 4)
            hole = np.zeros(sheet.mask.shape, np.uint8)
            hole[window] = opacity > 0
            sheet.pixels[wide] = cv2.inpaint(sheet.pixels[wide], hole[wide], 3, int(rng.integers(2)))
            return
    _blend(sheet, window, colour, opacity)


def _blend(sheet: Sheet, window: Window, colour: np.ndarray, opacity: np.ndarray) -> None:
    under = sheet.pixels[window].astype(np.float32)
    sheet.pixels[window] = to_uint8(under + opacity[..., None] * (colour - under))


def _grown(window: Window, margin: int) -> Window:
    rows, columns = (slice(max(0, span.start - margin), span.stop + margin) for span in window)
    return rows, columns


def _size(window: Window) -> tuple[int, int]:
    return window[0].stop - window[0].start, window[1].stop - window[1].start
