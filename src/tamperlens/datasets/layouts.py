"""The public data sets, as their authors lay them out.

Each reader takes a folder and gives its samples and its unpaired files, or None when the folder is not its layout.
"""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from tamperlens.datasets.pairing import bare_stem, pair, stem
from tamperlens.datasets.sample import Sample
from tamperlens.errors import UsageError
from tamperlens.folders import find_photos
from tamperlens.textfiles import read_table, read_text, written_path

Found = tuple[list[Sample], list[Path]]
MASKS = "masks?|gt|ground[ _-]?truths?|labels?"
"""What people call a folder of masks."""


def subfolders(root: Path, pattern: str) -> list[Path]:
    """The folders in `root` whose whole name matches, in any letter case."""
    return sorted(path for path in root.iterdir() if re.fullmatch(pattern, path.name, re.I) and path.is_dir())


def pictures(*folders: Path) -> list[Path]:
    return [path for folder in folders if folder.is_dir() for path in find_photos(folder)]


def unused(masks: list[Path], pairs: dict[Path, Path]) -> list[Path]:
    return sorted(set(masks) - set(pairs.values()))


def casia(root: Path) -> Found | None:
    """Versions 1 and 2. A forgery's name holds its two source photos and ends in a serial number."""
    inner = subfolders(root, r"casia[ _]?v?[12](\.0)?([ _]dataset|_revised)?")
    if not any(subfolders(folder, r"sp|tp|modified tp") for folder in (root, *inner)):
        return None
    files = pictures(root)
    masks = [path for path in files if re.search(r"_gt\d?$", stem(path)) or re.fullmatch(MASKS, path.parent.name, re.I)]
    forged = sorted({path for path in files if stem(path).startswith(("sp_", "tp_"))} - set(masks))
    if not forged:
        return None

    # The masks carry corrected names. Version 1 reuses serial numbers, so the closest key goes first.
    def tail(parts: int) -> Callable[[Path], str]:
        return lambda path: "_".join(re.split(r"[_.]", re.sub(r"_gt\d?$", "", stem(path)))[-parts:])

    pairs = pair(forged, masks, [(tail(parts), tail(parts)) for parts in (9, 5, 3, 1)])
    samples = []
    for image in forged:
        corrected = stem(pairs.get(image, image))
        group, *others = re.findall(r"[a-z]{3}\d{4,5}", f"{stem(image)} {corrected}") or [image.stem]
        kind = "copy-move" if corrected[3:5] == "s_" else "splice"
        donors = tuple(sorted(set(others) - {group}))
        samples.append(Sample(image, pairs.get(image), True, group, donors=donors, kind=kind))
    authentic = [path for path in files if stem(path).startswith("au_")]
    samples += [Sample(image, None, False, stem(image)[3:].replace("_", "")) for image in authentic]
    return samples, unused(masks, pairs)


def columbia(root: Path) -> Found | None:
    """Masks are red and green JPEGs, green where pasted. The authentic images are crops, up to nine to a photo."""
    if not (spliced := subfolders(root, "4cam_splc")):
        return None
    masks = [path for path in pictures(root) if stem(path).endswith("_edgemask")]
    forged = [path for path in pictures(*spliced) if "_edgemask" not in stem(path)]
    pairs = pair(forged, masks, [(stem, lambda path: stem(path).removesuffix("_edgemask"))])
    samples = [Sample(image, pairs.get(image), True, image.stem, mask_colour="green") for image in forged]
    authentic = [path for path in pictures(*subfolders(root, "4cam_auth")) if "_edgemask" not in stem(path)]
    samples += [Sample(image, None, False, image.stem.partition("_sub_")[0]) for image in authentic]
    return samples, [mask for mask in unused(masks, pairs) if mask.is_relative_to(spliced[0])]


def coverage(root: Path) -> Found | None:
    """`image/7.tif` is an original and `7t.tif` its forgery; `mask/7forged.tif` is the edit, `7copy.tif` its source."""
    if not any((root / "mask").glob("[0-9]*forged.*")):
        return None
    masks = {stem(path): path for path in pictures(root / "mask")}
    samples = []
    for image in pictures(root / "image"):
        number = stem(image).removesuffix("t")
        if number == stem(image):
            samples.append(Sample(image, None, False, f"cov{number}"))
        else:
            mask, source = masks.pop(f"{number}forged", None), masks.get(f"{number}copy")
            samples.append(Sample(image, mask, True, f"cov{number}", source_mask=source))
    return samples, [path for name, path in masks.items() if name.endswith("forged")]


