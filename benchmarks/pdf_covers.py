"""Counts the findings in a folder of authentic PDFs, then covers and retypes one amount in each and counts again.

    python benchmarks/pdf_covers.py FOLDER

Amounts are found through the first page's text, so a scan needs an OCR layer. ReportLab draws a white box and the new
amount, in one of three fonts, and pypdf merges that onto the page.
"""

import io
import random
import re
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pypdf
import pypdfium2 as pdfium
from reportlab.pdfgen.canvas import Canvas

from tamperlens.photo import PhotoFile


def changes(data):
    file = PhotoFile(data)
    return [change for place in file.places() for change in file.load(place).changes]


def an_amount(data, rng):
    """Its text and its left, bottom, right and top. OCR boxes are often too low, so the height is that of the ink."""
    page = pdfium.PdfDocument(data)[0]
    text = page.get_textpage()
    amounts = list(re.finditer(r"(?<!\S)\d{1,4}[.,]\d\d(?!\S)", words := text.get_text_range()))
    if not amounts or page.get_rotation() or len(words) != text.count_chars():
        return None
    amount = rng.choice(amounts)
    boxes = np.array([text.get_charbox(index) for index in range(*amount.span())])
    left, bottom, right, top = *boxes[:, :2].min(0), *boxes[:, 2:].max(0)
    height = top - bottom
    margins = np.subtract((left, bottom - height, right, top + height), page.get_bbox()) * (1, 1, -1, -1)
    if not 3 < height < right - left or margins.min() < 0:
        return None
    grey = np.asarray(page.render(4, crop=tuple(margins)).to_pil().convert("L"))
    blank, middle = np.flatnonzero(~(grey < np.median(grey) - 50).any(axis=1)), len(grey) // 2
    first, last = blank[blank < middle].max(initial=-1) + 1, blank[blank >= middle].min(initial=len(grey))
    if not 0.7 * height < (last - first) / 4 < 2 * height:
        return None
    return amount[0], left, top + height - last / 4, right, top + height - first / 4


def retyped(data, rng, amount, left, bottom, right, top):
    height, cover, forged = top - bottom, io.BytesIO(), io.BytesIO()
    canvas = Canvas(cover, (5000, 5000))
    canvas.setFillGray(1)
    canvas.rect(left - 0.2 * height, bottom - 0.25 * height, right - left + 0.4 * height, 1.5 * height, 0, 1)
    canvas.setFillGray(0)
    canvas.setFont(rng.choice(["Helvetica", "Courier", "Times-Roman"]), 1.4 * height)
    canvas.drawString(left, bottom, f"{(int(amount[0]) + rng.randint(1, 9)) % 10}{amount[1:]}")
    canvas.save()
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(data))
    writer.pages[0].merge_page(pypdf.PdfReader(cover).pages[0])
    writer.write(forged)
    return forged.getvalue()


def main():
    rng, counts, seconds = random.Random(0), Counter(), []
    for path in sorted(Path(sys.argv[1]).glob("*.pdf")):
        data, started = path.read_bytes(), time.process_time()
        PhotoFile(data).places()
        seconds.append(time.process_time() - started)
        for change in changes(data):
            print(path.name, change.box, change.summary)
            counts["findings in authentic files"] += 1
        if found := an_amount(data, rng):
            made = changes(retyped(data, rng, *found))
            counts["tampered" if any(one.replaced for one in made) else "finding only" if made else "missed"] += 1
    print(f"{len(seconds)} files, checked in a median {1000 * statistics.median(seconds):.0f} ms:", dict(counts))


if __name__ == "__main__":
    main()
