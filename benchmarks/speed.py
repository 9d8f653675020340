"""Times a whole analysis, bytes to verdict, beside the peers' forward pass, on one core and on two. Linux only.

    python benchmarks/speed.py PHOTOS [--peers PYTHON] [--earlier SRC] [--only Mesorch default ...]

PHOTOS is a folder of camera originals; the largest three are cut or tiled to each size. PYTHON is the interpreter of
a venv made for the peers:

    python -m venv peers && peers/bin/pip install imdlbenco torch==2.14.1 torchvision==0.29.1

SRC is the `src` folder of an earlier commit, which then runs each case too.
Every case runs in a process of its own, pinned to its cores. Times are medians, after a warm-up.
"""

import argparse
import json
import os
import sys
import tempfile
from functools import cache, partial
from itertools import chain
from pathlib import Path
from unittest.mock import patch

from timing import median_seconds, output_of, peak_megabytes, picture, pinned

CORES, UNTIMED = (1, 2), (None, None)
PEERS = {"Mesorch": 512, "IML_ViT": 1024}
PEER_SETTINGS = {"NO_ALBUMENTATIONS_UPDATE": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
SIZES = {"512×512": (512, 512), "0.1 MP": (365, 274), "1 MP": (1155, 866), "12 MP": (4000, 3000), "50 MP": (8165, 6124)}
MAIN_SIZES = ("512×512", "12 MP")
CASES = {
    "default": [("default", size, "photo", "JPEG") for size in SIZES],
    "formats": [("default", size, "photo", container) for size in MAIN_SIZES for container in ("PNG", "HEIF")],
    "contents": [("default", size, content, "JPEG") for size in MAIN_SIZES for content in ("busy", "flat")],
    "papers": [(model, size, "photo", "JPEG") for model in ("fl-mobilevit", "easa") for size in MAIN_SIZES],
}
PARTS = [*CASES, "interfaces", "making"]


def time_ours(model, *files):
    import tamperlens

    analyzer, contents = tamperlens.Analyzer(model), [Path(file).read_bytes() for file in files]
    analyzer.analyze(contents[0])
    return median_seconds([lambda data=data: analyzer.analyze(data) for data in contents], least=2)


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
        return median_seconds([lambda: network(**inputs)], least=7)


def case(python, *arguments, settings=None):
    """The seconds on each number of cores, and the highest peak of memory."""
    runs = [output_of(pinned(cores, [python, __file__, "--case", *arguments], settings)) for cores in CORES]
    seconds, peaks = zip(*(json.loads(said.splitlines()[-1]) for said in runs), strict=True)
    return seconds, max(peaks)


def show(what, seconds, peak=None, fastest=UNTIMED, earlier=UNTIMED):
    cells = [what]
    for ours, *others in zip(seconds, fastest, earlier, strict=True):
        cells += [
            f"{ours:.2f}" if ours else "",
            *(f"{theirs / ours:.1f}" if ours and theirs else "" for theirs in others),
        ]
    print("|", " | ".join([*cells, f"{peak:,.0f}" if peak else ""]), "|", flush=True)


def main():
    import interfaces

    from tamperlens.photo import load_photo

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--peers")
    parser.add_argument("--earlier", type=os.path.abspath)
    parser.add_argument("--only", nargs="+", default=[*PEERS, *PARTS], choices=[*PEERS, *PARTS])
    options = parser.parse_args()
    jpegs = [path for path in options.photos.iterdir() if path.suffix.lower() in (".jpg", ".jpeg")]
    photos = sorted(jpegs, key=lambda path: (-min(load_photo(path).stored.shape[:2]), path.name))

    @cache
    def files(size, content, container):
        count = 3 if (content, container) == ("photo", "JPEG") and size != "50 MP" else 1
        paths = [Path(scratch) / f"{size}-{content}-{number}.{container}" for number in range(count)]
        for path, photo in zip(paths, photos, strict=False):
            path.write_bytes(picture(photo, SIZES[size], content, container))
        return paths

    def on_earlier(measure):
        with patch.dict(os.environ, PYTHONPATH=options.earlier):
            return measure()

    print(
        "| Case | One core, s | × peer | × earlier | Two cores, s | × peer | × earlier | Peak MB |\n" + "|---" * 8 + "|"
    )
    peers = []
    for name in (name for name in PEERS if name in options.only and options.peers):
        seconds, peak = case(options.peers, "peer", name, settings=PEER_SETTINGS)
        peers.append(seconds)
        show(f"{name}, {PEERS[name]} px", seconds, peak)
    fastest = min(peers, default=UNTIMED)
    with tempfile.TemporaryDirectory() as scratch:
        for model, size, content, container in chain(*(CASES[part] for part in CASES if part in options.only)):
            given = files(size, content, container)[: 1 if model == "easa" else None]
            what = f"`{model}`, {size} {'' if content == 'photo' else f'{content} '}{container}"
            measure = partial(case, sys.executable, "ours", model, *given)
            show(what, *measure(), fastest, on_earlier(measure)[0] if options.earlier else UNTIMED)
        if "interfaces" in options.only:
            inputs = {size: files(size, "photo", "JPEG") for size in MAIN_SIZES}
            for interface in (interfaces.http, interfaces.batch, interfaces.cold_calls):
                earlier = on_earlier(partial(dict, interface(CORES[1], inputs))) if options.earlier else {}
                for what, seconds in interface(CORES[1], inputs):
                    peer = UNTIMED if what.startswith("Cold") else fastest
                    show(what, (None, seconds), None, peer, (None, earlier.get(what)))
        for what, seconds in interfaces.making_models(CORES[1], options.photos) if "making" in options.only else ():
            show(what, (None, seconds))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--case"]:
        print(json.dumps([{"ours": time_ours, "peer": time_peer}[sys.argv[2]](*sys.argv[3:]), peak_megabytes()]))
    else:
        main()
