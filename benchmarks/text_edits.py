"""Changes one amount in each scan or receipt, and counts how often that is caught with a box on the edit.

    python benchmarks/text_edits.py PAGES... --fonts DIR [--count 90] [--model default] [--alone]

In turn, a digit is copied from another amount, the amount is retyped, and it is erased. Each page is saved as PNG and
as JPEG at quality 85. Nothing here is shared with the training synthesis, whose fonts are others too: DIR must hold
URW's Nimbus fonts. --alone judges by the text detector's own logit, without the model's other detectors.
"""

import argparse
import io
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.restoration import inpaint_biharmonic

from tamperlens import Analyzer, TamperlensError
from tamperlens.detectors.prediction import Prediction
from tamperlens.detectors.text.predict import SHIPPED_GRAPH, TextDetector
from tamperlens.folders import find_photos
from tamperlens.photo import load_photo
from tamperlens.regions import find_regions

FONTS = ("NimbusSans-Regular", "NimbusSansNarrow-Regular", "NimbusMonoPS-Bold", "NimbusRoman-Regular")
SAVES = {"PNG": {"compress_level": 1}, "JPEG": {"quality": 85}}


def find_amounts(page):
    """The boxes (left, top, right, bottom) of each "0.00", known by its shape: three digits, then the dot."""
    grey = np.asarray(page.convert("L"))
    labels = ndimage.label(grey <= (threshold_otsu(grey[::3, ::3]) + np.median(grey[::9, ::9])) // 2, np.ones((3, 3)))[
        0
    ]
    boxes = np.array([(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(labels)]).reshape(-1, 4)
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(1) >= 2]
    boxes = boxes[np.argsort(boxes[:, 0])]
    left, top, right, bottom = boxes.T
    height, width, amounts = bottom - top, right - left, []
    for first in np.flatnonzero((height >= 9) & (width > 0.3 * height) & (width < 0.9 * height)):
        size = height[first]
        line = np.flatnonzero((bottom > top[first] + size / 3) & (top < bottom[first]) & (left >= left[first]))[:5]
        if len(line) < 4 or line[0] != first:
            continue
        gaps, dot, digits = left[line[1:]] - right[line[:-1]], line[1], line[[0, 2, 3]]
        alike = np.ptp(height[digits]) <= 0.1 * size and np.ptp(bottom[digits]) <= 0.12 * size
        alike &= width[digits].max() < 0.9 * size and width[digits].min() > 0.15 * size
        low = top[dot] > top[first] + 0.6 * size and width[dot] < 0.4 * size
        if alike and low and gaps[:3].min() >= 0 and gaps[:3].max() < 0.7 * size and (gaps[3:] > 0.45 * size).all():
            amounts.append([tuple(box) for box in boxes[[*digits, dot]].tolist()])
    return amounts


def around(boxes, margin):
    return (
        *(min(box[i] for box in boxes) - margin for i in (0, 1)),
        *(max(box[i] for box in boxes) + margin for i in (2, 3)),
    )


def paper_colour(page, box):
    patch = np.asarray(page.crop(around([box], 3)))
    return tuple(np.median(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]), 0).astype(int).tolist())


def copied(page, amount, amounts, _, rng):
    """Another digit of the same size, in place of the first."""
    target = around(amount[:1], 2)
    size = np.subtract(target[2:], target[:2])
    old = np.asarray(page.crop(target), float)
    for source in rng.sample(digits := [around([box], 2) for other in amounts for box in other[:3]], len(digits)):
        patch = page.crop(source)
        if np.abs(patch.size - size).max() <= 0.12 * size[1]:
            likeness = np.corrcoef(np.asarray(patch.resize(size.tolist())).ravel(), old.ravel())[0, 1]
            if likeness < 0.6:
                page.paste(paper_colour(page, target), target)
                page.paste(patch, target[:2])
                return target
    return None


