"""Trains each variant of a model alike, and prints its figures beside the paper's and which of its claims hold.

    python benchmarks/ablation.py recipes/easa-paper.toml CASIAv1 Columbia --data CASIAv2 --out runs/easa-ablation

The recipe's architecture picks the study from ablation.toml. Each variant is also scored untrained. `--set` changes the
recipe for all of them; limit it by steps or epochs, so that each sees as much. Run it again to resume.
"""

import argparse
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np

from tamperlens.training.recipe import load_recipe

UNTRAINED = ["trainer.steps=1", "optimiser.learning_rate=1e-12"]


def tamperlens(*arguments):
    return subprocess.run([sys.executable, "-m", "tamperlens", *map(str, arguments)], stdout=subprocess.DEVNULL)


def measure(options, folder, settings, metric):
    """One figure for each set."""
    model, figures = folder / "model", folder / "figures.json"
    if not model.exists():
        data = [f"--data={path}" for path in options.data]
        changes = [f"--set={setting}" for setting in (*options.settings, *settings)]
        tamperlens("train", options.recipe, "--out", folder / "run", *data, *changes).check_returncode()
        tamperlens("export", folder / "run" / "last.pt", "--out", model).check_returncode()
    if not figures.exists():
        split = ["--split", options.split] if options.split else []
        tamperlens("evaluate", *options.sets, *split, "--model", model, "--json", figures)
    return [result["metrics"][metric]["value"] for result in json.loads(figures.read_bytes())["results"]]


def row(*cells):
    print("|", " | ".join(cells), "|")


def published(figures, path):
    """The paper's figure for the set whose name begins the path's, such as `casia` for CASIAv1."""
    return next((f" / {value:.3f}" for name, value in figures.items() if path.name.lower().startswith(name)), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("sets", nargs="+", type=Path, help="to score on")
    parser.add_argument("--data", action="append", default=[], help="to train on, unless the recipe synthesizes")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--split")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--variant", action="append", help="only these")
    parser.add_argument("--set", action="append", default=[], dest="settings")
    options = parser.parse_args()
    studies = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    study, means = studies[load_recipe(options.recipe).architecture], {}
    row(f"{study['metric']}: ours / the paper's", *(path.name for path in options.sets), "Mean, by seed", "Untrained")
    row(*["---"] * (len(options.sets) + 3))
    for name in options.variant or study["variants"]:
        change = study["variants"][name]
        runs = {str(seed): [change, f"seed={seed}"] for seed in range(options.seeds)} | {
            "untrained": [change, *UNTRAINED]
        }
        *trained, untrained = (measure(options, options.out / name / run, runs[run], study["metric"]) for run in runs)
        means[name], theirs = np.mean(trained, 1), study.get("published", {}).get(name, {})
        cells = [
            f"{ours:.3f}{published(theirs, path)}" for ours, path in zip(np.mean(trained, 0), options.sets, strict=True)
        ]
        row(name, *cells, ", ".join(f"{mean:.3f}" for mean in means[name]), f"{np.mean(untrained):.3f}")
    for claim, pairs in study["claims"].items():
        print(f"\n{claim}")
        for better, worse in (pair for pair in pairs if set(pair) <= set(means)):
            gains = means[better] - means[worse]
            outcome = "holds" if (gains > 0).all() else "fails" if (gains <= 0).all() else "depends on the seed"
            print(f"- {better} above {worse} {outcome}: {', '.join(f'{gain:+.3f}' for gain in gains)}")


if __name__ == "__main__":
    main()
