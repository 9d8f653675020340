"""Worker processes that never outlive their parent, and whose crash or hang costs only the call in hand."""

import multiprocessing
import operator
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import pebble

from tamperlens.errors import AnalysisAborted, TamperlensError

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_START_TRIES = 3
_START_SECONDS = 600  # a model may have to build its graph on first use
_state: Any = None  # in a worker process, what its `build` returned

type OnCrash[Item, Result] = Callable[[Item, AnalysisAborted], Result] | None
"""Gives the result for an item whose worker died. With None, that is an error."""


def cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    count = os.process_cpu_count() or 1
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except OSError, ValueError:  # no cgroup, or a quota of "max"
        return count
    return max(1, min(count, round(quota / period)))


class Worker[State]:
    """A process that keeps what `build()` returns, such as a loaded model. For one thread at a time, but for `close`.

    It is a Pebble pool of one. In a larger pool, a call could not count on what the last one left in the process, and
    a worker that is killed while idle would break the calls of all the others.
    """

    def __init__(self, build: Callable[[], State], threads: int = 1) -> None:
        self._build, self._threads = build, threads
        self._pool: pebble.ProcessPool | None = None
        self._call: Future[Any] = Future()
        self._closed = False
        self._lock = threading.Lock()

    def start(self) -> None:
        """Have a process ready. A failure here would meet every call, so it is no `AnalysisAborted`."""
        if self._pool and self._pool.active:
            return
        for _ in range(_START_TRIES):
            self.stop()
            with self._lock:
                if self._closed:
                    raise CancelledError
                spawn = multiprocessing.get_context("spawn")
                self._pool = pebble.ProcessPool(1, 0, _set_up_process, (self._threads,), spawn)
            try:
                return self._run(_build_state, (self._build,), _START_SECONDS)
            except AnalysisAborted:
                continue
            except BaseException:
                self.stop()
                raise
        raise TamperlensError("Worker processes die as they start, perhaps for lack of memory: try fewer --workers.")

    def call[Result](self, function: Callable[..., Result], *arguments: object, seconds: float | None = None) -> Result:
        """`function(state, *arguments)`, in the process. After a crash or a timeout, call `start` again."""
        return self._run(_with_state, (function, *arguments), seconds)

    def _run(self, function: Callable[..., Any], arguments: tuple[object, ...], seconds: float | None) -> Any:
        with self._lock:
            if not self._pool:
                raise CancelledError
            try:
                self._call = self._pool.schedule(function, arguments)
            except RuntimeError as broken:  # it died after the last call
                raise AnalysisAborted("The worker crashed on this file.") from broken
        try:
            # Pebble's own clock would never start for a process that froze before it took the call.
            error = self._call.exception(seconds and min(seconds, threading.TIMEOUT_MAX))
        except TimeoutError as late:
            self.stop()
            raise AnalysisAborted(f"The worker timed out on this file, after {seconds:g} s.") from late
        if isinstance(error, pebble.ProcessExpired | BrokenProcessPool):
            self.stop()
            code = getattr(error, "exitcode", 0)
            cause = f" ({signal.strsignal(-code) if code < 0 else f'exit {code}'})" if code else ""
            raise AnalysisAborted(f"The worker crashed on this file{cause}.") from error
        return self._call.result()

    def stop(self) -> None:
        """End the process, and cancel the call in progress."""
        with self._lock:
            self._call.cancel()
            if pool := self._pool:
                self._pool = None
                pool.stop()
                pool.join()

    def close(self) -> None:
        """Stop for good."""
        self._closed = True
        self.stop()


class Pool[State]:
    """Workers for several threads to share. Each starts when it is first needed."""

    def __init__(self, build: Callable[[], State], size: int, threads: int = 1) -> None:
        self.workers = [Worker(build, threads) for _ in range(size)]
        self.threads = ThreadPoolExecutor(size)
        """One for each worker, to wait on it."""
        self._idle: SimpleQueue[Worker[State]] = SimpleQueue()
        for worker in self.workers:
            self._idle.put(worker)

    @contextmanager
    def borrow(self) -> Iterator[Worker[State]]:
        worker = self._idle.get()
        try:
            worker.start()
            yield worker
        finally:
            self._idle.put(worker)

    def map[Item, Result](
        self, function: Callable[..., Result], items: Iterable[Item], on_crash: OnCrash[Item, Result] = None
    ) -> Iterator[Result]:
        """`function(state, item)`, in order and only a few items ahead."""

        def run(item: Item) -> Result:
            with self.borrow() as worker:
                try:
                    return worker.call(function, item)
                except AnalysisAborted as error:
                    if on_crash:
                        return on_crash(item, error)
                    raise TamperlensError("A worker process died, perhaps for lack of memory: use fewer.") from error

        return self.threads.map(run, items, buffersize=4 * len(self.workers))

    def stop_idle(self) -> None:
        """Free the memory of the workers that are not in use; they start again when needed."""
        with suppress(Empty):
            for _ in self.workers:
                worker = self._idle.get_nowait()
                worker.stop()
                self._idle.put(worker)

    def close(self) -> None:
        """End every process now. Calls that are under way, or still to come, are cancelled."""
        self.threads.shutdown(wait=False, cancel_futures=True)
        with ThreadPoolExecutor(len(self.workers)) as closers:  # each waits a tenth of a second for Pebble's threads
            list(closers.map(Worker.close, self.workers))


def map_in_processes[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None,
    initializer: Callable[[], object] = object,
    on_crash: OnCrash[Item, Result] = None,
) -> Generator[Result]:
    """`map` on `workers` processes (None: all cores; 1: this process, unless there is an `on_crash`).

    Each is sent `function` and `initializer` once, so both must be picklable.
    """
    workers = workers or cores()
    if workers == 1 and not on_crash:
        yield from map(_initialized(function, initializer), items)
        return
    with closing(Pool(partial(_initialized, function, initializer), workers)) as pool:
        call: Callable[..., Result] = operator.call
        yield from pool.map(call, items, on_crash)


def _initialized[Function](function: Function, initializer: Callable[[], object]) -> Function:
    initializer()
    return function


def _set_up_process(threads: int) -> None:
    """Runs before any call is unpickled, and so before NumPy and OpenCV load and size their thread pools."""
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, str(threads)))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Pebble's handler would wait for native code to return
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _build_state(build: Callable[[], object]) -> None:
    global _state
    _state = build()


def _with_state(function: Callable[..., object], *arguments: object) -> object:
    return function(_state, *arguments)