def cocoglide(root: Path) -> Found | None:
    """`table.csv` names each original, its forgery and the mask; the original's name ends in its COCO id."""
    table = root / "table.csv"
    if not (table.is_file() and (root / "fake").is_dir()):
        return None
    samples: dict[Path, Sample] = {}
    for row in _having(read_table(table), table, "real", "fake", "mask"):
        real, fake, mask = (written_path(row[column], root) for column in ("real", "fake", "mask"))
        group = real.stem.rpartition("_")[2]
        samples |= {fake: Sample(fake, mask, True, group), real: Sample(real, None, False, group)}
    return list(samples.values()), []


def imd2020(root: Path) -> Found | None:
    """One folder a source photo: `ID_orig.jpg`, and forgeries `NAME.png` beside `NAME_mask.png`."""
    folders = subfolders(root, r"[^.].*")
    if not any(any(folder.glob(f"{folder.name}_orig.*")) for folder in folders if folder.name.isalnum()):
        return None
    samples, orphans = [], []
    for folder in folders:
        files = pictures(folder)
        masks = [path for path in files if stem(path).endswith("_mask")]
        images = [path for path in files if path not in masks]
        pairs = pair(images, masks, [(stem, bare_stem)])
        samples += [Sample(image, pairs.get(image), not stem(image).endswith("_orig"), folder.name) for image in images]
        orphans += unused(masks, pairs)
    return samples, orphans


def nist16(root: Path) -> Found | None:
    """The manipulation task's reference table, whose cells are parted by `|`. Masks are black where edited."""
    table = root / "reference" / "manipulation" / "NC2016-manipulation-ref.csv"
    if not table.is_file():
        return None
    rows = list(csv.DictReader(read_text(table).splitlines(), delimiter="|", restval=""))
    samples = {}
    for row in _having(rows, table, "ProbeFileName", "ProbeMaskFileName", "IsTarget"):
        image, forged = written_path(row["ProbeFileName"], root), row["IsTarget"] == "Y"
        mask = written_path(row["ProbeMaskFileName"], root) if forged and row["ProbeMaskFileName"] else None
        samples[image] = Sample(image, mask, forged, Path(row.get("BaseFileName") or image).stem, mask_colour="black")
    return list(samples.values()), []


def defacto(root: Path) -> Found | None:
    """`PART_img/img` beside `PART_annotations/probe_mask`, here or one folder down. Names end in a COCO id."""
    homes = [root, *subfolders(root, r".*(copy|splic|inpaint|face).*")]
    parts = [part for home in homes for part in subfolders(home, r".+_annotations") if (part / "probe_mask").is_dir()]
    if not parts:
        return None
    samples, orphans = [], []
    for part in parts:
        name = part.name.rpartition("_")[0]
        images, masks = pictures(part.with_name(f"{name}_img")), pictures(part / "probe_mask")
        pairs = pair(images, masks, [(stem, stem)])
        # A splice's donor mask lies on another photo.
        sources = pair(images, pictures(part / "donor_mask"), [(stem, stem)]) if name == "copymove" else {}
        for image in images:
            group, kind = image.stem.rpartition("_")[2], name.partition("_")[0]
            samples.append(Sample(image, pairs.get(image), True, group, source_mask=sources.get(image), kind=kind))
        orphans += unused(masks, pairs)
    return samples, orphans


def _having(rows: list[dict[str, str]], path: Path, *columns: str) -> list[dict[str, str]]:
    if missing := [column for column in columns if rows and column not in rows[0]]:
        raise UsageError(f"{path} has no column {', '.join(missing)}.")
    return rows


LAYOUTS: dict[str, Callable[[Path], Found | None]] = {
    "CASIA": casia,
    "Columbia": columbia,
    "COVERAGE": coverage,
    "CocoGlide": cocoglide,
    "NIST16": nist16,
    "DEFACTO": defacto,
    "IMD2020": imd2020,
}
