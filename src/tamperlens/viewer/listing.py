"""A row as the lists of the gallery and the review desk show it."""

from typing import Any

from tamperlens.archive.decisions import Entry
from tamperlens.archive.folder import Record
from tamperlens.archive.triage import Row
from tamperlens.viewer import wording
from tamperlens.viewer.pages import showable


def listed(row: Row, record: Record) -> dict[str, Any]:
    """Without notes, since a gallery may be sent on."""
    return {
        "name": name_of(record),
        "verdict": row.facets.verdict[0],
        "kinds": row.facets.kind,
        "decisions": row.facets.decision,
        "decided": decided(row),
        "score": record["score"],
        "reason": showable(record["reason"] or record["error"] or ""),
    }


def name_of(record: Record) -> str:
    return showable(wording.photo_name(record["path"], record["page"], record["part"]))


def decided(row: Row) -> str:
    """Empty if nobody has."""
    if not row.decision or row.decision.state == "undecided":
        return ""
    return wording.STATES[row.decision.state] + (" (earlier file)" if row.outdated else "")


def entry_fields(entry: Entry, row: Row) -> dict[str, Any]:
    return {
        "label": wording.STATES[entry.state],
        "note": entry.note,
        "reviewer": showable(entry.reviewer),
        "time": entry.time,
        "earlier": entry.sha256 != row.sha256 and (entry.sha256 or "unknown"),
    }
