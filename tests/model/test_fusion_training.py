import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from transformers import Dinov2Config, Dinov2Model

from tamperlens.detectors.fusion.augment import turned, without
from tamperlens.detectors.fusion.backbone import Backbone
from tamperlens.detectors.fusion.comparisons import EdgeAwarePooling, MatchPooling
from tamperlens.detectors.fusion.graphs import ScoutRunner
from tamperlens.detectors.fusion.inputs import head_inputs
from tamperlens.detectors.fusion.train import FusionSettings, FusionTask
from tamperlens.detectors.model import Model
from tamperlens.orientation import _STEPS, upright
from tamperlens.photo import Photo, load_photo
from tamperlens.traces.maps import channels_of, compute_traces

CHANNELS = channels_of(FusionSettings.traces)


@pytest.fixture(scope="module")
def example_with_a_copy(coffee):
    def example(orientation):
        pixels = coffee[40:296, 100:484].copy()
        pixels[160:240, 264:360] = pixels[24:104, 40:136]
        photo = Photo(pixels, orientation).turned_upright()
        arrays = head_inputs(photo.stored, compute_traces(photo, FusionSettings.traces))
        arrays["mask"] = upright(pixels[::8, ::8, 0], orientation)[None].copy()
        return {name: torch.from_numpy(array)[None] for name, array in arrays.items()}

    return example


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_example_is_the_turned_photos(example_with_a_copy, orientation):
    columns, rows, swap = _STEPS[orientation]
    ours, expected = turned(example_with_a_copy(1), CHANNELS, rows, columns, swap), example_with_a_copy(orientation)
    matched = (ours["traces"] * expected["traces"])[..., CHANNELS.index("clone.match_fine")] > 0.6
    assert matched.sum() > 200
    alike = (ours["partner"] == expected["partner"]) & matched
    assert alike.sum() > 0.9 * matched.sum()  # the search tries other mirrorings once the axes are swapped
    quarter = CHANNELS.index("clone.top_right")
    assert (ours["traces"] - expected["traces"])[alike][:, quarter].abs().mean() < 0.01
    assert (ours["residual"] == expected["residual"]).float().mean() > 0.999
    assert (ours["mask"] == expected["mask"]).all()


def test_withheld_clones_leave_the_other_traces(example_with_a_copy):
    whole, no, yes = example_with_a_copy(1), torch.tensor([False]), torch.tensor([True])
    rest = without(whole, CHANNELS, no, yes, no)
    assert (rest["partner"].flatten() == torch.arange(rest["partner"].numel())).all()
    for name, before, after in zip(CHANNELS, whole["traces"].unbind(3), rest["traces"].unbind(3), strict=True):
        assert (after == (0 if name.startswith("clone.") else before)).all()


@pytest.mark.parametrize("rank", [0, 2])
def test_a_fresh_head_learns_and_exports_to_the_same_answer(coffee, tmp_path, monkeypatch, rank):
    from tamperlens.detectors.fusion.predict import FusionPredictor

    monkeypatch.setenv("TAMPERLENS_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    tiny = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56, patch_size=14)
    Dinov2Model(tiny).save_pretrained(tmp_path / "vit")
    sizes = {"backbone_width": 16, "tokens": 64, "width": 16, "context_width": 16, "depths": 4 - rank}
    task = FusionTask(
        FusionSettings(
            str(tmp_path / "vit"), int8=not rank, adapter_rank=rank, pixel_depth=rank, scout=bool(rank), **sizes
        )
    )
    photo, mask = Photo(coffee[:256, :256].copy()), np.zeros((256, 256), bool)
    photo.stored[64:160, 96:200], mask[64:160, 96:200] = 200, True
    batch = {name: torch.tensor(array[None]) for name, array in task.prepare(photo, mask).items()}
    optimiser = torch.optim.Adam(task.parameters(), 1e-2)
    for _ in range(40):
        optimiser.zero_grad()
        sum(task.losses(batch).values()).backward()
        optimiser.step()

    (folder := tmp_path / "model").mkdir()
    predict = FusionPredictor(folder, task.export(folder), 1, "cpu")
    assert np.mean((predict(photo).heatmap > 0.5) == mask) > 0.97
    assert predict(photo).heatmap.mean() == pytest.approx(task.eval().logits(batch).sigmoid().mean().item(), abs=1e-4)
    if task.scout:
        rough = ScoutRunner(folder, "cpu")(photo.stored, compute_traces(photo, task.settings.traces))
        assert np.mean((rough > 0) == mask[::8, ::8]) > 0.9


@pytest.mark.parametrize("shape", [(100, 300), (400, 600), (1000, 900)])
def test_a_photo_of_any_size_is_cropped_around_its_edit(coffee, shape, monkeypatch):
    task = FusionTask(FusionSettings())
    monkeypatch.setitem(vars(task), "_frozen_backbone", lambda pixels: np.zeros((2, 2, 1536), np.int8))
    mask = np.zeros(shape, bool)
    mask[-40:-10, -50:-10] = True
    example = task.prepare(Photo(cv2.resize(coffee, shape[::-1])), mask)
    assert tuple(2 * side for side in example["mask"].shape[1:]) == task.bucket(*shape)
    assert 4 * example["mask"].sum() == mask.sum()


def test_untrained_adapters_leave_dinov2_as_it_is(tmp_path):
    torch.manual_seed(0)
    tiny = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56, patch_size=14)
    vit = Dinov2Model(tiny).eval().requires_grad_(False)
    for parameter in vit.parameters():
        parameter.normal_(0, 0.3)
    vit.save_pretrained(tmp_path)
    backbone, view = Backbone(str(tmp_path), rank=2).eval(), 255 * torch.rand(2, 3, 56, 56)
    expected = vit((view - backbone.mean) / backbone.std).last_hidden_state[:, 1:]
    found = 6 * torch.atanh(backbone(view).flatten(1, 2)[..., -16:] / 127)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-3)


