"""Makes the compact copy of the training photos from which the default model's forgeries were synthesized.

    python recipes/compact_photos.py PHOTOS OPEN_IMAGES OUT

Synthesis decodes two or three photos for each sample, so small files keep it fast, and they travel well to a GPU.
Most become AVIF of up to 0.35 MP. Windows of camera originals, and some web photos, keep their own pixels and grain.
"""

import argparse
import json
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from tamperlens import TamperlensError
from tamperlens.photo import load_photo

COUNTS = {"clothes": 300, "groceries": 300, "scans": 330, "open-images": 1700}  # the others are taken whole
PIXELS, WINDOW = 350_000, 640


def save(image, path, quality):
    image.save(path.with_name(f"{path.name}.avif"), quality=quality, speed=8, subsampling="4:4:4", max_threads=1)


def window(image, rng):
    left, top = (8 * int(rng.integers(max(0, side - WINDOW) // 8 + 1)) for side in image.size)
    return image.crop((left, top, min(image.width, left + WINDOW), min(image.height, top + WINDOW)))


def compact(source, kind, target, rng):
    if kind == "microscopy" or (kind == "coco" and rng.random() < 0.12):
        shutil.copyfile(source, target.with_name(source.name))
        return
    image = Image.fromarray(load_photo(source).pixels)
    if kind in ("camera", "charts"):
        original = Image.open(source)
        name = f"{target.name}-window.jpg"  # on the file's grid and with its tables
        window(original, rng).save(target.with_name(name), qtables=original.quantization, subsampling=1)
    if kind == "scans" and rng.random() < 0.6:
        image = window(image.reduce(1 + (image.width > 1800)), rng)
    elif (scale := (PIXELS / (image.width * image.height)) ** 0.5) < 1 and kind != "coco":  # outlines must still fit
        image = image.resize([round(side * scale) for side in image.size], Image.Resampling.LANCZOS)
    save(image, target, int(rng.integers(60, 70) if kind in COUNTS else rng.integers(66, 78)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("photos", "open_images", "out"):
        parser.add_argument(name, type=Path)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    folders = {folder.name: folder for folder in sorted(options.photos.iterdir())}
    for kind, folder in (folders | {"open-images": options.open_images}).items():
        (options.out / kind).mkdir(parents=True)
        files = sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".json")
        with ProcessPoolExecutor() as pool:
            chosen = [files[index] for index in rng.permutation(len(files))[: COUNTS.get(kind)]]
            jobs = [pool.submit(compact, file, kind, options.out / kind / file.stem, *rng.spawn(1)) for file in chosen]
        for file, job in zip(chosen, jobs, strict=True):
            try:
                job.result()
            except TamperlensError as error:  # such as a PDF with no picture
                print(f"Left out {file.name}: {error}")
    coco = json.loads((options.photos / "coco" / "instances.json").read_bytes())
    names = {path.stem: path.name for path in (options.out / "coco").iterdir()}
    for image in coco["images"]:
        image["file_name"] = names[Path(image["file_name"]).stem]
    (options.out / "instances.json").write_text(json.dumps(coco))


if __name__ == "__main__":
    main()
