"""The table and the summary that `scan` prints for people. Rows print as they come, so columns are fixed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.text import Text

from tamperlens.cli.terminal import plain

HEADER = f"{'VERDICT':<14}{'SCORE':<7}FILE"

_INDENT = " " * HEADER.index("FILE")
# `no_evidence` is not green: it does not say that the photo is authentic.
_STYLES = {"tampered": "bold red", "inconclusive": "yellow", "no_evidence": "", "error": "magenta"}
_FINDINGS_SHOWN = 3
"""Of each kind, so that many of one never hide another."""
_LOOK = "no_evidence with findings"


def describe(record: Mapping[str, Any]) -> Text:
    """One row as Rich text, with its reason, findings and notes beneath it."""
    verdict = record["verdict"] or "error"
    score = "" if record["score"] is None else f"{record['score']:.2f}"
    place = [f"{word} {record[key]}" for key, word in (("page", "page"), ("part", "photo")) if record.get(key)]
    name = plain(record["path"]) + (f" ({', '.join(place)})" if place else "")
    text = Text.assemble((f"{verdict:<14}", _STYLES[verdict]), f"{score:<7}", name)
    if _LOOK in tallied_as(record):
        text.append(f"  ({_count(len(record['findings']), 'finding')} to check)", "bold yellow")
    details = [record["error"], record["reason"] if verdict != "no_evidence" else None]
    details += _findings(record["findings"])
    if (credentials := (record["provenance"] or {}).get("c2pa", "absent")) != "absent":
        details.append(f"Content Credentials (C2PA): {credentials}")
    for line in filter(None, details):
        text.append(f"\n{_INDENT}{plain(line)}")
    for note in record["notes"]:
        text.append(f"\n{_INDENT}Note: {plain(note)}", "dim")
    return text


def _findings(findings: list[dict[str, Any]]) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for finding in findings:
        counts[kind := finding["kind"]] += 1
        if counts[kind] <= _FINDINGS_SHOWN:
            place = ", {2}×{3} at ({0}, {1})".format(*finding["box"]) if finding["box"] else ""
            yield f"{kind}{place}: {finding['summary']}"
    for kind, count in counts.items():
        if count > _FINDINGS_SHOWN:
            yield f"and {_count(count - _FINDINGS_SHOWN, f'more {kind} finding')}"


def tallied_as(record: Mapping[str, Any]) -> list[str]:
    """The counts of the summary that a row adds to."""
    verdict = record["verdict"] or "error"
    return [verdict, _LOOK] if verdict == "no_evidence" and record["findings"] else [verdict]


def summary(tally: Mapping[str, int], files: int, resumed: int, skipped: Sequence[str], seconds: float) -> str:
    """`tally` counts what `tallied_as` gives."""
    left_out = f" {len(skipped):,} skipped as hidden or not images." if skipped else ""
    names = "".join(f"Skipped: {plain(path)}\n" for path in skipped)
    if not files:
        return f"{names}No photos found.{left_out}"
    verdicts = ", ".join(f"{tally.get(name, 0):,} {name}" for name in _STYLES if name != "error")
    verdicts += f" ({tally[_LOOK]:,} with findings to check)" if tally.get(_LOOK) else ""
    earlier = f", {resumed:,} already done" if resumed else ""
    rate = f" ({(files - resumed) / seconds:.1f} files/s)" if files - resumed > 1 else ""
    errors = _count(tally.get("error", 0), "error")
    caution = "\nno_evidence means that no edit was found, not that a photo is authentic."
    line = f"{_count(files, 'file')}{earlier}, in {seconds:.1f} s{rate}: {verdicts}, {errors}.{left_out}"
    return names + line + (caution if tally.get("no_evidence") else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
