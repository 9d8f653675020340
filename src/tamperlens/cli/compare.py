"""`tamperlens compare`."""

from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli import experiment, options


def compare(
    datasets: Annotated[list[Path], typer.Argument(help="Any data sets that `evaluate` reads.")],
    out: Annotated[Path, typer.Option(help="The PNG or JPEG file to write.")],
    model: experiment.Models = None,
    predictions: experiment.Predictions = None,
    rows: Annotated[int, typer.Option(min=1, max=50, help="Forgeries to show from each set.")] = 6,
    worst: Annotated[bool, typer.Option("--worst", help="Show the first model's lowest F1, not a random few.")] = False,
    heatmaps: Annotated[bool, typer.Option("--heatmaps", help="Show heat maps, with the truth outlined.")] = False,
    split: experiment.Split = None,
    limit: experiment.Limit = None,
    seed: experiment.Seed = 0,
    false_alarm_rate: options.FalseAlarmRate = None,
    workers: options.Workers = None,
    device: options.Device = "cpu",
) -> None:
    """Draw several models' masks side by side, beside the truth."""
    from dataclasses import replace

    from tamperlens.cli.terminal import console, plain, print_list, progress
    from tamperlens.datasets.readers import read_dataset
    from tamperlens.errors import TamperlensError, UsageError
    from tamperlens.evaluation.degradations import Degradation
    from tamperlens.evaluation.scoring import score_samples
    from tamperlens.evaluation.sheet import SIGNATURE, Cell, draw_sheet, save_sheet, sheet_row
    from tamperlens.outputs import check_output

    whole = [read_dataset(path) for path in datasets]
    methods = experiment.methods(model, predictions, whole, false_alarm_rate, device)
    check_output(out, SIGNATURE.encode(), experiment.files_of(whole), (".png", ".jpg"))
    drawn: list[list[Cell]] = []
    skipped = []
    for dataset in [read_dataset(path, split) for path in datasets] if split else whole:
        candidates = replace(dataset, samples=[s for s in dataset.samples if s.forged]).shuffled(seed)[:limit]
        if worst and candidates:
            scored = progress(score_samples(candidates, [Degradation()], methods[:1], workers), len(candidates))
            f1 = {sample: row["f1"] for sample, (row,) in zip(candidates, scored, strict=True) if row["f1"] is not None}
            candidates = sorted(f1, key=f1.__getitem__)
        wanted = len(drawn) + rows
        for sample in candidates:
            try:
                drawn.append(sheet_row(dataset, sample, methods, heatmaps))
            except UsageError:
                raise
            except TamperlensError as error:
                skipped.append(f"{dataset.relative(sample.image)}: {error}")
            if len(drawn) == wanted:
                break
    print_list("Passed over", skipped)
    if not drawn:
        raise TamperlensError("There is no forgery with a usable mask to show.")
    save_sheet(draw_sheet([method.name for method in methods], drawn), out)
    console.print(plain(f"Wrote {out}."), soft_wrap=True)
