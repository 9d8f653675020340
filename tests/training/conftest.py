from pathlib import Path

import numpy as np
import pytest
from PIL import Image

TINY_RECIPE = """
architecture = "tiny"
[data]
batch_size = 3
val_share = 0.2
[optimiser]
learning_rate = 0.02
clip = 1.0
[schedule]
name = "cosine"
warmup_steps = 2
[trainer]
steps = 12
accelerator = "cpu"
"""


@pytest.fixture
def red_squares(tmp_path):
    """A user's folder with no splits: noise of two sizes, in which a red square is the edit."""
    folder, rng = tmp_path / "squares", np.random.default_rng(0)
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number in range(14):
        pixels = rng.integers(0, 120, (32, 32 + 8 * (number % 2), 3), np.uint8)
        mask = np.zeros(pixels.shape[:2], np.uint8)
        y, x = 2 * rng.integers(0, 9, 2)
        mask[y : y + 12, x : x + 12] = 255
        pixels[mask > 0] = (250, 0, 0)
        Image.fromarray(pixels).save(folder / f"images/{number}.png")
        Image.fromarray(mask).save(folder / f"masks/{number}.png")
    return folder


@pytest.fixture
def tiny_recipe(tmp_path, monkeypatch):
    """The path of a recipe for the task in tiny_task.py, which is registered meanwhile."""
    from tamperlens.training.registry import TASKS

    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(TASKS, "tiny", "tiny_task:TinyTask")
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    return tmp_path / "tiny.toml"


@pytest.fixture
def train(tiny_recipe, red_squares, tmp_path):
    """Trains into the named folder, with overrides, and returns the last checkpoint."""
    from tamperlens.training.checkpoint import Checkpoint
    from tamperlens.training.recipe import load_recipe
    from tamperlens.training.run import run

    def train(name, *overrides, recipe=tiny_recipe):
        run(load_recipe(recipe, overrides), [red_squares], tmp_path / name)
        return Checkpoint.load(tmp_path / name / "last.pt")

    return train
