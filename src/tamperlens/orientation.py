"""EXIF orientation: from the pixels as a file stores them to the picture that a viewer shows."""

import numpy as np

Box = tuple[int, int, int, int]
"""x, y, width, height, in pixels."""

# Per EXIF tag: mirror the stored columns, mirror the stored rows, then swap the axes.
_STEPS = {
    1: (False, False, False),
    2: (True, False, False),
    3: (True, True, False),
    4: (False, True, False),
    5: (False, False, True),
    6: (False, True, True),
    7: (True, True, True),
    8: (True, False, True),
}


def upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    """A view of an (H, W, ...) array, turned as a viewer turns the photo."""
    columns, rows, swap = _STEPS[orientation]
    mirrored = stored[:: -1 if rows else 1, :: -1 if columns else 1]
    return mirrored.swapaxes(0, 1) if swap else mirrored


def upright_copy(stored: np.ndarray, orientation: int) -> np.ndarray:
    """`upright` for uint8 pixels, contiguous. NumPy would take several times as long."""
    import cv2

    columns, rows, swap = _STEPS[orientation]
    mirrored = cv2.flip(stored, -columns if rows else 1) if rows or columns else stored
    return cv2.transpose(mirrored) if swap else mirrored


def as_stored(shown: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of `upright`."""
    return upright(shown, {6: 8, 8: 6}.get(orientation, orientation))


def upright_box(box: Box, stored_shape: tuple[int, ...], orientation: int) -> Box:
    """Where a box on the stored pixels lies on the upright photo."""
    columns, rows, swap = _STEPS[orientation]
    x, y, width, height = box
    x = stored_shape[1] - x - width if columns else x
    y = stored_shape[0] - y - height if rows else y
    return (y, x, height, width) if swap else (x, y, width, height)
