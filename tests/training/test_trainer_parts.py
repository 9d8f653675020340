import itertools
import sys

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

from tamperlens.cli.app import main
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.runtime import train_extra
from tamperlens.runtime.card import Card
from tamperlens.training import trained_parts
from tamperlens.training.batches import Order
from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.onnx_export import check_onnx, export_onnx, quantise_matmuls
from tamperlens.training.recipe import Data, Recipe, Trainer, load_recipe
from tamperlens.training.registry import build_task
from tamperlens.training.schedule import Plan, Progress
from tamperlens.training.selection import select


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.batchsize=2", r"data\.batchsize: there is no such setting"),
        ("data.batch_size=0", r"data\.batch_size: .*greater than 0"),
        ("optimiser.betas=[0.9, 2]", r"optimiser\.betas"),
        ("model.depth=3", r"model\.depth is none of: width, dropout"),
        ("model.width=wide", r"model\.width: .*integer"),
        ("architecture=unet", "Unknown architecture 'unet'"),
        ("trainer.steps=0", "never ends"),
        ("trainer.steps", "--set takes"),
        ("architecture.size=1", "--set takes"),
    ],
)
def test_a_wrong_setting_is_named(tiny_recipe, override, message):
    with pytest.raises(UsageError, match=message):
        build_task(load_recipe(tiny_recipe, [override]))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(1, 6), st.integers(0, 50))
def test_an_epoch_covers_every_photo_in_pure_batches_and_any_point_can_be_resumed(buckets, size, start):
    order = Order(buckets, size, seed=1)
    draws = list(itertools.islice(order.stream(0), 100))
    first = [batch for epoch, batch in draws if epoch == 0]
    assert len(first) == order.batches_per_epoch
    assert set(itertools.chain(*first)) == set(range(len(buckets)))
    assert all(len(batch) <= size and len({buckets[index] for index in batch}) == 1 for batch in first)
    assert list(itertools.islice(order.stream(start, 2), 10)) == draws[start : start + 20 : 2]


def test_a_fine_tune_inherits_the_network_but_not_the_machine_or_the_budget(tmp_path):
    large = Recipe(
        architecture="fusion",
        model={"width": 64},
        data={"batch_size": 64, "workers": 15, "cache_workers": 15, "val_share": 0, "limit": 9},
        optimiser={"name": "muon", "learning_rate": 2e-3, "accumulate": 4},
        schedule={"name": "cosine", "warmup_steps": 100},
        trainer={"minutes": 600, "accelerator": "cuda", "devices": 8, "val_every_steps": 3000, "precision": "16-mixed"},
    ).model_dump(mode="json")
    Card("large", "fusion", {}, {}, {"recipe": large}).save(tmp_path)
    tuning = load_recipe(tmp_path)
    assert (tuning.model, tuning.optimiser.name, tuning.optimiser.accumulate) == ({"width": 64}, "muon", 1)
    assert (tuning.data, tuning.schedule.warmup_steps) == (Data(batch_size=4, cache="user"), 5)
    assert tuning.trainer == Trainer(epochs=10, precision="auto")
    assert load_recipe(tmp_path, ["trainer.minutes=3"]).trainer == Trainer(minutes=3, precision="auto")
    assert load_recipe(tmp_path, begun=large | {"init": str(tmp_path)}).schedule.warmup_steps == 100


def test_schedules():
    def rate(schedule, trainer, **progress):
        recipe = Recipe(architecture="", optimiser={"learning_rate": 1}, schedule=schedule, trainer=trainer)
        return Plan(recipe, batches_per_epoch=10).learning_rate(Progress(**progress))

    assert [rate({"name": "step"}, {"epochs": 99}, steps=n) for n in (199, 200, 400)] == pytest.approx([1, 0.8, 0.64])
    assert [rate({"warmup_steps": 4}, {"steps": 99}, steps=n) for n in (0, 3, 50)] == [0.25, 1, 1]
    timed = [rate({"name": "cosine"}, {"minutes": 2, "epochs": 99}, seconds=n) for n in (0, 60, 120, 500)]
    assert timed == pytest.approx([1, 0.5, 0, 0])


def test_validation_holds_out_whole_groups_and_test_is_never_read(red_squares):
    rows = [f"images/{n}.png,masks/{n}.png,forged,{n // 2},{'test' if n > 11 else 'train'}" for n in range(14)]
    (red_squares / "index.csv").write_text("\n".join(["image,mask,label,group,split", *rows]))
    train, val = ({item.sample.group for item in part} for part in select([red_squares], Data(val_share=0.3)))
    assert (len(train), len(val)) == (4, 2)
    assert train | val == set("012345")


def test_a_mask_lies_as_the_stored_pixels_do(red_squares):
    exif = Image.Exif()
    exif[0x0112] = 6
    for file in red_squares.glob("images/*"):
        Image.open(file).transpose(Image.Transpose.ROTATE_90).save(file, exif=exif)
    for item in select([red_squares], Data())[0]:
        photo, mask = item.load()
        np.testing.assert_array_equal(mask, photo.stored[..., 0] == 250)


@pytest.mark.parametrize(("storage", "share", "error"), [("float16", 0.52, 1e-3), ("int8", 0.28, 1e-2)])
def test_stored_parts_are_small_and_close(tmp_path, storage, share, error):
    torch.manual_seed(0)
    state = {"weight": torch.randn(128, 256) * torch.logspace(-3, 1, 128)[:, None], "count": torch.tensor(7)}
    trained_parts.save(state, tmp_path, storage)
    loaded = trained_parts.load(tmp_path)
    assert (tmp_path / trained_parts.FILE).stat().st_size < share * state["weight"].nbytes
    assert ((loaded["weight"] - state["weight"]).norm(dim=1) < error * state["weight"].norm(dim=1)).all()
    assert loaded["count"] == 7


def test_a_damaged_or_newer_checkpoint_is_refused(tmp_path):
    path = tmp_path / "last.pt"
    torch.save({"format_version": 99}, path)
    with pytest.raises(UsageError, match="newer Tamperlens"):
        Checkpoint.load(path)
    for damaged in (path.read_bytes()[:100], b"", b"hello"):
        path.write_bytes(damaged)
        with pytest.raises(UsageError, match="damaged"):
            Checkpoint.load(path)


def test_export_frees_axes_quantises_and_notices_a_difference(tmp_path):
    torch.manual_seed(0)
    network, path = nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 8)), tmp_path / "graph.onnx"
    export_onnx(network, {"tokens": torch.randn(1, 5, 64)}, ["out"], path, {"tokens": {1: "count"}})
    longer = {"tokens": torch.randn(1, 9, 64)}
    assert check_onnx(network, longer, path) < 1e-5
    quantise_matmuls(path, path)
    assert [node.op_type for node in onnx.load(path).graph.node].count("MatMulInteger") == 2
    assert check_onnx(network, longer, path, tolerance=0.05) > 0
    network[2].bias.data += 1
    with pytest.raises(TamperlensError, match="differs from the torch network"):
        check_onnx(network, longer, path, tolerance=0.05)


@pytest.mark.parametrize("call", ["train recipe.toml --data set --out run", "export run --out model"])
def test_without_the_extra_the_verbs_say_what_to_install(monkeypatch, capsys, call):
    monkeypatch.setattr(train_extra, "find_spec", lambda name: None)
    monkeypatch.setattr(sys, "argv", ["tamperlens", *call.split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "pip install '.[train]'" in capsys.readouterr().err
