"""Runs the fusion head on one picture of moderate size."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tamperlens.runtime.fusion.inputs import head_inputs
from tamperlens.runtime.session import open_session
from tamperlens.traces.maps import Traces


class Opinion(NamedTuple):
    """Both maps cover the picture as padded to whole cells."""

    logits: np.ndarray
    """One per 2×2 pixels."""
    evidence: np.ndarray
    """One per cell."""


class HeadRunner:
    def __init__(self, graph: Path, threads: int, device: str) -> None:
        self._session = open_session(graph, threads, device)
        width = next(given.shape[-1] for given in self._session.get_inputs() if given.name == "features")
        self._no_features = np.zeros((16, 16, width), np.int8)

    def __call__(self, pixels: np.ndarray, traces: Traces, features: np.ndarray | None = None) -> Opinion:
        """Without the backbone's `features`, it judges by the traces and the grain alone."""
        inputs = head_inputs(pixels, traces, self._no_features if features is None else features)
        logits, evidence = self._session.run(None, {name: array[None] for name, array in inputs.items()})
        return Opinion(logits[0, 0], evidence[0, 0])
