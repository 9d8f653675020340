"""`tamperlens serve`."""

import getpass
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli import options
from tamperlens.errors import UsageError


def serve(
    results: Annotated[
        Path | None, typer.Argument(help="A folder that `scan --out` wrote or is writing, to review its rows.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    host: Annotated[str, typer.Option(help="The address to bind. Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="TAMPERLENS_TOKEN", help="A secret that every request for a result must carry.")
    ] = None,
    reviewer: Annotated[
        str | None,
        typer.Option(help="The name that the desk offers for decisions.", show_default="your login; none with a token"),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A model's name or folder, to offer first; may be repeated."),
    ] = None,
    false_alarm_rate: options.FalseAlarmRate = None,
    archive: options.Archive = None,
    trust_list: options.TrustList = None,
    max_upload_mb: Annotated[float, typer.Option(min=0.01, help="Larger uploads get 413.")] = 100,
    max_upload_seconds: Annotated[float, typer.Option(min=1, help="Slower uploads get 408.")] = 120,
    max_queue: Annotated[int, typer.Option(min=1, help="Uploads held at once; further ones get 503.")] = 8,
    device: options.Device = "cpu",
) -> None:
    """Run the viewer and the HTTP API; with a results folder, the review desk too."""
    import uvicorn

    from tamperlens.archive.folder import require_results
    from tamperlens.cli.terminal import console
    from tamperlens.viewer.desk import Desk
    from tamperlens.viewer.guard import Limits, address, listen
    from tamperlens.viewer.models import Models
    from tamperlens.viewer.server import create_app

    if results:
        require_results(results)
    elif reviewer is not None:
        raise UsageError("--reviewer is for the review desk: give a results folder too.")
    if reviewer is None and not token:
        with suppress(OSError):  # a container's user may have no name
            reviewer = getpass.getuser()
    with listen(host, port, token) as listener, ThreadPoolExecutor() as threads:
        loading = threads.submit(Models, model or ["default"], false_alarm_rate, trust_list, device, archive)
        if desk := Desk(results, archive, reviewer or "") if results else None:
            desk.worker.start()
        models = loading.result()
        app = create_app(models, Limits(max_upload_mb, max_queue, upload_seconds=max_upload_seconds), token, desk)
        console.print(f"Open {address(listener)} in a browser. Ctrl-C stops the server.", soft_wrap=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
