"""Finds the stored views that have features like a new view's, in the same arrangement."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np

from tamperlens.archive.reuse import vocabulary
from tamperlens.archive.reuse.fingerprint import FEATURE, View
from tamperlens.matching.sift import reflected
from tamperlens.outputs import replacing

_PROBES = 2
_NEAREST = 6
_MOST_BITS = 19
_SHORTLIST = 24
_LEAST_VOTES = 3
_SEGMENTS = (32768, 8192, 2048, 512)
"""Views in one file. A file is never changed: four small ones give way to a larger."""


class Candidate(NamedTuple):
    view: int
    weight: float
    affine: np.ndarray
    """(2, 3), from the new view to the stored one, each with its longer side as 1."""
    points: np.ndarray
    """(n, 2): the new view's features that agree on it."""


class Index:
    """FAISS inverted files over the views, which are numbered from 0. The files are a cache, and mapped, not read.

    `read` gives the number and the stored features of each view in a range.
    """

    def __init__(self, read: Callable[[range], Sequence[tuple[int, bytes]]], folder: Path | None, saves: bool) -> None:
        self._read, self._folder, self._saves = read, folder, saves
        self._segments: dict[range, faiss.IndexBinary] = {}
        self._tail, self._in_tail = _empty(), range(0)

    def grow(self, count: int) -> None:
        """Cover the first `count` views."""
        spans, start = [], 0
        for size in _SEGMENTS:
            while start + size <= count:
                spans.append(range(start, start := start + size))
        if spans != list(self._segments):
            self._segments = {span: self._segments[span] for span in spans if span in self._segments}
            self._segments = {span: self._segments.get(span) or self._segment(span) for span in spans}
            self._tail, self._in_tail = _empty(), range(start, start)
            if self._folder and self._saves:
                for file in set(self._folder.glob("*.faiss")) - {self._folder / _name(span) for span in spans}:
                    with suppress(PermissionError):  # on Windows, while a server has it open
                        file.unlink()
        self._fill(self._tail, range(self._in_tail.stop, count))
        self._in_tail = range(start, count)

    def search(self, view: View, allowed: Callable[[np.ndarray], np.ndarray]) -> list[Candidate]:
        """The best first. `allowed` tells, of an array of views' numbers, which may be given."""
        count = len(view.frames)
        both = np.concatenate([view.descriptors, reflected(view.descriptors)])
        words, signatures = vocabulary.encode(both, _PROBES)
        faiss.omp_set_num_threads(1)  # idle threads would spin on the cores that the analysis needs
        hits = []
        for segment in (*self._segments.values(), self._tail):
            bits, labels = segment.search_preassigned(signatures, _NEAREST, words[:, None], None)
            near = (bits <= _MOST_BITS) & (labels >= 0)
            hits.append((np.nonzero(near)[0] // _PROBES, bits[near], labels[near]))
        own, bits, labels = map(np.concatenate, zip(*hits, strict=True))
        kept = allowed(labels >> 32)
        own, bits, labels = own[kept], bits[kept], labels[kept]
        # A feature that is like many, as a letter is, says little about any of them.
        weights = np.exp(-((bits / 12) ** 2))
        weights *= np.sqrt(weights / np.bincount(own, weights)[own])
        groups, group_of = np.unique((labels >> 32) * 2 + own // max(count, 1), return_inverse=True)
        totals = np.bincount(group_of, weights) * (np.bincount(group_of) >= _LEAST_VOTES)
        found = []
        for group in np.argsort(-totals, kind="stable")[: min(_SHORTLIST, np.count_nonzero(totals))]:
            members = np.flatnonzero(group_of == group)
            members = members[np.lexsort((labels[members], own[members], -weights[members]))][:200]
            number, mirrored = divmod(int(groups[group]), 2)
            if agreed := _vote(view.frames[own[members] % count], labels[members], weights[members], bool(mirrored)):
                found.append(Candidate(number, *agreed))
        return sorted(found, key=lambda one: (-one.weight, one.view))

    def _segment(self, span: range) -> faiss.IndexBinary:
        file = self._folder and self._folder / _name(span)
        if file:
            with suppress(RuntimeError):  # absent or damaged
                return faiss.read_index_binary(str(file), faiss.IO_FLAG_MMAP_IFC)
        self._fill(segment := _empty(), span)
        if not (file and self._saves):
            return segment
        with replacing(file) as draft, draft.open("wb") as out:
            faiss.write_index_binary(segment, faiss.PyCallbackIOWriter(out.write))
        return faiss.read_index_binary(str(file), faiss.IO_FLAG_MMAP_IFC)

    def _fill(self, segment: faiss.IndexBinaryIVF, span: range) -> None:
        for start in range(0, len(span), 1024):
            if not (batch := self._read(span[start : start + 1024])):
                continue
            numbers, blobs = zip(*batch, strict=True)
            features = np.frombuffer(b"".join(blobs), FEATURE)
            labels = np.repeat(numbers, [len(blob) // FEATURE.itemsize for blob in blobs]) << 32 | features["frame"]
            order = np.argsort(features["word"], kind="stable")  # each list is then visited once
            arrays = features["signature"][order], labels[order], features["word"][order].astype(np.int64)
            segment.add_core(len(order), *map(faiss.swig_ptr, arrays))


def _name(span: range) -> str:
    return f"{span.start}-{span.stop}.faiss"


def _empty() -> faiss.IndexBinaryIVF:
    index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(vocabulary.BITS), vocabulary.BITS, vocabulary.WORDS)
    index.is_trained = True  # words come with the features
    return index


def _vote(
    frames: np.ndarray, labels: np.ndarray, weights: np.ndarray, mirrored: bool
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """Let each pair's scale and rotation predict the others, and fit a similarity to the best one's followers."""
    here, own_turn = frames[:, 0] + 1j * frames[:, 1], frames[:, 2] * np.exp(1j * frames[:, 3])
    if mirrored:
        here, own_turn = here.conj(), own_turn.conj()
    there = ((labels >> 23 & 511) + 0.5 + 1j * ((labels >> 14 & 511) + 0.5)) / 512
    turn = 2 ** (-((labels >> 7 & 127) + 0.5) / 12) * np.exp(1j * np.pi / 64 * ((labels & 127) + 0.5)) / own_turn
    away = turn[:40, None] * (here - here[:40, None])
    follows = np.abs(there[:40, None] + away - there) < 0.008 + 0.15 * np.abs(away)
    follows &= np.abs(turn - turn[:40, None]) < 0.3 * np.abs(turn)
    members = follows[(follows @ weights).argmax()]
    for tolerance in (0.04, 0.015, 0.008, None):
        # SIFT may give one point several times, which must not count as support.
        if members.sum() < _LEAST_VOTES or min(len(set(side[members])) for side in (here, there)) < _LEAST_VOTES:
            return None
        start, end = (np.average(side[members], weights=weights[members]) for side in (here, there))
        spread = (here - start)[members]
        factor = (weights[members] * spread.conj()) @ (there - end)[members] / (weights[members] @ np.abs(spread) ** 2)
        if tolerance:
            members = np.abs(factor * (here - start) + end - there) < tolerance
            members &= np.abs(turn - factor) < 0.35 * abs(factor)
    columns = np.array([factor, factor * (-1j if mirrored else 1j), end - factor * start])
    return float(weights[members].sum()), np.array([columns.real, columns.imag]), frames[members, :2]
