"""How urgent a row is, and the filters that it passes. The gallery and the review desk both go by this."""

import hashlib
import os
import unicodedata
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from tamperlens.archive.decisions import Entry, standing
from tamperlens.archive.folder import Record

_URGENCY = attrgetter("urgency")


class Facets(NamedTuple):
    """The values under which each filter lists a row."""

    verdict: tuple[str]
    kind: tuple[str, ...]
    decision: tuple[str, ...]


def tone(verdict: str | None, findings: int) -> str:
    """Names a photo's icon and colour: its verdict, `findings` where that would look clean, or `error`."""
    return "findings" if verdict == "no_evidence" and findings else verdict or "error"


def row_id(path: str, page: int | None, part: int | None) -> str:
    """The same in every scan, and safe in an address."""
    return hashlib.sha256(f"{page} {part} {path}".encode(errors="surrogatepass")).hexdigest()[:20]


def searchable(text: str) -> str:
    """A Mac stores é as e and an accent."""
    return unicodedata.normalize("NFC", text).lower()


class Row:
    """What a list needs of a record, and its decisions."""

    __slots__ = ("entries", "facets", "flagged", "folder", "id", "offset", "path", "sha256", "text", "urgency")

    def __init__(self, record: Record, offset: int = 0) -> None:
        """`offset` is where the record starts in `results.jsonl`."""
        self.path: str = record["path"]
        self.sha256: str | None = record.get("sha256")
        page, part, findings = record["page"], record.get("part"), record.get("findings", ())
        self.id, self.offset = row_id(self.path, page, part), offset
        self.folder = self.path.replace(os.sep, "/").rpartition("/")[0]
        verdict = tone(record.get("verdict"), len(findings))
        regions = record.get("regions", ())
        self.flagged = verdict == "tampered" or bool(findings or regions)  # release 0.1.0 kept no findings
        # Each region gives a finding. Any beyond those is a fact, which outranks a weak score.
        has_facts = len(findings) > len(regions)
        rank = 0 if verdict == "tampered" else 1 if has_facts else {"inconclusive": 2, "error": 4}.get(verdict, 3)
        self.urgency = rank, -(record.get("score") or 0), self.path, page or 0, part or 0
        self.facets = Facets((verdict,), tuple({finding["kind"]: None for finding in findings}), ())
        self.take(())

    def take(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        decision = self.decision
        self.text = searchable(f"{self.path}\n{decision.note}" if decision else self.path)
        state = self.state
        tags = [state, *["flagged"] * self.flagged, *["to_review"] * (self.flagged and state == "undecided")]
        self.facets = Facets(self.facets.verdict, self.facets.kind, (*tags, *["outdated"] * self.outdated))

    @property
    def decision(self) -> Entry | None:
        return standing(self.entries) if self.entries else None

    @property
    def outdated(self) -> bool:
        """Whether the decision was about other bytes."""
        return bool((decision := self.decision) and decision.sha256 != self.sha256)

    @property
    def state(self) -> str:
        """Of the file that the row describes."""
        decision = self.decision
        return decision.state if decision and not self.outdated else "undecided"


@dataclass(frozen=True)
class Filter:
    """An empty value lets every row pass."""

    verdict: str = ""
    kind: str = ""
    decision: str = ""
    search: str = ""
    """Looked for in paths and notes."""
    beside: str = ""
    """A row's id: only the rows of its folder pass."""
    grouped: bool = False


class Selection(NamedTuple):
    rows: list[Row]
    counts: dict[str, Counter[str]]
    """For each facet, how many rows each of its values would give under the other filters."""


class Table:
    """Rows, most urgent first. Filters read columns of numbers, since a visit to 100,000 objects takes too long."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._facet_codes: dict[Facets, int] = {}
        self._folder_codes: dict[str, int] = {}
        self.rows = sorted(rows, key=_URGENCY)
        self._facets, self._folders, self._texts = array("i"), array("i"), list[str]()
        for place, row in enumerate(self.rows):
            self._describe(place, row)

    def add(self, row: Row) -> None:
        place = bisect_left(self.rows, row.urgency, key=_URGENCY)
        self.rows.insert(place, row)
        self._describe(place, row)

    def remove(self, row: Row) -> None:
        place = self.rows.index(row, bisect_left(self.rows, row.urgency, key=_URGENCY))
        del self.rows[place], self._facets[place], self._folders[place], self._texts[place]

    def select(self, wanted: Filter, folder: str | None = None, most: int | None = None) -> Selection:
        """`folder` is that of the row `wanted.beside`. Only the first `most` rows are given, and all are counted."""
        facets, folders = np.array(self._facets), np.array(self._folders)
        chosen = np.ones(len(facets), bool)
        if wanted.beside:
            chosen &= folders == (-1 if folder is None else self._folder_codes[folder])
        if text := searchable(wanted.search.strip()):
            chosen &= np.fromiter((text in one for one in self._texts), bool)
        tally = np.bincount(facets[chosen], minlength=len(self._facet_codes)).tolist()
        counts: dict[str, Counter[str]] = {name: Counter() for name in Facets._fields}
        passing = np.zeros(len(tally), bool)
        for values, code in self._facet_codes.items():
            failed = {name for name in counts if getattr(wanted, name) not in ("", *getattr(values, name))}
            passing[code] = not failed
            for name in (name for name in counts if failed <= {name} and tally[code]):
                counts[name].update(dict.fromkeys(("", *getattr(values, name)), tally[code]))
        places = np.flatnonzero(chosen & passing[facets])
        if wanted.grouped:  # each folder stands where its first row stood
            _, first, group = np.unique(folders[places], return_index=True, return_inverse=True)
            places = places[np.argsort(first[group], kind="stable")]
        return Selection(list(map(self.rows.__getitem__, places[:most].tolist())), counts)

    def _describe(self, place: int, row: Row) -> None:
        self._facets.insert(place, self._facet_codes.setdefault(row.facets, len(self._facet_codes)))
        self._folders.insert(place, self._folder_codes.setdefault(row.folder, len(self._folder_codes)))
        self._texts.insert(place, row.text)
