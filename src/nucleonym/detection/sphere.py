"""Directions in space."""

import numpy as np


def directions(count: int) -> np.ndarray:
    """Return (count, 3) even unit vectors: a spiral over a hemisphere, then its opposites."""
    steps = np.arange(count // 2)
    height, turn = 1 - (2 * steps + 1) / count, steps * np.pi * (3 - np.sqrt(5))
    width = np.sqrt(1 - height**2)
    half = np.stack([height, width * np.cos(turn), width * np.sin(turn)], axis=1)
    return np.concatenate([half, -half]).astype(np.float32)
