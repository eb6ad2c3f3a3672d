"""Whether an ellipsoid holds anything like the nuclei around it.

The fitter judges shape alone, so a faint smudge or the gap between neighbours can score well. An
atlas that expects a cell there would then name it, and a lost cell would read as present.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from nucleonym.detection.interpolation import read_points
from nucleonym.detection.sphere import directions
from nucleonym.detection.windows import Window

# Multiples of the way to the surface: two in the chromatin, clear of a nucleolus, and one outside.
_SHELLS = np.array([0.55, 0.75, 1.3], np.float32)[:, None, None] * directions(48)
_NEIGHBOURS = 16
# The least brightness, relative contrast and radius, as shares of the neighbours' medians.
_LEAST = np.array([0.2, 0.25, 0.5])
# A nucleus is in doubt below this share of its neighbours' brightness, which even intestinal nuclei
# exceed.
_FAINT, _IF_FAINT = 0.28, 0.1
# Both thresholds on brightness are for a stain, in which the dimmest tenth of the sure nuclei reach
# this share of their neighbours'. Under a marker that varies more, they are lowered in step.
_DIM_QUANTILE, _EVEN = 0.1, 0.58
_DOUBT = 2
_SAMPLED = 300
# A cluster of unusual nuclei raises the threshold to at most this multiple of the whole image's.
_HIGHEST_BAR = 1.5
# The least contrast, in standard deviations of one voxel's noise.
_ABOVE_NOISE = 0.5


def probability(
    log_odds: np.ndarray, own: np.ndarray, sure: np.ndarray, noise: float
) -> np.ndarray:
    """Return the (n,) probability of the fitter's `log_odds`, lowered for faint ellipsoids.

    An ellipsoid keeps its probability only if it stands out as sure nuclei do. `own` and `sure` are
    the `appearances` of the ellipsoids and of those nuclei.
    """
    (places, looks), (their_places, theirs) = own.swapaxes(0, 1), sure.swapaxes(0, 1)
    above_noise = looks[:, 0] * looks[:, 1] > _ABOVE_NOISE * noise
    if not len(sure):
        return above_noise * expit(log_odds)
    tree, ranks = KDTree(their_places), np.arange(min(_NEIGHBOURS, len(sure))) + 1

    def nearby(places: np.ndarray) -> np.ndarray:
        return np.median(theirs[tree.query(places, ranks)[1]], axis=1)

    some = slice(None, None, len(sure) // _SAMPLED + 1)
    dim = np.quantile(theirs[some, 0] / nearby(their_places[some])[:, 0], _DIM_QUANTILE)
    unevenness = max(np.log(dim) / np.log(_EVEN), 1)
    shares = looks / np.minimum(nearby(places), _HIGHEST_BAR * np.median(theirs, axis=0))
    present = above_noise & (shares > _LEAST ** np.array([unevenness, 1, 1])).all(axis=1)
    highest = np.where(shares[:, 0] < _FAINT**unevenness, _IF_FAINT, 1)
    # An ellipsoid that passes only the lowered thresholds needs a clearer shape, the fainter it is.
    faintness = np.log(looks[:, 0] / (_FAINT * np.median(theirs[:, 0]))).clip(max=0)
    doubt = _DOUBT * min(unevenness - 1, 1) * faintness
    return present * np.minimum(expit(log_odds + doubt), highest)


def appearances(window: Window, ellipsoids: np.ndarray) -> np.ndarray:
    """Return (n, 2, 3): each ellipsoid's centre on the working grid, and how it looks.

    That is its brightness, the share of it that is lost across its surface, and its mean radius.
    """
    values = read_points(window.volume, window.inward(ellipsoids), _SHELLS.reshape(-1, 3))
    inside, outside = np.split(values, [2 * _SHELLS.shape[1]], axis=1)
    brightness = np.median(inside, axis=1).clip(1e-6)
    radius = np.cbrt(np.abs(np.linalg.det(ellipsoids[:, 1:])))
    looks = np.column_stack([brightness, 1 - np.median(outside, axis=1) / brightness, radius])
    return np.stack([ellipsoids[:, 0], looks], axis=1)
