"""Supervises one worker process, so that a crash or a hang costs one file."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from tamperlens.batch.scanner import Mishap, Row
from tamperlens.batch.settings import Settings
from tamperlens.errors import TamperlensError
from tamperlens.photo import MAX_PIXELS, Place

_DEFAULT_SECONDS = 120
_START_TRIES = 3
_START_SECONDS = 600  # a model may have to build its graph on first use


class Worker:
    """Runs the steps in a process of its own, which is started when needed. For one thread at a time.

    It uses `subprocess` because a Dask worker, being a daemon, may not have `multiprocessing` children.
    """

    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings = settings
        self._threads = threads
        self._seconds = settings.timeout or _DEFAULT_SECONDS
        self._process: subprocess.Popen[bytes] | None = None
        self._dismissed = False

    def start(self) -> None:
        """Have a process ready. A failure here would meet every file, so it is the scan's error, not a row's."""
        if self._process and self._process.poll() is None:
            return
        for _ in range(_START_TRIES):
            self.stop()
            if self._dismissed:
                raise TamperlensError("The scan was stopped.")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tamperlens.batch.child", str(self._threads)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
            try:
                return self._call(_START_SECONDS, "start", self.settings)
            except Mishap:
                continue
            except TamperlensError:
                self.stop()
                raise
        raise TamperlensError("Worker processes die as they start, perhaps for lack of memory: try fewer --workers.")

    def read(self, location: str) -> str:
        return self._call(self._seconds, "read", location)

    def places(self) -> list[Place]:
        return self._call(self._seconds, "places")

    def analyze(self, place: Place) -> Row:
        return self._call(self._seconds * max(1, min(place.pixels, MAX_PIXELS) / 10e6), "analyze", place)

    def _call(self, seconds: float, name: str, *arguments: object) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        late = threading.Event()

        def expire() -> None:
            late.set()
            process.kill()

        deadline = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        deadline.daemon = True
        deadline.start()
        try:
            pickle.dump((name, arguments), process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self.stop()
            if late.is_set():
                raise Mishap(f"The worker timed out on this file, after {seconds:g} s; see --timeout.") from error
            cause = signal.strsignal(-process.returncode) if process.returncode < 0 else f"exit {process.returncode}"
            raise Mishap(f"The worker crashed on this file ({cause}).") from error
        finally:
            deadline.cancel()
        if isinstance(answer, TamperlensError):
            raise answer
        return answer

    def stop(self) -> None:
        """End the process; `start` makes another."""
        if self._process:
            self._process.kill()
            with suppress(OSError), self._process:  # closes the pipes, of which one may be broken
                pass
            self._process.wait()

    def dismiss(self) -> None:
        """From another thread: break off the call in progress, for good."""
        self._dismissed = True
        if self._process:
            self._process.kill()
