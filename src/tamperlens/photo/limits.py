"""The limits on a file, and the words for one that is over them or broken."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PIL import Image

from tamperlens.errors import TamperlensError, named_memory_errors

MAX_PIXELS = 250_000_000
MAX_PAGES = 1000
MAX_BYTES = 2_000_000_000

_lifted = threading.RLock()


def check_pixels(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise TamperlensError(
            f"The photo is too large: {pixels / 1e6:,.1f} megapixels, and the limit is {MAX_PIXELS // 10**6}."
        )
    if pixels <= 0:
        raise TamperlensError("The photo is empty: it has no pixels.")


def check_pages(count: int, unit: str = "pages") -> None:
    if count > MAX_PAGES:
        raise TamperlensError(f"The file has too many {unit}: the limit is {MAX_PAGES:,}.")


def cut_off(kind: str) -> TamperlensError:
    return TamperlensError(f"The {kind} file is cut off: its data is truncated before the end.")


@contextmanager
def named_faults(kind: str) -> Iterator[None]:
    """Turn whatever a decoding library raises on a broken file, which can be of any type, into our own error."""
    try:
        with named_memory_errors():
            yield
    except TamperlensError:
        raise
    except ImportError as error:
        raise TamperlensError(f"Reading this {kind} file needs {error.name}, which is not installed.") from error
    except Exception as error:
        if isinstance(error, Image.DecompressionBombError) and (count := re.search(r"\d+", str(error))):
            check_pixels(int(count[0]))
        detail = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        if any(sign in detail.lower() for sign in ("truncated", "not enough image data", "end of file")):
            raise cut_off(kind) from error
        raise TamperlensError(f"The {kind} data is damaged, or of an unsupported kind: {detail}.") from error


@contextmanager
def our_pixel_limit(pixels: int) -> Iterator[None]:
    """Lift Pillow's lower limit for one large decode. It is the whole process's setting, so it is put back.

    Pillow holds AVIF to half of that setting.
    """
    if pixels <= min(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, 64_000_000) // 2:
        yield
        return
    with _lifted:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, 2 * MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def open_header[Opened](reader: Callable[[io.BytesIO], Opened], data: bytes) -> Opened:
    """Pillow's readers apply its limit as they parse a header, before we can know the size."""
    with our_pixel_limit(MAX_PIXELS), warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        return reader(io.BytesIO(data))
