"""`tamperlens scan`: the main job."""

import io
import json
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli import options
from tamperlens.errors import UsageError


def scan(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Photos, PDFs, ZIPs, e-mails, documents, and folders to search."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="Keep results.jsonl, masks and overlays here; the same command resumes.")
    ] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print JSON lines rather than a table.")] = False,
    csv: Annotated[Path | None, typer.Option(help="Also write a table for a spreadsheet to this file.")] = None,
    archive: options.Archive = None,
    model: options.Model = "default",
    false_alarm_rate: options.FalseAlarmRate = None,
    region: options.Region = None,
    workers: options.Workers = None,
    timeout: Annotated[
        float | None,
        typer.Option(help="Seconds to allow a photo, per 10 megapixels if it is larger.", show_default="120"),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    trust_list: options.TrustList = None,
    include_private: Annotated[
        bool, typer.Option("--include-private", help="Let findings quote the text that a PDF hides or held earlier.")
    ] = False,
    device: options.Device = "cpu",
) -> None:
    """Look for edits in photos. Exits with 1 if a file could not be analysed, whatever the verdicts."""
    from tamperlens.archive.folder import RESULTS
    from tamperlens.archive.store import STORE
    from tamperlens.batch.run import Scan
    from tamperlens.batch.settings import Settings
    from tamperlens.batch.spreadsheet import SIGNATURE, spreadsheet
    from tamperlens.cli.scan_table import HEADER, describe, summary, tallied_as
    from tamperlens.cli.terminal import console, messages, plain, progress
    from tamperlens.layout.areas import parse_region
    from tamperlens.outputs import check_output

    if timeout is not None and not timeout > 0:
        raise UsageError("--timeout must be more than 0 seconds.")
    if scheduler is not None and (workers or not scheduler.strip()):
        raise UsageError("--scheduler needs an address, and no --workers: the cluster decides how many there are.")
    started = time.monotonic()
    settings = Settings.resolve(
        model, false_alarm_rate, trust_list, device, out is not None, timeout, parse_region(region), include_private
    )
    job = Scan(paths, settings, out, workers, scheduler, archive)
    if csv:
        if out and os.path.realpath(csv) in (os.path.realpath(out / name) for name in (RESULTS, STORE)):
            raise UsageError(f"--csv would overwrite {csv}, which this scan writes: choose another name.")
        check_output(csv, SIGNATURE, (file.location for file in job.inputs.files))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may not fit the terminal's encoding
    # On one screen, rows must go through the console that draws the progress bar, or the two would tangle.
    screen = messages if sys.stdout.isatty() and sys.stderr.isatty() else console
    tally: Counter[str] = Counter()
    try:
        with ExitStack() as stack:
            add_to_table = stack.enter_context(spreadsheet(csv)) if csv else None
            rows = job.rows(lambda files, total: progress(files, total, "Scanning"))
            for record in stack.enter_context(closing(rows)):
                if jsonl:
                    screen.out(json.dumps(record))
                else:
                    screen.print(*([] if tally else [HEADER]), describe(record), sep="\n", soft_wrap=True)
                if add_to_table:
                    add_to_table(record)
                tally.update(tallied_as(record))
    except KeyboardInterrupt:
        messages.print("Interrupted." + (" The same command resumes the scan." if out else ""))
        raise typer.Exit(130) from None
    for path in job.inputs.scan_pictures:
        messages.print(f"Left out, as pictures that a scan drew: {plain(path)}", soft_wrap=True)
    seconds = time.monotonic() - started
    messages.print(summary(tally, len(job.inputs.files), job.resumed, job.inputs.skipped, seconds), soft_wrap=True)
    if out:
        messages.print(f"Results, masks and overlays are in {plain(out)}", soft_wrap=True)
        _renew_gallery(out)
    raise typer.Exit(1 if tally["error"] else 0)


def _renew_gallery(out: Path) -> None:
    from tamperlens.cli.terminal import messages, plain
    from tamperlens.viewer.gallery import renew_gallery

    if gallery := renew_gallery(out):
        messages.print(f"Rebuilt {plain(gallery)}", soft_wrap=True)
