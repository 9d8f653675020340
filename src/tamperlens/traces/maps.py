"""All three traces of one photo, stacked as the default model reads them."""

from dataclasses import dataclass

import numpy as np

from tamperlens.photo import Photo
from tamperlens.traces import clones, jpeg, noise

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

    def window(self, rows: slice, columns: slice) -> "Traces":
        corner = np.float32([columns.start, rows.start])[:, None, None]
        return Traces(self.maps[:, rows, columns], self.partner[:, rows, columns] - corner)


def compute_traces(photo: Photo) -> Traces:
    clone_maps, partner = clones.clone_trace(photo.stored)
    return Traces(np.concatenate([jpeg.jpeg_trace(photo), noise.noise_trace(photo.stored), clone_maps]), partner)
