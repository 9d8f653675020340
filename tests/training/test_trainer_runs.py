import logging
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tamperlens.detectors.model import Model
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.photo import load_photo
from tamperlens.training import examples, trained_parts
from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.loop import Loop
from tamperlens.training.model_folder import export_run
from tamperlens.training.trained import trained_task


def assert_same_weights(one, other):
    torch.testing.assert_close(one.weights, other.weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    "settings", [(), ("optimiser.accumulate=2", "trainer.precision=bf16-mixed", "schedule.name=step")]
)
def test_a_run_that_dies_mid_epoch_resumes_bit_for_bit(train, monkeypatch, tmp_path, settings):
    settings = (*settings, "trainer.checkpoint_seconds=0", "schedule.every_epochs=1")
    whole = train("whole", *settings)
    with monkeypatch.context() as patch:
        patch.setattr(Loop, "on_train_batch_start", lambda self, *_: None if self.progress.steps < 5 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train("broken", *settings)
    assert Checkpoint.load(tmp_path / "broken/last.pt").progress["steps"] == 5
    resumed = train("broken", *settings)
    assert_same_weights(whole, resumed)
    assert resumed.progress["examples"] == whole.progress["examples"]
    assert "network.0.weight" not in whole.weights


def test_a_trained_run_exports_scans_and_fine_tunes(train, red_squares, tmp_path):
    last = train("run", "trainer.steps=30", f"data.cache={tmp_path / 'cache'}")
    assert last.validation["pixel_f1"] > 0.9
    folder = tmp_path / "model"
    card = export_run(tmp_path / "run/last.pt", folder)
    heatmap = Model(folder).predict(load_photo(red_squares / "images/0.png")).heatmap
    assert ((heatmap > 0.5) == (np.asarray(Image.open(red_squares / "masks/0.png")) > 0)).mean() > 0.95
    assert (card.name, card.training["steps"]) == ("model", 30)
    for file in folder.iterdir():
        assert not any(os.fsencode(place) in file.read_bytes() for place in (tmp_path, sys.prefix, "tiny_task"))
    torch.testing.assert_close(trained_parts.state_of(trained_task(folder)), last.weights, rtol=1e-3, atol=1e-4)
    with pytest.raises(UsageError, match="exists already"):
        export_run(tmp_path / "run", folder)

    tuned = train("tuned", "trainer.steps=1", "optimiser.learning_rate=1e-6", "data.cache=", recipe=folder)
    assert tuned.validation["pixel_f1"] > 0.9
    with pytest.raises(UsageError, match="do not fit"):
        train("misfit", "model.width=8", recipe=folder)


def test_the_cache_changes_nothing_and_is_refilled_only_where_stale(train, red_squares, tmp_path, monkeypatch):
    cache = f"data.cache={tmp_path / 'cache'}"
    assert_same_weights(train("plain"), train("cached", cache))
    prepared, prepare = [], examples._prepare
    monkeypatch.setattr(examples, "_prepare", lambda index: prepared.append(index) or prepare(index))
    train("other settings", cache, "model.width=8", "trainer.steps=1")
    assert not prepared
    entry = next((tmp_path / "cache").glob("*/*"))
    entry.write_bytes(entry.read_bytes()[:-9])
    train("cut short", cache, "trainer.steps=1")
    assert len(prepared) == 1
    os.utime(red_squares / "masks/3.png", (1, 1))
    train("relabelled", cache, "trainer.steps=1")
    assert len(prepared) == 2


def test_a_time_budget_ends_the_run(train):
    assert train("run", "trainer.steps=0", "trainer.minutes=1e-9").progress["steps"] == 1


def test_a_folder_continues_only_its_own_run(train, red_squares, caplog):
    train("run", "trainer.steps=2")
    with caplog.at_level(logging.INFO, "tamperlens.training"):
        assert train("run", "trainer.steps=2").progress["steps"] == 2
    assert "is complete" in caplog.text
    assert train("run", "trainer.steps=3").progress["steps"] == 3
    with pytest.raises(UsageError, match=r"another optimiser\.learning_rate"):
        train("run", "optimiser.learning_rate=1")
    for file in red_squares.glob("*/[0-5].png"):
        file.unlink()
    with pytest.raises(UsageError, match="other photos"):
        train("run")


@pytest.mark.parametrize(("floor", "held"), [(0.02, 0.02), (0, 0.01)])
def test_extending_a_finished_run_does_not_lift_its_learning_rate(train, monkeypatch, caplog, floor, held):
    train("run", "trainer.steps=4", f"schedule.floor={floor}")
    rates, end_batch = [], Loop.on_train_batch_end

    def record(loop, *arguments):
        rates.append(loop.trainer.optimizers[0].param_groups[0]["lr"])
        end_batch(loop, *arguments)

    monkeypatch.setattr(Loop, "on_train_batch_end", record)
    for steps in (8, 12):
        train("run", f"trainer.steps={steps}", f"schedule.floor={floor}")
    assert max(rates) == pytest.approx(0.02 * held)
    assert f"the learning rate stays at {0.02 * held:.1e}" in caplog.text


def test_an_unreadable_photo_is_named_or_left_out(train, red_squares):
    Image.new("L", (5, 50)).save(red_squares / "masks/3.png")
    with pytest.raises(TamperlensError, match=r"3\.png.*skip_unreadable"):
        train("strict", "data.val_share=0")
    assert train("lenient", "data.val_share=0", "data.skip_unreadable=true").data["photos"] == 13


def test_a_diverging_run_stops(train):
    with pytest.raises(TamperlensError, match="not finite"):
        train("run", "optimiser.learning_rate=1e30")


def test_two_processes_train_as_one_that_accumulates(train, tiny_recipe, red_squares, tmp_path):
    command = [sys.executable, Path(__file__).with_name("tiny_task.py"), "train", tiny_recipe]
    command += ["--data", red_squares, "--out", tmp_path / "two", "--set", "trainer.devices=2"]
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    finished = subprocess.run(command, env=os.environ | loopback, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    assert finished.stderr.count("Training: tiny") == 1
    two, one = Checkpoint.load(tmp_path / "two/last.pt"), train("one", "optimiser.accumulate=2")
    for name in ("network.3.weight", "network.5.weight"):
        torch.testing.assert_close(two.weights[name], one.weights[name], rtol=0, atol=1e-3)


def test_worker_processes_change_nothing(train, tmp_path):
    workers = ("data.workers=2", "data.cache_workers=2", f"data.cache={tmp_path / 'cache'}")
    assert_same_weights(train("alone"), train("workers", *workers))


def test_the_loaders_processes_outlive_a_ctrl_c(train, monkeypatch):
    others, signalled = set(multiprocessing.active_children()), []

    def send(loop, *_):
        if loop.progress.steps == 1:
            signalled.extend(set(multiprocessing.active_children()) - others)
            os.kill(signalled[0].pid, signal.SIGINT)

    monkeypatch.setattr(Loop, "on_train_batch_start", send)
    assert train("run", "data.workers=1", "data.val_limit=0").progress["steps"] == 12
    assert len(signalled) == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_run_at_a_checkpoint(train, monkeypatch, tmp_path, stop):
    def send(loop, *_):
        if loop.progress.steps == 3:
            signal.raise_signal(stop)

    monkeypatch.setattr(Loop, "on_train_batch_start", send)
    handler = signal.getsignal(stop)
    with pytest.raises(TamperlensError, match="The same command resumes it"):
        train("run")
    assert Checkpoint.load(tmp_path / "run/last.pt").progress["steps"] == 4
    assert signal.getsignal(stop) == handler


@pytest.mark.parametrize(("native", "precision"), [(False, "32-true"), (True, "bf16-mixed")])
def test_auto_precision_takes_bfloat16_only_where_the_cpu_has_it(train, monkeypatch, native, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": native})
    assert_same_weights(train("auto", "trainer.precision=auto"), train("named", f"trainer.precision={precision}"))
