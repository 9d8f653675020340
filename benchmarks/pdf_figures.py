"""Counts the findings in papers and slides with labelled figures, as LibreOffice exports them. None is edited.

    python benchmarks/pdf_figures.py PHOTOS WORK

PHOTOS is a folder of JPEG or PNG photos. Each figure has six panels, with letters, scale bars, arrows, captions and
insets drawn over them. WORK keeps the documents, so that a finding can be judged by eye.
"""

import base64
import io
import random
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageOps

from tamperlens.folders import find_photos
from tamperlens.photo import PhotoFile, load_photo

DOCUMENTS, PAGES = 10, 4
NAMESPACES = {name: name for name in ("office", "style", "text")} | {
    "draw": "drawing",
    "svg": "svg-compatible",
    "fo": "xsl-fo-compatible",
}
# Each label's fill and ink.
LABELS = {"clear": (None, "#ffffff"), "white": ("#ffffff", "#000000"), "black": ("#000000", "#ffffff")}
LABELS |= {"yellow": ("#ffe040", "#000000")}
PROSE = "Cells were fixed for 15 min, stained, and counted in 12 fields of each of 3 slides. " * 4


def styles():
    for name, (fill, ink) in LABELS.items():
        paint = f'draw:fill="solid" draw:fill-color="{fill}"' if fill else 'draw:fill="none"'
        yield (
            f'<style:style style:name="{name}" style:family="graphic"><style:graphic-properties {paint} '
            'draw:stroke="none" fo:padding="0cm" style:wrap="run-through" style:run-through="foreground" '
            'style:vertical-pos="from-top" style:horizontal-pos="from-left" draw:auto-grow-height="false"/>'
            f'</style:style><style:style style:name="{name}-ink" style:family="text">'
            f'<style:text-properties fo:color="{ink}" fo:font-size="11pt"/></style:style>'
        )
    yield (
        '<style:style style:name="page" style:family="paragraph">'
        '<style:paragraph-properties fo:break-before="page" fo:margin-bottom="10cm"/></style:style>'
    )


def shape(tag, style, box, content):
    place = " ".join(f'svg:{name}="{cm:.2f}cm"' for name, cm in zip(("x", "y", "width", "height"), box, strict=True))
    return f'<draw:{tag} draw:style-name="{style}" text:anchor-type="paragraph" {place}>{content}</draw:{tag}>'


def label(style, box, text=""):
    return shape("rect", style, box, f'<text:p><text:span text:style-name="{style}-ink">{text}</text:span></text:p>')


def picture(photo, box):
    ImageOps.fit(photo, (600, 450)).save(file := io.BytesIO(), "JPEG", quality=90)
    data = base64.b64encode(file.getvalue()).decode()
    return shape("frame", "clear", box, f"<draw:image><office:binary-data>{data}</office:binary-data></draw:image>")


def figure(photos, rng):
    style = rng.choice(list(LABELS))
    for number, photo in enumerate(rng.sample(photos, 6)):
        x, y = 0.2 + number % 3 * 5.4, 3 + number // 3 * 4.2
        yield picture(photo, (x, y, 5.2, 3.9))
        if rng.random() < 0.3:
            yield picture(rng.choice(photos), (x + 3.4, y + 0.1, 1.7, 1.3))
        yield label(style, (x + 0.1, y + 0.1, 0.7, 0.6), "ABCDEF"[number])
        yield label("white", (x + 3.7, y + 3.6, 1.2, 0.12)) + label(style, (x + 3.5, y + 3, 1.6, 0.5), "50 µm")
        yield label(rng.choice(list(LABELS)), (x + 0.1, y + 3.2, 2.6, 0.6), rng.choice(["Control", "Day 14", "× 400"]))
        yield shape("ellipse", "yellow", (x + rng.uniform(1, 3), y + rng.uniform(1, 2.5), 0.3, 0.3), "")


def document(kind, photos, rng):
    figures = ["".join(figure(photos, rng)) for _ in range(PAGES)]
    if kind == "text":
        pages = (f'<text:p text:style-name="page">{one}{PROSE}</text:p><text:p>{PROSE}</text:p>' for one in figures)
    else:
        pages = (f"<draw:page>{label('yellow', (0, 0, 20, 2), 'Results')}{one}</draw:page>" for one in figures)
    names = (f'xmlns:{short}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for short, name in NAMESPACES.items())
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><office:document {" ".join(names)} office:version="1.3" '
        f'office:mimetype="application/vnd.oasis.opendocument.{kind}">'
        f"<office:automatic-styles>{''.join(styles())}</office:automatic-styles>"
        f"<office:body><office:{kind}>{''.join(pages)}</office:{kind}></office:body></office:document>"
    )


def main():
    rng, work = random.Random(0), Path(sys.argv[2]).absolute()
    files = rng.sample(find_photos(Path(sys.argv[1])), 120)
    photos = [ImageOps.contain(Image.fromarray(load_photo(file).pixels), (800, 800)) for file in files]
    work.mkdir(parents=True, exist_ok=True)
    sources = []
    for number in range(DOCUMENTS):
        for kind, name in (("text", f"paper-{number}.fodt"), ("presentation", f"slides-{number}.fodp")):
            sources.append(work / name)
            sources[-1].write_text(document(kind, photos, rng), "utf-8")
    profile = f"-env:UserInstallation={(work / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "--outdir", work, *sources]
    subprocess.run(command, check=True, capture_output=True)
    rows = findings = 0
    for source in sources:
        file = PhotoFile(source.with_suffix(".pdf"))
        for place in file.places():
            rows += 1
            for change in file.load(place).changes:
                findings += 1
                print(source.stem, place.page, place.part, change.box, change.summary)
    print(f"{len(sources)} documents, {rows} pictures, {findings} findings")


if __name__ == "__main__":
    main()
