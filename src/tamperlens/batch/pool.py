"""Scans files on this machine's cores."""

import warnings
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue

from tamperlens.batch.inputs import Task
from tamperlens.batch.memory import PixelBudget, free_memory, workers_that_fit
from tamperlens.batch.scanner import Outcome, Scanner, scan_file
from tamperlens.batch.settings import Settings
from tamperlens.batch.worker import Worker
from tamperlens.parallel import cores


class Crew:
    """Supervised workers that share a memory budget. Each thread that calls `scan` borrows one."""

    def __init__(self, settings: Settings, size: int, threads: int, memory: int) -> None:
        self._workers = [Worker(settings, threads) for _ in range(size)]
        self._budget = PixelBudget(memory, size)
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def scan(self, task: Task) -> Outcome:
        worker = self._idle.get()
        try:
            worker.start()
            return scan_file(worker, task, self._budget.reserve)
        finally:
            self._idle.put(worker)

    def rest(self) -> None:
        """End the idle processes, to free their memory; they start again when needed."""
        with suppress(Empty):
            for _ in self._workers:
                worker = self._idle.get_nowait()
                worker.stop()
                self._idle.put(worker)

    def dismiss(self) -> None:
        """End every process now. Calls of `scan` that are under way, or still to come, fail."""
        for worker in self._workers:
            worker.dismiss()
        for worker in [self._idle.get() for _ in self._workers]:
            worker.stop()
            self._idle.put(worker)


def scan_in_process(tasks: list[Task], settings: Settings, threads: int | None) -> Generator[Outcome]:
    """The quickest start, with no guard against a crash or a hang."""
    scanner = Scanner(settings, threads or cores())
    for task in tasks:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Pillow's, on broken metadata
            outcome = scan_file(scanner, task)
        yield outcome


def scan_in_workers(tasks: list[Task], settings: Settings, workers: int | None) -> Generator[Outcome]:
    """Outcomes as they finish. `workers` take a core each; None shares out all the cores that memory allows."""
    memory = free_memory()
    size = min(len(tasks), workers or min(cores(), workers_that_fit(memory)))
    crew = Crew(settings, size, 1 if workers else cores() // size, memory)
    waiting = iter(tasks)
    running: set[Future[Outcome]] = set()
    threads = ThreadPoolExecutor(size)
    try:
        while running := running | {
            threads.submit(crew.scan, task) for task in islice(waiting, 2 * size - len(running))
        }:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        crew.dismiss()
