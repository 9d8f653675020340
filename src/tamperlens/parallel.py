"""Worker processes that take one core each and never outlive their parent."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from tamperlens.errors import TamperlensError

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except OSError, ValueError:  # no cgroup, or a quota of "max"
        return count
    return max(1, min(count, round(quota / period)))


def become_worker(threads: int = 1) -> None:
    """Call first in a new process, before NumPy and OpenCV load and size their thread pools."""
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, str(threads)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start(initializer: bytes) -> None:
    become_worker()
    if call := pickle.loads(initializer):  # unpickled only now, since that imports its module
        call()


def map_in_processes[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None,
    initializer: Callable[[], object] | None = None,
) -> Iterator[Result]:
    """`map`, in order and only a few items ahead, on `workers` processes (None: all cores; 1: this process).

    Workers are spawned, so `function` and `initializer` must be module-level functions or partials of them.
    """
    workers = workers or cores()
    if workers == 1:
        if initializer:
            initializer()
        yield from map(function, items)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (pickle.dumps(initializer),))
    ahead: deque[Future[Result]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) >= 4 * workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    except BrokenProcessPool as error:
        raise TamperlensError("A worker process died, perhaps for lack of memory: try fewer workers.") from error
    finally:
        pool.shutdown(cancel_futures=True)
