"""Which hypotheses exclude each other, and which to keep when there is no atlas."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from nucleonym.nuclei import Nuclei

_CLOSEST = 0.52
_INSIDE = 0.9


def probabilities(hypotheses: Nuclei) -> np.ndarray:
    """Return the (n,) chance that each is a real, well centred nucleus; 0.5 without a score."""
    return np.nan_to_num(hypotheses.scores, nan=0.5).clip(0.001, 0.999)


def conflicts(hypotheses: Nuclei) -> np.ndarray:
    """Return the (pairs, 2) rows of hypotheses that claim the same nucleus, the lower row first.

    They do if one's centre is inside the other, or if they overlap far more than neighbours do.
    Nuclei without radii conflict with none.
    """
    sized = np.flatnonzero(np.isfinite(hypotheses.radii).all(axis=1))
    if len(sized) < 2:
        return np.empty((0, 2), int)
    centres, radii = hypotheses.physical[sized], hypotheses.radii[sized]
    gauges = hypotheses.axes[sized] / radii[:, :, None]
    pairs = KDTree(centres).query_pairs(2 * _CLOSEST * radii.max(), output_type="ndarray")
    offsets = centres[pairs[:, 0]] - centres[pairs[:, 1]]
    near = np.linalg.norm(offsets, axis=1) < 2 * _CLOSEST * radii[pairs, 0].max(axis=1)
    pairs, offsets = pairs[near], offsets[near]
    # The distance between the centres, over each one's radius in that direction.
    first, second = np.linalg.norm(np.einsum("xpij,xj->pxi", gauges[pairs], offsets), axis=2)
    clash = (np.minimum(first, second) < _INSIDE) | (first * second < _CLOSEST * (first + second))
    return sized[pairs[clash]]


def thin(hypotheses: Nuclei, taken: ArrayLike = (), pairs: np.ndarray | None = None) -> np.ndarray:
    """Return the sorted rows that are `taken`, or are likely and conflict with none kept.

    `pairs` are the `conflicts`, if those are known already.
    """
    chance = probabilities(hypotheses)
    rivals: list[list[int]] = [[] for _ in chance]
    for first, second in (conflicts(hypotheses) if pairs is None else pairs).tolist():
        rivals[first].append(second)
        rivals[second].append(first)
    kept = set(np.asarray(taken, int).tolist())
    for row in np.argsort(-chance, kind="stable")[: np.count_nonzero(chance >= 0.5)].tolist():
        if kept.isdisjoint(rivals[row]):
            kept.add(row)
    return np.array(sorted(kept), int)
