"""What a model says about a photo, before any threshold."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays lie as the photo's stored pixels do."""

    heatmap: np.ndarray
    """float32 (H, W) probabilities."""
    score: float
    layers: dict[str, np.ndarray] = field(default_factory=dict)
    partner: np.ndarray | None = None
    """float32 (h, w, 2), coarse: the x and y, in pixels, of each cell's verified twin; NaN where it has none."""
