"""Masks that are only the top or the bottom of a nucleus, which a segmenter split off.

Segmenters that join the masks of single slices leave such caps. A cap is thin, and it is widest
where it lies flat on the rest of its nucleus. Whole nuclei that touch do so where they are narrow.
"""

import numpy as np

from nucleonym.masks import RunLengths

# The least height of a usual nucleus; in coarser stacks whole ones look like caps.
_FEWEST_SLICES = 4
_THICKEST, _TALLEST = 0.55, 1.6  # heights of a cap and of a cap with the rest, in usual nuclei
_LARGEST = 0.75  # the greatest volume of a cap, as a share of that of the rest
# The area of contact, as a share of the cap's widest slice and of the slice that it lies on.
_CONTACT, _COVERED = 0.87, 0.25


def find_caps(labels: np.ndarray, runs: RunLengths) -> np.ndarray:
    """Return (n,) whether each of the (z, y, x) masks, which have these runs, is a cap."""
    plane, volumes = labels[0].size, runs.volumes
    firsts, lasts = (
        runs.starts[runs.bounds[:-1]] // plane,
        runs.starts[runs.bounds[1:] - 1] // plane,
    )
    heights, caps = lasts - firsts + 1, np.zeros(len(volumes), bool)
    weights = volumes.clip(max=np.quantile(volumes, 0.9))
    usual = np.quantile(heights, 0.75, weights=weights, method="inverted_cdf")
    if usual < _FEWEST_SLICES:
        return caps
    for row in np.flatnonzero(heights <= _THICKEST * usual):
        voxels = runs.voxels(row)
        widest = np.bincount(voxels // plane).max()
        for face, beyond in [(firsts[row], firsts[row] - 1), (lasts[row], lasts[row] + 1)]:
            if not 0 <= beyond < len(labels):
                continue
            y, x = np.unravel_index(voxels[voxels // plane == face] % plane, labels.shape[1:])
            touched = labels[beyond, y, x]
            ids, areas = np.unique(touched[touched != 0], return_counts=True)
            if areas.max(initial=0) < _CONTACT * widest:
                continue
            rest = int(np.searchsorted(runs.ids, ids[areas.argmax()]))
            caps[row] |= (
                areas.max() >= _COVERED * np.count_nonzero(runs.voxels(rest) // plane == beyond)
                and volumes[row] < _LARGEST * volumes[rest]
                and max(lasts[[row, rest]]) - min(firsts[[row, rest]]) < _TALLEST * usual
            )
    return caps
