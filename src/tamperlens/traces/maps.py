"""All three traces of one photo, stacked as the default model reads them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.photo import Photo
from tamperlens.traces import clones, jpeg, noise
from tamperlens.traces.cells import cell_shape

NAMES = ("jpeg_history", "noise", "clone")
JPEG = slice(0, jpeg.CHANNELS)
NOISE = slice(JPEG.stop, JPEG.stop + noise.CHANNELS)
CLONE = slice(NOISE.stop, NOISE.stop + clones.CHANNELS)
CHANNELS = CLONE.stop
VERSION = 1
"""Raised whenever a map changes meaning, since a head reads only the version that it was trained on."""


@dataclass(frozen=True, eq=False)
class Traces:
    maps: np.ndarray
    """float32 (CHANNELS, rows, columns)."""
    partner: np.ndarray
    """float32 (2, rows, columns): each cell's partner as x and y, in cells; itself where it has none."""

    def window(self, rows: slice, columns: slice) -> Traces:
        corner = np.array([columns.start, rows.start], np.float32)[:, None, None]
        return Traces(self.maps[:, rows, columns], self.partner[:, rows, columns] - corner)

    def shrunk_to(self, small: np.ndarray) -> Traces:
        """The traces of a shrunken copy of the photo. It keeps the JPEG history, which shrinking would erase."""
        size = cell_shape(small.shape)[::-1]
        history = [cv2.resize(layer, size, interpolation=cv2.INTER_AREA) for layer in self.maps[JPEG]]
        twins, partner = clones.regrid(self.maps[CLONE], self.partner, size)
        return Traces(np.concatenate([history, noise.noise_trace(small), twins]), partner)

    def layers(self) -> dict[str, np.ndarray]:
        """One map per trace that applies, 0..1, for people to read."""
        drawn = (
            jpeg.jpeg_layer(self.maps[JPEG]),
            noise.noise_layer(self.maps[NOISE]),
            clones.clone_layer(self.maps[CLONE]),
        )
        return {name: layer for name, layer in zip(NAMES, drawn, strict=True) if layer is not None}


def compute_traces(photo: Photo, threads: int = 1) -> Traces:
    with ThreadPoolExecutor(min(threads, 2)) as pool:  # the clones take longer than the other two together
        twins = pool.submit(clones.clone_trace, photo.stored)
        history, grain = pool.submit(jpeg.jpeg_trace, photo), pool.submit(noise.noise_trace, photo.stored)
    clone_maps, partner = twins.result()
    return Traces(np.concatenate([history.result(), grain.result(), clone_maps]), partner)
