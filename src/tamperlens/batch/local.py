"""Scans files on this machine's cores."""

import warnings
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing
from functools import partial

from tamperlens.batch.inputs import InputFile
from tamperlens.batch.memory import PixelBudget, free_memory, workers_that_fit
from tamperlens.batch.scanner import Row, Scanner, quiet_scanner, scan_file
from tamperlens.batch.settings import Settings
from tamperlens.parallel import Pool, Worker, cores


def scan_in_process(files: list[InputFile], settings: Settings, threads: int | None) -> Generator[Row]:
    """The quickest start, with no guard against a crash or a hang."""
    scanner = Scanner(settings, threads or cores())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Pillow's, on broken metadata
        for file in files:
            yield from scan_file(lambda step, *arguments, seconds: step(scanner, *arguments), file, settings)


def scan_in_workers(files: list[InputFile], settings: Settings, workers: int | None) -> Generator[Row]:
    """Rows as they finish. `workers` take a core each; None shares out all the cores that memory allows."""
    memory = free_memory()
    size = min(len(files), workers or min(cores(), workers_that_fit(memory, settings.worker_bytes)))
    threads = 1 if workers else cores() // size
    budget, waiting = PixelBudget(memory, size, settings.worker_bytes), iter(files)

    def rows_of(worker: Worker[Scanner]) -> Generator[Row]:
        for file in waiting:
            worker.start()
            yield from scan_file(worker.call, file, settings, budget.reserve)

    with closing(Pool(partial(quiet_scanner, settings, threads), size, threads)) as pool:
        # Each worker keeps only one row ahead of the caller, so a slow disk or pipe fills no memory.
        running = {pool.threads.submit(next, rows, None): rows for rows in map(rows_of, pool.workers)}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                rows = running.pop(future)
                if row := future.result():
                    running[pool.threads.submit(next, rows, None)] = rows
                    yield row
