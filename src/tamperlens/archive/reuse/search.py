"""Looks for a photo and its panels among the earlier ones, and names one source for each area."""

import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tamperlens.archive.reuse.alignment import apply, bounds
from tamperlens.archive.reuse.catalogue import Catalogue, Entry, Identity, StoredView
from tamperlens.archive.reuse.changes import changes, recolouring
from tamperlens.archive.reuse.differences import colours
from tamperlens.archive.reuse.fingerprint import Fingerprint, View, decode, fingerprint
from tamperlens.archive.reuse.grain import has_grain, is_second_exposure
from tamperlens.archive.reuse.identity import at, holds, locate, other_versions, own_entry
from tamperlens.archive.reuse.logos import is_ornament
from tamperlens.archive.reuse.pair import Pair
from tamperlens.archive.reuse.verification import verify
from tamperlens.orientation import Box
from tamperlens.results import Analysis, Location

if TYPE_CHECKING:
    from tamperlens.archive.reuse.index import Candidate

_LEAST_WEIGHT = 1.2
_TRIES = 3
"""A view's search ends after so many candidates have failed."""
_WHOLE = 0.9
_SMALL = 300_000  # pixels


class Archive:
    """A results folder, to check photos against without changing it. Several threads may share one."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._catalogue, self._turn = Catalogue(Path(folder), writes=False), threading.Lock()

    def check(self, analysis: Analysis) -> Analysis:
        """The analysis with its `reuse` findings."""
        photo = analysis.photo
        # An upload's name is no place on this machine.
        location = locate(photo.path) if photo.path and holds(photo.path, photo.sha256) else None
        identity, new = at(Identity(photo.path, photo.page, photo.part, photo.sha256), location), fingerprint(photo)
        with self._turn:
            pairs = find_pairs(self._catalogue, identity, new)
        found = tuple(finding for pair in pairs for finding in pair.findings())
        return replace(analysis, findings=analysis.findings + found, pairs=tuple(pairs))


def find_pairs(catalogue: Catalogue, photo: Identity, new: Fingerprint, found: Sequence[Pair] = ()) -> list[Pair]:
    """Outside the areas already `found`. A photo that the catalogue holds is compared only with those before it."""
    if not is_sought(photo, new) or any(pair.whole and not pair.differences for pair in found):
        return []
    own, without = own_entry(catalogue, photo), other_versions(catalogue, photo)
    for entry in catalogue.entries("digest", new.digest, most=len(without) + 1):
        if entry.id not in without and not (own and entry.id >= own.id):
            return [_identical(catalogue, entry, photo)]
    pairs = list(found)
    parts: list[Pair] = []
    whole, *panels = new.views
    # A panel has exact borders, so it is named in preference to a part of the whole that shows the same.
    for view in (whole, *panels):
        if not _is_explained(_centres(view), pairs):
            for pair in _search(catalogue, view, new, own, without, pairs):
                (parts if panels and view is whole and not pair.whole else pairs).append(pair)
    for pair in parts:
        if not any(_overlap(pair.box, other.box) for other in pairs):
            pairs.append(pair)
    return pairs[len(found) :]


def is_sought(photo: Identity, new: Fingerprint) -> bool:
    """False for a logo, a blank sheet, and the ornaments of a document."""
    is_trim = _is_embedded(photo) and new.size[0] * new.size[1] < _SMALL
    return bool(new.views) and not (is_trim and is_ornament(decode(new.views[0].copy)))


def _is_embedded(photo: Identity) -> bool:
    """In a document or an e-mail. A ZIP file is only a folder."""
    container, separator, _ = (photo.path or "").rpartition("!")
    return bool(photo.page or photo.part or (separator and not container.lower().endswith(".zip")))


def _search(
    catalogue: Catalogue, view: View, new: Fingerprint, own: Entry | None, without: set[int], pairs: list[Pair]
) -> Iterator[Pair]:
    seen, failures, pixels = list(pairs), 0, cache(partial(decode, view.copy))
    for candidate in catalogue.candidates(view, own.id if own else None, without):
        if candidate.weight < _LEAST_WEIGHT or failures == _TRIES:
            return
        if _is_explained(candidate.points * max(view.box[2:]) + view.box[:2], seen):
            continue
        for stored in catalogue.views("id", candidate.view):  # another process may have erased it
            (old,) = catalogue.entries("id", stored.photo)
            if pair := _pair(new, view, pixels(), old, stored, candidate):
                seen.append(pair)
                yield pair
            else:
                failures += 1


def _pair(
    new: Fingerprint, view: View, pixels: np.ndarray, old: Entry, stored: StoredView, candidate: Candidate
) -> Pair | None:
    earlier = decode(stored.copy)
    side, earlier_side = max(pixels.shape), max(earlier.shape)
    guess = np.vstack([earlier_side * candidate.affine / (side, side, 1), (0, 0, 1)])
    points = side * np.concatenate([candidate.points[:60], view.frames[:, :2]])
    if not (match := verify(pixels, earlier, guess, points, has_grain(new.grain) and has_grain(old.grain))):
        return None
    aligned = match.aligned
    to_new = _placing(pixels, view.box) @ aligned.to_first
    to_old = _placing(earlier, stored.box) @ aligned.to_second
    transform, corners = to_new @ np.linalg.inv(to_old), np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * old.size
    moved = np.abs(apply(transform, corners) - corners).max() / max(old.size)
    if new.size == old.size and is_second_exposure(new.grain, old.grain, moved):
        return None

    def on_both(box: Box) -> tuple[Box, Box]:
        return bounds(to_new, box, new.size[::-1]), bounds(to_old, box, old.size[::-1])

    here, there = on_both(match.box)
    kept = aligned.inside.sum() * abs(np.linalg.det(to_old)) / (stored.box[2] * stored.box[3])
    # An overlay has our own tints and outlines on it.
    differences = tuple(map(on_both, match.differences)) if old.digest else ()
    colour = recolouring(*colours(aligned, pixels, earlier), aligned.still) if old.digest else None
    how = changes(transform, kept < 0.96 and not match.is_part, colour, bool(differences))
    whole = here[2] * here[3] > _WHOLE * new.size[0] * new.size[1]
    to_copy = (aligned.to_second @ np.linalg.inv(to_new)).tolist()
    other = Location(*old.identity[:3], there)
    return Pair(here, other, whole, how, differences, stored.id, to_copy, stored.copy)


def _identical(catalogue: Catalogue, old: Entry, photo: Identity) -> Pair:
    (view,) = catalogue.views("photo", old.id)
    to_copy = np.linalg.inv(_placing(decode(view.copy), view.box))
    how = "identical" if old.identity.sha256 == photo.sha256 else "with identical pixels"
    return Pair(view.box, Location(*old.identity[:3], view.box), True, (how,), (), view.id, to_copy.tolist(), view.copy)


def _placing(copy: np.ndarray, box: Box) -> np.ndarray:
    """(3, 3), from a view's copy to its photo."""
    return np.array([[box[2] / copy.shape[1], 0, box[0]], [0, box[3] / copy.shape[0], box[1]], [0, 0, 1]])


def _centres(view: View) -> np.ndarray:
    return view.frames[:, :2] * max(view.box[2:]) + view.box[:2]


def _is_explained(points: np.ndarray, pairs: Sequence[Pair]) -> bool:
    """Whether most of the points lie where a source has been named, and is no different."""

    def within(box: Box) -> np.ndarray:
        return ((points >= box[:2]) & (points <= np.add(box[:2], box[2:]))).all(1)

    explained = np.zeros(len(points), bool)
    for pair in pairs:
        explained |= within(pair.box) & ~np.any([within(here) for here, _ in pair.differences], axis=0)
    return bool(explained.sum() >= 0.5 * len(points))


def _overlap(one: Box, other: Box) -> bool:
    return all(max(one[n], other[n]) < min(one[n] + one[n + 2], other[n] + other[n + 2]) for n in (0, 1))
