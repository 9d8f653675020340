"""Makes one sample: a host, perhaps an edit, and a save."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.datasets.synthesis.edits import EDITS, Donors
from tamperlens.datasets.synthesis.history import develop, publish, working_shape
from tamperlens.datasets.synthesis.pages import draw_page
from tamperlens.datasets.synthesis.sources import Scene, cut

UNTOUCHED = "untouched"
KINDS = {
    "splice": 32,
    "copy-move": 16,
    "removal": 6,
    "retouch": 3,
    "regenerate": 8,
    UNTOUCHED: 18,
    "blended-copy": 8,
    "redraw": 9,
}
"""The usual mix, in parts."""
SHAPES = {(256, 384): 0.4, (384, 256): 0.08, (256, 256): 0.18, (384, 512): 0.22, (480, 640): 0.06, (576, 768): 0.06}
"""Heights and widths, with their shares."""
_PAGE_SHARE = 0.035


@dataclass(frozen=True, eq=False)
class Made:
    data: bytes
    suffix: str
    mask: np.ndarray
    kind: str


def make_sample(
    photo: Scene, others: Sequence[Scene], kind: str, seed: Sequence[int], native_share: float = 0.25
) -> Made:
    """The edit draws from a stream of its own, so one seed gives every kind the same host, size and saves.

    A host on which the edit would not show, such as a blank wall, comes back untouched.
    """
    rng, edit_rng = np.random.default_rng(seed).spawn(2)
    shape = list(SHAPES)[rng.choice(len(SHAPES), p=list(SHAPES.values()))]
    working = working_shape(shape, rng)
    host = _developed(
        draw_page(working, rng) if rng.random() < _PAGE_SHARE else cut(photo, working, rng, native_share), rng
    )

    def donor() -> Scene:
        weights = np.array([3.0 if other.outlines else 1.0 for other in others])
        other = others[edit_rng.choice(len(others), p=weights / weights.sum())]
        top, left = edit_rng.integers(8, size=2)  # a paste seldom lands on the host's JPEG grid
        wide = _developed(cut(other, (working[0] + top, working[1] + left), edit_rng, native_share), edit_rng)
        outlines = [[polygon - (left, top) for polygon in outline] for outline in wide.outlines]
        return Scene(np.ascontiguousarray(wide.pixels[top:, left:]), outlines)

    pixels, mask = apply_edit(host, donor, kind, edit_rng)
    data, suffix, mask = publish(pixels, mask, shape, rng)
    return Made(data, suffix, mask, kind if mask.any() else UNTOUCHED)


def apply_edit(host: Scene, donors: Donors, kind: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The edited pixels, and the bool mask outside which they equal the host's."""
    for _ in range(0 if kind == UNTOUCHED else 6):
        layer, opacity = EDITS[kind](host, donors, rng)
        pixels, mask = cv2.blendLinear(np.ascontiguousarray(layer), host.pixels, opacity, 1 - opacity), opacity > 0
        change = np.mean(cv2.mean(cv2.absdiff(pixels, host.pixels), mask.view(np.uint8))[:3])
        if 150 <= mask.sum() <= 0.75 * mask.size and change >= 2.5:
            return pixels, mask
    return host.pixels, np.zeros(host.shape, bool)


def _developed(scene: Scene, rng: np.random.Generator) -> Scene:
    return Scene(develop(scene.pixels, rng), scene.outlines)
