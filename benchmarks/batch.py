"""How `scan` scales with workers, with the number of files, and with the size of a photo. Linux only.

    python benchmarks/batch.py [--model M] [--only workers|files|containers|pixels]

Each figure comes from the real command, with --out, on generated JPEGs. Run it on an idle machine.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil
from PIL import Image

from tamperlens.datasets.synthesis.pages import draw_receipt


class Run(NamedTuple):
    seconds: float
    row_times: list[float]
    megabytes: float
    """The sum of each process's own peak, so at least the true peak."""


def write_photo(path: Path, width: int, height: int, seed: int = 0) -> Path:
    """Noise at several scales: detail everywhere, and nothing that repeats."""
    generator = np.random.default_rng(seed)
    pixels = np.zeros((height, width, 3), np.uint8)
    for scale, strength in ((128, 120), (24, 70), (6, 45), (2, 20)):
        layer = generator.integers(0, strength, (height // scale + 2, width // scale + 2, 3), np.uint8)
        pixels += cv2.resize(layer, (width, height))
    cv2.imwrite(str(path), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])
    return path


def write_folder(folder: Path, count: int, side: int) -> Path:
    folder.mkdir()
    for number in range(count):
        write_photo(folder / f"{number:06}.jpg", side, side, number)
    return folder


def scan(path: Path, model: str, workers: int) -> Run:
    with tempfile.TemporaryDirectory() as out:
        # With --timeout, even a single photo goes to a worker, so that all sizes take the same path.
        options = ["--jsonl", "--out", out, "--model", model, "--workers", str(workers), "--timeout", "600"]
        started = time.perf_counter()
        command = [sys.executable, "-m", "tamperlens", "scan", str(path), *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            peaks: dict[int, int] = {}
            threading.Thread(target=watch, args=(process, peaks), daemon=True).start()
            row_times = [time.perf_counter() - started for _ in process.stdout]
            said = process.stderr.read().decode()
        if process.returncode:
            sys.exit(said)
        return Run(time.perf_counter() - started, row_times, sum(peaks.values()) / 1e6)


def watch(process: subprocess.Popen, peaks: dict[int, int]) -> None:
    while process.returncode is None:
        with suppress(psutil.Error, OSError, IndexError):
            for member in (psutil.Process(process.pid), *psutil.Process(process.pid).children()):
                status = Path(f"/proc/{member.pid}/status").read_text()
                peaks[member.pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024
        time.sleep(0.05)


def by_workers(work: Path, arguments: argparse.Namespace) -> None:
    folder = write_folder(work / "photos", arguments.photos, 512)
    runs = [scan(folder, arguments.model, workers) for workers in (1, 2)]
    # From the second row, when both workers have loaded the model, to the last.
    rates = [(len(run.row_times) - 2) / (run.row_times[-1] - run.row_times[1]) for run in runs]
    for workers, (run, rate) in enumerate(zip(runs, rates, strict=True), 1):
        print(f"{workers} worker(s), {arguments.photos} photos of 512×512: {rate:.2f}/s, {run.seconds:.1f} s in all")
    whole = runs[0].seconds / runs[1].seconds
    print(f"Two workers against one: {rates[1] / rates[0]:.2f}× ({whole:.2f}× with start-up)")


def by_files(work: Path, arguments: argparse.Namespace) -> None:
    for count in arguments.files:
        run = scan(write_folder(work / f"files-{count}", count, 64), arguments.model, 2)
        print(f"{count:,} photos of 64×64, two workers: {run.megabytes:.0f} MB, {run.seconds:.0f} s")


def by_containers(work: Path, arguments: argparse.Namespace) -> None:
    def page(seed: int) -> Image.Image:
        """An A4 scan at 100 dpi."""
        rng = np.random.default_rng(seed)
        grainy = draw_receipt((1169, 827), rng).pixels + rng.normal(0, 2, (1169, 827, 1))
        return Image.fromarray(grainy.clip(0, 255).astype(np.uint8))

    for count in (20, 200):
        page(0).save(pdf := work / f"{count} pages.pdf", save_all=True, append_images=map(page, range(1, count)))
        photos = write_folder(work / f"{10 * count} photos", 10 * count, 256)
        for file in (pdf, Path(shutil.make_archive(str(photos), "zip", photos))):
            run = scan(file, arguments.model, 2)
            print(f"{file.name}, two workers: {len(run.row_times)} rows, {run.megabytes:.0f} MB, {run.seconds:.0f} s")


def by_pixels(work: Path, arguments: argparse.Namespace) -> None:
    fixed = scan(write_photo(work / "tiny.jpg", 64, 64), arguments.model, 1).seconds
    print(f"Start-up and a 64×64 photo: {fixed:.1f} s, left out of the times a megapixel")
    for megapixels in arguments.megapixels:
        height = round((megapixels * 1e6 * 3 / 4) ** 0.5)
        run = scan(write_photo(work / "large.jpg", height * 4 // 3, height), arguments.model, 1)
        each = (run.seconds - fixed) / megapixels
        print(f"{megapixels:g} MP, one core: {run.seconds:.1f} s, {each:.3f} s a megapixel, {run.megabytes:.0f} MB")


def main() -> None:
    parts = {"workers": by_workers, "files": by_files, "containers": by_containers, "pixels": by_pixels}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--photos", type=int, default=60, help="for one worker against two")
    parser.add_argument("--files", type=int, nargs="+", default=[500, 5000], help="for memory by number of files")
    parser.add_argument("--megapixels", type=float, nargs="+", default=[10, 100])
    arguments = parser.parse_args()
    print(f"Model: {arguments.model}")
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.only:
            parts[name](Path(work), arguments)


if __name__ == "__main__":
    main()
