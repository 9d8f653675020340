"""Gathers the verbs, and turns errors into a message and an exit status."""

import sys
import warnings
from pkgutil import resolve_name
from typing import Annotated

import typer

from tamperlens import __version__
from tamperlens.errors import TamperlensError, UsageError, named_memory_errors

# Each is a module of this package, with a function of the same name. They stand in the order that --help lists them.
_VERBS = (
    *("scan", "demo", "report", "serve", "erase"),
    *("synthesize", "train", "export", "calibrate"),
    *("evaluate", "compare", "split", "plot_features"),
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tamperlens {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Show which pixels of a photo were edited, why, and when it cannot tell."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for verb in _VERBS:
        app.command()(resolve_name(f"tamperlens.cli.{verb}:{verb}"))
    return app


def main() -> None:
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # its remarks on damaged metadata
    try:
        with named_memory_errors():
            build_app()(prog_name="tamperlens")
    except (TamperlensError, OSError) as error:  # the latter is a full disk, or a folder that cannot be written
        from tamperlens.cli.terminal import plain

        print("Error:", "\n".join(map(plain, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
