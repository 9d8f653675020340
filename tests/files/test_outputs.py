import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tamperlens.cli.app import main
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.outputs import check_output, clear_drafts, replacing


@pytest.fixture
def run(tmp_path, monkeypatch, toy_model):
    """Runs a command beside a data set of one forgery, and gives its exit status."""
    monkeypatch.chdir(tmp_path)
    pixels = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    for name, picture in (("images", pixels), ("masks", np.tri(64, dtype=bool))):
        Path("set", name).mkdir(parents=True)
        Image.fromarray(picture).save(f"set/{name}/a.png")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tamperlens", *arguments, "--model", str(toy_model)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code

    return run


@pytest.mark.parametrize(
    "command",
    [
        "scan set/images/a.png --csv table.csv",
        "compare set --out sheet.png",
        "compare set --out sheet.jpg",
        "evaluate set --json scores.json",
        "evaluate set --plot sweep.png",
        "evaluate set --plot sweep.svg",
        "evaluate set --plot sweep.pdf",
        "report set/images/a.png --out page.html",
    ],
)
def test_a_command_replaces_its_own_earlier_output_and_nothing_else(run, command):
    out = Path(command.split()[-1])
    out.write_text("mine")
    assert (run(*command.split()), out.read_text()) == (2, "mine")
    out.unlink()
    assert run(*command.split()) == run(*command.split()) == 0


def test_a_forgotten_csv_name_costs_no_photo(run):
    before = Path("set/images/a.png").read_bytes()
    assert run("scan", "--csv", "set/images/a.png", "set/masks/a.png") == 2
    assert Path("set/images/a.png").read_bytes() == before


def test_an_output_of_another_kind_or_with_a_users_column_is_kept(run):
    assert run("compare", "set", "--out", "sheet.png") == run("scan", "set/images/a.png", "--csv", "t.csv") == 0
    Path("t.csv").write_bytes(Path("t.csv").read_bytes().replace(b"\r\n", b",decision\r\n"))
    assert run("evaluate", "set", "--plot", "sheet.png") == run("scan", "set/images/a.png", "--csv", "t.csv") == 2


def test_the_demo_replaces_only_an_earlier_demo(run):
    assert run("demo", "--out", ".") == run("demo", "--out", ".") == 0
    Image.new("RGB", (9, 9)).save("result.png")
    assert run("demo", "--out", ".") == 2 and Image.open("result.png").size == (9, 9)


def test_an_input_is_kept_though_it_is_an_earlier_output(tmp_path):
    (tmp_path / "sheet").write_text("ours")
    (tmp_path / "link").symlink_to("sheet")
    with pytest.raises(UsageError, match="is an input"):
        check_output(tmp_path / "sheet", b"ours", [tmp_path / "gone", tmp_path / "link"])
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UsageError, match="folder or a device"):
        check_output(tmp_path / "pipe", b"ours")


def test_a_failed_write_leaves_the_earlier_file_and_a_good_one_its_permissions(tmp_path):
    (path := tmp_path / ("n" * 250)).write_text("earlier")
    path.chmod(0o600)
    with pytest.raises(TamperlensError, match="No space"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])
    with replacing(path) as draft:
        draft.write_text("later")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("later", 0o600)


def test_the_next_run_clears_the_drafts_of_a_killed_one_but_not_of_a_live_one(tmp_path):
    (download := tmp_path / "film.mkv.part").touch()
    script = (
        "import pathlib, sys; from tamperlens.outputs import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as draft: draft.touch(); print(draft, flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path / "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        draft = Path(writer.stdout.readline().strip())
        clear_drafts(tmp_path)
        assert draft.exists()
        writer.kill()
        writer.wait()
    with replacing(tmp_path / "b.csv") as draft:
        draft.touch()
    assert set(tmp_path.iterdir()) == {download, tmp_path / "b.csv"}
