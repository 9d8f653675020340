"""Pairs images with their masks by name, never by order."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

Key = Callable[[Path], str]

_ENDING = re.compile(r"(\.(jpe?g|png|tiff?|bmp|webp|heic|avif))?([_.-](gt|mask|label|pred|prediction|map|heatmap))?$")


def pair(images: Sequence[Path], masks: Sequence[Path], keys: Iterable[tuple[Key, Key]]) -> dict[Path, Path]:
    """Each image's mask, where it has one.

    The keys, one for images and one for masks, are tried in turn on the files still unpaired. A key pairs only
    where exactly one image and one mask have it.
    """
    pairs: dict[Path, Path] = {}
    for image_key, mask_key in keys:
        taken = set(pairs.values())
        left = _unique((image for image in images if image not in pairs), image_key)
        right = _unique((mask for mask in masks if mask not in taken), mask_key)
        pairs |= {image: right[key] for key, image in left.items() if key in right}
    return pairs


def pair_by_name(images: Sequence[Path], image_root: Path, masks: Sequence[Path], mask_root: Path) -> dict[Path, Path]:
    """`a/x.jpg` pairs with `a/x.png`, `a/x.jpg.png` or `a/x_mask.png`; failing that, with such a name in any folder."""

    def inside(root: Path, name: Key) -> Key:
        return lambda path: str(PurePosixPath(place(path.parent, root), name(path)))

    def place(folder: Path, root: Path) -> str:
        return (folder.relative_to(root) if folder.is_relative_to(root) else folder).as_posix().casefold()

    names = [(full_name, stem), (stem, stem), (stem, bare_stem)]
    in_place = [(inside(image_root, image), inside(mask_root, mask)) for image, mask in names]
    return pair(images, masks, [*in_place, *names])


def full_name(path: Path) -> str:
    return path.name.casefold()


def stem(path: Path) -> str:
    return path.stem.casefold()


def bare_stem(path: Path) -> str:
    """The stem without an ending such as `_gt` or `.jpg_mask`."""
    return _ENDING.sub("", stem(path), count=1)


def _unique(paths: Iterable[Path], key: Key) -> dict[str, Path]:
    found = defaultdict(list)
    for path in paths:
        found[key(path)].append(path)
    return {name: same[0] for name, same in found.items() if len(same) == 1}
