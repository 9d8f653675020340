"""Times the review desk in Chromium, on a results folder of 100,000 rows.

    python benchmarks/desk.py PHOTO...

The photos are scanned once, and their rows repeated under other paths. The files of the most urgent rows exist.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from tamperlens.archive.decisions import Decisions, Entry
from tamperlens.archive.folder import RESULTS, read_results, row_files

TAMPERLENS = (sys.executable, "-m", "tamperlens")
REAL, DECIDED, LOOK_SECONDS = 120, 2000, 3

# Milliseconds from an action to the frame after the one that shows its result.
TIMED = """async ([action, sign]) => {
    const [act, read] = [action, sign].map((code) => new Function(`return ${code}`));
    const frame = () => new Promise(requestAnimationFrame);
    const [before, start] = [read(), performance.now()];
    act();
    while (!read() || read() === before) {
        if (performance.now() - start > 30000) throw new Error(`No answer to ${action}`);
        await frame();
    }
    await frame();
    return performance.now() - start;
}"""
RANGE, NAME = (f"document.querySelector('{one}')?.textContent" for one in ("#range", ".verdict .file-name"))
ANY_NAME = "document.querySelector('main .file-name')?.textContent"


def make_folder(work, photos, rows):
    subprocess.run([*TAMPERLENS, "scan", *photos, "--out", work / "seed", "--workers", "1"], capture_output=True)
    seeds, rng, made = list(read_results(work / "seed")), random.Random(0), []
    weak = {"kind": "edit", "summary": "This area stands out.", "box": [0, 0, 64, 64], "other": None}
    for number in range(rows):
        seed = seeds[number % len(seeds)]
        verdict = (
            "tampered" if number < REAL else rng.choices(["tampered", "inconclusive", "no_evidence"], [2, 8, 90])[0]
        )
        row = seed | {"path": f"claims/{rng.randrange(rows // 8)}/IMG_{number}.jpg", "verdict": verdict}
        row["findings"] = [] if verdict == "no_evidence" else seed["findings"] or [weak]
        if number < REAL:
            kept = [
                (work / "seed" / old, work / "out" / new) for old, new in zip(*map(row_files, (seed, row)), strict=True)
            ]
            for source, copy in [(seed["path"], work / row["path"]), *kept]:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
        else:
            row["score"] = rng.random() * min(one["score"] for one in seeds)
        made.append(row)
    (work / "out" / RESULTS).write_text("".join(json.dumps(row) + "\n" for row in made))
    with Decisions(work / "out").adding() as new:
        for row in made[REAL : REAL + DECIDED]:
            signed = "dismissed", "A note.", "Desk 1", "2027-01-01T00:00:00+00:00"
            new.append(Entry(None, row["path"], None, None, None, row["sha256"], *signed))


def measure(browser, address):
    """Yields what was timed, and its milliseconds."""

    def timed(action, sign, pause=0.5):
        time.sleep(pause)
        return page.evaluate(TIMED, [action, sign])

    def key(name):
        return f"document.body.dispatchEvent(new KeyboardEvent('keydown', {{key: '{name}', bubbles: true}}))"

    def fill(name, value):
        form = "document.querySelector('.filters')"
        if name == "verdict":
            return f"{form}.querySelector('[name=verdict][value=\"{value}\"]').click()"
        return f"({form}.{name}.value = '{value}', {form}.dispatchEvent(new Event('input')))"

    opened = []
    for _ in range(5):
        for earlier in browser.contexts:
            earlier.close()
        page = browser.new_page(viewport={"width": 1440, "height": 900}, bypass_csp=True)  # for the timing script
        time.sleep(LOOK_SECONDS)
        page.goto(address, wait_until="commit")
        opened.append(page.wait_for_function("document.querySelector('.entry') && performance.now()").json_value())
    yield "Open the queue", opened
    time.sleep(LOOK_SECONDS)
    yield "Next photo, after a look at the last", [timed(key("j"), NAME, LOOK_SECONDS) for _ in range(8)]
    yield "Decide, and show the next photo", [timed(key("x"), NAME, LOOK_SECONDS) for _ in range(8)]
    jump = "document.querySelectorAll('.open')[{}].click()".format
    yield "Jump to any row: its name", [timed(jump(at), ANY_NAME, LOOK_SECONDS) for at in range(21, 41, 5)]
    yield "Jump to any row: the full view", [timed(jump(at), NAME, LOOK_SECONDS) for at in range(43, 60, 5)]
    time.sleep(LOOK_SECONDS)
    choices = {"verdict": "inconclusive", "kind": "edit", "decision": "to_review", "search": "img_99"}
    for name, value in choices.items():
        yield f"Filter by {name}, and back", [timed(fill(name, one), RANGE) for one in (value, "") * 4]
    toggle = "document.querySelector('#grouped').click()"
    yield (
        "Group by folder, and back",
        [timed(toggle, "document.querySelector('#photos').textContent") for _ in range(8)],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=os.path.abspath)
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        make_folder(Path(work), arguments.photos, arguments.rows)
        command, start = [*TAMPERLENS, "serve", "out", "--port", "0"], time.perf_counter()
        with subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().split()[1]
                print(
                    f"The server starts in {time.perf_counter() - start:.1f} s, at a load of {os.getloadavg()[0]:.1f}"
                )
                offline = [
                    "--disable-background-networking",
                    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                ]
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
                for what, times in measure(browser, address):
                    print(f"{what}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms", flush=True)
                print(f"The server's own process holds {psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
