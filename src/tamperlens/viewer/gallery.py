"""A scan's output folder as one page for triage."""

import os
import re
import secrets
import shlex
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tamperlens.archive.folder import GALLERY_STAMP, RESULTS, Record, picture_paths
from tamperlens.archive.queue import Queue
from tamperlens.errors import TamperlensError
from tamperlens.outputs import has_signature
from tamperlens.runtime.calibration import DEFAULT_RATE
from tamperlens.runtime.card import shipped_models
from tamperlens.viewer import wording
from tamperlens.viewer.listing import listed
from tamperlens.viewer.pages import SIGNATURE, render, save_page, showable
from tamperlens.viewer.pairs import stored_pairs, withhold_paths
from tamperlens.viewer.pictures import PREVIEW_SIDE, data_address, small_jpeg

GALLERY = "gallery.html"
EMBEDDED = 120
"""So many of the top pictures are in the page itself, which is then of use away from the folder."""
_PRIVATE = "<!-- written with include-private -->"
_shipped = cache(shipped_models)


def render_gallery(folder: Path, page: Path, include_private: bool = False) -> str:
    """The page that will be saved at `page`; its links to the overlays are relative to that.

    Only with `include_private` does it name files of another archive.
    """
    if not (folder / RESULTS).is_file():
        raise TamperlensError(f"{folder} holds no {RESULTS}: give a photo, or a folder that `scan --out` wrote.")
    stamp, queue = _stamp(folder), Queue(folder)  # in this order, a row that is added meanwhile outdates the page
    if queue.damaged:
        raise TamperlensError(f"{folder / RESULTS}, line {queue.damaged[0]}, is damaged: run the scan again.")
    found = list(queue.each(queue.rows()))
    records = [record for _, record in found]
    if not include_private:
        withhold_paths(records)
    link = _link(folder, page)
    rows = [listed(row, record) | _details(record, link) for row, record in found]
    for record, row in zip(records[:EMBEDDED], rows, strict=False):
        if preview := small_jpeg(folder / picture_paths(record)[1], PREVIEW_SIDE):
            row["preview"] = data_address("image/jpeg", preview)
    for number, pairs in stored_pairs(folder, records, EMBEDDED).items():
        rows[number]["pairs"] = pairs
    models = sorted({record["model"] for record in records})
    html = render("gallery.html", records=rows, models=models, stamp=stamp and f"{link}/{stamp}")
    return html + _PRIVATE * include_private


def renew_gallery(folder: Path) -> Path | None:
    """Write the folder's own gallery again, as it was asked for, if it has one that a scan has outdated."""
    page = folder / GALLERY
    if not (page.is_file() and has_signature(page, SIGNATURE)):
        return None
    stamps = [re.escape(stamp.name.encode()) for stamp in folder.glob(GALLERY_STAMP.format("*"))]
    if any(has_signature(page, stamp) for stamp in stamps):
        return None
    save_page(render_gallery(folder, page, has_signature(page, _PRIVATE.encode())), page)
    return page


def _stamp(folder: Path) -> str | None:
    """Its name. There is none in a folder that cannot be written, which no scan will change either."""
    for stamp in folder.glob(GALLERY_STAMP.format("*")):
        return stamp.name
    with suppress(OSError):
        stamp = folder / GALLERY_STAMP.format(secrets.token_hex(8))
        stamp.write_text('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')
        return stamp.name
    return None


def _link(folder: Path, page: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(folder.resolve(), page.resolve().parent)).as_posix()))
    except ValueError:  # on another Windows drive
        return folder.resolve().as_uri()


def _details(record: Record, link: str) -> dict[str, Any]:
    if record["status"] != "ok":
        return {"facts": []}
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
    weak = [region["box"] for region in record["regions"] if record["verdict"] == "inconclusive"]
    findings = [
        (wording.finding_title(one["kind"], one["box"] in weak), showable(one["summary"])) for one in record["findings"]
    ]
    return {
        "size": [record["width"], record["height"]],
        "overlay": f"{link}/{quote(picture_paths(record)[1].as_posix())}",
        "facts": [*findings, *((label, value) for label, value in facts.items() if value)],
        "command": showable(_command(record)),
    }


def _command(record: Record) -> str:
    """The `report` command for this very photo."""
    path, model, rate = record["path"], record["model"], record["false_alarm_rate"]
    options = {
        "--page": record["page"],
        "--part": record["part"],
        "--model": model != "default" and model in _shipped() and model,
        "--false-alarm-rate": rate != DEFAULT_RATE and rate,
    }
    given = (str(word) for option in options.items() if option[1] for word in option)
    return shlex.join(["tamperlens", "report", f"./{path}" if path.startswith("-") else path, *given])
