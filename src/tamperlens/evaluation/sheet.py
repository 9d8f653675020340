"""A side-by-side sheet: for each forgery, the photo, its true mask and each method's mask."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo

from tamperlens.datasets.dataset import Dataset
from tamperlens.datasets.sample import Sample
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.evaluation.methods import Method
from tamperlens.evaluation.metrics import THRESHOLD, overlap
from tamperlens.evaluation.scoring import at_size, read_truth
from tamperlens.outputs import replacing
from tamperlens.overlay import overlay
from tamperlens.photo import load_photo

SIGNATURE = "Tamperlens comparison sheet"
"""In the file's metadata, to tell an earlier sheet from a photo."""

_WIDTH, _HEIGHT, _CAPTION, _GAP = 320, 240, 22, 8
Cell = tuple[np.ndarray | None, str]
"""A uint8 picture and its caption, or None and why there is none."""


def sheet_row(dataset: Dataset, sample: Sample, methods: Sequence[Method], heatmaps: bool) -> list[Cell]:
    """Raises a `TamperlensError` when the sample has no true mask to show."""
    photo = load_photo(sample.image)
    truth = read_truth(sample, photo)
    if truth.mask is None:
        raise TamperlensError(truth.problem or "It is authentic.")
    cells: list[Cell] = [
        (_fitted(photo.pixels), dataset.relative(sample.image)),
        (_fitted(truth.mask * np.uint8(255)), f"{truth.mask.mean():.1%} of the photo"),
    ]
    for method in methods:
        try:
            answer = method.answer(sample, photo)
        except UsageError:
            raise
        except TamperlensError as error:
            cells.append((None, str(error)))
            continue
        heatmap = at_size(answer.heatmap, truth.mask.shape)
        mask = heatmap > THRESHOLD
        picture = overlay(photo.pixels, heatmap, truth.mask, _WIDTH) if heatmaps else mask * np.uint8(255)
        verdict = f", {answer.verdict}" if answer.verdict else ""
        cells.append((_fitted(picture), f"F1 {overlap(mask, truth.mask)['f1']:.2f}, score {answer.score:.2f}{verdict}"))
    return cells


def draw_sheet(names: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Image.Image:
    """`names` head the methods' columns."""
    headings = ["Photo", "Truth", *names]
    across, down = _WIDTH + _GAP, _HEIGHT + _CAPTION + _GAP
    top = _CAPTION + _GAP
    sheet = Image.new("RGB", (_GAP + across * len(headings), top + down * len(rows)), "white")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(13)

    def write(text: str, x: int, y: int) -> None:
        text = " ".join(text.encode(errors="replace").decode().split())
        while draw.textlength(text, font) > _WIDTH:  # a path's end says the most
            text = "..." + text[4:]
        draw.text((x + _WIDTH // 2, y), text, "black", font, "ma")

    for column, heading in enumerate(headings):
        write(heading, _GAP + column * across, _GAP)
    for number, row in enumerate(rows):
        for column, (picture, caption) in enumerate(row):
            x, y = _GAP + column * across, top + number * down
            if picture is None:
                for line, text in enumerate(textwrap.wrap(caption, 42)[:6]):
                    write(text, x, y + _HEIGHT // 3 + line * _CAPTION)
                continue
            height, width = picture.shape[:2]
            sheet.paste(Image.fromarray(picture), (x + (_WIDTH - width) // 2, y + _HEIGHT - height))
            write(caption, x, y + _HEIGHT + 3)
    return sheet


def save_sheet(sheet: Image.Image, path: Path) -> None:
    text = PngInfo()
    text.add_text("Software", SIGNATURE)
    with replacing(path) as draft:
        sheet.save(draft, pnginfo=text, comment=SIGNATURE)  # PNG takes the first, JPEG the second


def _fitted(picture: np.ndarray) -> np.ndarray:
    return np.asarray(ImageOps.contain(Image.fromarray(np.ascontiguousarray(picture)), (_WIDTH, _HEIGHT)))
