"""How urgent a row is, and the filters that it passes. The gallery and the review desk both go by this."""

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from tamperlens.archive.decisions import Entry, standing
from tamperlens.archive.folder import Record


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

    def apply(self, rows: Sequence[Row]) -> tuple[Sequence[Row], dict[str, Counter[str]]]:
        """The rows that pass, in the given order or by folder; and how many each value of each filter would give."""
        if self.beside:
            folder = next((row.folder for row in rows if row.id == self.beside), None)
            rows = [row for row in rows if row.folder == folder]
        if text := searchable(self.search.strip()):
            rows = [row for row in rows if text in row.text]
        counts: dict[str, Counter[str]] = {name: Counter() for name in Facets._fields}
        passing = set()
        for facets, count in (tally := Counter(map(attrgetter("facets"), rows))).items():
            failed = {name for name in counts if getattr(self, name) not in ("", *getattr(facets, name))}
            passing |= set() if failed else {facets}
            for name in (name for name in counts if failed <= {name}):
                counts[name].update(dict.fromkeys(("", *getattr(facets, name)), count))
        if len(passing) < len(tally):
            rows = [row for row in rows if row.facets in passing]
        return _by_folder(rows) if self.grouped else rows, counts


def _by_folder(rows: Sequence[Row]) -> list[Row]:
    """Each folder stands where its first row stood."""
    folders: dict[str, list[Row]] = {}
    for row in rows:
        folders.setdefault(row.folder, []).append(row)
    return [row for members in folders.values() for row in members]
