"""Telling masks from grey levels, which their files do not."""

import numpy as np

_PLANES = 5
_FEWEST_IDS = 10
_FLAT, _COMPACT = 0.6, 0.95


def holds_masks(volume: np.ndarray) -> bool:
    """Whether a z, y, x array plainly holds masks: flat patches, each with a number of its own.

    A thresholded or drawn image is flat too, but its values recur in several places.
    """
    if volume.dtype.kind not in "iu":
        return False
    compact: list[bool] = []
    for z in np.unique(np.linspace(0, len(volume) - 1, _PLANES + 2)[1:-1].astype(int)):
        plane = np.asarray(volume[z])
        inside = plane != 0
        if (inside[:, 1:] & (plane[:, 1:] == plane[:, :-1])).sum() < _FLAT * inside.sum():
            return False
        _, patch, areas = np.unique(plane[inside], return_inverse=True, return_counts=True)
        variances = sum(
            np.bincount(patch, place**2) / areas - (np.bincount(patch, place) / areas) ** 2
            for place in np.nonzero(inside)
        )
        compact.extend(variances < areas)  # a disc's variance is a sixth of its area
    return len(compact) >= _FEWEST_IDS and bool(np.mean(compact) >= _COMPACT)
