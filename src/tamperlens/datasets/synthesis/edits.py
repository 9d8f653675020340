"""The edits. Each takes the host, a way to get a donor scene, and a generator.

Each returns new pixels for the whole frame and their float32 opacity; only where that is above 0 does the host change.
"""

from collections.abc import Callable

import numpy as np

from tamperlens.datasets.synthesis import fills, pastes, retouches
from tamperlens.datasets.synthesis.brushes import Donors, Layer
from tamperlens.datasets.synthesis.sources import Scene

EDITS: dict[str, Callable[[Scene, Donors, np.random.Generator], Layer]] = {
    "splice": pastes.splice,
    "soft-splice": pastes.soft_splice,
    "copy-move": pastes.copy_move,
    "blended-copy": pastes.blended_copy,
    "stamp": pastes.stamp,
    "removal": fills.removal,
    "patch-fill": fills.patch_fill,
    "inpaint": fills.inpaint,
    "repaint": fills.repaint,
    "regenerate": fills.regenerate,
    "redraw": fills.redraw,
    "retouch": retouches.retouch,
    "recolour": retouches.recolour,
    "brush": retouches.brush,
    "text": retouches.add_text,
}
