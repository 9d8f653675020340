import itertools
import os
import signal
import time
from contextlib import closing
from functools import partial

import pytest

from tamperlens import TamperlensError
from tamperlens.folders import find_photos
from tamperlens.parallel import Worker, map_in_processes


def test_the_walk_is_sorted_and_bears_a_loop_of_links(tmp_path):
    for name in ("b/2.JPG", "b/._2.JPG", "a/no_suffix", "a/Thumbs.db", "notes.TXT", ".git/x.png", "__MACOSX/y.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/up").symlink_to(tmp_path)
    assert find_photos(tmp_path) == [tmp_path / "a/no_suffix", tmp_path / "b/2.JPG"]
    with pytest.raises(TamperlensError, match="not a folder"):
        find_photos(tmp_path / "gone")


@pytest.mark.parametrize("workers", [1, 2])
def test_the_map_is_ordered_and_lazy(workers):
    results = map_in_processes(abs, itertools.count(0, -1), workers)
    assert list(itertools.islice(results, 20)) == list(range(20))
    results.close()


def test_workers_take_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert list(map_in_processes(os.getenv, ["OMP_NUM_THREADS"], 2)) == ["1"]


def test_a_dead_worker_is_an_error_and_no_hang():
    with pytest.raises(TamperlensError, match="worker process died"):
        list(map_in_processes(os._exit, [1], 2))


def test_a_worker_that_is_killed_while_idle_is_replaced():
    with closing(Worker(os.getpid)) as worker:
        worker.start()
        os.kill(first := worker.call(int), signal.SIGKILL)
        while worker._pool.active:
            time.sleep(0.01)
        worker.start()
        assert worker.call(int) != first


def test_workers_that_die_as_they_start_are_no_fault_of_a_file():
    with closing(Worker(partial(os._exit, 1))) as worker, pytest.raises(TamperlensError, match="die as they start"):
        worker.start()
