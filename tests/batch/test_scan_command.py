import csv
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tamperlens import Analyzer
from tamperlens.batch.output import picture_paths, read_results
from tamperlens.batch.spreadsheet import as_text
from tamperlens.cli.terminal import plain

pytestmark = pytest.mark.usefixtures("worked")


def test_a_folder_gives_one_row_a_photo_in_the_form_that_python_gives(scan, photo, toy_model):
    photo("in/a/same.png", red=True), photo("in/b/same.png")
    for name in ("Thumbs.db", "notes.txt", ".hidden.jpg"):
        Path("in", name).write_text("x")
    result = scan("in", "in/a/same.png", "./in", "--jsonl", "--out", "out")
    assert result.status == 0 and "skipped" in result.err
    analyses = [Analyzer(toy_model).analyze(f"in/{folder}/same.png") for folder in "ab"]
    assert result.rows == list(read_results("out")) == [analysis.to_dict() for analysis in analyses]
    assert [row["verdict"] for row in result.rows] == ["tampered", "no_evidence"]
    for row, analysis in zip(result.rows, analyses, strict=True):
        mask, overlay = (Image.open("out" / path) for path in picture_paths(row))
        assert np.array_equal(mask, analysis.mask * 255) and overlay.size == mask.size


def test_the_table_and_the_summary(scan, photo):
    photo("in/[red]\x1b[2J.png", red=True), Path("in/notes.txt").touch()
    result = scan("in")
    assert result.status == 0 and "1 tampered" in result.err and "1 skipped" in result.err
    assert result.out.splitlines()[1].split() == ["tampered", "1.00", r"in/[red]\x1b[2J.png"]
    assert os.listdir() == ["in"]  # noqa: PTH208


def test_a_raw_file_or_any_other_bad_one_costs_only_its_row(scan, photo):
    photo("in/z.jpg")
    Path("in/a.CR2").write_bytes(b"II*\0\x10\0\0\0CR\2\0")
    Path("in/b.jpg").touch()
    Path("in/c.jpg").write_bytes(Path("in/z.jpg").read_bytes()[:-200])
    Path("in/d.jpg").symlink_to("nowhere")
    result = scan("in", "gone.png", "--jsonl")
    assert result.status == 1 and result.rows[4]["status"] == "ok"
    causes = ["camera RAW", "empty", "cut off", "No such file", "None", "No such file"]
    assert all(cause in str(row["error"]) for cause, row in zip(causes, result.rows, strict=True))
    assert len({tuple(row) for row in result.rows}) == 1


@pytest.mark.parametrize("name", ["pages.tif", "pages.pdf"])
def test_each_page_has_a_row_and_a_mask(scan, photo, name):
    photo(name, save_all=True, append_images=[Image.open(photo("red.png", red=True))])
    rows = scan(name, "--jsonl", "--out", "out").rows
    assert [(row["page"], row["verdict"]) for row in rows] == [(1, "no_evidence"), (2, "tampered")]
    assert len(list(Path("out/masks").iterdir())) == 2


def test_an_input_under_the_output_folder_is_scanned_or_named(scan, photo):
    photo("in/a.png"), photo("in/out/b.png"), photo("in/out/masks/mine.png")
    for _ in range(2):
        result = scan("in", "--out", "in/out", "--jsonl")
        assert [row["path"] for row in result.rows] == ["in/a.png", "in/out/b.png", "in/out/masks/mine.png"]
    assert "Left out, as pictures that a scan drew: in/out/overlays\n" in result.err
    overlay = "in/out" / picture_paths(result.rows[0])[1]
    assert f"a scan drew: {overlay}\n" in scan(overlay).err


def test_output_is_never_input(scan, photo):
    photo("in/a.png")
    for arguments in (["in", "--out", "in/first"], ["in", "in/first", "--out", "in/first"], [".", "--out", "second"]):
        assert [Path(row["path"]).name for row in scan(*arguments, "--jsonl").rows] == ["a.png"]
    assert len(scan("in", "--out", ".", "--jsonl").rows) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["--model", "none"],
        ["--false-alarm-rate", "0.00001"],
        ["--workers", "0"],
        ["--timeout", "0"],
        ["--device", "abacus"],
        ["--trust-list", "gone.pem"],
        ["--scheduler", ""],
        ["--out", "in"],
        ["--out", "in/a.png"],
        ["--csv", "in/a.png"],
        ["--csv", "in"],
        ["--csv", "out/results.jsonl"],
    ],
    ids=" ".join,
)
def test_a_wrong_call_exits_2_and_loses_nothing(scan, photo, arguments):
    files = [photo("in/a.png"), Path("out/results.jsonl")]
    scan("in", "--out", "out")
    before = [file.read_bytes() for file in files]
    result = scan("in", "--out", "out", *arguments)
    assert result.status == 2 and "Error" in result.err
    assert [file.read_bytes() for file in files] == before


def test_a_machine_without_cuda_scans_on_its_cpu(scan, photo):
    assert scan(photo("a.png")).status == 0
    on_gpu = scan("a.png", "--device", "cuda")
    assert on_gpu.status == 0 or (on_gpu.status == 2 and "cuda device is not available" in on_gpu.err)


def test_an_empty_folder_says_so(scan):
    Path("in").mkdir()
    assert "No photos found" in scan("in").err


def test_csv_cells_stay_text(scan, photo):
    names = ["=1+1.png", "0012", "é, a;@b.png"]
    for name in names:
        photo(name, red=True, format="PNG")
    scan(*names, "--csv", "table.csv")
    with Path("table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["path"] for row in rows] == ["'=1+1.png", "'0012", "é, a;'@b.png"]
    assert float(rows[0]["score"]) > 0.9 and rows[0]["regions"] == "1"


@given(st.text("=+-@;\t\r '\"a1"))
def test_no_cell_can_start_a_formula(cell):
    safe = as_text(cell)
    assert not any(piece.lstrip().startswith(tuple("=+-@")) for piece in safe.split(";"))
    assert safe.replace("'", "") == cell.replace("'", "")


@given(st.text(st.characters(exclude_categories=())))
def test_no_name_can_steer_a_terminal(name):
    assert not set(plain(f"{name}\x1b\x9b\n\u202e\udce9")) & set("\x1b\x9b\n\u202e\udce9")
    assert plain("é 写真") == "é 写真"


def test_a_name_that_is_not_utf8(scan, photo):
    try:
        path = photo(os.fsdecode(b"in/caf\xe9.png"))
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert scan("in", "--out", "out", "--csv", "table.csv").status == 0
    assert [row["path"] for row in read_results("out")] == [str(path)]
