"""Measures the search for reused pictures, beside pHash and PDQ. Needs `pip install imagehash pdqhash`.

    python benchmarks/reuse.py PHOTOS WORK --others MORE-PHOTOS [--queries calibration] [--count 100]

PHOTOS holds `train`, `calibration` and `test`. WORK keeps what has been computed, so a run may be stopped and resumed:
delete it after a change. The findings among the photos themselves are drawn in WORK/findings, to be judged by eye.
"""

import argparse
import io
import math
import shelve
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import imagehash
import numpy as np
import pdqhash
import psutil
import reused
from PIL import Image
from timing import picture

from tamperlens import Analyzer, TamperlensError
from tamperlens.archive.reuse.catalogue import DATABASE, Catalogue, Identity
from tamperlens.archive.reuse.fingerprint import FEATURE, decode, fingerprint
from tamperlens.archive.reuse.search import Archive, find_pairs, is_sought
from tamperlens.overlay import shrink
from tamperlens.photo import PhotoFile, load_photo
from tamperlens.runtime.blas import one_blas_thread

UPLOAD = Identity(None, None, None, None)
PADDED = 100_000
LAX = {"pHash": 10, "PDQ": 31}
"""Limits that ignore the false rate."""


def hashes(pixels):
    """pHash, and PDQ in all eight orientations, as rows of bits."""
    image = Image.fromarray(pixels)
    image.thumbnail((512, 512), Image.Resampling.BOX, reducing_gap=1.0)
    small = np.array(image)
    pdq = np.array(pdqhash.compute_dihedral(small)[0], bool)
    return {"pHash": np.packbits(imagehash.phash(image).hash)[None], "PDQ": np.packbits(pdq, axis=1)}


def cached(cache, key, compute):
    if key not in cache:
        cache[key] = compute()
    return cache[key]


def described(cache, file):
    """Each photo of a file, as its identity, its fingerprint and its hashes."""

    def describe():
        try:
            opened = PhotoFile(file)
            photos = map(opened.load, opened.places())
            return [
                (Identity(str(file), one.page, one.part, one.sha256, str(file)), fingerprint(one), hashes(one.pixels))
                for one in photos
            ]
        except TamperlensError:
            return []

    return cached(cache, str(file), describe)


def scan(catalogue, photos, work):
    """Compare each photo with those before it, as `scan` does. Gives the pairs of each."""
    known = {entry.identity: entry for photo, *_ in photos for entry in catalogue.entries("location", photo.location)}
    (work / "findings").mkdir(exist_ok=True)
    for number, (photo, new, _) in enumerate(photos):
        if photo not in known:
            pairs = find_pairs(catalogue, photo, new)
            for pair in pairs:
                both = [cv2.resize(decode(copy), (600, 800)) for copy in (new.views[0].copy, pair.copy)]
                Image.fromarray(np.hstack(both)).save(work / "findings" / f"{number}-{pair.view}.png")
            catalogue.add(photo, new, None, pairs)
    entries = {entry.identity: entry for photo, *_ in photos for entry in catalogue.entries("location", photo.location)}
    return [catalogue.pairs(entries[photo]) for photo, *_ in photos]


def distances(query, stored):
    return np.bitwise_count(query[:, None] ^ stored).sum(2).min(0)


