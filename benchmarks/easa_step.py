"""Times real EASA training steps with the paper's recipe, at 1024 px, and reports the peak memory.

    python benchmarks/easa_step.py [--steps N] [KEY=VALUE ...]

Each KEY=VALUE changes the recipe, as `train --set` does. A step here is one batch, of one photo unless
data.batch_size says otherwise: forward, both losses, backward, and the optimiser's update.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from skimage import data

from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.recipe import load_recipe
from tamperlens.training.run import run

RECIPE = Path(__file__).parents[1] / "recipes" / "easa-paper.toml"


def write_forgeries(folder: Path, count: int) -> None:
    pixels, mask = data.astronaut(), np.zeros((512, 512), np.uint8)
    pixels[300:450, 50:250], mask[300:450, 50:250] = data.chelsea()[50:200, 130:330], 255
    for name, picture in (("images", pixels), ("masks", mask)):
        (folder / name).mkdir()
        for number in range(count):
            Image.fromarray(picture).save(folder / name / f"{number}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--steps", type=int, default=1, help="steps to average; the first includes warming up")
    arguments = parser.parse_args()
    one_batch = ["data.batch_size=1", "data.workers=0", "optimiser.accumulate=1", "trainer.epochs=0"]
    recipe = load_recipe(RECIPE, [*one_batch, f"trainer.steps={arguments.steps}", *arguments.overrides])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_forgeries(folder, recipe.data.batch_size)
        run(recipe, [folder], folder / "run")
        progress = Checkpoint.load(folder / "run" / "last.pt").progress
    print(
        f"{recipe.model['size']} px, batch {recipe.data.batch_size}, {recipe.trainer.precision}, "
        f"gradient checkpointing {'on' if recipe.trainer.gradient_checkpointing else 'off'}, "
        f"{torch.get_num_threads()} thread(s): {progress['seconds'] / progress['steps']:.2f} s a step, "
        f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB"  # Linux counts KiB
    )
    if torch.cuda.is_initialized():
        print(f"{torch.cuda.get_device_name()}: peak memory {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
