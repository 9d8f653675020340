"""Gathers the verbs, and turns errors into a message and an exit status."""

import pkgutil
import sys
from importlib import import_module

import typer

from tamperlens import cli
from tamperlens.errors import TamperlensError, UsageError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Show which pixels of a photo were edited, why, and when it cannot tell.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(cli.__path__):
        if verb := getattr(import_module(f"tamperlens.cli.{module.name}"), module.name, None):
            app.command()(verb)
    return app


def main() -> None:
    try:
        build_app()(prog_name="tamperlens")
    except TamperlensError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
