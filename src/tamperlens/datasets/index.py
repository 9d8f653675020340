"""The index CSV: one row a photo."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path

from tamperlens.datasets.masks import COLOURS
from tamperlens.datasets.sample import Sample
from tamperlens.errors import UsageError
from tamperlens.outputs import replacing
from tamperlens.textfiles import read_table, written_path

_LABELS = dict.fromkeys(("1", "1.0", "true", "yes", "forged", "tampered", "fake"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no", "authentic", "real", "original"), False
)
_COLUMNS = ("image", "mask", "label", "group", "split", "kind", "donors", "source_mask", "mask_colour")


def read_index(path: Path, known: Iterable[Sample] = ()) -> list[Sample]:
    """The samples of an index. `known`, from the layout beside it, supplies what the rows leave out."""
    rows = read_table(path)
    if rows and "image" not in rows[0]:
        raise UsageError(f"{path} has no `image` column; its columns are {', '.join(rows[0])}.")
    if rows and not {"mask", "label"} & set(rows[0]):
        raise UsageError(f"{path} has neither a `mask` nor a `label` column; its columns are {', '.join(rows[0])}.")
    base = path.parent
    by_image = {sample.image: sample for sample in known}
    samples: dict[Path, Sample] = {}
    for number, row in enumerate(rows, start=2):
        try:
            sample = _sample(row, base, by_image)
            if samples.setdefault(sample.image, sample) is not sample:
                raise ValueError(f"{row['image']} is listed twice")
        except ValueError as error:
            raise UsageError(f"{path}, row {number}: {error}.") from error
    return list(samples.values())


def _sample(row: dict[str, str], base: Path, known: dict[Path, Sample]) -> Sample:
    image, mask, source_mask = (
        written_path(row[column], base) if row.get(column) else None for column in ("image", "mask", "source_mask")
    )
    if image is None:
        raise ValueError("the image is blank")
    label = row.get("label", "").lower()
    if label and label not in _LABELS:
        raise ValueError(f"the label is {row['label']!r}; use 1 for a forgery and 0 for an authentic photo")
    forged = _LABELS[label] if label else mask is not None
    like = known.get(image) or Sample(image, None, forged, row["image"])
    colour = row.get("mask_colour", "").lower() or (like.mask_colour if like.mask == mask else "white")
    if colour not in COLOURS:
        raise ValueError(f"the mask_colour is {colour!r}; use one of {', '.join(COLOURS)}")
    group = row.get("group") or like.group
    donors = row["donors"].split("|") if row.get("donors") else like.donors
    return Sample(
        image,
        mask if forged else None,
        forged,
        group,
        split=row.get("split", "").lower() or None,
        donors=tuple(donor for donor in donors if donor != group),
        source_mask=source_mask or like.source_mask,
        mask_colour=colour,
        kind=row.get("kind") or like.kind,
        labelled=bool(label),
    )


def write_index(path: Path, samples: Iterable[Sample]) -> None:
    """Write an index whose paths are relative to its own folder, so that it can lie anywhere."""
    base = path.parent.resolve()

    def relative(file: Path | None) -> str:
        name = Path(os.path.relpath(file.parent.resolve() / file.name, base)).as_posix() if file else ""
        return _inert(name, "./")

    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for s in samples:
            label = int(s.forged) if s.labelled else ""
            names = *map(_inert, (s.group, s.split or "", s.kind or "")), "|".join(map(_inert, s.donors))
            writer.writerow(
                (relative(s.image), relative(s.mask), label, *names, relative(s.source_mask), s.mask_colour)
            )


def _inert(text: str, prefix: str = "'") -> str:
    """Text that a spreadsheet will not take for a formula."""
    return prefix + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
