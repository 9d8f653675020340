"""From a network's logits to a heat map and a score."""

import cv2
import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def to_heatmap(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """float32 probabilities of the given height and width."""
    return cv2.resize(sigmoid(logits), (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def peak_score(logits: np.ndarray) -> float:
    """The probability at the hottest patch, a sixteenth of the map's side, so that one stray cell decides nothing."""
    side = max(1, min(logits.shape) // 16)
    return float(sigmoid(np.float64(cv2.blur(logits, (side, side)).max())))
