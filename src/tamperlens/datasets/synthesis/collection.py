"""Plans a whole synthetic set, and writes it with its index."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from tamperlens.datasets.synthesis.samples import UNTOUCHED, Framing, choose_edits, make_sample, shares_of
from tamperlens.datasets.synthesis.sources import Library, Outline
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.parallel import map_in_processes
from tamperlens.photo import load_photo

_COLUMNS = ["image", "mask", "label", "group", "split", "kind"]
_POOL = 10  # photos that one job decodes
_JOB = 20  # samples that it makes from them


@dataclass(frozen=True)
class _Job:
    out: Path
    seed: int
    mix: dict[str, float]
    framing: Framing
    numbers: range
    split: str
    photos: dict[int, tuple[Path, list[Outline]]]
    """By their place in the whole list, which names their group."""


def synthesize(
    photos: list[Path],
    outlines: dict[str, list[Outline]],
    out: Path,
    count: int,
    seed: int = 0,
    val_share: float = 0.03,
    workers: int | None = None,
    mix: dict[str, float] | None = None,
    framing: Framing | None = None,
) -> Iterator[dict[str, str]]:
    """Yield each row of `out/index.csv` as it is written. No photo serves both splits, as host or as donor."""
    if len(photos) < 2:
        raise UsageError(f"Synthesis needs at least two photos, and found {len(photos)}.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is not an empty folder: choose a new one for the samples.")
    shares = shares_of(mix)
    framing = framing or Framing()
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(photos))
    held = max(2, round(val_share * len(photos))) if val_share > 0 and len(photos) >= 4 else 0
    first_val = count - (round(val_share * count) if held else 0)
    jobs = []
    for split, pool, start, stop in (("train", order[held:], 0, first_val), ("val", order[:held], first_val, count)):
        for first in range(start, stop, _JOB):
            drawn = rng.choice(pool, min(_POOL, len(pool)), replace=False).tolist()
            sources = {place: (photos[place], outlines.get(photos[place].name, [])) for place in drawn}
            jobs.append(_Job(out, seed, shares, framing, range(first, min(first + _JOB, stop)), split, sources))
    used = sorted({path for job in jobs for path, _ in job.photos.values()})
    if faults := list(filter(None, map_in_processes(_fault, used, workers))):  # now, rather than an hour in
        raise TamperlensError(
            f"{len(faults)} of the photos cannot be read; move them away first. {' '.join(faults[:5])}"
        )
    for folder in ("images", "masks"):
        (out / folder).mkdir(parents=True)
    with (out / "index.csv").open("w", newline="", encoding="utf-8") as file:
        index = csv.DictWriter(file, _COLUMNS)
        index.writeheader()
        for rows in map_in_processes(_run, jobs, workers):
            index.writerows(rows)
            yield from rows


def _fault(path: Path) -> str | None:
    try:
        load_photo(path)
    except TamperlensError as error:
        return f"{path}: {error}"
    return None


def _run(job: _Job) -> list[dict[str, str]]:
    library, places, rows = Library(list(job.photos.values()), kept=_POOL), list(job.photos), []
    for number in job.numbers:
        host = number % len(places)
        kinds = choose_edits(job.mix, np.random.default_rng([job.seed, number]))
        made = make_sample(library, host, kinds, [job.seed, number, 1], job.framing)
        forged = made.kind != UNTOUCHED
        image, mask = f"images/{number:06}{made.suffix}", f"masks/{number:06}.png" if forged else ""
        (job.out / image).write_bytes(made.data)
        if forged:
            Image.fromarray(made.mask).save(job.out / mask)
        cells = [image, mask, str(int(forged)), f"photo{places[host]}", job.split, made.kind]
        rows.append(dict(zip(_COLUMNS, cells, strict=True)))
    return rows
