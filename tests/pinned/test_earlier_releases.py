"""Model folders and checkpoints that earlier releases wrote (see write_release.py) still work."""

import json
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from tamperlens import Analyzer
from tamperlens.detectors.model import Model
from tamperlens.photo import load_photo
from tamperlens.training import trained_parts
from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.model_folder import export_run
from tamperlens.training.recipe import load_recipe
from tamperlens.training.run import run
from tamperlens.training.trained import trained_task

pytestmark = pytest.mark.parametrize("architecture", ["fusion", "fl-mobilevit", "easa"])


@pytest.fixture(
    scope="module", params=sorted(Path(__file__).parent.glob("release-*.tar.xz")), ids=lambda path: path.name
)
def release(request, tmp_path_factory):
    """Works inside the unpacked archive, whose recipes name their backbones by relative paths."""
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as archive, pytest.MonkeyPatch.context() as patch:
        archive.extractall(folder)
        patch.chdir(folder)
        patch.delenv("TAMPERLENS_SAM", raising=False)
        patch.setenv("TAMPERLENS_CACHE", str(folder / "cache"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield folder


def assert_predicts_as_it_did(model, architecture):
    pinned, found = json.loads(Path(f"{architecture}.json").read_text()), model.predict(load_photo("data/images/0.jpg"))
    assert found.score == pytest.approx(pinned["score"], abs=0.04)
    error = cv2.resize(found.heatmap, (16, 16), interpolation=cv2.INTER_AREA) - pinned["heatmap"]
    assert np.abs(error).mean() < 0.1 * np.std(pinned["heatmap"])


def test_a_model_folder_predicts_the_same_and_gives_its_weights_to_fine_tuning(release, architecture):
    analyzer = Analyzer(f"models/{architecture}", threads=1)
    assert_predicts_as_it_did(analyzer.model, architecture)
    scores = sorted(analyzer.analyze(photo).score for photo in Path("authentic").iterdir())
    assert scores == pytest.approx(analyzer.model.card.calibration["scores"], abs=0.04)
    tuned, trained = (trained_task(f"{kind}/{architecture}") for kind in ("models", "runs"))
    torch.testing.assert_close(trained_parts.state_of(tuned), trained_parts.state_of(trained), rtol=0.01, atol=1e-4)


def test_a_checkpoint_exports_to_the_same_answer(release, architecture, tmp_path):
    export_run(Path("runs", architecture), tmp_path / "model")
    assert_predicts_as_it_did(Model(tmp_path / "model"), architecture)


def test_a_checkpoint_resumes_with_its_weights_and_its_optimiser(release, architecture, tmp_path):
    folder = Path("runs", architecture).copy(tmp_path / "run")
    before = trained_task(folder)
    run(load_recipe(f"{architecture}.toml", ["trainer.steps=31"]), [Path("data")], folder)
    after = Checkpoint.load(folder / "last.pt")
    assert after.progress["steps"] == 31
    assert max(float(state.get("step", 0)) for state in after.optimiser.values()) == 31
    torch.testing.assert_close(list(trained_task(folder).parameters()), list(before.parameters()), rtol=0, atol=1e-3)
