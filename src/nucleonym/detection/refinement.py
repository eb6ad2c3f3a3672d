"""Moving, turning and stretching ellipsoids until they lie on the edges of nuclei."""

import numpy as np

from nucleonym.detection.evidence import RADIUS
from nucleonym.detection.sphere import RAYS
from nucleonym.detection.surfaces import read_shells

_SHELLS = np.linspace(0.55, 1.45, 7, dtype=np.float32)
_MIDDLES = (_SHELLS[1:] + _SHELLS[:-1]) / 2 - 1
_WIDTH = 0.3
_ROUNDS = 6
_FAINT = 0.3
_STIFFNESS = 0.03
_ROUNDNESS = 0.01
_POWER = 2
_SMALLEST, _LARGEST = 0.35 * RADIUS, 2.8 * RADIUS

# A small shift and a small symmetric strain move the surface outward by a sum of these.
_PAIRS = np.triu_indices(3)
_BASIS = np.hstack([RAYS, RAYS[:, _PAIRS[0]] * RAYS[:, _PAIRS[1]] * np.float32([1, 2, 2, 1, 2, 1])])
_PRODUCTS = (_BASIS[:, :, None] * _BASIS[:, None]).reshape(len(RAYS), -1)
_STRAIN = np.array([[3, 4, 5], [4, 6, 7], [5, 7, 8]])


def refine(volume: np.ndarray, ellipsoids: np.ndarray) -> np.ndarray:
    """(n, 4, 3) ellipsoids fitted to the steepest fall along each ray, longest semi-axis first."""
    ellipsoids = ellipsoids.copy()
    for _ in range(_ROUNDS):
        values = read_shells(volume, ellipsoids, _SHELLS)
        falls = np.maximum(values[:, :-1] - values[:, 1:], 0)
        falls *= np.exp(-0.5 * (_MIDDLES / _WIDTH) ** 2)[:, None]
        weights = falls**_POWER
        total = weights.sum(axis=1) + 1e-12
        gaps = _MIDDLES @ weights / total
        strength = total ** (1 / _POWER)
        trust = strength / (strength + _FAINT * strength.mean(axis=1, keepdims=True)) / len(RAYS)
        normal = (trust @ _PRODUCTS).reshape(-1, 9, 9) + _STIFFNESS * np.eye(9, dtype=np.float32)
        step = np.linalg.solve(normal, ((trust * gaps) @ _BASIS)[..., None])[..., 0] * 1.5
        ellipsoids[:, :1] += step[:, None, :3] @ ellipsoids[:, 1:]
        ellipsoids[:, 1:] += step[:, _STRAIN] @ ellipsoids[:, 1:]
    _, radii, axes = np.linalg.svd(ellipsoids[:, 1:])
    ellipsoids[:, 1:] = radii.clip(_SMALLEST, _LARGEST)[:, :, None] * axes
    return ellipsoids
