"""Prints the results of `evaluate`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from rich import box
from rich.measure import Measurement
from rich.table import Table

from tamperlens.cli.terminal import console, plain, print_list

_COLUMNS = {
    "reported_f1": "Mask F1",
    "pixel_f1": "Pixel F1",
    "pixel_iou": "IoU",
    "pixel_auc": "Pixel AUC",
    "image_auc": "Image AUC",
    "detection_rate": "Detected",
    "false_alarm_rate": "False alarms",
    "matched_detection_rate": "Matched detection",
    "authentic_inconclusive": "Inconclusive",
    "source_found": "Source found",
}
_RATES = ("detection_rate", "matched_detection_rate", "false_alarm_rate", "authentic_inconclusive", "source_found")
Result = dict[str, Any]


def print_results(report: dict[str, Any]) -> None:
    results = report["results"]
    runs = defaultdict(list)
    for result in results:
        runs[result["model"], result["degradation"]].append(result)
    if len({degradation for _, degradation in runs}) > 3:
        sweeps = defaultdict(list)
        for result in results:
            sweeps[f"{result['model']} on {result['dataset']}"].append((result["degradation"], result))
        for title, rows in sweeps.items():
            _print_figures(title, "Degradation", rows, intervals=False)
    else:
        for (model, degradation), run in runs.items():
            _print_run(_title(model, degradation), run)
        if len(runs) > 1:
            _print_comparison(runs)
    _print_problems(report)


def _title(model: str, degradation: str) -> str:
    return model if degradation == "none" else f"{model}, after {degradation}"


def _print_run(title: str, run: list[Result]) -> None:
    rows = [(result["dataset"], result) for result in run]
    _print_figures(f"{title} (95% intervals beneath)", "Data set", rows, intervals=True)
    for key, heading in (("by_kind", "Kind"), ("by_size", "Region size")):
        parts = [(f"{r['dataset']}: {name}", part) for r in run if len(r[key]) > 1 for name, part in r[key].items()]
        if parts:
            _print_figures("", heading, parts, intervals=False)


def _print_figures(title: str, heading: str, rows: list[tuple[str, Result]], intervals: bool) -> None:
    keys = [key for key in _COLUMNS if any(result["metrics"][key] for _, result in rows)]
    lines = []
    for name, result in rows:
        estimates = {key: result["metrics"][key] or {} for key in keys}
        counts = f"{result['counts']['forged']}+{result['counts']['authentic']}"
        lines.append([name, counts, *(_number(key, estimate.get("value")) for key, estimate in estimates.items())])
        if intervals:
            lines.append(["", "", *(_interval(key, estimate) for key, estimate in estimates.items())])
    if intervals and len(rows) > 1:
        lines.append(["mean", "", *(_number(key, _mean((result for _, result in rows), key)) for key in keys)])
    _print_table(title, [heading, "Forged+ authentic", *(_COLUMNS[key] for key in keys)], lines)


def _print_comparison(runs: dict[tuple[str, str], list[Result]]) -> None:
    for key in ("reported_f1", "pixel_f1", "pixel_auc", "matched_detection_rate"):
        columns = [i for i, results in enumerate(zip(*runs.values(), strict=True)) if _mean(results, key) is not None]
        lines = [
            [_title(*name), *(_number(key, _mean(part, key)) for part in (*([run[i]] for i in columns), run))]
            for name, run in runs.items()
        ]
        if columns:
            names = [next(iter(runs.values()))[i]["dataset"] for i in columns]
            _print_table(f"{_COLUMNS[key]} across data sets", ["Model", *names, "mean"], lines)


def _mean(results: Iterable[Result], key: str) -> float | None:
    values = [result["metrics"][key]["value"] for result in results if result["metrics"][key]]
    return fmean(values) if values else None


def _number(key: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}" if key in _RATES else f"{value:.3f}"


def _interval(key: str, estimate: dict[str, Any]) -> str:
    if estimate.get("low") is None:
        return ""
    low, high = estimate["low"], estimate["high"]
    return f"{100 * low:.0f}-{high:.0%}" if key in _RATES else f"{low:.2f}-{high:.2f}".replace("0.", ".")


def _print_table(title: str, headings: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
    """At its natural width, whatever the terminal's: a figure is never cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(headings[0])
    for heading in headings[1:]:
        table.add_column(plain(heading).replace(" ", "\n"), justify="right")
    for line in lines:
        table.add_row(*map(plain, line), style=None if line[0] else "dim")
    table.width = Measurement.get(console, console.options.update_width(10_000), table).maximum
    if title:
        console.print(plain(title), style="bold", soft_wrap=True)
    console.print(table, crop=False)
    console.print()


def _print_problems(report: dict[str, Any]) -> None:
    problems: dict[str, dict[str, None]] = defaultdict(dict)
    for result in report["results"]:
        dataset, run = result["dataset"], f"{result['model']} on {result['dataset']}"
        problems[f"{dataset}, files with no partner, left out"] = dict.fromkeys(result["orphans"])
        for key, heading in (
            ("mask_problem", f"{dataset}, masks that cannot be scored against"),
            ("error", f"{run}, images that failed, and are wrong answers in any figure that covers them"),
            ("note", f"{run}, predictions of another size"),
        ):
            problems[heading] |= dict.fromkeys(f"{row['path']}: {row[key]}" for row in result["images"] if row[key])
    for name, details in report["models"].items():
        problems[f"{name}, predictions with no image"] = dict.fromkeys(details.get("orphans", ()))
    for heading, lines in problems.items():
        print_list(heading, list(lines), "; --json lists all")
    uncalibrated = [name for name, details in report["models"].items() if details.get("thresholds", ()) is None]
    print_list("Models that are not calibrated, and so give no verdicts", uncalibrated)
