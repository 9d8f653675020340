"""`tamperlens calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli import options


def calibrate(
    folders: Annotated[
        list[Path],
        typer.Argument(help="Folders of untouched photos, like those you will scan; or reviewed results folders."),
    ],
    model: options.Model = "default",
    out: Annotated[
        Path | None,
        typer.Option(help="A new folder for the calibrated copy. Without it, a model given by path is updated."),
    ] = None,
    false_alarm_rate: options.FalseAlarmRate = None,
    description: Annotated[str | None, typer.Option(help="What the photos are, for the model's card.")] = None,
    workers: options.Workers = None,
    device: options.Device = "cpu",
) -> None:
    """Set the verdict's thresholds from authentic photos."""
    from tamperlens.archive.folder import RESULTS
    from tamperlens.cli.terminal import console, plain, print_list, progress
    from tamperlens.datasets.readers import read_authentic
    from tamperlens.evaluation.calibrate import (
        Pick,
        calibration,
        destination,
        reviewed_photos,
        save_calibrated,
        score_photos,
    )
    from tamperlens.outputs import check_output, writing
    from tamperlens.runtime.calibration import chosen_rate, lowest_rate, rank, thresholds
    from tamperlens.runtime.card import Card, model_folder

    target = destination(model, out)
    picks: set[Pick] = set()
    left_out: list[str] = []
    for folder in folders:
        if (folder / RESULTS).is_file():
            reviewed, missing = reviewed_photos(folder)
            picks.update(reviewed)
            left_out += missing
        else:
            picks.update(Pick(sample.image) for sample in read_authentic(folder).samples)
    paths = sorted(picks, key=lambda pick: (pick.path, pick.page or 0, pick.part or 0))
    earlier = Card.load(target if (target / "card.json").is_file() else model_folder(model))
    rank(len(paths), chosen_rate(earlier, false_alarm_rate, len(paths)))
    check_output(target / "card.json", b'"format_version"')

    photos = list(progress(score_photos(model, paths, workers, device), len(paths), "Scoring"))
    print_list("Photos left out", left_out + [f"{photo.pick}: {photo.problem}" for photo in photos if photo.problem])
    rate = chosen_rate(earlier, false_alarm_rate, sum(not photo.problem for photo in photos))
    found = calibration(photos, rate, description)
    with writing(target):
        card = save_calibrated(model, target, found)

    lower, upper = thresholds(card, rate)
    low, high = found["interval"]
    highest = sorted((photo for photo in photos if not photo.problem), key=lambda photo: -photo.score)[:5]
    rate_option = "" if rate == chosen_rate(card, None) else f" --false-alarm-rate {rate:g}"
    for line in (
        f"Calibrated on {found['count']:,} photos: tampered above {upper:.4f}, inconclusive above {lower:.4f}.",
        f"False alarms on photos like these: {100 * rate:g}% (95% interval {low:.2%} to {high:.2%}).",
        f"The lowest rate that they support is {lowest_rate(found['count']):g}.",
        "The highest scores set the threshold, so check that these are untouched:",
        *(f"  {photo.score:.4f}  {photo.pick}" for photo in highest),
        f"Use it with: tamperlens scan --model {target}{rate_option} PATH",
    ):
        console.print(plain(line), soft_wrap=True)
