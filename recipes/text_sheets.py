"""Makes the text network's training set: sheets of scans, prints and screens, most with edited words.

    python recipes/text_sheets.py OUT --scans DIR --screens DIR --photos DIR --fonts DIR [--pages 1000] [--seed 0]

--scans holds scanned and born-digital PDFs, --screens is what text_screens.py wrote, and --photos holds ordinary
photos, which stay unedited. --fonts is searched for the families in FAMILIES.
"""

import argparse
import re
from pathlib import Path

import cv2
import numpy as np
import pypdfium2
from PIL import Image

from tamperlens.datasets.index import write_index
from tamperlens.datasets.sample import Sample
from tamperlens.datasets.synthesis.text.sheets import cut_sheet, edit_sheet, pass_on
from tamperlens.errors import TamperlensError
from tamperlens.folders import find_photos
from tamperlens.photo import load_photo

FAMILIES = (
    "Liberation|DejaVu(?!Math)|Roboto|OpenSans|Inter-|Lato|Carlito|Caladea|Inconsolata|FiraCode|NotoSansMono|OCRB\\."
)
RARE_STYLES = "Italic|Oblique|Thin|Hairline|Black|Heavy|Extra"
SOURCES = {"scans": 0.86, "screens": 0.1, "photos": 0.04}
SHEETS_A_PAGE = 5
EDITED = 0.8


def read_page(path, source, rng):
    """The pixels and their origin. A PDF page whose text is not a picture is rendered."""
    if source != "scans":
        return load_photo(path).pixels, source.removesuffix("s")
    try:
        if (pixels := load_photo(path).pixels).size > 3e6:
            return pixels, "scan"
    except TamperlensError:
        pass
    with pypdfium2.PdfDocument(path) as document:
        page = document[0]
        return np.array(
            page.render(rng.uniform(1000, 2600) / max(page.get_width(), 500)).to_pil().convert("RGB")
        ), "print"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    for name in (*SOURCES, "fonts"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--pages", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    files = {source: list(find_photos(getattr(options, source))) for source in SOURCES}
    fonts = [font for font in sorted(options.fonts.rglob("*.[ot]tf")) if re.match(FAMILIES, font.name)]
    fonts = [font for font in fonts if not re.search(RARE_STYLES, font.name)]
    options.out.mkdir(parents=True)
    cv2.setNumThreads(1)
    rng, samples, donor = np.random.default_rng(options.seed), [], None
    for _ in range(options.pages):
        source = rng.choice(list(SOURCES), p=list(SOURCES.values()))
        path = files[source][rng.integers(len(files[source]))]
        page, origin = read_page(path, source, rng)
        # Grey and colour scans are fewer than bilevel ones, and have more to teach.
        rich = origin == "scan" and len(np.unique(page[::16, ::16])) > 2
        for _ in range(SHEETS_A_PAGE * (2 if rich else 1)):
            sheet = cut_sheet(page, origin, fonts, rng)
            if origin != "photo" and rng.random() < EDITED:
                edit_sheet(sheet, donor or sheet, fonts, rng)
            pixels, mask = pass_on(sheet, rng)
            image, mask_file = (options.out / f"{options.seed}-{len(samples):05}{end}" for end in (".bmp", ".png"))
            Image.fromarray(pixels).save(image)
            if forged := bool(mask.any()):
                Image.fromarray(mask).save(mask_file)
            samples.append(Sample(image, mask_file if forged else None, forged, path.stem, kind=origin))
        donor = sheet
    write_index(options.out / "index.csv", samples)


if __name__ == "__main__":
    main()
