"""Recognising the grey level at which a detector saturates."""

import numpy as np

from nucleonym.measurement.readings import row_means

_LEAST_PILE = 8  # voxels
_NEXT_LEVELS = 8
_PILE_UP = 3  # a ceiling has this many times as many voxels as each of the next grey levels
_FEWEST_LEVELS = 16  # a drawing of flat shapes has fewer, and no ceiling


def saturated_shares(voxels: np.ndarray) -> np.ndarray:
    """Return the (n,) share of each nucleus's (n, ...) voxels that are at the ceiling."""
    voxels = voxels.reshape(len(voxels), -1)
    return row_means(np.where(np.isnan(voxels), np.nan, voxels >= ceiling(voxels)))


def ceiling(voxels: np.ndarray) -> float:
    """Return the highest value of these voxels if they pile up at it, or else infinity."""
    top = np.fmax.reduce(voxels, axis=None)
    piled = np.count_nonzero(voxels == top)
    if piled < _LEAST_PILE:
        return np.inf
    counts = np.unique(voxels[voxels < top], return_counts=True)[1]
    is_piled = len(counts) >= _FEWEST_LEVELS and piled > _PILE_UP * counts[-_NEXT_LEVELS:].mean()
    return float(top) if is_piled else np.inf
