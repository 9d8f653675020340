"""Scans files on Dask distributed. Workers read the files; rows and pictures come back to the client."""

import multiprocessing
import threading
import uuid
from collections.abc import Generator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from tamperlens.batch.inputs import InputFile
from tamperlens.batch.memory import PixelBudget, free_memory
from tamperlens.batch.scanner import Row, Scanner, failed, quiet_scanner, scan_file
from tamperlens.batch.settings import Settings
from tamperlens.errors import AnalysisAborted, TamperlensError, UsageError
from tamperlens.parallel import Pool

CONNECT_SECONDS = 10
WORKER_SECONDS = 120
ROWS_PER_TASK = 20
"""A longer file takes several Dask tasks in turn, so that its pages are stored on the way."""

# On each Dask worker: the pool of each scan in progress, so that the model loads once and not once a file.
_pools: dict[str, tuple[Pool[Scanner], PixelBudget]] = {}
_pools_lock = threading.Lock()


def scan_on_cluster(files: list[InputFile], settings: Settings, address: str) -> Generator[Row]:
    """Rows as they finish. Dask gives a lost worker's files to the others."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise UsageError("--scheduler needs Dask: install tamperlens[cluster].") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}: {error}") from error
    run, waiting = uuid.uuid4().hex, iter(files)
    running: dict[object, InputFile] = {}

    def submit(file: InputFile) -> None:
        future = client.submit(_scan_on_worker, file, settings, run, pure=False)
        running[future.key] = file
        finishing.add(future)

    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
            finishing = as_completed(loop=client.loop)
            while True:
                if not finishing.has_ready():
                    # A few files a thread keep the cluster busy, whoever joins, without flooding the scheduler.
                    room = 4 * max(1, sum(client.nthreads().values())) - len(running)
                    for file in islice(waiting, max(0, room)):
                        submit(file)
                if not running:
                    return
                future = next(finishing)
                file = running.pop(future.key)
                try:
                    rows = future.result()
                except KilledWorker:
                    rows = [failed(file, AnalysisAborted("Each Dask worker that took this file died."), settings)]
                future.release()
                if not rows[-1].last:
                    sha256 = rows[-1].record["sha256"]
                    done = file.done if sha256 == file.sha256 else frozenset()
                    submit(replace(file, done=done | {row.position for row in rows}, sha256=sha256))
                yield from rows
        except ImportError as error:
            raise UsageError(f"Every machine of the cluster needs Tamperlens installed: {error}.") from error
        except (OSError, CancelledError, RuntimeError) as error:
            raise TamperlensError(f"The cluster at {address} has no workers, or was lost: {error}") from error
        finally:
            if client.status == "running":
                with suppress(OSError, RuntimeError):
                    client.run(_close_pool, run, on_error="ignore")


def _scan_on_worker(file: InputFile, settings: Settings, run: str) -> list[Row]:
    from distributed import get_worker

    with _pools_lock:
        if run not in _pools:
            multiprocessing.current_process().daemon = False  # or it may have no children; ours end when it does
            for other, _ in _pools.values():  # a client that was killed never closed its pool
                other.stop_idle()
            worker = get_worker()
            size, memory = (
                worker.state.nthreads,
                min(free_memory(), worker.memory_manager.memory_limit or free_memory()),
            )
            budget = PixelBudget(memory, size, settings.worker_bytes)
            _pools[run] = Pool(partial(quiet_scanner, settings, 1), size), budget
        pool, budget = _pools[run]
    with pool.borrow() as process:
        return list(islice(scan_file(process.call, file, settings, budget.reserve), ROWS_PER_TASK))


def _close_pool(run: str) -> None:
    # The entry stays, so that a file still queued for this scan fails rather than start a new pool.
    if run in _pools:
        _pools[run][0].close()