def retyped(page, amount, _, fonts, rng):
    box, height = around(amount, 3), amount[0][3] - amount[0][1]
    ink = tuple(np.quantile(np.asarray(page.crop(amount[0])), 0.1, (0, 1)).astype(int).tolist())
    text = f"{rng.uniform(1, 9.99):.2f}"
    faces = [ImageFont.truetype(font, round(height / 0.7)) for font in fonts]
    face = rng.choice(sorted(faces, key=lambda face: abs(face.getlength(text) - box[2] + box[0]))[:2])
    page.paste(paper_colour(page, box), box)
    ImageDraw.Draw(page).text((box[2] - 2, amount[0][3]), text, ink, face, "rs")
    return box


def erased(page, amount, _, __, rng):
    """Under the paper's colour, or by inpainting."""
    box = around(amount, 4)
    if rng.random() < 0.5:
        page.paste(paper_colour(page, box), box)
    else:
        patch = np.asarray(page.crop(wide := around([box], 3)))
        hole = np.pad(np.ones(np.subtract(patch.shape[:2], 6), bool), 3)
        paper = paper_colour(page, box)
        patch = np.where(patch < 0.85 * np.array(paper), np.uint8(paper), patch)  # or nearby ink would smear
        filled = Image.fromarray(np.uint8(255 * inpaint_biharmonic(patch, hole, channel_axis=2) + 0.5))
        page.paste(filled, wide, Image.fromarray(hole))
    return box


def forgeries(folders, fonts, count):
    """Each edited page, with the kind of edit, the kind of page and the box."""
    paths, rng, made = [path for folder in folders for path in find_photos(folder)], random.Random(0), 0
    for path in rng.sample(paths, len(paths)):
        try:
            page = Image.fromarray(load_photo(path).pixels)
        except TamperlensError:
            continue
        edit, tones = (copied, retyped, erased)[made % 3], "bilevel" if page.getcolors(2) else "grey or colour"
        if (amounts := find_amounts(page)) and (box := edit(page, rng.choice(amounts), amounts, fonts, rng)):
            yield page, edit.__name__, tones, box
            if (made := made + 1) == count:
                return


def accused_alone():
    detector = TextDetector(SHIPPED_GRAPH)

    def accused(data):
        photo = load_photo(data)
        shape = np.array(photo.stored.shape[:2])
        found = detector(Prediction(np.zeros(shape, np.float32), np.full(-(-shape // 8), -20, np.float32)), photo)
        return [region.box for region in find_regions(found, 0.5)[1] if region.score > 0.5]

    return accused


def accused_by(model):
    analyzer = Analyzer(model, threads=1)

    def accused(data):
        result = analyzer.analyze(data)
        return [finding.box for finding in result.findings if finding.box and result.verdict == "tampered"]

    return accused


def on_edit(found, box):
    """A box that meets the edit, and is at most 25 times as large."""
    x, y, width, height = found
    meets = x < box[2] and y < box[3] and x + width > box[0] and y + height > box[1]
    return meets and width * height <= 25 * (box[2] - box[0]) * (box[3] - box[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", type=Path, nargs="+")
    parser.add_argument("--fonts", type=Path, required=True)
    parser.add_argument("--count", type=int, default=90)
    parser.add_argument("--model", default="default")
    parser.add_argument("--alone", action="store_true")
    options = parser.parse_args()
    fonts = [next(options.fonts.rglob(f"{name}.otf")) for name in FONTS]
    accused, caught = accused_alone() if options.alone else accused_by(options.model), defaultdict(list)
    for page, edit, tones, box in forgeries(options.pages, fonts, options.count):
        for container, settings in SAVES.items():
            page.save(file := io.BytesIO(), container, **settings)
            hit = any(on_edit(found, box) for found in accused(file.getvalue()))
            for row in ("all", edit, f"{edit}, {tones}"):
                caught[row, container].append(hit)
    for (row, container), hits in sorted(caught.items()):
        print(f"{row:26}{container:6}{sum(hits):4} of {len(hits):3}  {np.mean(hits):.0%}")


if __name__ == "__main__":
    main()
