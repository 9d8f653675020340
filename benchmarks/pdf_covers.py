"""Counts the findings in a folder of authentic PDFs, then covers and retypes one amount in each and counts again.

    pip install pymupdf
    python benchmarks/pdf_covers.py FOLDER

Amounts are found through the first page's text, so a scan needs an OCR layer. A white box and the new amount, in one of
three fonts, are drawn once by ReportLab and pypdf, and once by PyMuPDF. Every other file is saved incrementally, and
must then give a `revision` finding too.
"""

import io
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pymupdf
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


def with_pypdf(data, box, start, text, font, size, incremental):
    cover, forged = io.BytesIO(), io.BytesIO()
    canvas = Canvas(cover, (5000, 5000))
    canvas.setFillGray(1)
    canvas.rect(*box[:2], box[2] - box[0], box[3] - box[1], 0, 1)
    canvas.setFillGray(0)
    canvas.setFont(font, size)
    canvas.drawString(*start, text)
    canvas.save()
    source = io.BytesIO(data)
    writer = pypdf.PdfWriter(source, incremental=True) if incremental else pypdf.PdfWriter(clone_from=source)
    writer.pages[0].merge_page(pypdf.PdfReader(cover).pages[0])
    writer.write(forged)
    return forged.getvalue()


def with_pymupdf(data, box, start, text, font, size, incremental):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.pdf")).write_bytes(data)
        with pymupdf.open(path) as document:
            page = document[0]
            page.draw_rect(pymupdf.Rect(box) * page.transformation_matrix, color=None, fill=(1, 1, 1))
            page.insert_text(pymupdf.Point(start) * page.transformation_matrix, text, fontname=font, fontsize=size)
            if not incremental:
                return document.tobytes()
            document.saveIncr()
        return path.read_bytes()


def retyping(rng, amount, left, bottom, right, top):
    height = top - bottom
    box = left - 0.2 * height, bottom - 0.25 * height, right + 0.2 * height, top + 0.25 * height
    font = rng.choice(["Helvetica", "Courier", "Times-Roman"])
    return box, (left, bottom), f"{(int(amount[0]) + rng.randint(1, 9)) % 10}{amount[1:]}", font, 1.4 * height


def main():
    rng, counts, seconds = random.Random(0), Counter(), []
    for number, path in enumerate(sorted(Path(sys.argv[1]).glob("*.pdf"))):
        data, started = path.read_bytes(), time.process_time()
        PhotoFile(data).places()
        seconds.append(time.process_time() - started)
        for change in changes(data):
            print(path.name, change.box, change.summary)
            counts["findings in authentic files"] += 1
        if found := an_amount(data, rng):
            edit, incremental = retyping(rng, *found), number % 2 == 1
            for write in (with_pypdf, with_pymupdf):
                made = changes(write(data, *edit, incremental))
                results = {"tampered": any(one.replaced for one in made)}
                if incremental:
                    results["revision"] = any(one.kind == "revision" for one in made)
                for name, holds in results.items():
                    counts[f"{write.__name__}: {name if holds else f'no {name}'}"] += 1
                    if not holds:
                        print(path.name, write.__name__, "missed:", name)
    print(f"{len(seconds)} files, checked in a median {1000 * statistics.median(seconds):.0f} ms:", dict(counts))


if __name__ == "__main__":
    main()
