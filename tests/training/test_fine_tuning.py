"""The default model, fine-tuned as the docs say."""

import os
import subprocess
import sys

import numpy as np
from PIL import Image
from skimage import data

from tamperlens.training.checkpoint import Checkpoint


def test_fifty_photos_train_and_validate_with_a_loader_process(tmp_path):
    """The command is the documented one, but for a shorter limit and the process."""
    rng, hosts = np.random.default_rng(0), (data.coffee(), data.astronaut(), data.rocket())
    for folder in ("images", "masks"):
        (tmp_path / "mine" / folder).mkdir(parents=True)
    for number in range(50):
        top, left, y, x = rng.integers(0, 140, 4)
        pixels, mask = hosts[number % 3][top : top + 256, left : left + 256].copy(), np.zeros((256, 256), bool)
        mask[y : y + 80, x : x + 100] = True
        pixels[mask] = data.chelsea()[:256, :256][mask]
        Image.fromarray(pixels).save(tmp_path / f"mine/images/{number}.jpg", quality=90)
        Image.fromarray(mask).save(tmp_path / f"mine/masks/{number}.png")
    call = "train default --data mine --out run --set trainer.epochs=1 --set data.workers=1".split()  # noqa: SIM905
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "TAMPERLENS_CACHE": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-m", "tamperlens", *call], cwd=tmp_path, env=offline, check=True)
    best = Checkpoint.load(tmp_path / "run/best.pt")
    assert best.data["photos"] == 45
    assert best.progress["steps"] > 2 * best.recipe["schedule"]["warmup_steps"]
    assert best.validation["pixel_f1"] > 0.7
