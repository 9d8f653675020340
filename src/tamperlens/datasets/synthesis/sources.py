"""The photos that samples are cut from, and their COCO outlines where there are any."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from tamperlens.errors import TamperlensError
from tamperlens.photo import load_photo

Outline = list[np.ndarray]
"""One object: polygons, each float32 (n, 2) as x and y."""


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: np.ndarray
    """uint8 (H, W, 3)."""
    outlines: list[Outline]

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]


def read_outlines(path: Path) -> dict[str, list[Outline]]:
    """The polygons of a COCO instances file, by file name. Crowds, which COCO stores as runs, are left out."""
    outlines: dict[str, list[Outline]] = defaultdict(list)
    try:
        coco = json.loads(path.read_bytes())
        names = {image["id"]: Path(image["file_name"]).name for image in coco["images"]}
        for entry in coco["annotations"]:
            if isinstance(entry.get("segmentation"), list) and entry["segmentation"]:
                polygons = [np.asarray_chkfinite(xy, np.float32).reshape(-1, 2) for xy in entry["segmentation"]]
                outlines[names[entry["image_id"]]].append(polygons)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise TamperlensError(f"{path} is not a COCO instances file: {error!r}") from error
    return dict(outlines)


class Library:
    """Photos to draw from at random, each decoded when it is drawn. Those with outlines are drawn more often."""

    def __init__(self, photos: Sequence[tuple[Path, list[Outline]]], kept: int = 0) -> None:
        """The first `kept` photos to be drawn stay decoded."""
        self._photos, self._kept = photos, kept
        self._scenes: dict[int, Scene] = {}
        self._weights = np.array([3.0 if outlines else 1.0 for _, outlines in photos])

    def pick(self, rng: np.random.Generator, but: int | None = None) -> int:
        weights = self._weights * (np.arange(len(self._photos)) != but)
        return int(rng.choice(len(weights), p=weights / weights.sum()))

    def scene(self, index: int) -> Scene:
        path, outlines = self._photos[index]
        try:
            scene = self._scenes.get(index) or Scene(load_photo(path).pixels, outlines)
        except TamperlensError as error:
            raise TamperlensError(f"{path}: {error}") from error
        if len(self._scenes) < self._kept:
            self._scenes[index] = scene
        return scene


def cut(photo: Scene, shape: tuple[int, int], rng: np.random.Generator, native_share: float) -> Scene:
    """A random window of the given height and width: native pixels, or shrunk to show more of the scene."""
    height, width = shape
    if rng.random() < 0.12:  # phones store portraits on their side
        turned = [[np.column_stack([p[:, 1], photo.shape[1] - 1 - p[:, 0]]) for p in o] for o in photo.outlines]
        photo = Scene(np.rot90(photo.pixels), turned)
    widest = min(photo.shape[0] / height, photo.shape[1] / width)
    native = widest >= 1 and rng.random() < native_share
    step = 1.0 if native else widest * rng.uniform(min(1.0, max(0.6, 1 / widest)), 1)
    rows, columns = max(1, int(height * step)), max(1, int(width * step))
    top, left = (int(rng.integers(room + 1)) for room in (photo.shape[0] - rows, photo.shape[1] - columns))
    if native:  # on the source's JPEG grid, so that its real history shows
        top, left = top // 8 * 8, left // 8 * 8
    window = np.ascontiguousarray(photo.pixels[top : top + rows, left : left + columns])
    sharp = step < 1 or (step < 1.7 and rng.random() < 0.5)
    pixels = cv2.resize(window, (width, height), interpolation=cv2.INTER_CUBIC if sharp else cv2.INTER_AREA)
    outlines = [[(polygon - (left, top)) / step for polygon in outline] for outline in photo.outlines]
    if not native and rng.random() < 0.5:
        pixels = cv2.flip(pixels, 1)
        outlines = [[polygon * (-1, 1) + (width - 1, 0) for polygon in outline] for outline in outlines]
    return Scene(pixels, outlines)
