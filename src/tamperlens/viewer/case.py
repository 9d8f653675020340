"""What leaves the review desk: a table of its queue, and a case report on chosen rows."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from tamperlens.archive.folder import Record
from tamperlens.archive.triage import Row
from tamperlens.batch.spreadsheet import COLUMNS, start_table
from tamperlens.viewer import wording
from tamperlens.viewer.listing import entry_fields, listed
from tamperlens.viewer.pages import render

MAX_ROWS = 200
_DECISION_COLUMNS = ("decision", "decision_note", "reviewer", "decided", "decided_on_earlier_file")


def queue_table(rows: Iterable[tuple[Row, Record]]) -> bytes:
    """The columns of `scan --csv`, then each row's decision."""
    add = start_table(file := io.BytesIO(), (*COLUMNS, *_DECISION_COLUMNS))
    for row, record in rows:
        one = row.decision
        cells = (one.state, one.note, one.reviewer, one.time, row.outdated) if one else ("undecided",)
        add(record | dict(zip(_DECISION_COLUMNS, cells, strict=False)))
    return file.getvalue()


def render_review(row: Row) -> str:
    history = [entry_fields(entry, row) for entry in row.entries]
    return render("review.html", decision=row.decision and entry_fields(row.decision, row), history=history)


def render_unseen(row: Row, record: Record, number: int, cause: str) -> str:
    """The entry of a row that has no picture to show."""
    fields = {"row": listed(row, record), "sha256": row.sha256, "review": render_review(row)}
    return render("case_unseen.html", number=number, cause=cause, **fields)


def render_case(title: str, reviewer: str, rows: Sequence[tuple[Row, Record]], entries: Sequence[str]) -> str:
    """`entries` has the HTML of each row."""
    states = Counter(row.state for row, _ in rows)
    facts = {
        "Photos": ", ".join(f"{states[state]} {state}" for state in wording.STATES if states[state]),
        "Prepared by": reviewer,
        "Prepared": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    }
    facts = {label: value for label, value in facts.items() if value}
    contents = [listed(row, record) for row, record in rows]
    return render("case.html", title=title.strip() or "Case report", facts=facts, contents=contents, entries=entries)
