"""Renders made-up chats, statements and posts in Chromium, as authentic screenshots.

    python recipes/text_screens.py PHOTOS OUT [--count 300] [--seed 0]

Posts and avatars show the JPEGs in PHOTOS. Needs `playwright`, and `chromium` on the PATH.
"""

import argparse
import base64
import random
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

FONTS = ("Roboto", "Inter", "Open Sans", "Lato", "Liberation Sans", "Carlito", "DejaVu Sans", "Liberation Serif")
WORDS = """payment transfer received sent balance account card rent invoice order refund today yesterday thanks please
will you the for and with when is it on my way see tomorrow morning market coffee fuel ticket total pending completed
reference deposit salary insurance repair garage okay sure got just paid back later call me delivery number"""
SCREENS = (
    (390, 844, 3),
    (412, 915, 2.625),
    (375, 667, 2),
    (360, 780, 2),
    (1280, 800, 1),
    (1100, 700, 1.25),
    (900, 700, 2),
)
ICONS = "✓★●♥▶☰⚙✉←→"


def words(rng, most):
    return " ".join(rng.choices(WORDS.split(), k=rng.randint(1, most))).capitalize()


def amount(rng):
    return f"{rng.choice(['', '', '-', '+'])}{rng.choice('$€£')}{10 ** rng.uniform(0, 4.3):,.2f}"


def small(rng):
    time, day = f"{rng.randrange(24)}:{rng.randrange(60):02}", f"{rng.randint(1, 28):02}/{rng.randint(1, 12):02}/2025"
    return f"<small>{rng.choice([time, day, time + ' ✓✓', words(rng, 3)])}</small>"


def tint(rng, dark):
    return (
        f"hsl({rng.randrange(360)} {rng.choice([0, 15, 70])}% {rng.randint(8, 30) if dark else rng.randint(86, 100)}%)"
    )


def chat(rng, dark, _):
    sides = [f"background:{tint(rng, dark)}", f"margin-left:auto;background:{tint(rng, dark)}"]
    if rng.random() < 0.4:
        sides[1] = "margin-left:auto;background:var(--accent);color:white"
    return "".join(
        f"<p class=card style='width:fit-content;max-width:72%;{rng.choice(sides)}'>"
        f"{words(rng, 10)} {rng.choice(['', amount(rng)])} {small(rng)}</p>"
        for _ in range(20)
    )


def statement(rng, dark, _):
    weight, rule = rng.choice([400, 600, 700]), rng.choice(["border-bottom:1px solid #8885", ""])
    rows = "".join(
        f"<div class=row style='{rule}'><span>{rng.choice(ICONS)} {words(rng, 3)}<br>{small(rng)}</span><span "
        f"style='font-weight:{weight};color:{rng.choice(['inherit', 'inherit', '#1a9650', '#d33'])}'>"
        f"{amount(rng)}</span></div>"
        for _ in range(16)
    )
    head = f"{small(rng)}<h1>{amount(rng)}</h1><button>{words(rng, 2)}</button>"
    return f"<div class=card style='background:{tint(rng, dark)}'>{head}</div>{rows}"


def posts(rng, dark, photo):
    return "".join(
        f"<div class=card style='background:{tint(rng, dark)}'><img src={photo} width=36 height=36 "
        f"style=border-radius:50%> <b>{words(rng, 2)}</b> {small(rng)}<br>{words(rng, 25)} "
        f"<a href=#>{words(rng, 2)}</a> "
        f"<code>{amount(rng)}</code> <i>{words(rng, 4)}</i><br>{rng.choice(['', '', f'<img src={photo} height=150>'])}"
        f"<div class=row>{''.join(f'<small>{icon} {rng.randrange(999)}</small>' for icon in rng.sample(ICONS, 4))}"
        "</div></div>"
        for _ in range(8)
    )


def screen(rng, photos):
    dark = rng.random() < 0.35
    photo = "'data:image/jpeg;base64," + base64.b64encode(rng.choice(photos).read_bytes()).decode() + "'"
    ground = rng.choice([tint(rng, dark)] * 4 + [f"linear-gradient({tint(rng, dark)},{tint(rng, dark)})"])
    return f"""<meta charset=utf-8><style>
    body {{--accent:hsl({rng.randrange(360)} 70% 42%);margin:0;background:{ground};color:{"#eee" if dark else "#111"};
      font:{rng.randint(12, 18)}px/1.35 '{rng.choice(FONTS)}'}}
    main {{columns:360px}} small {{opacity:.6}} h1 {{margin:4px 0}} a {{color:#38e}}
    .card {{margin:7px;padding:7px 11px;border-radius:{rng.randrange(18)}px;
      box-shadow:0 1px {rng.randrange(5)}px #0003}}
    .row {{display:flex;justify-content:space-between;padding:6px 12px}}
    header, button {{background:var(--accent);color:white;border:0;font:inherit;padding:6px 14px}}
    </style><header class=row><b>← {words(rng, 2)}</b><span>{small(rng)} {rng.randrange(100)}%</span></header>
    <main>{"".join(rng.choice([chat, statement, posts])(rng, dark, photo) for _ in range(2))}</main>"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    photos, rng = sorted(options.photos.rglob("*.jpg")), random.Random(options.seed)
    options.out.mkdir(parents=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for first, (width, height, scale) in enumerate(SCREENS):
            page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
            for number in range(first, options.count, len(SCREENS)):
                page.set_content(screen(rng, photos))
                page.screenshot(path=options.out / f"{number:04}.png")
            page.close()


if __name__ == "__main__":
    main()
