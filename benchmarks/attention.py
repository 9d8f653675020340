"""Focused against softmax attention, as in FL-MobileViT's Fig. 3: one layer by tokens, then the whole network.

python benchmarks/attention.py [--threads N] [--repeats N] [--plot FILE.png]
"""

import argparse
from pathlib import Path
from timeit import repeat

import numpy as np
import torch

from tamperlens.detectors.fl_mobilevit.attention import FocusedAttention, SoftmaxAttention
from tamperlens.detectors.fl_mobilevit.design import WIDTHS, Design
from tamperlens.detectors.fl_mobilevit.network import FlMobileVit
from tamperlens.detectors.fl_mobilevit.stream import HEADS

KINDS = {"softmax": SoftmaxAttention, "focused": FocusedAttention}

Timings = dict[str, list[float]]


@torch.inference_mode()
def milliseconds(module: torch.nn.Module, inputs: torch.Tensor, repeats: int) -> float:
    module.eval()(inputs)
    return 1000 * float(np.median(repeat(lambda: module(inputs), number=1, repeat=repeats)))


def time_layers(backbone: str, sides: list[int], repeats: int) -> Timings:
    width = WIDTHS[backbone].tokens[0]
    return {
        name: [milliseconds(kind(width, HEADS), torch.randn(1, side, side, width), repeats) for side in sides]
        for name, kind in KINDS.items()
    }


def time_networks(backbone: str, sizes: list[int], repeats: int) -> Timings:
    networks = {name: FlMobileVit(Design(backbone), focused=name == "focused") for name in KINDS}
    return {
        name: [milliseconds(network, torch.rand(1, 3, size, size), repeats) for size in sizes]
        for name, network in networks.items()
    }


def print_table(heading: str, steps: list[int], timings: Timings) -> None:
    print(f"\n| {heading} | Softmax, ms | Focused, ms |\n|---|---|---|")
    for step, softmax, focused in zip(steps, timings["softmax"], timings["focused"], strict=True):
        print(f"| {step} | {softmax:.1f} | {focused:.1f} |")


def plot(tables: dict[str, tuple[list[int], Timings]], out: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, (heading, (steps, timings)) in zip(figure.subplots(1, 2), tables.items(), strict=True):
        for name, times in timings.items():
            axes.loglog(steps, times, "o-", label=name)
        axes.set(xlabel=heading, ylabel="ms")
        axes.legend()
    figure.savefig(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backbone", choices=WIDTHS, default="s")
    parser.add_argument("--sides", type=int, nargs="+", default=[16, 32, 64, 128], help="of the token grid")
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 512, 1024], help="of the photo; multiples of 64")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    tokens = [side**2 for side in options.sides]
    layers = time_layers(options.backbone, options.sides, options.repeats)
    networks = time_networks(options.backbone, options.sizes, options.repeats)
    tables = {"Tokens, one layer": (tokens, layers), "Photo side, whole network": (options.sizes, networks)}
    for heading, table in tables.items():
        print_table(heading, *table)
    print()
    for name, times in layers.items():
        print(f"A {name} layer's time grows as tokens^{np.polyfit(np.log(tokens), np.log(times), 1)[0]:.2f}")
    if options.plot:
        plot(tables, options.plot)


if __name__ == "__main__":
    main()
