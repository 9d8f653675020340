import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import data


@pytest.fixture(scope="session")
def photos():
    """Four unrelated photos, 240×180."""
    sources = data.chelsea(), data.immunohistochemistry(), data.coffee(), data.astronaut()[:384]
    return [np.asarray(Image.fromarray(source).resize((240, 180))) for source in sources]


@pytest.fixture(scope="session")
def lay_out():
    """Panels in two columns, each with a letter above it; and their boxes."""

    def lay_out(panels, gutter=12, ground="white"):
        rows, boxes = (len(panels) + 1) // 2, []
        sheet = Image.new("RGB", (520 + gutter, 40 + rows * (210 + gutter)), ground)
        for index, panel in enumerate(panels):
            x, y = 20 + index % 2 * (240 + gutter), 40 + index // 2 * (210 + gutter)
            sheet.paste(Image.fromarray(panel), (x, y))
            ImageDraw.Draw(sheet).text((x, y - 28), "ABCDEF"[index], "grey", ImageFont.load_default(22))
            boxes.append((x, y, *panel.shape[1::-1]))
        return np.array(sheet), boxes

    return lay_out
