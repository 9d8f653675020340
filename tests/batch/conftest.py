import json
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tamperlens.batch import local, run
from tamperlens.cli.app import main


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photo():
    """Writes a small grey photo; with `red`, it has a patch that the toy model fires on."""

    def photo(path, red=False, **options):
        pixels = np.repeat(np.random.default_rng(0).integers(60, 160, (16, 20, 1), np.uint8), 3, 2)
        pixels = pixels.repeat(4, 0).repeat(4, 1)
        if red:
            pixels[16:48, 8:40] = (255, 0, 0)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, **options)
        return Path(path)

    return photo


@pytest.fixture
def scan(toy_model, monkeypatch, capsys):
    """Runs the command in this process."""

    def scan(*arguments):
        monkeypatch.setattr(sys, "argv", ["tamperlens", "scan", "--model", str(toy_model), *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        rows = [json.loads(line) for line in out.splitlines()] if "--jsonl" in arguments else None
        return SimpleNamespace(status=stopped.value.code, out=out, err=err, rows=rows)

    return scan


@pytest.fixture
def worked(monkeypatch):
    """Spares a test the start of worker processes, and lists the paths that were worked on."""
    paths = []

    def here(files, settings, workers):
        paths.extend(file.path for file in files)
        return local.scan_in_process(files, settings, 1)

    monkeypatch.setattr(run, "scan_in_workers", here)
    monkeypatch.setattr(run, "scan_in_process", here)
    return paths


@pytest.fixture
def launch():
    """Starts `python -m ...`, and ends it after the test.

    Its stdout is a small pipe, so a scan stalls after a few rows until `communicate` and can be caught midway.
    """
    started = []

    def launch(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "pipesize": 4096, "stderr": subprocess.PIPE, "text": True} | options
        started.append(subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options))
        return started[-1]

    yield launch
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return until
