"""Directions in space."""

import numpy as np


def _spiral(count: int) -> np.ndarray:
    """A Fibonacci spiral over one hemisphere, followed by its opposites."""
    steps = np.arange(count // 2)
    height, turn = 1 - (2 * steps + 1) / count, steps * np.pi * (3 - np.sqrt(5))
    width = np.sqrt(1 - height**2)
    half = np.stack([height, width * np.cos(turn), width * np.sin(turn)], axis=1)
    return np.concatenate([half, -half]).astype(np.float32)


RAYS = _spiral(64)
"""(64, 3) evenly spread unit vectors; ray k + 32 is opposite to ray k."""
