from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from tamperlens.detectors.fl_mobilevit.attention import FocusedAttention
from tamperlens.detectors.fl_mobilevit.heads import Aspp
from tamperlens.detectors.fl_mobilevit.train import FlMobileVitSettings, FlMobileVitTask
from tamperlens.detectors.prediction import to_heatmap
from tamperlens.detectors.whole_image import WholeImagePredictor
from tamperlens.errors import UsageError
from tamperlens.photo import load_photo
from tamperlens.training.recipe import load_recipe
from tamperlens.training.registry import build_task
from tamperlens.training.schedule import Plan, Progress

RECIPES = Path(__file__).parents[2] / "recipes"
SMALL = FlMobileVitSettings("xxs", head_width=8, projection_width=8, size=64)


def small_task(**changes):
    torch.manual_seed(0)
    return FlMobileVitTask(replace(SMALL, **changes))


def forgery(left=10):
    """A grey photo with a patch of noise."""
    pixels, mask = np.full((80, 120, 3), 128, np.uint8), np.zeros((80, 120), bool)
    mask[20:60, left : left + 45] = True
    pixels[mask] = np.random.default_rng(left).integers(256, size=(mask.sum(), 3))
    return load_photo(pixels), mask


def batch_for(task, lefts=(10, 70)):
    return default_collate([task.prepare(*forgery(left)) for left in lefts])


@pytest.mark.parametrize("variant", "ABCDEFGHIJ")
def test_each_variant_has_the_papers_parts_and_trains_them_all(variant):
    task = small_task(variant=variant)
    losses = task.losses(batch_for(task))
    kinds = {type(module) for module in task.modules()}
    assert (FocusedAttention in kinds) == (variant in "FGHIJ")
    assert (Aspp in kinds) == (variant not in "EJ")
    assert ("contrast_low" in losses) == (variant in "BDEGIJ")
    assert ("contrast_high" in losses) == (variant in "CDEHIJ")
    sum(losses.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in task.parameters())


def test_the_balance_splits_the_joint_loss_only():
    def losses(**changes):
        task = small_task(**changes)
        return {name: value.item() for name, value in task.losses(batch_for(task)).items()}

    even, tilted = losses(), losses(balance=0.25, contrast_weight=2)
    assert tilted == pytest.approx(even | {"contrast_high": 3 * even["contrast_high"]})
    assert losses(variant="G", balance=0.25)["contrast_low"] == pytest.approx(2 * even["contrast_low"])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("share", [0, 1])
def test_one_photo_of_one_class_is_finite_in_mixed_precision(dtype, share):
    task = small_task()
    batch = batch_for(task, [10])
    batch["mask"].fill_(share)
    with torch.autocast("cpu", dtype):
        total = sum(task.losses(batch).values())
    total.backward()
    assert total.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in task.parameters())


def test_augmentation_moves_the_mask_with_the_photo():
    task = small_task(augment=True)
    example, sides = task.prepare(*forgery()), set()
    for seed in range(8):
        changed = task.augment(example, np.random.default_rng(seed))
        assert (changed["image"][0, 2::4, 2::4][changed["mask"][0] == 0] == 128).all()
        sides.add(bool(changed["mask"][..., :4].any()))
    assert sides == {False, True}
    assert small_task().augment(example, np.random.default_rng(0)) is example


def test_only_a_fresh_run_reads_the_checkpoint(tmp_path):
    task = small_task(checkpoint=str(tmp_path))
    with pytest.raises(UsageError, match="cannot be read"):
        task.initialise()


def test_the_paper_recipe_has_the_papers_settings():
    recipe = load_recipe(RECIPES / "fl-mobilevit-paper.toml")
    assert FlMobileVitSettings(**recipe.model) == FlMobileVitSettings(output_stride=8)
    assert (recipe.optimiser.name, recipe.data.batch_size, recipe.trainer.epochs) == ("adam", 8, 150)
    rates = [Plan(recipe, batches_per_epoch=1).learning_rate(Progress(epoch)) for epoch in (0, 19, 20, 40)]
    assert rates == pytest.approx([1e-4, 1e-4, 8e-5, 6.4e-5])


@pytest.mark.parametrize("setting", ["size=100", "variant=K", "temperature=0", "balance=2", "anchors=-1"])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(UsageError, match=setting.split("=")[0]):
        build_task(load_recipe(RECIPES / "fl-mobilevit-cpu.toml", [f"model.{setting}"]))


def test_the_cpu_recipe_learns_and_exports_within_8_megabytes(tmp_path):
    task = build_task(load_recipe(RECIPES / "fl-mobilevit-cpu.toml", ["model.size=64"]))
    batch, optimiser = batch_for(task), torch.optim.Adam(task.parameters(), 3e-3, fused=True)
    for module in task.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1  # so few steps would leave the running statistics near their start
    for _ in range(30):
        optimiser.zero_grad()
        sum(task.losses(batch).values()).backward()
        optimiser.step()
    task.eval().save_trained(tmp_path)
    assert task.export(tmp_path) == {"traces": [], "size": 64}
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 7.9e6

    photo, mask = forgery()
    heatmap = WholeImagePredictor(tmp_path / "model.onnx", 64, 1, "cpu")(photo).heatmap
    assert ((heatmap > 0.5) == mask).mean() > 0.9
    with torch.no_grad():
        assert np.abs(heatmap - to_heatmap(task.logits(batch)[0, 0].numpy(), mask.shape)).max() < 0.01
        task.load_trained(tmp_path)
        assert np.abs(heatmap - to_heatmap(task.logits(batch)[0, 0].numpy(), mask.shape)).max() < 0.05
