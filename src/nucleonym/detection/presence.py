"""Whether an ellipsoid holds anything like the nuclei around it.

The fitter judges shape alone, so a faint smudge or the gap between neighbours can score well. An
atlas that expects a cell there would then name it, and a lost cell would read as present.
"""

import numpy as np
from scipy.spatial import KDTree

from nucleonym.detection.interpolation import read_points
from nucleonym.detection.sphere import directions

# Multiples of the way to the surface: two in the chromatin, clear of a nucleolus, and one outside.
_SHELLS = np.array([0.55, 0.75, 1.3], np.float32)[:, None, None] * directions(48)
_NEIGHBOURS = 16
# The least brightness, relative contrast and radius, as shares of the neighbours' medians.
_LEAST = np.array([0.2, 0.25, 0.5])
# Below this share of their brightness, which even intestinal nuclei exceed, one is in doubt.
_FAINT, _IF_FAINT = 0.28, 0.1
# A cluster of unusual nuclei raises the bar to at most this multiple of the whole image's.
_HIGHEST_BAR = 1.5
# The least contrast, in standard deviations of one voxel's noise.
_ABOVE_NOISE = 0.5


def highest_probability(
    volume: np.ndarray, noise: float, ellipsoids: np.ndarray, nuclei: np.ndarray
) -> np.ndarray:
    """(n,) 1 if an ellipsoid stands out from the noise as the `nuclei` nearby do, down to 0."""
    own = _appearance(volume, ellipsoids)
    above_noise = own[:, 0] * own[:, 1] > _ABOVE_NOISE * noise
    if not len(nuclei):
        return above_noise.astype(float)
    theirs = _appearance(volume, nuclei)
    ranks = np.arange(min(_NEIGHBOURS, len(nuclei))) + 1
    nearby = np.median(theirs[KDTree(nuclei[:, 0]).query(ellipsoids[:, 0], ranks)[1]], axis=1)
    usual = np.minimum(nearby, _HIGHEST_BAR * np.median(theirs, axis=0))
    present = above_noise & (own > _LEAST * usual).all(axis=1)
    return present * np.where(own[:, 0] < _FAINT * usual[:, 0], _IF_FAINT, 1)


def _appearance(volume: np.ndarray, ellipsoids: np.ndarray) -> np.ndarray:
    """(n, 3) brightness, the share of it that is lost across the surface, and mean radius."""
    values = read_points(volume, ellipsoids, _SHELLS.reshape(-1, 3))
    inside, outside = np.split(values, [2 * _SHELLS.shape[1]], axis=1)
    brightness = np.median(inside, axis=1).clip(1e-6)
    radius = np.cbrt(np.abs(np.linalg.det(ellipsoids[:, 1:])))
    return np.column_stack([brightness, 1 - np.median(outside, axis=1) / brightness, radius])
