import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tamperlens import Analyzer
from tamperlens.archive.folder import read_results
from tamperlens.archive.reuse.catalogue import Catalogue
from tamperlens.archive.store import Store
from tamperlens.batch import local, run
from tamperlens.batch.reuse import Reuse
from tamperlens.cli.app import main


@pytest.fixture(autouse=True)
def claims(tmp_path, monkeypatch, scene):
    """`b` is a mirrored crop of `a`, and `d` is `c` again."""
    monkeypatch.chdir(tmp_path)
    Path("claims").mkdir()
    for name, pixels in {"a": scene(1), "b": scene(1)[40:300, 400:60:-1], "c": scene(2), "d": scene(2)}.items():
        Image.fromarray(pixels).save(f"claims/{name}.jpg", quality=90)


REUSED = {"claims/b.jpg": "claims/a.jpg", "claims/d.jpg": "claims/c.jpg"}


@pytest.fixture
def command(toy_model, monkeypatch, capsys):
    """Runs a verb in this process, and gives its status and output. A scan's last file is the first to finish."""

    def backwards(files, settings, workers):
        return local.scan_in_process(files[::-1], settings, 1)

    def command(verb, *arguments):
        model = ["--model", str(toy_model)] if verb != "erase" and (verb, arguments[0]) != ("report", "out") else []
        monkeypatch.setattr(sys, "argv", ["tamperlens", verb, *model, *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr()[: 1 if not stopped.value.code else 2])

    monkeypatch.setattr(run, "scan_in_workers", backwards)
    return command


@pytest.fixture
def scan(command):
    return lambda *arguments: list(map(json.loads, command("scan", "--jsonl", *arguments)[1].splitlines()))


def sources(rows):
    return {row["path"]: one["other"]["path"] for row in rows for one in row["findings"] if one["kind"] == "reuse"}


def files(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def by_path(rows):
    return sorted(rows, key=lambda row: row["path"])


def test_the_later_file_has_the_finding_whoever_finishes_first(scan, monkeypatch):
    rows = scan("claims")
    assert sources(rows) == REUSED and {row["verdict"] for row in rows} == {"no_evidence"}
    assert rows[3]["findings"][0]["summary"] == "Also in claims/c.jpg, identical."
    monkeypatch.setattr(run, "scan_in_workers", local.scan_in_workers)
    assert scan("claims", "--out", "out", "--workers", "2") == rows == by_path(read_results("out"))
    assert not Path("out/history").exists()


@pytest.mark.parametrize("step", [(Store, "add"), (Store, "amend"), (Catalogue, "add")], ids=str)
def test_a_scan_that_dies_between_two_writes_resumes_to_the_same_rows(scan, command, monkeypatch, step):
    calls, write = iter(range(9)), getattr(*step)

    def dying(*arguments):
        if next(calls) == 1:
            raise KeyboardInterrupt
        write(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(*step, dying)
        assert command("scan", "claims", "--out", "out")[0] == 130
    rows = scan("claims", "--out", "out")
    assert sources(rows) == REUSED and rows == by_path(read_results("out")) and not Path("out/history").exists()


def test_a_file_that_is_redone_changed_or_moved_does_not_match_itself(scan, scene):
    scan("claims", "--out", "out")
    assert sources(scan("claims", "--out", "out", "--false-alarm-rate", "0.05")) == REUSED
    Image.fromarray(scene(2)).save("claims/d.jpg", quality=70)
    assert sources(scan("claims", "--out", "out")) == REUSED
    Path("claims").rename("2024")
    assert sources(scan("2024", "--out", "out")) == {"2024/b.jpg": "2024/a.jpg", "2024/d.jpg": "2024/c.jpg"}


def test_a_photo_sent_in_again_is_found_after_the_first_was_deleted(scan):
    scan("claims/a.jpg", "--out", "out")
    Path("new").mkdir()
    shutil.copyfile("claims/a.jpg", "new/a.jpg")
    shutil.rmtree("claims")
    assert sources(scan("new", "--out", "out")) == {"new/a.jpg": "claims/a.jpg"}


def test_many_copies_have_one_finding_each(scan, scene):
    for quality in range(60, 72, 2):
        Image.fromarray(scene(2)).save(f"claims/e{quality}.jpg", quality=quality)
    assert [len(row["findings"]) for row in scan("claims")] == [0, 1, 0, *[1] * 7]


@pytest.mark.parametrize("gone", [False, True])
def test_a_folder_without_fingerprints_is_filled_in_from_its_files_or_its_overlays(scan, gone):
    scan("claims/a.jpg", "--out", "out")
    shutil.rmtree("out/reuse")
    if gone:
        Path("claims/a.jpg").unlink()
    (row,) = scan("claims/b.jpg", "--out", "out")
    assert row["findings"][0]["other"]["box"] == pytest.approx([61, 40, 340, 260], abs=2)


def test_the_rows_of_a_folder_without_fingerprints_get_their_findings_with_no_new_analysis(scan, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Reuse, "settle", lambda self, record, location: record)
        assert not sources(scan("claims", "--out", "out"))
    shutil.rmtree("out/reuse")
    monkeypatch.delattr(run, "scan_in_workers")
    assert sources(scan("claims", "--out", "out")) == REUSED == sources(read_results("out"))


def test_an_archive_is_searched_and_not_changed(scan, command, toy_model):
    scan("claims/a.jpg", "claims/c.jpg", "--out", "archive")
    before = files("archive")
    assert not sources(scan("claims/a.jpg", "claims/b.jpg", "--archive", "archive")[:1])
    rows = scan("claims", "--archive", "archive", "--out", "out")
    assert sources(rows) == REUSED and [len(row["findings"]) for row in rows] == [0, 1, 0, 1]
    analyzer = Analyzer(toy_model, threads=1, archive="archive")
    assert [analyzer.analyze(row["path"]).to_dict() for row in rows] == rows
    assert analyzer.analyze(Path("claims/a.jpg").read_bytes()).findings[0].other.path == "claims/a.jpg"
    assert files("archive") == before
    status, said = command("scan", "claims", "--archive", "claims")
    assert status == 2 and "claims is not an archive" in said


def test_a_page_to_send_on_holds_the_archives_picture_and_path_only_on_request(scan, command):
    Path("claims/a.jpg").rename("<b>mrs-x.jpg")
    scan("<b>mrs-x.jpg", "--out", "archive")
    scan("claims", "--archive", "archive", "--out", "out")
    for subject in (["claims/b.jpg", "--archive", "archive"], ["out"]):
        command("report", *subject, "--out", "plain.html")
        command("report", *subject, "--out", "private.html", "--include-private")
        plain, private = (Path(name).read_text() for name in ("plain.html", "private.html"))
        assert "Also in an archived file, mirrored" in plain and "mrs-x" not in plain
        assert "mrs-x" in private and "<b>mrs-x" not in private
        # The gallery's pair is that of two of its own rows.
        assert (plain.count("Used before"), private.count("Used before")) == (subject == ["out"], 1)


def test_erasing_a_file_leaves_no_trace_of_it(scan, command):
    Path("claims/a.jpg").rename("claims/a-secret.jpg")
    scan("claims", "--out", "out")
    scan("claims", "--out", "out", "--false-alarm-rate", "0.05")
    command("report", "out")
    catalogue = Catalogue(Path("out"), writes=False)
    copy = catalogue.views("photo", 1)[0].copy
    catalogue.close()
    assert command("erase", "out", "claims/a-secret.jpg", "claims/unknown.jpg")[0] == 2
    assert any(copy[2000:2040] in data for data in files("out").values())
    assert command("erase", "out", "./claims/a-secret.jpg")[0] == 0
    for file, data in files("out").items():
        assert "secret" not in file.name and b"a-secret" not in data and copy[2000:2040] not in data
    assert sources(read_results("out")) == {"claims/d.jpg": "claims/c.jpg"} == sources(read_results("out/history/1"))
    Image.fromarray(np.asarray(Image.open("claims/a-secret.jpg"))).save("again.png")
    assert sources(scan("again.png", "--out", "out")) == {"again.png": "claims/b.jpg"}
    assert "claims/d.jpg" in command("erase", "out", "claims/c.jpg")[1]
