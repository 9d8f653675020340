import json
import os
import resource
import shutil
import signal
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tamperlens.archive.store import STORE, open_store
from tamperlens.batch.output import picture_paths, read_results
from tamperlens.batch.scanner import Scanner
from tamperlens.batch.settings import Settings
from tamperlens.errors import AnalysisAborted
from tamperlens.runtime.card import Card

RESULTS = Path("out/results.jsonl")


def stored():
    return sorted((row["path"], row["page"]) for row in read_results("out"))


def contents(folder):
    """A results folder's rows, each with the bytes of its pictures."""
    return [
        (row, [Path(folder, name).read_bytes() for name in picture_paths(row) if row["status"] == "ok"])
        for row in read_results(folder)
    ]


@pytest.fixture
def analysed(monkeypatch):
    """Lists the pages that are analysed. Add a page to `analysed.faults` to have its exception raised there once."""
    analyze = Scanner.analyze

    def listed(scanner, place):
        if fault := listed.faults.pop(place.page, None):
            raise fault
        listed.pages.append(place.page)
        return analyze(scanner, place)

    listed.pages, listed.faults = [], {}
    monkeypatch.setattr(Scanner, "analyze", listed)
    return listed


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


@given(share=st.floats(0, 1), lose_store=st.booleans())
def test_a_run_may_be_torn_at_any_byte(scan, photo, worked, share, lose_store):
    if not RESULTS.exists():
        photo("in/a.png"), photo("in/b.tif", save_all=True, append_images=[Image.new("RGB", (80, 80))])
        scan("in", "--out", "out")
    os.truncate(RESULTS, int(RESULTS.stat().st_size * share))
    if lose_store and stored():
        Path("out", STORE).unlink()
    assert len(scan("in", "--out", "out", "--jsonl").rows) == 3
    assert stored() == [("in/a.png", None), ("in/b.tif", 1), ("in/b.tif", 2)]


@pytest.mark.parametrize("fault", ["ctrl-c", "kill -9", "full disk"])
def test_the_same_command_resumes(scan, photo, worked, launch, until, toy_model, fault):
    paths = [str(photo(f"in/{number:02}.png")) for number in range(60)]
    command = ("tamperlens", "scan", "in", "--out", "out", "--model", toy_model, "--workers", "1", "--jsonl")
    command += ("--csv", "table.csv")
    if fault == "full disk":
        process = launch(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (45_000, 45_000)))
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
    assert scan("in", "--out", "out", "--csv", "table.csv").status == 0
    assert 0 < done < 60 and len(worked) <= 60 - done + 1
    assert [path for path, _ in stored()] == paths
    assert not list(Path().rglob("*.part"))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_second_run_is_kept_out(scan, photo, worked):
    with open_store(Path("out")):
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


def test_an_unplugged_drive_costs_no_finished_row(scan, photo, worked):
    photo("drive/a.png", red=True), photo("drive/b.tif", save_all=True, append_images=[Image.new("RGB", (80, 80))])
    scan("drive", "--out", "out")
    before = contents("out")
    Path("drive").rename("away")
    result = scan("drive/a.png", "drive/b.tif", "drive", "--out", "out", "--jsonl")
    assert [row["status"] for row in result.rows] == ["error"] * 3 and contents("out")[:3] == before
    Path("away").rename("drive")
    worked.clear()
    assert scan("drive", "--out", "out").status == 0
    assert (contents("out"), worked, Path("out/history").exists()) == (before, [], False)


def test_a_crash_under_new_settings_costs_no_finished_row(scan, photo, worked, analysed):
    scan(photo("a.png"), "--out", "out")
    before = contents("out")
    analysed.faults[None] = AnalysisAborted("The worker crashed.")
    assert scan("a.png", "--out", "out", "--false-alarm-rate", "0.05").status == 1
    assert contents("out") == before


def test_a_second_card_moves_the_first_to_the_history(scan, photo, worked):
    cards = []
    for red in (True, False, True):
        photo("card/a.png", red=red)
        scan("card", "--out", "out")
        cards.append(contents("out"))
        assert len(RESULTS.read_text().splitlines()) == 1
    assert [contents(folder) for folder in ("out/history/1", "out/history/2", "out")] == cards
    assert cards[0] != cards[1]
    assert scan(".", "--out", "out", "--jsonl").rows == [cards[2][0][0]]  # the history's pictures are no input
    shutil.rmtree("out/history")
    scan("card", "--out", "out")
    assert not Path("out/history").exists()


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), AnalysisAborted("The worker crashed.")])
def test_a_long_file_goes_on_from_the_page_reached(scan, photo, worked, analysed, fault):
    photo("a.pdf", save_all=True, append_images=[Image.new("RGB", (80, 80))] * 4)
    analysed.faults[3] = fault
    assert scan("a.pdf", "--out", "out").status in (1, 130)
    rows = scan("a.pdf", "--out", "out", "--jsonl").rows
    assert analysed.pages == [1, 2, 3, 4, 5]
    assert rows == list(read_results("out")) == scan("a.pdf", "--jsonl").rows


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.none() | st.integers(1, 3)), min_size=1, max_size=4))
def test_no_order_of_changes_and_interruptions_loses_a_finished_result(scan, photo, worked, analysed, steps):
    shutil.rmtree("out", ignore_errors=True)
    seen = []
    for pages, red, interrupted_at in [*steps, (2, True, None)]:
        Path("a.tif").unlink(missing_ok=True)
        if pages:
            photo("a.tif", red, save_all=True, append_images=[Image.new("RGB", (80, 80))] * (pages - 1))
        analysed.faults = {interrupted_at: KeyboardInterrupt()} if interrupted_at else {}
        scan("a.tif", "--out", "out")
        seen += [one for one in contents("out") if one[0]["status"] == "ok"]
        kept = [one for folder in ("out", *Path("out").glob("history/*")) for one in contents(folder)]
        assert all(one in kept for one in seen)
    assert sorted(read_results("out"), key=lambda row: row["page"]) == scan("a.tif", "--jsonl").rows


def test_a_folder_of_release_0_1_0_opens_whole_and_resumes(scan, worked, toy_model):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/results-0.1.0", ".", dirs_exist_ok=True)
    journal = Path("out/.journal.jsonl")
    key = json.loads(journal.read_text().splitlines()[0])["key"]
    entries = journal.read_text().replace(key, Settings.resolve(str(toy_model)).key)
    journal.write_text(entries.replace("/tmp/case", str(Path("before-the-move").absolute())))
    lines, before = RESULTS.read_bytes(), contents("out")
    result = scan("in/a.png", "in/pages.tif", "--out", "out", "--jsonl")
    assert (len(result.rows), worked, RESULTS.read_bytes(), journal.exists()) == (3, [], lines, False)
    assert all(row["findings"] == [] for row in result.rows)

    scan("in", "--out", "out", "--false-alarm-rate", "0.05")
    kept = contents("out") + contents("out/history/1")
    assert len(before) == len(stored()) == 6 and all(one in kept for one in before)


def test_a_damaged_or_newer_store_is_named_and_left_alone(scan, photo, worked):
    scan(photo("a.png"), "--out", "out")
    before = contents("out")
    with closing(sqlite3.connect(Path("out", STORE))) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer Tamperlens" in scan("a.png", "--out", "out").err
    Path("out", STORE).write_bytes(b"rubbish" * 99)
    assert "is damaged" in scan("a.png", "--out", "out").err
    assert contents("out") == before
