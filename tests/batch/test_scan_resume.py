import json
import os
import resource
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tamperlens.batch.ledger import open_ledger
from tamperlens.batch.output import JOURNAL, read_results
from tamperlens.runtime.card import Card

RESULTS = Path("out/results.jsonl")


def stored():
    return sorted((row["path"], row["page"]) for row in read_results("out"))


def test_only_a_changed_file_is_redone_and_its_row_replaced(scan, photo, worked):
    a, b = photo("in/a.bmp"), photo("in/b.bmp")
    Path("in/empty.jpg").touch()
    first = scan("in", "--out", "out", "--jsonl")
    worked.clear()
    again = scan("in", "--out", "out", "--jsonl")
    assert (again.rows, again.status, worked) == (first.rows, 1, [])
    os.utime(a, (1, 1))
    before = b.stat()
    photo(b, red=True)  # the same size, and then the same time
    os.utime(b, ns=(before.st_atime_ns, before.st_mtime_ns))
    scan("in", "--out", "out")
    assert worked == ["in/b.bmp"] and len(stored()) == 3
    assert list(read_results("out"))[-1]["verdict"] == "tampered"


def test_another_model_or_rate_redoes_every_file(scan, photo, worked, toy_model):
    photo("in/a.png")
    shutil.copytree(toy_model, "model")
    scan("in", "--out", "out")
    scan("in", "--out", "out", "--model", "model", "--workers", "1")
    assert len(worked) == 1
    card = Card.load(Path("model"))
    replace(card, calibration=card.calibration | {"scores": card.calibration["scores"][1:]}).save(Path("model"))
    scan("in", "--out", "out", "--model", "model")
    scan("in", "--out", "out", "--model", "model", "--false-alarm-rate", "0.05")
    assert len(worked) == 3 and len(stored()) == 1


def test_other_spellings_and_other_folders_share_an_output(scan, photo, worked):
    photo("in/a.png"), photo("more/b.png")
    for given_as in ("in", "more", "./in/", Path("in").absolute()):
        scan(given_as, "--out", "out")
    assert worked == ["in/a.png", "more/b.png"] == [path for path, _ in stored()]


def test_lost_pages_lose_their_rows_and_lost_pictures_are_redrawn(scan, photo, worked):
    photo("a.tif", save_all=True, append_images=[Image.new("RGB", (80, 80))])
    scan("a.tif", "--out", "out")
    scan(photo("a.tif"), "--out", "out")
    (mask,) = Path("out/masks").iterdir()
    mask.unlink()
    scan("a.tif", "--out", "out")
    assert stored() == [("a.tif", None)] and mask.exists()


@given(results=st.floats(0, 1), journal=st.just(1.0) | st.floats(0, 1))
def test_a_run_may_be_torn_at_any_byte(scan, photo, worked, results, journal):
    if not RESULTS.exists():
        photo("in/a.png"), photo("in/b.tif", save_all=True, append_images=[Image.new("RGB", (80, 80))])
        scan("in", "--out", "out")
    for file, share in ((RESULTS, results), (Path("out", JOURNAL), journal)):
        os.truncate(file, int(file.stat().st_size * share))
    assert len(scan("in", "--out", "out", "--jsonl").rows) == 3
    assert stored() == [("in/a.png", None), ("in/b.tif", 1), ("in/b.tif", 2)]


@pytest.mark.parametrize("fault", ["ctrl-c", "kill -9", "full disk"])
def test_the_same_command_resumes(scan, photo, worked, launch, until, toy_model, fault):
    paths = [str(photo(f"in/{number:02}.png")) for number in range(60)]
    command = ("tamperlens", "scan", "in", "--out", "out", "--model", toy_model, "--workers", "1", "--jsonl")
    if fault == "full disk":
        process = launch(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
        children = []
    else:
        process = launch(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        until(lambda: RESULTS.exists() and stored())
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT if fault == "ctrl-c" else signal.SIGKILL)
    said = process.communicate()[1]
    assert process.returncode == {"ctrl-c": 130, "kill -9": -9, "full disk": 1}[fault]
    assert "Traceback" not in said and (fault == "kill -9" or "same command" in said)
    until(lambda: not any(is_alive(child) for child in children))
    done = len(stored())
    assert scan("in", "--out", "out").status == 0
    assert 0 < done < 60 and len(worked) <= 60 - done + 1
    assert [path for path, _ in stored()] == paths


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_second_run_is_kept_out(scan, photo, worked):
    with open_ledger(Path("out"), "key"):
        result = scan(photo("a.png"), "--out", "out")
    assert result.status == 2 and "Another scan" in result.err and not worked


@pytest.mark.parametrize(("row", "cause"), [({"schema": 2, "path": "a"}, "newer"), ({"mine": 1}, "not written by")])
def test_results_that_are_not_ours_are_left_alone(scan, photo, row, cause):
    RESULTS.parent.mkdir()
    RESULTS.write_text(json.dumps(row) + "\n")
    result = scan(photo("a.png"), "--out", "out")
    assert result.status == 2 and cause in result.err and json.loads(RESULTS.read_text()) == row


def test_the_same_relative_path_from_another_folder_does_not_replace_a_row(scan, photo, worked, monkeypatch):
    home = Path.cwd()
    photo("may/a.png", red=True), photo("june/a.png")
    shutil.copytree("may", "copy")
    for folder in ("may", "june", "may", "june", "copy"):
        monkeypatch.chdir(home / folder)
        assert len(scan(".", "--out", "../out", "--jsonl").rows) == 1
    rows = [(row["path"], row["verdict"]) for row in read_results(home / "out")]
    assert rows == [("./a.png", "tampered"), (str(home / "june/a.png"), "no_evidence")]
    assert len(worked) == len(list((home / "out/masks").iterdir())) == 2
