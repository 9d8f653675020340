"""What the verbs print with. Import it inside a verb, since Rich is slow to load."""

import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console

_NAMED = 12

# Markup is off, so that a file named `[red].jpg` prints as it is. For colour, pass `style=` or a `rich.text.Text`.
console = Console(markup=False, emoji=False, highlight=False)
messages = Console(markup=False, emoji=False, highlight=False, stderr=True)
"""For progress and remarks, which must stay out of piped results."""


def plain(text: object) -> str:
    """A user's text with control codes, direction overrides and undecodable bytes spelt out, as in `\\x1b`."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") else letter
        for letter in str(text)
    )


def print_list(heading: str, lines: Sequence[str], rest: str = "", everything: bool = False) -> None:
    """A count and the first few names."""
    if lines:
        console.print(plain(f"{heading}: {len(lines)}"), style="yellow", soft_wrap=True)
        shown = len(lines) if everything else _NAMED
        more = [f"and {len(lines) - shown} more{rest}"] if lines[shown:] else []
        console.print("\n".join(f"  {plain(line)}" for line in (*lines[:shown], *more)), soft_wrap=True)


def progress[Item](items: Iterable[Item], total: int | None = None, description: str = "") -> Iterator[Item]:
    """Yield `items`, with a bar, a rate and the time left on stderr if that is a terminal."""
    if not messages.is_terminal:
        yield from items
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    rate = TextColumn("{task.fields[rate]:.1f}/s")
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), rate)
    with Progress(
        *columns, TimeRemainingColumn(), console=messages, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(description, total=total, rate=0.0)
        for item in items:
            yield item
            bar.update(task, advance=1, rate=bar.tasks[0].speed or 0.0)