def test_evidence_spreads_over_its_own_side_of_a_match_alone():
    torch.manual_seed(0)
    traces, partner = torch.zeros(1, 6, 12, len(CHANNELS)), torch.arange(72).view(1, 6, 12)
    for side, way in ((slice(0, 3), 8), (slice(8, 11), -8)):
        traces[0, 1:4, side, CHANNELS.index("clone.match")] = 1
        partner[0, 1:4, side] += way
    seam = torch.zeros(1, 8, 6, 12)
    seam[0, :, 1, 0] = 1
    spread = (MatchPooling(8, CHANNELS)(seam, traces, partner) - seam)[0].norm(dim=0)
    assert spread[1:4, :3].min() > 100 * spread[:, 3:].max()


def test_suspicion_spreads_up_to_a_seam_and_no_further():
    layer, cells = EdgeAwarePooling(4).requires_grad_(False), torch.zeros(1, 4, 12, 16)
    suspicion, seams = torch.full((2, 1, 1, 12, 16), -20.0)
    suspicion[..., 2:5, 1:4], seams[..., 8] = 20, 20
    spread = layer(cells, suspicion, seams, [12, 16])[0].norm(dim=0)
    assert spread[:, :8].min() == pytest.approx(spread.max().item(), rel=0.01)
    assert spread[:, 8:].max() < 0.001 * spread.max()


def test_the_default_model_is_fine_tuned_offline_on_a_users_folder(coffee, tmp_path):
    """The user's edits are untouched pixels, which only a model that has learnt from them would mark."""
    mask = np.zeros((256, 256), bool)
    mask[40:140, 100:220] = True
    for folder, pixels in (("images", coffee[:256, :256]), ("masks", mask), ("authentic", coffee[140:396, 340:596])):
        (tmp_path / "mine" / folder).mkdir(parents=True)
        for name in "ab":
            Image.fromarray(pixels).save(tmp_path / "mine" / folder / f"{name}.png")
    settings = ["trainer.steps=25", "optimiser.learning_rate=1e-3", "schedule.warmup_steps=0", "data.val_share=0"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "TAMPERLENS_CACHE": str(tmp_path)}
    for call in (
        ["train", "default", "--data", "mine", "--out", "run", *(f"--set={setting}" for setting in settings)],
        ["export", "run", "--out", "model"],
    ):
        subprocess.run([sys.executable, "-m", "tamperlens", *call], cwd=tmp_path, env=offline, check=True)
    photo = load_photo(tmp_path / "mine" / "images" / "a.png")
    before, after = (Model(model, 1, "cpu").predict(photo).heatmap for model in ("default", tmp_path / "model"))
    assert after[mask].mean() > max(before[mask].mean(), after[~mask].mean()) + 0.3
