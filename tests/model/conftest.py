import io

import numpy as np
import pytest
from PIL import Image
from skimage import data

import tamperlens


@pytest.fixture(scope="session")
def jpeg():
    def save(pixels, quality, **settings):
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=quality, **settings)
        return file.getvalue()

    return save


@pytest.fixture(scope="session")
def coffee():
    return data.coffee()


@pytest.fixture(scope="session")
def spliced(jpeg, coffee):
    """A cat's eye pasted into a once-saved photo, saved again; and the mask of the paste."""
    pixels = np.array(Image.open(io.BytesIO(jpeg(coffee, 75))))
    mask = np.zeros(pixels.shape[:2], bool)
    mask[243:343, 61:181] = True
    pixels[mask] = data.chelsea()[70:170, 110:230].reshape(-1, 3)
    return jpeg(pixels, 92), mask


@pytest.fixture(scope="session")
def analyzer():
    return tamperlens.Analyzer(threads=1)
