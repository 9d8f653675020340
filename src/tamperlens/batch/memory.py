"""Keeps the workers within the machine's memory: large photos wait for each other."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

BYTES_PER_WORKER = 250_000_000
BYTES_PER_SAM_WORKER = 850_000_000
BYTES_PER_PIXEL = 20
_PHONE_PHOTO = 12_000_000


def free_memory() -> int:
    """The bytes that a scan may plan on: most of what is free, within a container's limit."""
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # no cgroup, or a limit of "max"
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(free * 0.8)


def workers_that_fit(memory: int, worker_bytes: int) -> int:
    return max(1, memory // (worker_bytes + BYTES_PER_PIXEL * _PHONE_PHOTO))


class PixelBudget:
    """How many pixels may be under analysis at once. A photo above the whole budget runs alone."""

    def __init__(self, memory: int, workers: int, worker_bytes: int) -> None:
        self._total = self._free = max(1, (memory - workers * worker_bytes) // BYTES_PER_PIXEL)
        self._changed = threading.Condition()
        self._turn = threading.Lock()  # or small photos would pass a large one for ever

    @contextmanager
    def reserve(self, pixels: int) -> Iterator[None]:
        share = min(pixels, self._total)
        with self._turn, self._changed:
            self._changed.wait_for(lambda: self._free >= share)
            self._free -= share
        try:
            yield
        finally:
            with self._changed:
                self._free += share
                self._changed.notify_all()
