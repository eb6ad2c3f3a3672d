"""The activity of each track: the relative change of its indicator, corrected for bleaching."""

import numpy as np

from nucleonym.measurement.readings import overall, quantile
from nucleonym.recordings.slips import find_slips

_RESTING, _ACTIVE = 0.1, 0.9  # quantiles of a trace
# A baseline counts as at least this many times the trace's noise, and this share of the level
# that a typical track reaches.
_NOISE_MULTIPLE, _LEAST_BASELINE = 2.0, 0.03
_FAINTEST_MARKER = 0.1  # a share of the track's median; a ratio to less than this is mostly noise

_STRETCHES = 16
_EARLY = 0.25  # share of the recording in which quick bleaching falls to 1/e
_STEADIEST = 0.01  # the least scatter of a track about the common curve, as a logarithm
_ROUNDS = 12


def relative_change(
    indicator: np.ndarray,
    marker: np.ndarray | None,
    times: np.ndarray,
    confidence: np.ndarray | None = None,
) -> np.ndarray:
    """Return (R - R0) / R0 for (K, T) levels at (T,) times, with NaN where a level is unknown.

    R is the indicator over the marker, or the indicator alone, freed of the bleaching that all
    tracks share. R0 is a track's level at rest. Given the (K, T) `confidence` of the points, those
    that seem to be another nucleus are unknown too.
    """
    if len(times) < 2 or not len(indicator):
        return 0 * indicator
    ratio, steepest = indicator, np.zeros(len(times) - 1)
    if marker is not None:
        is_lit = marker > _FAINTEST_MARKER * quantile(marker, 0.5).clip(0)[:, None]
        ratio = indicator / np.where(is_lit, marker, np.nan)
        steepest = -np.diff(_bleaching(marker, times)).clip(max=0)
    if confidence is not None:
        is_slip = find_slips(ratio, _NOISE_MULTIPLE * _noise(ratio), marker, confidence)
        ratio = np.where(is_slip, np.nan, ratio)
    # An indicator never gains by bleaching, so a steeper rise than the marker explains is activity.
    steps = np.minimum(np.diff(_bleaching(ratio, times)), steepest)
    ratio = ratio / np.exp(np.append(0, steps.cumsum()))
    resting, active = quantile(ratio, np.array([[_RESTING], [_ACTIVE]]))
    noise = _noise(ratio)
    # Noise puts the low quantile below the level at rest, so that is the median of what is near.
    is_quiet = ratio <= (resting + 2 * _NOISE_MULTIPLE * noise)[:, None]
    baseline = quantile(np.where(is_quiet, ratio, np.nan), 0.5)
    least = np.maximum(_NOISE_MULTIPLE * noise, _LEAST_BASELINE * overall(active, 0.5))
    return (ratio - baseline[:, None]) / np.maximum(baseline, least.clip(1e-30))[:, None]


def _noise(levels: np.ndarray) -> np.ndarray:
    """Return (K,) the median step of (K, T) levels, which is about the deviation of their noise."""
    return np.nan_to_num(quantile(np.abs(np.diff(levels)), 0.5))


def _bleaching(levels: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (T,) the logarithm of the smooth curve that the (K, T) levels share while at rest.

    Each track counts by how steadily it follows that curve. So tracks that are active, even for
    most of the recording, do not bend it, and no track's own slow change is taken away.
    """
    stretches = np.array_split(np.arange(len(times)), min(_STRETCHES, len(times)))
    medians = np.column_stack([quantile(levels[:, each], 0.5) for each in stretches])
    logs = np.log(np.where(medians > _NOISE_MULTIPLE * _noise(levels)[:, None], medians, np.nan))
    logs = logs[np.isfinite(logs).sum(axis=1) > 1]
    if not len(logs):
        return np.zeros(len(times))
    elapsed = (times - times[0]) / (times[-1] - times[0])
    shapes = np.column_stack([elapsed, np.exp(-elapsed / _EARLY)])
    design = np.array([shapes[each].mean(axis=0) for each in stretches])
    curve = np.append(0, np.nan_to_num(quantile(np.diff(logs).T, 0.5)).cumsum())
    for _ in range(_ROUNDS):
        errors = logs - curve - quantile(logs - curve, 0.5)[:, None]
        scatter = quantile(np.abs(errors), 0.5)[:, None] + _STEADIEST
        weights = np.nan_to_num(1 / (scatter**2 + errors**2))
        # Taking off each track's weighted mean leaves its own level free.
        centred = design - (weights @ design / weights.sum(axis=1, keepdims=True))[:, None]
        normal = np.einsum("kb,kbi,kbj->ij", weights, centred, centred)
        moments = np.einsum("kb,kbi->i", weights * np.nan_to_num(logs), centred)
        coefficients = np.linalg.lstsq(normal, moments)[0]
        curve = design @ coefficients
    return shapes @ coefficients
