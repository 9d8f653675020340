import pytest

from tamperlens.photo import load_photo
from tamperlens.provenance import examine


@pytest.fixture(scope="session")
def findings():
    """What provenance finds in a file."""
    return lambda file, anchors=None: examine(load_photo(file), anchors)[1]
