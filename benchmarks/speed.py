"""Times a whole analysis, bytes to verdict, beside the peers' forward pass, on one core and on two.

    python benchmarks/speed.py PHOTOS [--peers PYTHON] [--models default fl-mobilevit easa] [--sizes 0.1 1 12 50]

PHOTOS is a folder of camera originals; the largest three are cut or tiled to each size. PYTHON is the interpreter of
a venv made for the peers:

    python -m venv peers && peers/bin/pip install imdlbenco torch==2.14.1 torchvision==0.29.1

Every case runs in a process of its own, pinned to its cores (so Linux only). Times are medians, after a warm-up.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEERS = {"Mesorch": 512, "IML_ViT": 1024}
PEER_SETTINGS = {"NO_ALBUMENTATIONS_UPDATE": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
SQUARE = 512 * 512 / 1e6


def median_seconds(calls, least=3.0):
    """Go round the calls until `least` seconds are spent."""
    times = []
    while sum(times) < least:
        for call in calls:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_ours(model, *files):
    import tamperlens

    analyzer, contents = tamperlens.Analyzer(model), [Path(file).read_bytes() for file in files]
    analyzer.analyze(contents[0])
    return median_seconds([lambda data=data: analyzer.analyze(data) for data in contents])


def time_peer(name):
    """The peers' weights are random, which times the same."""
    import torch
    from IMDLBenCo import model_zoo

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    network, side = getattr(model_zoo, name)().eval(), PEERS[name]
    zeros = torch.zeros(1, 1, side, side)
    inputs = {"image": torch.rand(1, 3, side, side), "mask": zeros, "edge_mask": zeros, "label": torch.zeros(1)}
    with torch.inference_mode():
        network(**inputs)
        return median_seconds([lambda: network(**inputs)], least=5)


def pinned(cores, command, settings=None):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | (settings or {}),
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        stdout=subprocess.PIPE,
        check=True,
    )
    return done.stdout


def case(cores, python, *arguments, settings=None):
    return json.loads(pinned(cores, [python, __file__, "--case", *arguments], settings).splitlines()[-1])


def write_inputs(photos, megapixels, container, folder):
    import numpy as np
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener()
    height = 512 if megapixels == SQUARE else round((megapixels * 1e6 * 3 / 4) ** 0.5)
    width = round(megapixels * 1e6 / height)
    for number, photo in enumerate(photos[: 3 if megapixels < 20 else 1]):
        image = Image.open(photo).convert("RGB")
        image = image.reduce(max(1, min(image.width // width, image.height // height)))
        grow = ((0, max(0, height - image.height)), (0, max(0, width - image.width)), (0, 0))
        file = io.BytesIO()
        Image.fromarray(np.pad(np.asarray(image), grow, "symmetric")[:height, :width]).save(file, container, quality=90)
        (path := folder / f"{megapixels}-{number}.{container}").write_bytes(file.getvalue())
        yield path


def main():
    from PIL import Image

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--peers")
    parser.add_argument("--peer-names", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--models", nargs="+", default=["default"])
    parser.add_argument("--sizes", nargs="*", type=float, default=[0.1, 1, 12], help="megapixels, besides 512×512")
    parser.add_argument("--formats", nargs="+", default=["JPEG"], choices=["JPEG", "PNG", "HEIF"])
    parser.add_argument("--cores", nargs="+", type=int, default=[1, 2])
    options = parser.parse_args()
    jpegs = [path for path in options.photos.iterdir() if path.suffix.lower() in (".jpg", ".jpeg")]
    photos = sorted(jpegs, key=lambda path: (-min(Image.open(path).size), path.name))

    with tempfile.TemporaryDirectory() as scratch:
        cases = [(size, container) for size in [SQUARE, *options.sizes] for container in options.formats]
        inputs = {key: list(write_inputs(photos, *key, Path(scratch))) for key in cases}
        print("| Cores | What | Seconds | Peak MB | Times faster than the fastest peer |\n|---|---|---|---|---|")
        for cores in options.cores:
            peers = []
            for name in options.peer_names if options.peers else []:
                seconds, peak = case(cores, options.peers, "peer", name, settings=PEER_SETTINGS)
                peers.append(seconds)
                print(f"| {cores} | {name}, {PEERS[name]} px | {seconds:.2f} | {peak:.0f} | |", flush=True)
            for model in options.models:
                for (size, container), files in inputs.items():
                    seconds, peak = case(cores, sys.executable, "ours", model, *files)
                    what = f"{model}, {'512×512' if size == SQUARE else f'{size:g} MP'} {container}"
                    ratio = f"{min(peers) / seconds:.1f}" if peers else ""
                    print(f"| {cores} | {what} | {seconds:.3f} | {peak:.0f} | {ratio} |", flush=True)

        small, cores = inputs[cases[0]][0], max(options.cores)
        for verb in (["--help"], ["scan", small], ["report", small, "--out", Path(scratch) / "report.html"]):
            seconds = median_seconds([lambda verb=verb: pinned(cores, [sys.executable, "-m", "tamperlens", *verb])])
            print(f"| {cores} | a cold `tamperlens {verb[0]}` | {seconds:.2f} | | |", flush=True)


def peak_megabytes():
    """From the kernel's own record for this program: `getrusage` would count the parent's memory at the fork."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    if sys.argv[1:2] == ["--case"]:
        print(json.dumps([{"ours": time_ours, "peer": time_peer}[sys.argv[2]](*sys.argv[3:]), peak_megabytes()]))
    else:
        main()