def best_limit(stored, queries, excused):
    """The greatest distance at which 1 in 1,000 photos has an untrue match. The `excused` photos' never count."""
    nearest = [distances(query, stored[:n]).min() for n, query in enumerate(queries) if n and not excused[n]]
    return int(sorted(nearest)[len(queries) // 1000]) - 1


def ways(others):
    """`others(rng)` gives a photo that is not in the archive."""

    def panel(pixels, rng):
        panels = [others(rng) for _ in range(5)]
        panels.insert(rng.integers(6), pixels)
        return reused.figure(panels, rng)

    return reused.CHANGES | {
        "three of those at once": reused.three_changes,
        "a part pasted into another photo": lambda pixels, rng: reused.pasted(pixels, rng, others(rng)),
        "a panel of a figure": panel,
    }


def sources_in(photos, folder):
    """Shuffled: each file's largest picture, unless that is a logo or an ornament, which is never to be found."""
    largest = {}
    for number in sorted(range(len(photos)), key=lambda n: math.prod(photos[n][1].size)):
        if folder in Path(photos[number][0].path).parts:
            largest[photos[number][0].path] = number
    sought = sorted(number for number in largest.values() if is_sought(*photos[number][:2]))
    print(f"{len(largest) - len(sought)} of {len(largest)} files in {folder} hold only logos and ornaments.")
    return np.random.default_rng(0).permutation(sought).tolist()


@lru_cache(maxsize=1)
def original(photo):
    pixels = np.ascontiguousarray(load_photo(photo.path, photo.page, photo.part).pixels)
    return np.ascontiguousarray(shrink(pixels, 2000))


def ask(catalogue, photo, change, seed):
    """The paths and places that a changed copy is found in, and its hashes."""
    changed = Image.fromarray(change(original(photo), np.random.default_rng(seed)))
    changed.save(file := io.BytesIO(), "JPEG", quality=90)
    query = load_photo(file.getvalue())
    pairs = find_pairs(catalogue, UPLOAD, fingerprint(query))
    return [(pair.other.path, pair.other.page, pair.other.part) for pair in pairs], hashes(query.pixels)


def pad(archive, padded):
    """Synthetic views, with the real ones' words and frames, and a quarter of each signature's bits flipped."""
    shutil.copytree(archive, draft := padded.with_suffix(".part"), dirs_exist_ok=True)
    rng = np.random.default_rng(0)
    with closing(sqlite3.connect(draft / "reuse" / DATABASE)) as database, database:
        real = np.frombuffer(b"".join(row[0] for row in database.execute("SELECT features FROM views")), FEATURE)
        for photo in range(database.execute("SELECT max(id) FROM photos").fetchone()[0] + 1, PADDED + 1):
            features = real.take(rng.integers(len(real), size=400))
            features["signature"] ^= np.bitwise_and(*rng.integers(256, size=(2, 400, 8), dtype=np.uint8))
            database.execute("INSERT INTO photos (id, width, height) VALUES (?, 1, 1)", (photo,))
            copy = reused.BLANK
            database.execute(
                "INSERT INTO views VALUES (NULL, ?, '[0, 0, 1, 1]', ?, ?)", (photo, features.tobytes(), copy)
            )
    with closing(Catalogue(draft)) as catalogue:
        catalogue.refresh()
    draft.rename(padded)


def time_analysis(folder, files, side):
    """In a process of its own: the CPU seconds of an analysis, of an early and a later check, and the MB added.

    The early checks map the index into memory.
    """
    pictures = [picture(file, (side, side), "photo", "JPEG") for file in files]
    analyzer, photos = Analyzer(threads=1), list(map(load_photo, pictures))
    analysis = analyzer.analyze(pictures[0])

    def mean_seconds(call, inputs):
        start = time.process_time()
        for one in inputs:
            call(one)
        return (time.process_time() - start) / len(inputs)

    def check(photo):
        archive.check(replace(analysis, photo=photo))

    plain, before = mean_seconds(analyzer.analyze, pictures[-12:]), psutil.Process().memory_info().rss
    with one_blas_thread():
        archive = Archive(folder)
        early, later = mean_seconds(check, photos[:30]), mean_seconds(check, photos[30:])
    print(plain, early, later, (psutil.Process().memory_info().rss - before) / 1e6)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--others", type=Path, required=True, help="JPEG photos that are not in PHOTOS")
    parser.add_argument("--queries", default="test")
    parser.add_argument("--count", type=int, default=100, help="photos to change in each way")
    parser.add_argument("--only-time", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    others, work = sorted(options.others.rglob("*.jpg")), options.work
    cv2.setNumThreads(1)
    if options.only_time:
        return time_analysis(work / "padded", others[:60], options.only_time)
    (work / "archive").mkdir(parents=True, exist_ok=True)
    with shelve.open(work / "fingerprints") as cache:
        photos = [one for file in sorted(options.photos.glob("*/*/*")) for one in described(cache, file)]
    catalogue = Catalogue(work / "archive")
    pairs = scan(catalogue, photos, work)
    print(f"{sum(map(bool, pairs))} of {len(photos):,} photos have a finding:")
    for number, ((photo, *_), found) in enumerate(zip(photos, pairs, strict=True)):
        for pair in found:
            print(f"  {number}-{pair.view}.png {photo.path} {photo.page or ''}: {pair.findings()[0].summary}")

    # The hashes are excused for logos and ornaments, and wherever we too have a finding.
    excused = [bool(found) or not is_sought(photo, new) for (photo, new, _), found in zip(photos, pairs, strict=True)]
    stored = {name: np.array([one[2][name][0] for one in photos]) for name in ("pHash", "PDQ")}
    limits = {name: best_limit(stored[name], [one[2][name] for one in photos], excused) for name in stored}
    sources = sources_in(photos, options.queries)[: options.count]
    print(f"\nHamming limits: {limits}; lax ones: {LAX}\n")
    print("| Found | All | Photos | Pages | pHash | PDQ | pHash, lax | PDQ, lax |\n" + "|---" * 8 + "|")
    changes = ways(lambda rng: np.ascontiguousarray(load_photo(others[rng.integers(len(others))]).pixels))
    rows = defaultdict(list)
    with shelve.open(work / "answers") as cache:
        for number in sources:
            photo = photos[number][0]
            # A photo that stands in the archive twice may be found as either.
            twins = {photo[:3]} | {(pair.other.path, pair.other.page, pair.other.part) for pair in pairs[number]}
            for way, (name, change) in enumerate(changes.items()):
                places, bits = cached(cache, f"{number} {name}", lambda: ask(catalogue, photo, change, [number, way]))  # noqa: B023
                away = {peer: distances(bits[peer], stored[peer][[number]])[0] for peer in stored}
                peers = [away[peer] <= limit[peer] for limit in (limits, LAX) for peer in stored]
                is_page = Path(photo.path).parent.name in ("scans", "receipts", "screens")
                rows[name].append([bool(twins & set(places)), *peers, is_page, bool(set(places) - twins)])
    for name, row in [*rows.items(), ("all of these", np.concatenate(list(rows.values())))]:
        ours, *peers, is_page, wrong = np.transpose(row)
        shares = ours, ours[~is_page], ours[is_page], *peers
        print(f"| {name} |", " | ".join(f"{share.mean():.0%}" for share in shares), "|")
    print(f"\n{len(sources)} photos, {is_page.mean():.0%} pages. {wrong.sum()} of {len(wrong)} named another file.")

    disk = sum(file.stat().st_size for file in (work / "archive").rglob("*.*"))
    if not (work / "padded").exists():
        pad(work / "archive", work / "padded")
    for side in (512, 1024):
        said = subprocess.check_output([sys.executable, *sys.argv, "--only-time", str(side)], text=True)
        plain, early, added, megabytes = map(float, said.split())
        print(
            f"{side} px at {PADDED:,}: {added:.3f} s added to {plain:.3f} s ({added / plain:.0%}), {megabytes:.0f} MB."
        )
        print(f"  The first 30 photos: {early:.3f} s ({early / plain:.0%}).")
    print(f"Disk: {disk / len(photos) / 1000:.0f} KB for each photo.")


if __name__ == "__main__":
    main()
