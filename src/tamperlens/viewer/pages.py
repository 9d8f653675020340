"""Fills the templates. Every page embeds the same styles and scripts, and may load nothing from a network."""

import re
import secrets
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from tamperlens import __version__
from tamperlens.outputs import replacing
from tamperlens.overlay import colourise
from tamperlens.viewer import wording
from tamperlens.viewer.pictures import data_address

SIGNATURE = rb"Tamperlens</title>\s*<link rel=\"icon\""
"""What tells a saved page from any other file."""
PAGE = 60
"""The rows of a list that are in the document at once."""

_HERE = Path(__file__).parent
# Bytes that a file name could not decode, and the controls that make `gpj.exe` read as `exe.jpg`.
_UNSHOWABLE = re.compile("[\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def showable(text: str) -> str:
    return _UNSHOWABLE.sub("\ufffd", text)


def _modules(name: str) -> dict[str, str]:
    """A script and all that it imports, as the entries of an import map."""
    source = (_HERE / "assets" / f"{name}.js").read_bytes()
    modules = {f"tamperlens/{name}": data_address("text/javascript", source)}
    for imported in re.findall(r'from "tamperlens/(\w+)"', source.decode()):
        modules |= _modules(imported)
    return modules


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_HERE / "templates", _HERE / "assets"]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["showable"] = showable
    scale = ", ".join(f"#{colour.tobytes().hex()}" for colour in colourise(np.linspace(0, 1, 9)[None])[0])
    templates.globals |= {"version": __version__, "wording": wording, "modules": _modules, "colour_scale": scale}
    templates.globals["page_rows"] = PAGE
    return templates


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(nonce=secrets.token_urlsafe(16), **context)


def save_page(page: str, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
