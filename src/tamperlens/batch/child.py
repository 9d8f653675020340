"""A worker process: reads pickled calls on stdin, runs them on a `Scanner`, and answers on stdout."""

import os
import pickle
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from tamperlens.errors import TamperlensError
from tamperlens.parallel import become_worker


def main(threads: int) -> None:
    become_worker(threads)
    answers = os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)  # whatever a library prints must not get between the answers

    from tamperlens.batch.scanner import Scanner  # only now, so that its libraries see the thread limit

    os.dup2(nowhere, 2)  # decoders mutter about broken files; the row names the cause
    calls: SimpleQueue[tuple[str, tuple[Any, ...]]] = SimpleQueue()
    threading.Thread(target=_listen, args=(calls,), daemon=True).start()
    scanner = None
    while True:
        name, arguments = calls.get()
        answer = None
        try:
            if scanner is None:
                scanner = Scanner(arguments[0], threads)
            else:
                answer = getattr(scanner, name)(*arguments)
        except TamperlensError as error:
            answer = error.with_traceback(None)
        except Exception as error:
            answer = TamperlensError(f"{type(error).__name__}: {error}")
        pickle.dump(answer, answers)
        answers.flush()


def _listen(calls: SimpleQueue[Any]) -> None:
    """The pipe closes when the parent ends, however it ends; the worker then stops, even in mid-photo."""
    with suppress(Exception), os.fdopen(os.dup(0), "rb") as pipe:
        while True:
            calls.put(pickle.load(pipe))
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
