"""What a model says about a photo, before any threshold."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tamperlens.results import Finding


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays are upright. All but `heatmap` are coarser than the photo, and cover it."""

    heatmap: np.ndarray
    """float32 (H, W) probabilities."""
    confidence: np.ndarray
    """Logits, smoothed so that one stray cell decides nothing. Their peak scores a region, or the photo."""
    layers: dict[str, np.ndarray] = field(default_factory=dict)
    partner: np.ndarray | None = None
    """float32 (h, w, 2): the x and y, in pixels, of the verified match of each 8×8 cell; NaN where it has none."""
    findings: tuple[Finding, ...] = ()
    """Those that no score stands behind, such as a repeated panel."""
    notes: tuple[str, ...] = ()

    @property
    def score(self) -> float:
        return to_score(self.confidence.max())


def sigmoid(logits: ArrayLike) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(np.asarray(logits) / 2)


def to_score(logit: float) -> float:
    return float(sigmoid(np.float64(logit)))


def to_heatmap(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """float32 probabilities of the given height and width."""
    return cv2.resize(sigmoid(logits), (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)
