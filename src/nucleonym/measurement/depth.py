"""How light fades with depth in one animal, going by its nuclear stain."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

_FEWEST_NUCLEI = 30
_NEARBY = 30
_ROUNDS = 8


class Fading(NamedTuple):
    """An exponential change of brightness with z."""

    brightness: np.ndarray
    """(n,) the relative brightness at each nucleus's depth, which is 1 at the middle depth."""
    loss: float
    """The share of the light that is lost from the lowest z to the highest."""


def find_fading(places: np.ndarray, volumes: np.ndarray, levels: np.ndarray) -> Fading:
    """Fit the fading to the stain's (n,) levels in nuclei at (n, 3) physical places.

    Cell types differ in brightness, and lie at different depths. So each nucleus is compared only
    with those above and below it, and its volume is a covariate: the same DNA is dimmer in a
    larger nucleus.
    """
    known = (levels > 0) & (volumes > 0)
    if known.sum() < _FEWEST_NUCLEI:
        return Fading(np.ones(len(places)), 0.0)
    depths = places[:, 0]
    columns = np.column_stack([depths[known], np.log(volumes[known]), np.log(levels[known])])
    column_mates = KDTree(places[known, 1:]).query(places[known, 1:], _NEARBY)[1]
    columns -= columns[column_mates].mean(axis=1)
    slope = _robust_slopes(columns[:, :-1], columns[:, -1])[0]
    brightness = np.exp(slope * (depths - np.median(depths[known])))
    return Fading(brightness, float(1 - np.exp(slope * np.ptp(depths[known]))))


def _robust_slopes(predictors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the slopes of Huber's regression through the origin, by reweighted least squares."""
    weights = np.ones(len(values))
    for _ in range(_ROUNDS):
        slopes = np.linalg.lstsq(predictors * weights[:, None], values * weights)[0]
        errors = np.abs(values - predictors @ slopes) + 1e-12
        weights = np.sqrt(np.minimum(1, 2 * np.median(errors) / errors))
    return slopes
