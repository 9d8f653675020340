"""Trains each variant of the default model for the same number of steps, and prints its F1 on `val` forgeries.

    python benchmarks/ablation.py SET... --out DIR [--steps 1000] [--set KEY=VALUE]...

All variants see the same synthetic examples. `--set` changes recipes/default.toml for all of them. Run it again to
resume. Needs the train extra.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

RECIPE = Path(__file__).parent.parent / "recipes" / "default.toml"
VARIANTS = {
    "Whole": "seed=0",
    "Without the JPEG history": 'model.traces=["noise", "clone"]',
    "Without the noise trace": 'model.traces=["jpeg_history", "clone"]',
    "Without the backbone's adapters": "model.adapter_rank=0",
    "Without the deeper pixel stream": "model.pixel_depth=0",
}


def tamperlens(*arguments):
    return subprocess.check_output([sys.executable, "-m", "tamperlens", *map(str, arguments)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--set", action="append", default=[], dest="settings")
    options = parser.parse_args()
    shared = [*options.settings, f"trainer.steps={options.steps}", "trainer.minutes=0"]
    print("| |", " | ".join(path.name for path in options.sets), "|")
    for number, (name, change) in enumerate(VARIANTS.items()):
        run, model = options.out / f"run-{number}", options.out / f"model-{number}"
        if not model.exists():
            tamperlens("train", RECIPE, "--out", run, *(f"--set={setting}" for setting in (*shared, change)))
            tamperlens("export", run, "--out", model)
        found = json.loads(tamperlens("evaluate", *options.sets, "--split", "val", "--model", model, "--json", "-"))
        print(
            f"| {name} |", " | ".join(f"{each['metrics']['pixel_f1']['value']:.3f}" for each in found["results"]), "|"
        )


if __name__ == "__main__":
    main()
