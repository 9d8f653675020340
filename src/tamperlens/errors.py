"""The errors that Tamperlens raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager

_NO_MEMORY = ("bad_alloc", "bad allocation", "Failed to allocate", "Insufficient memory")


class TamperlensError(Exception):
    """Bad input. The message names the cause, in words fit to show to a user."""


class UsageError(TamperlensError):
    """A wrong call rather than a bad file: an unknown model, an unsupported rate, a missing extra."""


class AnalysisAborted(TamperlensError):
    """A crash, a hang or a lack of memory: it ends work on a file, but says nothing about it."""


@contextmanager
def named_memory_errors() -> Iterator[None]:
    """Turn a failed allocation into our own error. OpenCV and ONNX Runtime tell of one only in their messages."""
    try:
        yield
    except TamperlensError:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _NO_MEMORY):
            raise AnalysisAborted("There was not enough memory for this file.") from error
        raise
