"""Scans files on Dask distributed. Workers read the files; rows and pictures come back to the client."""

import threading
import uuid
from collections.abc import Generator
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import islice

from tamperlens.batch.inputs import Task
from tamperlens.batch.memory import free_memory
from tamperlens.batch.pool import Crew
from tamperlens.batch.scanner import Mishap, Outcome, failed
from tamperlens.batch.settings import Settings
from tamperlens.errors import TamperlensError, UsageError

CONNECT_SECONDS = 10
WORKER_SECONDS = 120

# On each Dask worker: the crew of each scan in progress, so that the model loads once and not once a file.
_crews: dict[str, Crew] = {}
_hiring = threading.Lock()


def scan_on_cluster(tasks: list[Task], settings: Settings, address: str) -> Generator[Outcome]:
    """Outcomes as they finish. Dask gives a lost worker's files to the others."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise UsageError("--scheduler needs Dask: install tamperlens[cluster].") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}: {error}") from error
    run, waiting = uuid.uuid4().hex, iter(tasks)
    running: dict[object, Task] = {}
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
            finishing = as_completed(loop=client.loop)
            while True:
                if not finishing.has_ready():
                    # A few files a thread keep the cluster busy, whoever joins, without flooding the scheduler.
                    room = 4 * max(1, sum(client.nthreads().values())) - len(running)
                    for task in islice(waiting, max(0, room)):
                        future = client.submit(_scan_on_worker, task, settings, run, pure=False)
                        running[future.key] = task
                        finishing.add(future)
                if not running:
                    return
                future = next(finishing)
                task = running.pop(future.key)
                try:
                    outcome = future.result()
                except KilledWorker:
                    outcome = failed(task, Mishap("Each Dask worker that took this file died."), settings)
                future.release()
                yield outcome
        except ImportError as error:
            raise UsageError(f"Every machine of the cluster needs Tamperlens installed: {error}.") from error
        except (OSError, CancelledError, RuntimeError) as error:
            raise TamperlensError(f"The cluster at {address} has no workers, or was lost: {error}") from error
        finally:
            if client.status == "running":
                with suppress(OSError, RuntimeError):
                    client.run(_dismiss, run, on_error="ignore")


def _scan_on_worker(task: Task, settings: Settings, run: str) -> Outcome:
    from distributed import get_worker

    with _hiring:
        if run not in _crews:
            for other in _crews.values():  # a client that was killed never dismissed its crew
                other.rest()
            worker = get_worker()
            memory = min(free_memory(), worker.memory_manager.memory_limit or free_memory())
            _crews[run] = Crew(settings, worker.state.nthreads, 1, memory)
        crew = _crews[run]
    return crew.scan(task)


def _dismiss(run: str) -> None:
    # The entry stays, so that a file still queued for this scan fails rather than hire a new crew.
    if run in _crews:
        _crews[run].dismiss()
