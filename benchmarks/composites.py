"""Draws phone screenshots around a photo, and figures out of panels, for `figures.py`."""

import io
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

SCREENS = ((750, 1334), (828, 1792), (1080, 2340), (1170, 2532))
APPS = ("post", "card", "chat", "gallery")
CHANGES = ("same", "mirrored", "turned", "rescaled", "shifted", "tilted", "toned")


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def encoded(image, quality):
    """A PNG if `quality` is None, else a JPEG."""
    image.save(file := io.BytesIO(), *(["JPEG"] if quality else ["PNG"]), quality=quality, compress_level=1)
    return file.getvalue()


def write(draw, place, size, colour, letters, rng):
    text = "".join(rng.choice(list("etaoinshrdlucm   "), letters)).strip().capitalize()
    draw.text(place, text, colour, ImageFont.load_default(size))


def screenshot(photo, rng):
    """The screen, the photo as resized for it, and the box in which that stands."""
    (width, height), app, dark = pick(rng, SCREENS), pick(rng, APPS), rng.random() < 0.4
    unit = width // 36
    paper, ink = (pick(rng, ["#000", "#15202b", "#121212"]), "#eee") if dark else ("#fff", "#111")
    ground = {"chat": "#0b141a" if dark else "#ece5dd", "gallery": "#000" if dark else "#fff"}.get(app, paper)
    draw = ImageDraw.Draw(screen := Image.new("RGB", (width, height), ground))
    draw.rectangle((0, 0, width, 6 * unit), pick(rng, [paper, "#075e54", "#517da2"]))
    draw.text((unit, unit // 2), "9:41", ink, ImageFont.load_default(unit))
    draw.ellipse((unit, 2.5 * unit, 4 * unit, 5.5 * unit), "#c96")
    write(draw, (5 * unit, 3 * unit), 1.5 * unit, ink, 14, rng)
    room = {"card": width - 6 * unit, "chat": 26 * unit}.get(app, width)
    shown = ImageOps.contain(photo, (room, height // 2), pick(rng, [Image.BILINEAR, Image.BICUBIC, Image.LANCZOS]))
    x = {"card": 5 * unit, "chat": width - shown.width - 2 * unit}.get(app, (width - shown.width) // 2)
    y = int(rng.integers(12 * unit, height // 2 - 8 * unit))
    right, bottom = x + shown.width, y + shown.height
    if app == "chat":
        rim, bubble = unit // 3, "#005c4b" if dark else "#dcf8c6"
        draw.rounded_rectangle((x - rim, y - rim, right + rim, bottom + 3 * unit), unit, bubble)
        write(draw, (x + rim, bottom + unit // 2), 1.3 * unit, ink, 18, rng)
    for top in [] if app == "gallery" else [7 * unit, *range(bottom + 5 * unit, height - 4 * unit, 4 * unit)]:
        if app == "chat":
            draw.rounded_rectangle((unit, top, 24 * unit, top + 3 * unit), unit, "#202c33" if dark else "#fff")
        write(draw, (2 * unit, top + unit // 2), 1.3 * unit, ink, 30, rng)
    corners = Image.new("L", shown.size)
    radius = {"card": unit, "chat": unit // 2}.get(app, 0)
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, shown.width - 1, shown.height - 1), radius, 255)
    screen.paste(shown, (x, y), corners)
    return screen, shown, (x, y, *shown.size)


def view_of(photo, size, rng, change=None):
    """A panel. With the same `rng` state, a `change` gives an altered repeat of it."""
    zoom, across, down = rng.uniform(0.75, 0.95), *rng.random(2)
    if change == "rescaled":
        zoom *= rng.uniform(0.5, 0.85)
    width, height = (side * zoom * min(np.divide(photo.size, size)) for side in size)
    if change == "shifted":
        across, down = float(across < 0.5), float(down < 0.5)
    if change == "tilted":
        photo, width, height = photo.rotate(rng.uniform(5, 30), Image.BICUBIC), 0.7 * width, 0.7 * height
        across = down = 0.5
    if change == "turned":
        photo = photo.rotate(pick(rng, [90, 180, 270]), expand=True)
        width, height = np.multiply((width, height), min(1, 0.999 * photo.width / width, 0.999 * photo.height / height))
    left, top = across * (photo.width - width), down * (photo.height - height)
    panel = photo.resize(
        size, Image.LANCZOS, (left, top, min(photo.width, left + width), min(photo.height, top + height))
    )
    if change == "mirrored":
        return pick(rng, [ImageOps.mirror, ImageOps.flip])(panel)
    return panel.point(lambda level: 255 * (level / 255) ** 1.4) if change == "toned" else panel


def figure(photos, rng, change=None):
    """A grid of 4 to 12 labelled panels, their boxes, and the two that a `change` makes repeat each other."""
    rows, columns = pick(rng, [(2, 2), (2, 3), (2, 3), (3, 3), (2, 4), (3, 4)])
    width = int(rng.integers(200, 480))
    size, gutter, margin = (
        (width, int(width * pick(rng, [0.75, 0.75, 1]))),
        int(rng.integers(3, 30)),
        pick(rng, [0, 30]),
    )
    letters_inside, frame, bars = rng.random() < 0.6, pick(rng, [0, 0, 1, 3]), rng.random() < 0.6
    font, ink = ImageFont.load_default(width * rng.uniform(0.07, 0.12)), pick(rng, ["#fff", "#000"])
    above = 0 if letters_inside else int(1.3 * font.size)
    pitch = (size[0] + gutter, size[1] + gutter + above)
    extent = (2 * margin + columns * pitch[0] - gutter, 4 * margin + rows * pitch[1] - gutter)
    draw = ImageDraw.Draw(sheet := Image.new("RGB", extent, "#fff"))
    if margin:
        write(draw, (margin, extent[1] - 2 * margin), 20, "#000", 70, rng)
    count = rows * columns
    views = [(photos[index], rng.integers(2**32), None) for index in rng.permutation(len(photos))[:count]]
    pair = rng.permutation(count)[:2].tolist() if change else None
    if pair:
        views[pair[1]] = (*views[pair[0]][:2], change)
    boxes = []
    for index, (photo, seed, altered) in enumerate(views):
        x, y = margin + index % columns * pitch[0], margin + above + index // columns * pitch[1]
        right, bottom = x + size[0] - 1, y + size[1] - 1
        sheet.paste(view_of(photo, size, np.random.default_rng(seed), altered), (x, y))
        draw.rectangle((x, y, right, bottom), outline="#000", width=frame)
        place, colour = ((x + 8, y + 4), ink) if letters_inside else ((x, y - above), "#000")
        draw.text(place, string.ascii_uppercase[index], colour, font)
        if bars:
            draw.rectangle((right - width // 4, bottom - 16, right - 12, bottom - 12), ink)
            draw.text((right - 12, bottom - 20), "20 um", ink, font.font_variant(size=0.6 * font.size), "rb")
        boxes.append((x, y, *size))
    return sheet, boxes, pair
