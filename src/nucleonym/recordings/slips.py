"""The points at which a track has slipped onto another nucleus, as its levels show."""

import numpy as np
from scipy import ndimage

from nucleonym.measurement.readings import overall, quantile, row_means

_BRIEF_EVENTS = 0.01  # the share of points that may truly leap; a likelier slip explains one better
_LEAP = 1.2  # the least factor by which a level that does not belong differs
_LEAST_LEFT = 0.25  # the share of a true peak that is still there one volume later
_PASSES = 3
# A marker is compared with the median of so many points, and may be off by so many median errors,
# which are three standard deviations.
_MARKER_POINTS, _MARKER_ERRORS = 301, 4.5


def find_slips(
    ratio: np.ndarray, margins: np.ndarray, marker: np.ndarray | None, confidence: np.ndarray
) -> np.ndarray:
    """Return (K, T) whether each point is in some doubt, and has levels unlike its track's.

    `ratio` is the indicator over any `marker`, and `margins` are what noise does to it, (K,).
    """
    # Tracks that are sure of themselves slip too, the more so where most tracks are in doubt.
    usual = row_means(1 - confidence)
    usual = np.maximum(usual, overall(usual, 0.5))[:, None]
    is_doubted = (confidence < 1) & (np.maximum(1 - confidence, usual) > _BRIEF_EVENTS)
    slips = np.zeros(ratio.shape, bool)
    if marker is not None:
        slips = is_doubted & _is_unlike(np.where(np.isfinite(ratio), marker, np.nan))
    for trace, margin, doubted, found in zip(ratio, margins, is_doubted, slips, strict=True):
        for _ in range(_PASSES):  # One slip may hide the next.
            known = np.flatnonzero(np.isfinite(trace) & ~found)
            if len(known) > 3:
                found[known] = doubted[known] & _leaps(trace[known], margin)
    return slips


def _is_unlike(marker: np.ndarray) -> np.ndarray:
    """Return (K, T) whether a marker is far off its track's recent share of the volume's light."""
    errors = np.log(marker / quantile(marker.T, 0.5))
    for own in errors:
        known = np.isfinite(own)
        size = min(_MARKER_POINTS, known.sum() | 1)
        own[known] -= ndimage.median_filter(own[known], size, mode="reflect")
    errors = np.abs(errors)
    return errors > np.fmax(_MARKER_ERRORS * overall(quantile(errors, 0.5), 0.5), np.log(_LEAP))


def _leaps(values: np.ndarray, margin: float) -> np.ndarray:
    """Return whether each value lies beyond both the median of the three before it and after it.

    So a step does not count. Nor does a peak from which the next two values decay.
    """
    padded = np.concatenate([values[3:0:-1], values, values[-2:-5:-1]])
    first, second, third = padded[:-2], padded[1:-1], padded[2:]
    medians = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    before, after = medians[:-4], medians[4:]
    next_one, next_but_one = padded[4:-2], padded[5:-1]
    decays = (next_one - before > _LEAST_LEFT * (values - before)) & (next_one < values)
    decays &= next_but_one < next_one + margin
    is_high = ~decays & (values > np.maximum(before, after) * _LEAP + margin)
    return is_high | (values < np.minimum(before, after) / _LEAP - margin)
