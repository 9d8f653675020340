"""`tamperlens split`."""

from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli import experiment, options


def split(
    dataset: Annotated[Path, typer.Argument(help="Any data set that `evaluate` reads.")],
    out: Annotated[Path | None, typer.Option(help="The new index CSV to write.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Report leaks between the set's own splits instead.")] = False,
    val: Annotated[float, typer.Option(min=0, max=1, help="The share of images for validation.")] = 0.1,
    test: Annotated[float, typer.Option(min=0, max=1, help="The share of images for testing.")] = 0.1,
    seed: experiment.Seed = 0,
    content: Annotated[bool, typer.Option(help="Also compare the pictures, to find near-duplicates.")] = True,
    workers: options.Workers = None,
) -> None:
    """Split a data set into train, val and test by source photo, or check its splits for leaks."""
    from tamperlens.cli.terminal import console, plain, print_list, progress
    from tamperlens.datasets.duplicates import near_duplicates, signature
    from tamperlens.datasets.index import write_index
    from tamperlens.datasets.readers import read_dataset
    from tamperlens.datasets.splits import assign_splits, find_leaks
    from tamperlens.errors import UsageError
    from tamperlens.outputs import check_output
    from tamperlens.parallel import map_in_processes

    if check == (out is not None):
        raise UsageError("Give either --out FILE.csv, to make splits, or --check, to test the set's own.")
    if not val + test <= 1:
        raise UsageError("--val and --test must add up to 1 or less.")
    found = read_dataset(dataset)
    samples = found.samples
    if out is None and len({sample.split for sample in samples} - {None}) < 2:
        raise UsageError(f"{dataset} has no two splits to compare: make them with --out FILE.csv.")
    if out is not None:
        if out.exists():
            raise UsageError(f"{out} exists, and may define earlier results: choose another name, or delete it.")
        check_output(out, rb"\Aimage,mask,", suffixes=(".csv",))

    duplicates, unread = [], []
    if content:
        images = [sample.image for sample in samples]
        signatures = list(progress(map_in_processes(signature, images, workers), len(images), "Comparing"))
        readable = {i: one for i, one in enumerate(signatures) if not isinstance(one, str)}
        numbers = list(readable)
        duplicates = [(numbers[i], numbers[j]) for i, j in near_duplicates(list(readable.values()))]
        unread = [f"{found.relative(images[i])}: {why}" for i, why in enumerate(signatures) if i not in readable]
    if out is not None:
        shares = {"train": round(1 - val - test, 9), "val": val, "test": test}
        samples = assign_splits(samples, shares, seed, duplicates)
        write_index(out, samples)

    for name in sorted({sample.split for sample in samples if sample.split}):
        labels = [sample.forged for sample in samples if sample.split == name]
        counts = f"{sum(labels):,} forged, {labels.count(False):,} authentic"
        console.print(plain(f"{name}: {counts} ({len(labels) / len(samples):.0%})"))
    print_list("Files with no partner, left out", [found.relative(path) for path in found.orphans])
    print_list("Images that could not be read, and so were not compared", unread)
    leaks = find_leaks(samples, duplicates)
    for heading, by_name in (("Source photos in several splits", True), ("Near-duplicates across splits", False)):
        lines = [
            (f"{leak.source}: " if by_name else "")
            + " and ".join(f"{found.relative(sample.image)} ({sample.split})" for sample in (leak.first, leak.second))
            for leak in leaks
            if (leak.source is not None) == by_name
        ]
        print_list(heading, lines, everything=True)
    if not leaks:
        console.print(f"No leaks by source photo{' or by content' if content else ''}.")
    if leaks or unread:
        raise typer.Exit(1)
