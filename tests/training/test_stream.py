import itertools
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from skimage import data

from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.recipe import load_recipe
from tamperlens.training.registry import build_task
from tamperlens.training.stream import Stream

RECIPE = """
architecture = "fl-mobilevit"
model = {backbone = "xxs", size = 64, head_width = 8, projection_width = 8}
data = {batch_size = 4}
synthesis = {photos = ["photos"], reuse = 4, window = 400}
trainer = {steps = 3}
"""


@pytest.fixture
def stream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for name in ("coffee", "chelsea"):
        Image.fromarray(getattr(data, name)()).save(f"photos/{name}.jpg")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    recipe = load_recipe("recipe.toml")
    return Stream(build_task(recipe), recipe, tmp_path / "examples")


def test_examples_are_used_as_often_as_asked_and_any_batch_can_be_resumed_at(stream):
    draws = list(itertools.islice(stream.stream(0), 3000))
    uses = Counter(number for _, batch in draws for number in batch)
    assert np.mean(list(uses.values())) == pytest.approx(4, rel=0.05)
    assert max(uses.values()) < 40
    assert list(itertools.islice(stream.stream(1001, 2), 5)) == draws[1001:1011:2]


def test_the_folder_stops_growing(stream, monkeypatch):
    made = []
    monkeypatch.setattr(stream, "_make", lambda number: made.append(number) or {"mask": np.zeros(1)})
    monkeypatch.setattr("os.fsync", lambda file: None)
    for _, batch in itertools.islice(stream.stream(0), 1500):
        for number in batch:
            stream[number]
    assert len(made) == len(set(made)) > 1500
    assert len(list(stream.folder.iterdir())) < 1000


def test_a_lost_example_is_made_again_alike(stream):
    first = stream[7]
    (stream.folder / "7").unlink()
    np.testing.assert_equal(stream[7], first)


def test_a_run_needs_nothing_but_photos_and_leaves_no_examples(stream, tmp_path):
    call = ["train", "recipe.toml", "--out", "run", "--set", "data.workers=1"]
    subprocess.run([sys.executable, "-m", "tamperlens", *call], check=True)
    assert Checkpoint.load(tmp_path / "run/last.pt").progress["examples"] == 12
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["last.pt"]
