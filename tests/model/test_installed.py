"""The product as it is installed and run."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCAN = "import sys; from tamperlens.cli.app import main; sys.modules['torch'] = None; main()"


def run(*command, **settings):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, **settings).stdout


@pytest.fixture
def forgery(spliced, tmp_path):
    (tmp_path / "forgery.jpg").write_bytes(spliced[0])
    return tmp_path / "forgery.jpg"


def test_the_wheel_alone_scans_without_torch(forgery, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        weights = [(entry.filename, entry.file_size) for entry in wheel.infolist() if "/weights/" in entry.filename]
    assert sum(size for name, size in weights if "/default/" in name) <= 30e6
    assert sum(size for _, size in weights) < 50e6
    settings = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert str(tmp_path) in run(sys.executable, "-c", "import tamperlens; print(tamperlens.__file__)", **settings)
    assert json.loads(run(sys.executable, "-c", SCAN, "scan", forgery, "--jsonl", **settings))["verdict"] == "tampered"


def test_a_scan_needs_no_network_and_opens_no_connection(forgery, tmp_path):
    isolate = ["unshare", "--map-root-user", "--net"]
    if not (shutil.which("unshare") and shutil.which("strace")) or subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("needs unshare, strace and network namespaces")
    trace = [
        "strace",
        "--follow-forks",
        "--seccomp-bpf",
        "--trace=socket,connect,execve",
        "--output",
        tmp_path / "calls",
    ]
    row = json.loads(run(*isolate, *trace, sys.executable, "-m", "tamperlens", "scan", forgery, "--jsonl"))
    assert row["verdict"] == "tampered"
    calls = (tmp_path / "calls").read_text()
    assert "execve" in calls and "AF_INET" not in calls


def test_the_demo_shows_its_result(tmp_path):
    assert run(sys.executable, "-m", "tamperlens", "demo", cwd=tmp_path).rstrip().endswith("tamperlens-demo/results")
    rows = map(json.loads, (tmp_path / "tamperlens-demo/results/results.jsonl").read_text().splitlines())
    found = {Path(row["path"]).stem: {finding["kind"] for finding in row["findings"]} for row in rows}
    assert found == {"forgery": {"copy"}, "receipt": {"text_edit"}, "first": set(), "again": {"reuse"}}
    assert (tmp_path / "tamperlens-demo" / "result.png").stat().st_size > 100_000


def test_help_loads_no_heavy_library():
    code = "import sys; from tamperlens.cli.app import build_app; build_app(); print(*sys.modules)"
    assert not {"numpy", "cv2", "onnxruntime", "torch", "fastapi"} & set(run(sys.executable, "-c", code).split())


def test_the_version_is_the_installed_one():
    assert run(sys.executable, "-m", "tamperlens", "--version") == f"tamperlens {version('tamperlens')}\n"


FORKS = """
import faulthandler, os, sys, tamperlens
analyzer = tamperlens.Analyzer(threads=3)
score = analyzer.analyze(sys.argv[1]).score
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
faulthandler.dump_traceback_later(120, exit=True)
print(analyzer.analyze(sys.argv[1]).score == score)
analyzer = tamperlens.Analyzer(threads=3)
print(analyzer.analyze(sys.argv[1]).score == score)
"""


def test_a_forked_child_uses_its_parents_analyzer_or_its_own_and_exits(forgery):
    assert run(sys.executable, "-c", FORKS, forgery).split() == ["True", "True"]
