"""Penalised cubic B-splines on even knots (P-splines; Eilers and Marx 1996)."""

from functools import cache

import numpy as np

MOST_INTERVALS = 40
"""The most intervals that a posture's samples can support. A larva needs about half as many."""


def spline_basis(places: np.ndarray, intervals: int) -> np.ndarray:
    """Return the (n, intervals + 3) B-splines at places, which are clipped to between 0 and 1."""
    distances = np.abs(places.clip(0, 1)[:, None] * intervals + 1 - np.arange(intervals + 3))
    outer, inner = np.maximum(2 - distances, 0), np.maximum(1 - distances, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6


@cache
def difference_penalty(intervals: int, order: int) -> np.ndarray:
    """Return the quadratic form that sums the coefficients' squared differences of this order."""
    differences = np.diff(np.eye(intervals + 3), order, axis=0)
    return differences.T @ differences
