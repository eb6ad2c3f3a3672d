"""How much the image around an ellipsoid looks like one whole nucleus."""

import numpy as np

from nucleonym.detection.surfaces import read_shells


def score(volume: np.ndarray, noise: float, ellipsoids: np.ndarray) -> np.ndarray:
    """(n,) from 0 to 1."""
    values = read_shells(volume, ellipsoids, np.float32([0.7, 1.2]))
    falls = values[:, 0] - values[:, 1]
    level = values[:, 0].mean(axis=1, keepdims=True)
    fit = (falls / (np.abs(falls) + 0.25 * np.abs(level) + 0.02 + noise)).mean(axis=1)
    return 1 / (1 + np.exp(-20 * (fit - 0.36)))
