"""The list of traces, and their maps for one photo."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from tamperlens.errors import UsageError
from tamperlens.photo import Photo
from tamperlens.traces import clones, jpeg, noise
from tamperlens.traces.trace import Maps, Trace

TRACES = {trace.name: trace for trace in (clones.TRACE, jpeg.TRACE, noise.TRACE)}
"""The slowest first, since they start in this order."""


def traces_named(names: Sequence[str]) -> list[Trace]:
    if unknown := [name for name in names if name not in TRACES]:
        raise UsageError(f"This version of Tamperlens has no trace {unknown[0]!r}, only {', '.join(TRACES)}.")
    return [TRACES[name] for name in names]


def channels_of(names: Sequence[str]) -> list[str]:
    """Such as `noise.fine`, in the order of `TraceMaps.planes`."""
    return [f"{trace.name}.{channel}" for trace in traces_named(names) for channel in trace.channels]


def span(channels: list[str], trace: str, names: Sequence[str]) -> slice:
    """Where neighbouring channels of a trace lie among `channels`."""
    return slice(channels.index(f"{trace}.{names[0]}"), channels.index(f"{trace}.{names[-1]}") + 1)


@dataclass(frozen=True, eq=False)
class TraceMaps:
    maps: dict[str, Maps]
    """By the trace's name."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns of cells."""
        return next(layer.shape for maps in self.maps.values() for layer in maps.values())

    def planes(self) -> list[np.ndarray]:
        """One map for each channel."""
        return [maps[channel] for name, maps in self.maps.items() for channel in TRACES[name].channels]

    def window(self, rows: slice, columns: slice) -> TraceMaps:
        return TraceMaps(
            {name: {key: layer[rows, columns] for key, layer in maps.items()} for name, maps in self.maps.items()}
        )

    def shrunk_to(self, small: np.ndarray) -> TraceMaps:
        return TraceMaps({name: TRACES[name].shrink(maps, small) for name, maps in self.maps.items()})

    def layers(self) -> dict[str, np.ndarray]:
        """One map per trace that applies, 0..1, for people to read."""
        return {name: layer for name, maps in self.maps.items() if (layer := TRACES[name].layer(maps)) is not None}


def compute_traces(photo: Photo, names: Sequence[str], threads: int = 1) -> TraceMaps:
    with ThreadPoolExecutor(min(threads, 2)) as pool:  # the clones take longer than the others together
        running = {name: pool.submit(trace.compute, photo) for name, trace in TRACES.items() if name in names}
    return TraceMaps({name: running[name].result() for name in names})
