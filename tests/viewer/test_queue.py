"""A results folder's queue and its decisions, without a server."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamperlens.archive.decisions import DECISIONS, Entry
from tamperlens.archive.queue import Overtaken, Queue
from tamperlens.archive.triage import Filter, Row, Table, row_id
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.results import error_record
from tamperlens.runtime.card import Card

OUT = Path("out")


def named(queue, name):
    return next(row for row in queue.rows() if row.path.endswith(name))


def decide(queue, name, state, note=""):
    row = named(queue, name)
    queue.decide(row.id, state, note, "Desk 1", row.sha256, len(row.entries))


def record(path, verdict="no_evidence", score=0.1, kinds=(), regions=0):
    findings = [{"kind": kind} for kind in kinds]
    return error_record(path, None) | {
        "verdict": verdict,
        "score": score,
        "findings": findings,
        "regions": [{}] * regions,
    }


def test_facts_outrank_weak_scores_and_errors_come_last():
    records = [
        record("accused", "tampered", 0.9, ["edit"], 1),
        record("weak, and reused", "inconclusive", 0.5, ["edit", "reuse"], 1),
        record("reused", score=0, kinds=["reuse"]),
        record("weak", "inconclusive", 0.8, ["edit"], 1),
        record("clean"),
        error_record("broken", "It is cut off."),
    ]
    rows = sorted(map(Row, records[::-1]), key=lambda row: row.urgency)
    assert [row.path for row in rows] == [one["path"] for one in records]
    assert [row.flagged for row in rows] == [True] * 4 + [False] * 2


VERDICTS, KINDS, STATES = ["tampered", "inconclusive"], ["edit", "reuse"], ["confirmed", "deferred"]


@given(
    st.lists(st.tuples(*map(st.sampled_from, ("xy", VERDICTS, STATES)), st.sets(st.sampled_from(KINDS)))),
    st.fixed_dictionaries(
        {}, optional={"verdict": st.just("tampered"), "kind": st.just("reuse"), "search": st.just("X")}
    ),
)
def test_each_count_is_what_its_filter_would_list(made, wanted):
    rows = [Row(record(f"{folder}/{n}", verdict, kinds=kinds)) for n, (folder, verdict, _, kinds) in enumerate(made)]
    for row, (_, _, state, _) in zip(rows, made, strict=True):
        row.take([Entry(1, row.path, None, None, None, None, state, "", "", "")])
    table = Table(rows[::2])
    for row in rows[1::2]:
        table.add(row)
    assert table.rows == Table(rows).rows
    listed, counts = table.select(Filter(**wanted, grouped=True))
    for name, values in {"verdict": VERDICTS, "kind": KINDS, "decision": STATES}.items():
        for value in ("", *values):
            assert counts[name][value] == len(table.select(Filter(**wanted | {name: value})).rows)
    folders = [row.folder for row in listed]
    assert folders == sorted(folders, key=folders.index)


def test_it_follows_a_file_that_grows_is_torn_and_is_rewritten(tmp_path):
    file, line = tmp_path / "results.jsonl", lambda *given: json.dumps(record(*given)) + "\n"
    file.write_text(line("a") + line("b")[:30])
    queue = Queue(tmp_path)
    assert [row.path for row in queue.rows()] == ["a"]
    with file.open("a") as lines:
        lines.write(line("b")[30:] + "damaged\n" + line("Cafe\u0301\udcff") + line("b", "tampered"))
    assert [row.path for row in queue.rows()] == ["b", "Cafe\u0301\udcff", "a"] and queue.damaged == [3]
    assert queue.get(row_id("b", None, None))[1]["verdict"] == "tampered"
    assert len(queue.select(Filter(search="caf\u00c9")).rows) == 1
    decide(queue, "\udcff", "confirmed")
    assert named(Queue(tmp_path), "\udcff").state == "confirmed"
    file.write_text("".join(map(line, "cdefgh")))  # in place, and longer
    assert [row.path for row in queue.rows()] == list("cdefgh")


def test_undo_goes_back_through_the_states_and_loses_none(claims):
    queue = Queue(OUT)
    assert not (OUT / DECISIONS).exists()
    for state, stands in [("deferred",) * 2, ("confirmed",) * 2, ("undone", "deferred"), ("undone", "undecided")]:
        decide(queue, "a.jpg", state)
        assert named(Queue(OUT), "a.jpg").state == stands
    assert len(named(queue, "a.jpg").entries) == 4
    with pytest.raises(Overtaken, match="nothing to undo"):
        decide(queue, "a.jpg", "undone")


def test_decisions_outlive_new_scans_other_spellings_and_a_lost_store(claims, scan, make_photo):
    queue = Queue(OUT)
    decide(queue, "a.jpg", "confirmed", "The patch.")
    decide(queue, "b.jpg", "dismissed")
    seen = named(queue, "b.jpg")
    scan({"2/b.jpg": make_photo(seed=9)}, "--false-alarm-rate", 0.05)
    with pytest.raises(Overtaken, match="has changed"):
        queue.decide(seen.id, "confirmed", "", "Desk 1", seen.sha256, 1)

    def check():
        same, changed = named(queue, "a.jpg"), named(queue, "b.jpg")
        assert (same.state, same.decision.note, same.outdated) == ("confirmed", "The patch.", False)
        assert (changed.state, changed.decision.state, changed.outdated) == ("undecided", "dismissed", True)
        assert changed in queue.select(Filter(decision="to_review")).rows

    check()
    (OUT / "tamperlens.sqlite").unlink()
    scan({})
    check()
    scan({}, "--false-alarm-rate", 0.03, given=Path("claims").absolute())
    assert Path(named(queue, "a.jpg").path).is_absolute()
    check()


def test_erasing_a_file_erases_its_decisions_and_notes(claims, command):
    queue = Queue(OUT)
    decide(queue, "a.jpg", "deferred", "A private remark.")
    decide(queue, "a.jpg", "confirmed", "A private remark, again.")
    decide(queue, "b.jpg", "confirmed")
    command("erase", OUT, "claims/1/a.jpg")
    for file in filter(Path.is_file, OUT.rglob("*")):
        assert not file.name.startswith("a-")
        assert b"private remark" not in file.read_bytes() and b"1/a.jpg" not in file.read_bytes()
    assert [row.path for row in queue.rows() if row.entries] == ["claims/2/b.jpg"]


def test_a_newer_or_damaged_log_is_left_alone(claims):
    decide(Queue(OUT), "a.jpg", "confirmed")
    with closing(sqlite3.connect(OUT / DECISIONS)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="newer Tamperlens"):
        Queue(OUT)
    (OUT / DECISIONS).write_bytes(b"x" * 4096)
    with pytest.raises(TamperlensError, match="is damaged"):
        Queue(OUT)


def test_calibrate_takes_what_was_not_confirmed_once_all_is_decided(claims, command, toy_model):
    def calibrate():
        return command("calibrate", OUT, "--model", toy_model, "--out", "m", "--false-alarm-rate", 0.5, "--workers", 1)

    queue = Queue(OUT)
    for name, state in {"a.jpg": "confirmed", "again.jpg": "dismissed", "b.jpg": "deferred"}.items():
        decide(queue, name, state)
    with pytest.raises(UsageError, match=r"deferred: 1, such as claims/2/b\.jpg.*lower the threshold"):
        calibrate()
    decide(queue, "b.jpg", "dismissed")
    shutil.move("claims/2/b.jpg", "away.jpg")
    with pytest.raises(UsageError, match=r"b\.jpg was flagged and dismissed"):
        calibrate()
    assert not Path("m").exists()
    shutil.move("away.jpg", "claims/2/b.jpg")
    assert "a.jpg: A reviewer confirmed it." in calibrate()
    scores = [queue.get(named(queue, name).id)[1]["score"] for name in ("clean.jpg", "b.jpg")]
    assert Card.load(Path("m")).calibration["scores"] == pytest.approx(scores)
