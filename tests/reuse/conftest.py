import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def scene():
    """A seeded picture with detail at every scale, and a camera's grain, as uint8 RGB."""

    def scene(seed, exposure=0, size=(480, 360)):
        rng = np.random.default_rng(seed)
        layers = (rng.normal(size=(size[1] // cell, size[0] // cell, 4)) for cell in (3, 6, 12, 24, 60))
        mixed = sum(cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers)
        grain = np.random.default_rng([seed, exposure]).normal(0, 1.5, (*size[::-1], 1))
        return np.clip(128 + 16 * mixed[..., 3:] + 6 * mixed[..., :3] + grain, 0, 255).astype(np.uint8)

    return scene
