"""`tamperlens evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli import experiment, options

_JSON_SIGNATURE = rb'\A\{\s*"schema": \d+,\s*"settings": \{\s*"split"'
_PLOT_SIGNATURE = "Tamperlens robustness plot"


def evaluate(
    datasets: Annotated[
        list[Path] | None,
        typer.Argument(help="An index CSV, a folder with images and masks folders, or a public set's own layout."),
    ] = None,
    authentic: Annotated[
        list[Path] | None, typer.Option(help="A folder of untouched photos, for false alarms by sub-folder.")
    ] = None,
    model: experiment.Models = None,
    predictions: experiment.Predictions = None,
    split: experiment.Split = None,
    limit: experiment.Limit = None,
    seed: experiment.Seed = 0,
    false_alarm_rate: options.FalseAlarmRate = None,
    degrade: Annotated[
        list[str] | None,
        typer.Option(help="Degrade each image first: resize=0.8,jpeg=75. Also webp, blur, noise, crop, turn, none."),
    ] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Score each level of each degradation: 17 runs.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Run the sweep, and draw it in this PNG, SVG or PDF file.")] = None,
    json_path: Annotated[
        Path | None, typer.Option("--json", help="Write every figure and a row per image to this file; - for stdout.")
    ] = None,
    workers: options.Workers = None,
    device: options.Device = "cpu",
) -> None:
    """Score models, or another tool's predicted masks, on labelled data sets."""
    import json
    from importlib.util import find_spec

    from tamperlens.cli.figures import print_results
    from tamperlens.cli.terminal import progress
    from tamperlens.datasets.readers import read_authentic, read_dataset
    from tamperlens.errors import UsageError
    from tamperlens.evaluation import degradations, summary
    from tamperlens.outputs import check_output, replacing
    from tamperlens.runtime.calibration import DEFAULT_RATE

    if not (datasets or authentic):
        raise UsageError("Name a data set, or a folder of untouched photos after --authentic.")
    if plot and not find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib. In the Tamperlens checkout, run `make install EXTRAS=plots`.")
    conditions = [*(degradations.sweep() if sweep or plot else ()), *map(degradations.Degradation.parse, degrade or ())]
    paths = list(dict.fromkeys(datasets or ()))
    untouched = [read_authentic(folder) for folder in dict.fromkeys(authentic or ())]
    chosen = [read_dataset(path, split) for path in paths] + untouched
    whole = [read_dataset(path) for path in paths] + untouched if predictions and split else chosen
    methods = experiment.methods(model, predictions, whole, false_alarm_rate, device)
    to_stdout = json_path == Path("-")
    if json_path and not to_stdout:
        check_output(json_path, _JSON_SIGNATURE, experiment.files_of(whole), (".json",))
    if plot:
        check_output(plot, _PLOT_SIGNATURE.encode(), experiment.files_of(whole), experiment.PLOT_SUFFIXES)

    results = summary.evaluate(
        [dataset.subsample(limit, seed) for dataset in chosen],
        methods,
        list(dict.fromkeys(conditions)) or [degradations.Degradation()],
        workers,
        lambda items, total: progress(items, total, "Scoring"),
        rate := false_alarm_rate or DEFAULT_RATE,
    )
    settings = {"split": split, "limit": limit, "seed": seed, "false_alarm_rate": rate}
    text = json.dumps({"schema": results["schema"], "settings": settings} | results, indent=1)
    # Files first: a pipe that closes early must not lose the run.
    if json_path and not to_stdout:
        with replacing(json_path) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    if plot:
        from tamperlens.evaluation.robustness_plot import robustness_figure

        experiment.save_plot(robustness_figure(results["results"]), plot, _PLOT_SIGNATURE)
    if to_stdout:
        print(text)
    else:
        print_results(results)
    if any(result["counts"]["failed"] for result in results["results"]):
        raise typer.Exit(1)
