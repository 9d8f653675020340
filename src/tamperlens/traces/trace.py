"""What every trace declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from tamperlens.photo import Photo

Maps = Mapping[str, np.ndarray]
"""float32 (rows, columns), by the channel's name."""


@dataclass(frozen=True)
class Wording:
    """How a map is explained to a person."""

    title: str
    reading: str
    fooled_by: str
    scale: tuple[str, str] | None = None
    """What the two ends of the colour scale mean."""
    unavailable: str = "It could not be measured on this photo."


@dataclass(frozen=True)
class Trace:
    """Trained models depend on a trace's channels, so they never change. New channels make a new trace."""

    name: str
    channels: tuple[str, ...]
    """The maps that a network reads, in order."""
    compute: Callable[[Photo], Maps]
    shrink: Callable[[Maps, np.ndarray], Maps]
    """The maps for a shrunken copy of the photo, from the whole one's maps and the copy's pixels."""
    layer: Callable[[Maps], np.ndarray | None]
    """0..1, for people to read; None where the trace does not apply."""
    wording: Wording
    clue: str
    """Completes "This area stands out: …"."""
    margin: float = np.inf
    """By how much the layer's mean inside a region must exceed its mean over the photo, to count as a clue."""
