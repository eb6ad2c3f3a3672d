"""Finding the share of the nuclear stain that bleeds through into another channel."""

from typing import NamedTuple

import numpy as np

from nucleonym.measurement.readings import Readings, overall

_FEWEST_NUCLEI = 30
_FEWEST_PARTS = 10
_TOLERANCE = 0.05  # the fraction by which the share may differ between nuclei at one depth
_ROUNDS = 12
_ROUNDING = 1e-5
_LEAST_SHARE, _LEAST_SIGNIFICANCE = 0.005, 10  # the significance is in standard errors
_MOST_SCATTER = 0.9  # the median shortfall of the lower shares, in their errors; chance gives 0.67
# The least slope of the share against the stain's contrast, both as logarithms.
_LEAST_TREND = -0.25


class BleedThrough(NamedTuple):
    """The stain's light in another channel."""

    shares: np.ndarray
    """(n,) the share of the stain that shows at each nucleus.

    Two colours fade at different rates.
    """
    misfit: float
    """The typical standard error of the share in one nucleus, which a closer copy lowers."""


def find_bleed_through(read: Readings, stain: Readings, depths: np.ndarray) -> BleedThrough | None:
    """Find the stain's light in a channel whose nuclei lie at these (n,) z, if there is any.

    Bleed-through is a copy of the stain: it has the same share in every nucleus that is off, and
    none has less. A reporter in all nuclei has a level of its own in each, or else one level in
    all, which is a larger share where the stain is dim.
    """
    rows, shares, errors, contrasts = _shares(read.parts, stain.parts)
    if len(rows) < _FEWEST_NUCLEI:
        return None
    if np.ptp(shares) < _ROUNDING:  # Software made this copy: a detector adds noise of its own.
        return None
    depths = (depths - depths.mean()) / (depths.std() or 1)
    share, slope, error = _lowest_mode(shares, errors, depths[rows])
    if share < max(_LEAST_SHARE, _LEAST_SIGNIFICANCE * error):
        return None
    fitted = share * np.exp(slope * depths)
    ratios, widths = shares / fitted[rows], np.hypot(errors / fitted[rows], _TOLERANCE)
    deviations = (ratios - 1) / widths
    scatter = overall(-deviations[deviations <= 0], 0.5)
    weights = (np.abs(deviations) < 3) / widths**2 + 1e-300
    contrasts = np.log(contrasts) - np.average(np.log(contrasts), weights=weights)
    trend = (weights * contrasts) @ ratios / (weights @ contrasts**2 + 1e-300)
    is_copy = scatter < _MOST_SCATTER and trend > _LEAST_TREND
    return BleedThrough(fitted, overall(errors, 0.5) / share) if is_copy else None


def _lowest_mode(
    shares: np.ndarray, errors: np.ndarray, depths: np.ndarray
) -> tuple[float, float, float]:
    """Find the curve `share * exp(slope * depth)` on which shares gather, starting from below.

    This is mean shift with a step of Gauss and Newton. Returns the share, the slope and the share's
    standard error.
    """
    order = shares.argsort()
    weights = np.cumsum(1 / np.hypot(errors, overall(errors, 0.1))[order] ** 2)
    share, slope = shares[order][np.searchsorted(weights, weights[-1] / 4)], 0.0
    for tolerance in _TOLERANCE * np.geomspace(4, 0.5, _ROUNDS).clip(1):
        if share < _LEAST_SHARE / 2:
            return 0.0, 0.0, np.inf
        fitted = share * np.exp(slope * depths)
        misses, widths = shares / fitted - 1, np.hypot(errors / fitted, tolerance)
        weights = np.exp(-0.5 * np.square(misses / (1.5 * widths))) / widths**2 + 1e-300
        centred = depths - np.average(depths, weights=weights)
        turn = (weights * centred) @ misses / (weights @ centred**2 + 0.1 * weights.sum())
        share *= 1 + np.average(misses - turn * depths, weights=weights)
        slope = np.clip(slope + turn, -1, 1)
    return float(share), float(slope), float(share / np.sqrt(weights.sum()))


def _shares(light: np.ndarray, stain: np.ndarray) -> tuple[np.ndarray, ...]:
    """Regress the (n, k) parts of each nucleus and its shell on the stain's.

    Returns the rows for which that can be done, and their slopes, standard errors and contrasts.
    """
    is_known = np.isfinite(light + stain)
    counts = is_known.sum(axis=1)
    x, y = (np.where(is_known, values, 0) for values in (stain, light))
    x, y = (is_known * (v - (v.sum(axis=1) / counts.clip(1))[:, None]) for v in (x, y))
    squares = np.square(x).sum(axis=1)
    kept = (counts >= _FEWEST_PARTS) & (squares > 0)
    x, y, squares, counts = x[kept], y[kept], squares[kept], counts[kept]
    slopes = (x * y).sum(axis=1) / squares
    errors = np.sqrt(np.square(y - slopes[:, None] * x).sum(axis=1) / (counts - 2) / squares)
    return np.flatnonzero(kept), slopes, errors + 1e-9, np.sqrt(squares / counts)
