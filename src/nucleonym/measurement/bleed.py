"""Finding the share of the nuclear stain that bleeds through into another channel."""

import numpy as np

from nucleonym.measurement.readings import Readings, overall

_FEWEST_NUCLEI = 30
_FEWEST_PARTS = 10
_TOLERANCE = 0.05  # by which the share may differ between nuclei, as it does with their depth
_ROUNDS = 10
_ROUNDING = 1e-5
_LEAST_SHARE, _LEAST_SIGNIFICANCE = 0.005, 10  # the latter in standard errors
_MOST_SCATTER = 0.9  # the median shortfall of the lower shares, in their errors; chance gives 0.67
_LEAST_TREND = -0.25  # of the share with the stain's contrast, both as logarithms


def find_bleed_through(read: Readings, stain: Readings) -> float:
    """Return the share of the stain's grey levels that shows in a channel, or else 0.

    Bleed-through is a copy of the stain: it has the same share in every nucleus that is off, and
    none has less. A reporter in all nuclei has a level of its own in each, or else one level in
    all, which is a larger share where the stain is dim.
    """
    shares, errors, contrasts = _shares(read.parts, stain.parts)
    if len(shares) < _FEWEST_NUCLEI:
        return 0.0
    if np.ptp(shares) < _ROUNDING:  # Software made this copy: a detector adds noise of its own.
        return 0.0
    share, error = _lowest_mode(shares, errors)
    if share < max(_LEAST_SHARE, _LEAST_SIGNIFICANCE * error):
        return 0.0
    widths = np.hypot(errors, _TOLERANCE * share)
    deviations = (shares - share) / widths
    scatter = overall(-deviations[deviations <= 0], 0.5)
    weights = (np.abs(deviations) < 3) / widths**2 + 1e-300
    contrasts = np.log(contrasts) - np.average(np.log(contrasts), weights=weights)
    trend = (weights * contrasts) @ (shares / share) / (weights @ contrasts**2 + 1e-300)
    return share if scatter < _MOST_SCATTER and trend > _LEAST_TREND else 0.0


def _lowest_mode(shares: np.ndarray, errors: np.ndarray) -> tuple[float, float]:
    """Return where the shares gather and its standard error, by mean shift from their low end."""
    order = shares.argsort()
    weights = np.cumsum(1 / np.hypot(errors, overall(errors, 0.1))[order] ** 2)
    share = shares[order][np.searchsorted(weights, weights[-1] / 4)]
    for _ in range(_ROUNDS):
        widths = np.hypot(errors, _TOLERANCE * share)
        weights = np.exp(-0.5 * np.square((shares - share) / (1.5 * widths))) / widths**2 + 1e-300
        share = weights @ shares / weights.sum()
    return float(share), float(1 / np.sqrt(weights.sum()))


def _shares(light: np.ndarray, stain: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress the (n, k) parts of each nucleus and its shell on the stain's.

    Returns the slopes, their standard errors and the stain's contrast, where there are any.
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
    return slopes, errors + 1e-9, np.sqrt(squares / counts)
