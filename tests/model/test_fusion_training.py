import cv2
import numpy as np
import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

from tamperlens.photo import Photo
from tamperlens.runtime.fusion.inputs import head_inputs
from tamperlens.traces.maps import CHANNELS, Traces
from tamperlens.training import trained_parts
from tamperlens.training.tasks.fusion import FusionSettings, FusionTask, _mirrored


@pytest.mark.parametrize("axis", [0, 1])
def test_a_mirrored_example_is_the_mirrored_photos(coffee, axis):
    def example(pixels, twin):
        partner = np.indices((4, 6), np.float32)[::-1].copy()
        partner[:, twin[0][0], twin[0][1]] = twin[1][::-1]
        return head_inputs(pixels, Traces(np.zeros((CHANNELS, 4, 6), np.float32), partner), np.zeros((2, 2, 1)))

    pixels, twin = coffee[100:132, 200:248].copy(), np.array([[0, 1], [2, 5]])
    turned = np.abs(twin - [[3, 0], [0, 5]][axis])
    ours, expected = _mirrored(example(pixels, twin), axis), example(cv2.flip(pixels, axis), turned)
    assert (ours["partner"] == expected["partner"]).all()
    assert np.mean(ours["grain"] == expected["grain"]) > 0.999


def test_a_fresh_head_learns_and_exports_to_the_same_answer(coffee, tmp_path, monkeypatch):
    from tamperlens.runtime.fusion.predictor import FusionPredictor

    monkeypatch.setenv("TAMPERLENS_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    tiny = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56, patch_size=14)
    Dinov2Model(tiny).save_pretrained(tmp_path / "vit")
    task = FusionTask(FusionSettings(str(tmp_path / "vit"), backbone_width=16, tokens=64, width=16, context_width=16))
    photo, mask = Photo(coffee[:256, :256].copy()), np.zeros((256, 256), bool)
    photo.stored[64:160, 96:200], mask[64:160, 96:200] = 200, True
    batch = {name: torch.tensor(array[None]) for name, array in task.prepare(photo, mask).items()}
    optimiser = torch.optim.Adam(task.parameters(), 1e-2)
    for _ in range(40):
        optimiser.zero_grad()
        sum(task.losses(batch).values()).backward()
        optimiser.step()

    (folder := tmp_path / "model").mkdir()
    found = FusionPredictor(folder, task.export(folder), 1, "cpu")(photo)
    assert np.mean((found.heatmap > 0.5) == mask) > 0.97
    assert found.heatmap.mean() == pytest.approx(task.eval().logits(batch).sigmoid().mean().item(), abs=1e-4)


@pytest.mark.parametrize("shape", [(100, 300), (400, 600), (1000, 900)])
def test_a_photo_of_any_size_is_cropped_around_its_edit(coffee, shape, monkeypatch):
    task = FusionTask(FusionSettings())
    monkeypatch.setitem(vars(task), "_backbone", lambda pixels: np.zeros((2, 2, 1536), np.int8))
    mask = np.zeros(shape, bool)
    mask[-40:-10, -50:-10] = True
    example = task.prepare(Photo(cv2.resize(coffee, shape[::-1])), mask)
    assert tuple(2 * side for side in example["mask"].shape[1:]) == task.bucket(*shape)
    assert 4 * example["mask"].sum() == mask.sum()


def test_the_shipped_head_can_be_trained_on():
    from tamperlens.runtime.card import model_folder

    task = FusionTask(FusionSettings())
    before = trained_parts.state_of(task)["head.judge.weight"].clone()
    task.load_trained(model_folder("default"))
    assert not torch.equal(task.head.judge.weight, before)
