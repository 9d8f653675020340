"""Plots a robustness sweep. Needs the extra `plots`."""

from typing import Any

from matplotlib.figure import Figure

from tamperlens.evaluation.degradations import STEPS

_PANELS = {"pixel_f1": "Pixel F1", "detection_rate": "Forgeries detected", "false_alarm_rate": "False alarms"}


def robustness_figure(results: list[dict[str, Any]]) -> Figure:
    """A column for each kind of degradation, a row for each figure, a line for each data set and model."""
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    for result in results:
        lines.setdefault((result["dataset"], result["model"]), {})[result["degradation"]] = result["metrics"]
    panels = [key for key in _PANELS if any(result["metrics"][key] for result in results)] or ["pixel_f1"]
    swept = {name: step for name, step in STEPS.items() if step.sweep}
    figure = Figure((2.7 * len(swept), 2.3 * len(panels) + 0.6), dpi=120, layout="constrained")
    grid = figure.subplots(len(panels), len(swept), sharex="col", sharey="row", squeeze=False)
    handles = {}
    for key, row in zip(panels, grid, strict=True):
        row[0].set_ylabel(_PANELS[key])
        for (name, step), axes in zip(swept.items(), row, strict=True):
            conditions = ["none", *(f"{name}={amount:g}" for amount in step.sweep)]
            for number, (label, metrics) in enumerate(lines.items()):
                points = [(x, metrics[c][key]) for x, c in enumerate(conditions) if metrics[c][key]]
                xs, colour = [x for x, _ in points], f"C{number}"
                values, lows, highs = (
                    [point["value"] if point[end] is None else point[end] for _, point in points]
                    for end in ("value", "low", "high")
                )
                (handles[label],) = axes.plot(xs, values, color=colour, marker="os^Dv"[number % 5], markersize=4)
                axes.fill_between(xs, lows, highs, color=colour, alpha=0.12, linewidth=0)
            axes.set_xticks(range(len(conditions)), ["none", *(f"{amount:g}" for amount in step.sweep)])
            axes.set_xlabel(step.label)
            axes.grid(alpha=0.3)
            axes.label_outer()
        row[0].set_ylim(0, None if key == "false_alarm_rate" else 1.02)
    labels = [", ".join(label) for label in handles]
    legend = figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a `$` in a folder's name is not a formula
    return figure
