import json
import multiprocessing
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from PIL import Image

from tamperlens.batch import cluster, local, memory
from tamperlens.batch.output import read_results
from tamperlens.batch.scanner import Scanner
from tamperlens.batch.settings import Settings
from tamperlens.parallel import Worker


def test_the_result_is_the_same_in_any_order_on_any_number_of_workers(scan, photo):
    paths = [photo(f"{number}.jpg", red=number % 2, quality=50 + number) for number in range(5)]
    alone = [scan(path, "--jsonl").rows[0] for path in paths]
    assert scan(*paths[::-1], "--jsonl", "--workers", "2").rows == alone[::-1]


def test_one_small_photo_starts_no_process(scan, photo, monkeypatch):
    monkeypatch.setattr(Worker, "start", None)
    assert scan(photo("a.jpg")).status == 0


@pytest.mark.parametrize(("fault", "cause"), [(signal.SIGKILL, "crashed"), (signal.SIGSTOP, "timed out")])
def test_a_crash_or_a_hang_costs_one_row_until_the_next_run(scan, photo, monkeypatch, fault, cause):
    photo("in/a.png"), Image.new("RGB", (99, 99)).save("in/b.png"), photo("in/c.png")
    call = Worker.call

    def sabotaged(worker, step, *arguments, seconds):
        if step is Scanner.analyze and arguments[0].pixels == 99 * 99:
            (process,) = multiprocessing.active_children()
            os.kill(process.pid, fault)
            seconds = 0.2 if fault == signal.SIGSTOP else seconds
        return call(worker, step, *arguments, seconds=seconds)

    with monkeypatch.context() as patch:
        patch.setattr(Worker, "call", sabotaged)
        result = scan("in", "--out", "out", "--jsonl", "--workers", "1")
    assert [row["status"] for row in result.rows] == ["ok", "error", "ok"] and cause in result.rows[1]["error"]
    again = scan("in", "--out", "out")
    assert again.status == 0 and "2 already done" in again.err and len(list(read_results("out"))) == 3


def test_a_workers_wrong_call_ends_the_scan(scan, photo):
    result = scan(photo("a.png"), photo("b.png"), "--device", "abacus", "--workers", "1")
    assert result.status == 2 and "abacus" in result.err


@pytest.mark.parametrize(
    ("gigabytes", "files", "asked", "expected"),
    [(64, 99, None, (8, 1)), (1, 99, None, (2, 4)), (64, 2, None, (2, 4)), (64, 99, 3, (3, 1))],
)
def test_workers_fit_the_cores_and_the_memory(monkeypatch, gigabytes, files, asked, expected):
    def pool(build, size, threads):
        raise LookupError(size, threads)

    monkeypatch.setattr(local, "cores", lambda: 8)
    monkeypatch.setattr(local, "free_memory", lambda: gigabytes * 10**9)
    monkeypatch.setattr(local, "Pool", pool)
    with pytest.raises(LookupError) as started:
        next(local.scan_in_workers([None] * files, Settings.resolve(), asked))
    assert started.value.args == expected


def test_a_photo_above_the_memory_budget_waits_and_then_runs_alone():
    budget = memory.PixelBudget(2000 + 100 * memory.BYTES_PER_PIXEL, workers=2, worker_bytes=1000)
    ran = threading.Event()

    def large():
        with budget.reserve(500):
            ran.set()

    with budget.reserve(40), budget.reserve(60):
        threading.Thread(target=large, daemon=True).start()
        assert not ran.wait(0.1)
    assert ran.wait(30)


def test_a_cluster_gives_the_same_rows_though_a_worker_is_killed(scan, photo, launch, until, toy_model):
    distributed = pytest.importorskip("distributed")
    paths = [str(photo(f"in/{number:02}.png", red=number % 2)) for number in range(80)]
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    file = Path("scheduler.json")
    launch("distributed.cli.dask_scheduler", *loopback, "--port", "0", "--scheduler-file", file, **quiet)
    until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    worker = ("distributed.cli.dask_worker", address, *loopback, "--nthreads", "1", "--local-directory", Path.cwd())
    workers = [launch(*worker, nanny, cwd="/", **quiet) for nanny in ("--no-nanny", "--nanny")]
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    options = ("--out", "out", "--jsonl", "--model", toy_model, "--scheduler", address)
    process = launch("tamperlens", "scan", "in", *options)
    until(lambda: Path("out/results.jsonl").exists() and list(read_results("out")))
    workers[0].kill()
    assert len(list(read_results("out"))) < len(paths)
    said = process.communicate()[1]
    assert process.returncode == 0, said
    rows = sorted(read_results("out"), key=lambda row: row["path"])
    assert [row["path"] for row in rows] == paths and len(list(Path("out/masks").iterdir())) == len(paths)
    assert rows[:2] == [scan(path, "--jsonl").rows[0] for path in paths[:2]]
    pages = cluster.ROWS_PER_TASK + 2
    photo("long.tif", save_all=True, append_images=[Image.new("RGB", (80, 80))] * (pages - 1))
    rows = scan("long.tif", "--jsonl", "--scheduler", address).rows
    assert [(row["page"], row["status"]) for row in rows] == [(page + 1, "ok") for page in range(pages)]


def test_a_scheduler_that_is_not_there(scan, photo, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as held:  # bound, so that the port is no one else's, but not listening
        held.bind(("127.0.0.1", 0))
        result = scan(photo("a.png"), "--scheduler", f"tcp://127.0.0.1:{held.getsockname()[1]}")
    assert result.status == 2 and "No Dask scheduler" in result.err


def test_fewer_workers_start_with_easa_whose_graph_is_large():
    default, easa = (
        memory.workers_that_fit(6 * 10**9, Settings.resolve(model).worker_bytes) for model in ("default", "easa")
    )
    assert (default, easa) == (12, 5)
