"""`tamperlens report`."""

import hashlib
import os
from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli import options
from tamperlens.errors import UsageError

_FOR_A_PHOTO = ("model", "false_alarm_rate", "trust_list", "page", "part", "region", "archive", "device")
_NAME_BYTES = 255


def report(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A photo, or a folder that `scan --out` wrote.")],
    out: Annotated[
        Path | None,
        typer.Option(help="The HTML file to write.", show_default="PHOTO.report.html here, or FOLDER/gallery.html"),
    ] = None,
    model: options.Model = "default",
    false_alarm_rate: options.FalseAlarmRate = None,
    trust_list: options.TrustList = None,
    page: Annotated[int | None, typer.Option(min=1, help="Which page of a TIFF or PDF.")] = None,
    part: Annotated[int | None, typer.Option(min=1, help="Which photo on a PDF page.")] = None,
    region: options.Region = None,
    include_private: Annotated[
        bool,
        typer.Option(
            "--include-private",
            help="Show the GPS position, serial numbers, what a PDF hides, and the archive's pictures and paths.",
        ),
    ] = False,
    archive: options.Archive = None,
    device: options.Device = "cpu",
) -> None:
    """Write one offline HTML page for a photo, or a triage gallery for a scan."""
    from tamperlens.cli.terminal import console, plain
    from tamperlens.outputs import check_output
    from tamperlens.photo.containers import locate
    from tamperlens.viewer.pages import SIGNATURE, save_page

    given = [name for name in _FOR_A_PHOTO if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"]
    if path.is_dir() and given:
        option = f"--{given[0].replace('_', '-')}"
        raise UsageError(f"{option} needs a photo: a gallery shows the rows that `scan --out` wrote, as they are.")
    out = out or (path / "gallery.html" if path.is_dir() else _default_name(path, page, part))
    check_output(out, SIGNATURE, [Path(locate(str(path))[0])], (".html", ".htm"))

    if path.is_dir():
        from tamperlens.viewer.gallery import render_gallery

        save_page(render_gallery(path, out, include_private), out)
    else:
        from tamperlens.analyzer import Analyzer
        from tamperlens.layout.areas import parse_region
        from tamperlens.photo import load_photo
        from tamperlens.viewer.report import render_report
        from tamperlens.viewer.wording import answer

        analyzer = Analyzer(model, false_alarm_rate, trust_list=trust_list, device=device, archive=archive)
        analysis = analyzer.analyze(load_photo(path, page, part), region=parse_region(region))
        save_page(render_report(analysis, analyzer.model.card, trust_list, include_private), out)
        console.print(f"{answer(analysis.verdict, len(analysis.findings)).headline}.", *analysis.notes, soft_wrap=True)
    console.print(f"Wrote {plain(out)}", soft_wrap=True)


def _default_name(photo: Path, page: int | None, part: int | None) -> Path:
    """A name that would be too long is cut, and a hash keeps it apart from others that begin alike."""
    name, end = os.fsencode(photo.name), (f"-p{page}" if page else "") + (f"-{part}" if part else "") + ".report.html"
    if len(name) + len(end) <= _NAME_BYTES:
        return Path(photo.name + end)
    return Path(f"{name[:200].decode(errors='ignore')}-{hashlib.sha256(name).hexdigest()[:8]}{end}")
