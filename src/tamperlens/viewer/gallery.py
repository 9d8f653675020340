"""A scan's output folder as one page for triage."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tamperlens.archive.folder import RESULTS, Record, picture_paths, read_results
from tamperlens.errors import TamperlensError
from tamperlens.photo import load_photo
from tamperlens.results import Verdict
from tamperlens.viewer import wording
from tamperlens.viewer.pages import render, showable
from tamperlens.viewer.pairs import stored_pairs, withhold_paths
from tamperlens.viewer.pictures import PREVIEW_SIDE, as_jpeg

EMBEDDED = 120
"""So many of the top pictures are in the page itself, which is then of use away from the folder."""


def render_gallery(folder: Path, page: Path, include_private: bool = False) -> str:
    """The page that will be saved at `page`; its links to the overlays are relative to that.

    Only with `include_private` does it name files of another archive.
    """
    if not (folder / RESULTS).is_file():
        raise TamperlensError(f"{folder} holds no {RESULTS}: give a photo, or a folder that `scan --out` wrote.")
    records = sorted(read_results(folder), key=_urgency)
    if not include_private:
        withhold_paths(records)
    link = _link(folder, page)
    rows = [_row(record, link) for record in records]
    for record, row in zip(records[:EMBEDDED], rows, strict=False):
        with suppress(TamperlensError):  # an error row has no overlay, and a user may have deleted one
            row["preview"] = as_jpeg(load_photo(folder / picture_paths(record)[1]).pixels, PREVIEW_SIDE, quality=70)
    for number, pairs in stored_pairs(folder, records, EMBEDDED).items():
        rows[number]["pairs"] = pairs
    labels = {verdict.value: answer.label for verdict, answer in reversed(wording.ANSWERS.items())}
    labels |= {"findings": "Findings to check", "no_evidence": labels.pop("no_evidence"), "error": "Not analysed"}
    return render(
        "gallery.html",
        records=rows,
        labels=labels,
        counts=Counter(row["verdict"] for row in rows),
        models=sorted({record["model"] for record in records}),
    )


def _urgency(record: Record) -> tuple[bool, bool, float]:
    """By score, but all that need a look before any that do not, and errors last."""
    clean = record["verdict"] == Verdict.NO_EVIDENCE and not record["findings"]
    return record["score"] is None, clean, -(record["score"] or 0)


def _link(folder: Path, page: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(folder.resolve(), page.resolve().parent)).as_posix()))
    except ValueError:  # on another Windows drive
        return folder.resolve().as_uri()


def _row(record: Record, link: str) -> dict[str, Any]:
    name = showable(wording.photo_name(record["path"], record["page"], record["part"]))
    if record["status"] != "ok":
        return {"name": name, "verdict": "error", "reason": record["error"], "findings": [], "facts": []}
    provenance = record["provenance"]
    facts = {
        "Size": f"{record['width']:,} × {record['height']:,} pixels",
        "Regions": len(record["regions"]),
        "Notes": " ".join(record["notes"]),
        "AI origin": wording.ai_declaration(provenance),
        **wording.metadata_rows(provenance),
        "Credentials": provenance["c2pa"] != "absent" and wording.CREDENTIALS[provenance["c2pa"]][0],
        "SHA-256": record["sha256"],
    }
    return {
        "name": name,
        "verdict": wording.tone(record["verdict"], len(record["findings"])),
        "score": record["score"],
        "reason": record["reason"],
        "findings": [(wording.finding_title(one["kind"]), showable(one["summary"])) for one in record["findings"]],
        "overlay": f"{link}/{quote(picture_paths(record)[1].as_posix())}",
        "facts": [(label, value) for label, value in facts.items() if value],
    }
