"""Reads camera RAW files with LibRaw."""

import io
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tamperlens.errors import TamperlensError
from tamperlens.photo import jpeg
from tamperlens.photo.pixels import from_array, noted
from tamperlens.photo.types import Contents, Photo, Place

KIND = "camera RAW"
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's `flip`


def read(data: bytes) -> Contents:
    import rawpy

    try:
        with rawpy.RawPy() as file:
            file.open_buffer(io.BytesIO(data))
            with suppress(rawpy.LibRawError, TamperlensError):
                preview = file.extract_thumb()
                parsed = jpeg.parse(bytes(preview.data)) if preview.format == rawpy.ThumbFormat.JPEG else None
                sizes = file.sizes
                if parsed and max(parsed.header.size) > 0.9 * max(sizes.width, sizes.height):
                    place = Place(None, None, parsed.header.width * parsed.header.height)
                    return {place: partial(_preview, data, parsed, _ORIENTATIONS[sizes.flip & 7])}
            return {Place(None, None, file.sizes.width * file.sizes.height): partial(_developed, data)}
    except rawpy.LibRawError as error:
        raise TamperlensError(
            f"This {KIND} file is damaged or of an unknown kind: export it as TIFF or JPEG."
        ) from error


def _preview(data: bytes, parsed: jpeg.Parsed, orientation: int) -> Photo:
    """Where the file is no TIFF, the preview has the only metadata that can be read."""
    photo = replace(
        jpeg.decode(parsed), orientation=orientation, data=data if data[:2] in (b"II", b"MM") else parsed.data
    )
    return noted(photo, "This is a camera RAW file; its full-size preview was analysed, not its sensor data.")


def _developed(data: bytes) -> Photo:
    import rawpy

    with rawpy.imread(io.BytesIO(data)) as file:
        orientation = _ORIENTATIONS[file.sizes.flip & 7]
        photo = from_array(file.postprocess(use_camera_wb=True, user_flip=0))
    note = "This is a camera RAW file; it was developed at default settings, without any edits that it lists."
    return noted(replace(photo, orientation=orientation, data=data), note)
