"""The grid that all traces share: 8×8 cells from the top left corner, as a JPEG file lays its blocks."""

import cv2
import numpy as np

CELL = 8


def cell_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """Rows and columns of cells; those on the right and bottom edges may be partial."""
    return -(-shape[0] // CELL), -(-shape[1] // CELL)


def pad_to(pixels: np.ndarray, multiple: int = CELL) -> np.ndarray:
    """Mirror the right and bottom edges out to a multiple."""
    rows, columns = -pixels.shape[0] % multiple, -pixels.shape[1] % multiple
    return cv2.copyMakeBorder(pixels, 0, rows, 0, columns, cv2.BORDER_REFLECT) if rows or columns else pixels


def pool(values: np.ndarray, side: int = CELL) -> np.ndarray:
    """The mean of each square; the height and width must be multiples of `side`."""
    if side > 2 and values.dtype == np.float32 and values.ndim == 2:  # a third of OpenCV's time
        shares = np.full(side, 1 / side, np.float32)
        return ((shares @ values.reshape(-1, side, values.shape[1])).reshape(-1, side) @ shares).reshape(
            len(values) // side, -1
        )
    return cv2.resize(values, (values.shape[1] // side, values.shape[0] // side), interpolation=cv2.INTER_AREA)
