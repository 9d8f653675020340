"""Measures pictures inside pictures, through `Analyzer.analyze` at default settings.

    python benchmarks/figures.py screenshots DATASET... [--split val] [--count 70]
    python benchmarks/figures.py repeats|clean PHOTOS [--count 70]
    python benchmarks/figures.py plain PHOTOS...

`screenshots` puts images of data sets with an `index.csv` into phone screens, and compares each with the same
resized pixels alone. `repeats` and `clean` lay PHOTOS out as labelled panels, with and without a repeated one.
One file in three is a JPEG of quality 75 to 95, and the others are PNG. `plain` counts the files in which pictures
are found, and times the search.
"""

import argparse
import csv
import time
from collections import Counter
from pathlib import Path

import numpy as np
from composites import CHANGES, encoded, figure, screenshot
from PIL import Image

from tamperlens import Analyzer, TamperlensError
from tamperlens.folders import find_photos
from tamperlens.layout.pictures import find_pictures
from tamperlens.photo import load_photo


def quality_of(number, rng):
    return int(rng.integers(75, 96)) if number % 3 == 2 else None


def panel_at(box, panels):
    middle = np.add(box[:2], np.divide(box[2:], 2))
    inside = ((middle - panel[:2]).min() >= 0 and (middle - panel[:2] < panel[2:]).all() for panel in panels)
    return next((index for index, holds in enumerate(inside) if holds), None)


def screenshots(options, analyzer):
    """Yields what is counted, and whether it holds."""
    paths = []
    for folder in options.folders:
        with (folder / "index.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if (row["split"], row["label"]) == (options.split, "1")]
        paths += [
            folder / rows[index]["image"] for index in np.random.default_rng(0).permutation(len(rows))[: options.count]
        ]
    for number, path in enumerate(paths):
        rng = np.random.default_rng(number)
        screen, shown, box = screenshot(Image.fromarray(load_photo(path).pixels), rng)
        quality = quality_of(number, rng)
        caught = analyzer.analyze(encoded(shown, quality)).verdict == "tampered"
        yield "caught alone", caught
        if caught:
            found = analyzer.analyze(encoded(screen, quality))
            kept = found.verdict == "tampered" and panel_at(found.regions[0].box, [box]) == 0
            yield "of those, caught in the screenshot", kept
            yield f"of those, caught in the screenshot, as {'JPEG' if quality else 'PNG'}", kept


def analysed_figures(options, analyzer, changes):
    photos = [Image.fromarray(load_photo(path).pixels) for folder in options.folders for path in find_photos(folder)]
    for number in range(options.count):
        rng, change = np.random.default_rng([number, len(changes)]), changes[number % len(changes)]
        sheet, panels, pair = figure(photos, rng, change)
        found = analyzer.analyze(encoded(sheet, quality_of(number, rng)))
        copies = [finding for finding in found.findings if finding.kind == "copy"]
        pairs = [{panel_at(copy.box, panels), panel_at(copy.other.box, panels)} for copy in copies]
        yield change, found, pair, pairs


def repeats(options, analyzer):
    for change, found, pair, pairs in analysed_figures(options, analyzer, CHANGES):
        yield "repeat found", set(pair) in pairs
        yield f"repeat found: {change}", set(pair) in pairs
        yield "called tampered", found.verdict == "tampered"


def clean(options, analyzer):
    for _, found, _, pairs in analysed_figures(options, analyzer, [None]):
        yield "called tampered", found.verdict == "tampered"
        yield "called inconclusive", found.verdict == "inconclusive"
        yield "with a copy between panels", any(len(pair) == 2 for pair in pairs)


def plain(options, _):
    for folder in options.folders:
        seconds = megapixels = 0
        for path in find_photos(folder):
            try:
                pixels = load_photo(path).turned_upright().stored
            except TamperlensError:
                continue
            start = time.process_time()
            boxes = find_pictures(pixels)
            seconds, megapixels = seconds + time.process_time() - start, megapixels + pixels[..., 0].size / 1e6
            yield f"{folder.name}: one picture found", len(boxes) == 1
            yield f"{folder.name}: several found", len(boxes) > 1
        print(f"{folder.name}: {1000 * seconds / megapixels:.0f} ms per megapixel")


def main():
    parts = {part.__name__: part for part in (screenshots, repeats, clean, plain)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--split", default="val")
    parser.add_argument("--count", type=int, default=70, help="For screenshots, from each data set.")
    parser.add_argument("--model", default="default")
    options = parser.parse_args()
    tally = Counter(parts[options.part](options, Analyzer(options.model, threads=1)))
    for name in sorted({name for name, _ in tally}):
        yes, count = tally[name, True], tally[name, True] + tally[name, False]
        print(f"{name}: {yes} of {count} ({yes / count:.1%})")


if __name__ == "__main__":
    main()
