"""Makes one sample: a host, perhaps some edits, and a save."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from tamperlens.datasets.synthesis.brushes import Donors
from tamperlens.datasets.synthesis.edits import EDITS
from tamperlens.datasets.synthesis.history import develop, publish, working_shape
from tamperlens.datasets.synthesis.lettering import sign
from tamperlens.datasets.synthesis.pages import draw_receipt, draw_screen
from tamperlens.datasets.synthesis.painters import painter_graphs
from tamperlens.datasets.synthesis.sources import Library, Scene, cut
from tamperlens.datasets.synthesis.specimens import draw_blot, draw_cells
from tamperlens.errors import UsageError

UNTOUCHED = "untouched"
KINDS = {
    "splice": 17,
    "soft-splice": 3,
    "copy-move": 8,
    "blended-copy": 8,
    "stamp": 2,
    "removal": 4,
    "patch-fill": 4,
    "inpaint": 0,
    "repaint": 0,
    "regenerate": 5,
    "redraw": 8,
    "retouch": 2,
    "recolour": 1,
    "brush": 2.5,
    "text": 1.5,
    UNTOUCHED: 30,
}
"""The usual mix, in parts."""
SHAPES = {(256, 384): 0.33, (256, 256): 0.22, (384, 512): 0.24, (512, 512): 0.07, (480, 640): 0.1, (576, 768): 0.04}
"""Heights and widths, with their shares."""
_SCREEN_SHARE = 0.025
_DRAWN = {draw_receipt: 0.02, draw_blot: 0.045, draw_cells: 0.015}
_ANOTHER_EDIT = 0.22  # the chance, after each one


@dataclass(frozen=True)
class Framing:
    """How hosts and donors are cut from their photos."""

    shapes: dict[tuple[int, int], float] = field(default_factory=SHAPES.copy)
    native_share: float = 0.25


@dataclass(frozen=True, eq=False)
class Made:
    data: bytes
    suffix: str
    mask: np.ndarray
    kind: str
    """Of the first edit."""


def shares_of(mix: Mapping[str, float] | None) -> dict[str, float]:
    """The share of each kind, from its parts; None stands for the usual mix."""
    parts = dict.fromkeys(KINDS, 0.0) | dict(mix or KINDS)
    if len(parts) > len(KINDS) or min(parts.values()) < 0 or not 0 < sum(parts.values()) < np.inf:
        raise UsageError(f"A mix gives positive parts to any of: {', '.join(KINDS)}.")
    if parts["inpaint"] or parts["repaint"]:
        painter_graphs()  # so that a run without one is refused before it writes
    return {kind: part / sum(parts.values()) for kind, part in parts.items()}


def choose_edits(shares: Mapping[str, float], rng: np.random.Generator) -> list[str]:
    """The kinds of one sample's edits, in order; none for an untouched one."""
    if rng.random() < shares[UNTOUCHED]:
        return []
    parts = {kind: share for kind, share in shares.items() if kind != UNTOUCHED}
    chances = np.divide(list(parts.values()), sum(parts.values()))
    return rng.choice(list(parts), rng.geometric(1 - _ANOTHER_EDIT), p=chances).tolist()


def make_sample(
    library: Library,
    photo: int,
    kinds: Sequence[str],
    seed: Sequence[int],
    framing: Framing,
) -> Made:
    """The edits draw from a stream of their own, so one seed gives any `kinds` the same host, size and saves.

    The library's other photos are the donors. A host on which no edit shows, as on a blank wall, stays untouched.
    """
    rng, edit_rng = np.random.default_rng(seed).spawn(2)
    shape = list(framing.shapes)[rng.choice(len(framing.shapes), p=list(framing.shapes.values()))]
    working, crop = working_shape(shape, rng)
    draw = [*_DRAWN, None][rng.choice(len(_DRAWN) + 1, p=[*_DRAWN.values(), 1 - sum(_DRAWN.values())])]
    if rng.random() < _SCREEN_SHARE:
        host = draw_screen(working, library.scene(photo), rng)
    else:
        host = _developed(
            draw(working, rng) if draw else cut(library.scene(photo), working, rng, framing.native_share), rng
        )

    def donor() -> Scene:
        top, left = edit_rng.integers(8, size=2).tolist()  # a paste seldom lands on the host's JPEG grid
        wider = working[0] + top, working[1] + left
        source = (
            draw(wider, edit_rng)
            if draw
            else cut(library.scene(library.pick(edit_rng, but=photo)), wider, edit_rng, framing.native_share)
        )
        wide = _developed(source, edit_rng)
        outlines = [[polygon - (left, top) for polygon in outline] for outline in wide.outlines]
        return Scene(np.ascontiguousarray(wide.pixels[top:, left:]), outlines)

    pixels, mask, made = host.pixels, np.zeros(working, bool), []
    for kind in kinds:
        pixels, edited = apply_edit(Scene(pixels, host.outlines), donor, kind, edit_rng)
        mask |= edited
        made += [kind] * int(edited.any())
    data, suffix, mask = publish(*sign(pixels, mask, rng), shape, crop, rng)
    return Made(data, suffix, mask, made[0] if mask.any() else UNTOUCHED)


def apply_edit(host: Scene, donors: Donors, kind: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The edited pixels, and the bool mask outside which they equal the host's."""
    for _ in range(4):
        layer, opacity = EDITS[kind](host, donors, rng)
        pixels, mask = cv2.blendLinear(np.ascontiguousarray(layer), host.pixels, opacity, 1 - opacity), opacity > 0
        change = np.mean(cv2.mean(cv2.absdiff(pixels, host.pixels), mask.view(np.uint8))[:3])
        if 150 <= mask.sum() <= 0.9 * mask.size and change >= 2.5:
            return pixels, mask
    return host.pixels, np.zeros(host.shape, bool)


def _developed(scene: Scene, rng: np.random.Generator) -> Scene:
    """A quarter stay as they are, with only their source's own history."""
    return scene if rng.random() < 0.25 else Scene(develop(scene.pixels, rng), scene.outlines)
