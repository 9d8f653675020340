"""The ways in which `reuse.py` uses a picture again. Each takes and returns uint8 RGB pixels."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

BLANK = cv2.imencode(".jpg", np.zeros((480, 640, 3), np.uint8), [cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
_WORDS = "breaking storm damage claim photo today street after before exclusive look what happened here 2024".split()  # noqa: SIM905


def saved(pixels, quality):
    return cv2.imdecode(cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)[..., ::-1]


def scaled(pixels, factor):
    size = [max(1, round(side * factor)) for side in pixels.shape[1::-1]]
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def cut(pixels, rng, share):
    stretch = rng.uniform(0.8, 1.25)
    height, width = (round(side * share**0.5 * stretch**way) for side, way in zip(pixels.shape, (1, -1), strict=False))
    y, x = rng.integers(pixels.shape[0] - height + 1), rng.integers(pixels.shape[1] - width + 1)
    return pixels[y : y + height, x : x + width]


def tilted(pixels, rng):
    turn = rng.choice([-10, 10])
    return np.asarray(Image.fromarray(pixels).rotate(turn, Image.Resampling.BICUBIC, expand=rng.random() < 0.5))


def recoloured(pixels, rng):
    if rng.random() < 0.5:
        return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL)
    hsv[..., 0] += np.uint8(rng.integers(20, 236))
    curves = 255 * np.linspace(0, 1, 256)[:, None] ** rng.uniform(0.7, 1.4, 3)
    return cv2.LUT(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL), curves.astype(np.uint8)[None])


def _write(draw, rng, place, size, words, **style):
    draw.text(place, " ".join(rng.choice(_WORDS, words)), font=ImageFont.load_default(max(8, size)), **style)


def captioned(pixels, rng):
    """Outlined letters, or a banner, over the top or the bottom."""
    image = Image.fromarray(pixels)
    draw, size = ImageDraw.Draw(image), min(image.size) // 11
    y = rng.choice([size // 2, image.height - 2 * size])
    if rng.random() < 0.5:
        draw.rectangle((0, y - size // 3, image.width, y + 1.6 * size), (150, 20, 30))
    _write(draw, rng, (size, y), size, 4, fill="white", stroke_width=max(1, size // 14), stroke_fill="black")
    return np.asarray(image)


def in_screenshot(pixels, rng):
    """A post in an app on a phone or a desktop. All have the same bars and buttons."""
    size = (1080, 2200) if rng.random() < 0.5 else (1920, 1080)
    paper, ink = ("white", "black") if rng.random() < 0.5 else ((22, 24, 28), "white")
    draw = ImageDraw.Draw(screen := Image.new("RGB", size, paper))
    photo = scaled(pixels, min(rng.uniform(700, 1000) / pixels.shape[1], 0.6 * size[1] / pixels.shape[0]))
    x, y = (size[0] - photo.shape[1]) // 2, int(rng.uniform(0.22, 0.26) * size[1])
    screen.paste(Image.fromarray(photo), (x, y))
    draw.rectangle((0, 0, size[0], 90), (30, 100, 200))
    draw.text((30, 22), "9:41    Home    Search    Messages    Profile", font=ImageFont.load_default(40))
    draw.ellipse((40, y - 120, 120, y - 40), (200, 120, 60))
    for line in (y - 125, y - 75, *range(y + photo.shape[0] + 30, size[1] - 50, 110)):
        _write(draw, rng, (150, line), 34, 6, fill=ink)
    return np.asarray(screen)


def pasted(pixels, rng, host):
    """10% to 25% of the picture, as a rectangle or an oval that covers 10% to 25% of `host`."""
    oval = rng.random() < 0.5
    part = cut(pixels, rng, rng.uniform(0.1, 0.25) / (np.pi / 4 if oval else 1))
    fits = min(0.9 * host.shape[0] / part.shape[0], 0.9 * host.shape[1] / part.shape[1])
    part = Image.fromarray(scaled(part, min(fits, (rng.uniform(0.1, 0.25) * host.size / part.size) ** 0.5)))
    ImageDraw.Draw(mask := Image.new("L", part.size, 0 if oval else 255)).ellipse((0, 0, *part.size), 255)
    image = Image.fromarray(host)
    image.paste(part, (rng.integers(image.width - part.width), rng.integers(image.height - part.height)), mask)
    return np.asarray(image)


def figure(panels, rng):
    """Lettered panels in rows of three, with white gutters."""
    width = int(rng.integers(300, 480))
    height = width * 3 // 4
    sheet = Image.new("RGB", (3 * (width + 20) + 20, -(-len(panels) // 3) * (height + 20) + 20), "white")
    for number, pixels in enumerate(panels):
        panel = scaled(pixels, max(width / pixels.shape[1], height / pixels.shape[0]))[:height, :width]
        x, y = 20 + number % 3 * (width + 20), 20 + number // 3 * (height + 20)
        sheet.paste(Image.fromarray(panel), (x, y))
        font = ImageFont.load_default(28)
        ImageDraw.Draw(sheet).text((x + 8, y + 4), chr(65 + number), font=font, stroke_width=2, stroke_fill="black")
    return np.asarray(sheet)


CHANGES = {
    "JPEG 50": lambda pixels, rng: saved(pixels, 50),
    "halved": lambda pixels, rng: scaled(pixels, 0.5),
    "cropped to half the area": lambda pixels, rng: cut(pixels, rng, 0.5),
    "mirrored": lambda pixels, rng: pixels[:, ::-1],
    "turned by 90°": lambda pixels, rng: np.rot90(pixels, rng.choice([1, 3])),
    "turned by 10°": tilted,
    "grey or recoloured": recoloured,
    "captioned": captioned,
    "inside a screenshot": in_screenshot,
}


def three_changes(pixels, rng):
    for name in rng.choice(list(CHANGES), 3, replace=False):
        pixels = np.ascontiguousarray(CHANGES[name](pixels, rng))
    return pixels
