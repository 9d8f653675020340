"""`tamperlens erase`."""

from pathlib import Path
from typing import Annotated

import typer


def erase(
    folder: Annotated[Path, typer.Argument(help="A folder that `scan --out` wrote.")],
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, as their rows name them.")],
) -> None:
    """Remove all that a results folder keeps of a file. The file itself is not touched."""
    from tamperlens.archive.erasure import erase_files
    from tamperlens.cli.terminal import console, plain
    from tamperlens.outputs import has_signature
    from tamperlens.viewer.pages import SIGNATURE

    erased = erase_files(folder, paths)
    console.print(f"Erased {erased.rows:,} row{'s' if erased.rows != 1 else ''} from {plain(folder)}.", soft_wrap=True)
    for gallery in (*folder.glob("gallery.html"), *folder.glob("history/*/gallery.html")):
        if has_signature(gallery, SIGNATURE):
            gallery.unlink()
            console.print(f"Deleted {plain(gallery)}, which held pictures: `report` writes it anew.", soft_wrap=True)
    for path in erased.copies:
        console.print(f"A copy of the same file is still there as {plain(path)}", soft_wrap=True)
