import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def pixels():
    """uint8 (72, 96, 3): a noisy gradient with a red patch off its centre, so that every turn of it differs."""
    rows, columns = np.mgrid[:72, :96]
    picture = np.dstack([columns * 2, rows * 3, rows + columns]) + np.random.default_rng(0).integers(0, 30, (72, 96, 3))
    picture[8:30, 10:40] = (255, 10, 10)
    return picture.astype(np.uint8)


@pytest.fixture(scope="session")
def encode():
    """Pixels, or a list of frames, as the bytes of a file."""

    def encode(picture, kind, orientation=None, **options):
        frames = picture if isinstance(picture, list) else [picture]
        first, *rest = [Image.fromarray(frame) if isinstance(frame, np.ndarray) else frame for frame in frames]
        if orientation:
            exif = Image.Exif()
            exif[0x0112] = orientation
            options["exif"] = exif.tobytes()
        file = io.BytesIO()
        if kind == "HEIC":
            pillow_heif.from_bytes("RGB", first.size, first.tobytes()).save(file, **options)
        else:
            first.save(file, kind, **options, **({"save_all": True, "append_images": rest} if rest else {}))
        return file.getvalue()

    return encode
