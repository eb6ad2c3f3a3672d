"""Cutting tubes that are really round bodies, such as nuclei, one above the other.

Neurites have necks too, but the parts between theirs are not ellipsoids.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.signal import find_peaks

from nucleonym.tubes.drift import Drift
from nucleonym.tubes.runs import bounds_of
from nucleonym.tubes.segments import Segments

# The weights of a logistic regression on masks of real nuclei. A link's features are:
# kink, how much the radius falls before the link and rises after it, in typical radii;
# overhang, the root of the share of the smaller segment that the other leaves uncovered;
# roughness, the overhang of the links beside it;
# move, how far the centre moves beyond the drift, in typical radii;
# length, that of the shorter part, in typical lengths, up to 0.7;
# gap, whether a slice is skipped.
_WEIGHTS = {"kink": 7.2, "overhang": 8.2, "roughness": -7.7, "move": 3.3, "length": 8.2, "gap": 2}
_LIKELY, _POSSIBLE = 7.0, 5.0
_SHARP_KINK, _SMOOTH = 0.25, 0.5
_STRETCHED = 1.2  # a tube's length over its radius, against that of the typical tube
_ROUGHLY, _CLOSELY = 0.1, 0.06  # how an ellipsoid fits: the rms error, as a share of its top area
_RESOLVED = 8  # levels in two bodies, from which the neck between them must show as a narrowing
_LAGS_PER_TUBE = 10
_WAIST = 0.75  # its area at most, as a share of the widest on either side


def split_at_necks(segments: Segments, drift: Drift, chains: np.ndarray) -> np.ndarray:
    """Return `chains` renumbered, with a cut at each neck between ellipsoids.

    If most of the stack is ellipsoids, any neck counts. Otherwise it must be sharp, with an
    ellipsoid on each side.
    """
    depth = len(segments.counts)
    keys = chains * np.int64(depth) + segments.levels
    keys, rows, sections, fragments = np.unique(keys, True, True, True)
    whole = np.flatnonzero(fragments == 1)
    rows = rows[whole]
    firsts = np.diff(chains[rows], prepend=-1) != 0
    if firsts.all():
        return chains
    features, lag = _neck_features(segments, drift, rows, firsts)
    scores = np.nan_to_num(sum(weight * features[name] for name, weight in _WEIGHTS.items()))
    # Rows of different tubes are set apart, so that they do not suppress each other.
    spaced = np.arange(len(rows)) + lag * firsts.cumsum()
    scores_apart = np.bincount(spaced, scores + 1e-12 * spaced)
    peaks = ndimage.maximum_filter1d(scores_apart, 2 * lag + 1) == scores_apart
    likely = peaks[spaced] & (scores > _LIKELY) & (features["stretch"].to_numpy() > _STRETCHED)
    sharp = peaks[spaced] & (scores > _POSSIBLE) & (features["kink"].to_numpy() > _SHARP_KINK)
    sharp &= features["roughness"].to_numpy() < _SMOOTH

    starts = np.flatnonzero(firsts | likely | sharp)
    lengths = np.diff(starts, append=len(rows))
    errors = _ellipsoid_errors(segments.levels[rows], segments.areas[rows], starts, depth)
    necks = likely & (lengths[errors < _ROUGHLY].sum() > lengths[lengths > 2].sum() / 2)
    exact = (errors < _CLOSELY) & (lengths > 3)
    necks[starts] |= sharp[starts] & exact & np.roll(exact, 1)
    necks &= _narrows(segments.radii[rows], firsts | necks)
    cuts = np.diff(keys // depth, prepend=-1) != 0
    cuts[whole[necks]] = True
    return (cuts.cumsum() - 1)[sections]


def split_at_waists(segments: Segments, chains: np.ndarray) -> np.ndarray:
    """Return `chains` renumbered, with a cut where a tube narrows far and widens again.

    This is for dots from a raw image, whose outlines are too rough to fit ellipsoids to.
    """
    rows = np.argsort(chains, kind="stable")
    bounds = bounds_of(np.bincount(chains))
    cuts = np.diff(chains[rows], prepend=-1) != 0
    levels = segments.levels[rows]
    for start, stop in pairwise(bounds):
        if stop - start > 4:
            own, section = np.unique(levels[start:stop], return_inverse=True)
            areas = np.bincount(section, segments.areas[rows[start:stop]])
            smooth = ndimage.gaussian_filter1d(areas, 1, mode="nearest")
            waists = own[find_peaks(-np.log(smooth), prominence=-np.log(_WAIST))[0]]
            cuts[start + np.searchsorted(levels[start:stop], waists)] = True
    return (cuts.cumsum() - 1)[np.argsort(rows)]


def _narrows(radii: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Return whether the tube narrows at each part's first row, or is too short there to tell.

    An outline that only slips sideways from one slice to the next scores like a neck too.
    """
    starts = np.flatnonzero(firsts)
    widest, lengths = np.maximum.reduceat(radii, starts), np.diff(starts, append=len(radii))
    neck = np.minimum(radii[starts], radii[starts - 1])
    narrows = np.zeros(len(radii), bool)
    narrows[starts] = neck < np.minimum(widest, np.roll(widest, 1))
    narrows[starts] |= lengths + np.roll(lengths, 1) < _RESOLVED
    return narrows


def _neck_features(
    segments: Segments, drift: Drift, rows: np.ndarray, firsts: np.ndarray
) -> tuple[pd.DataFrame, int]:
    """Return the signs of a neck just before each of `rows`, and the lag of their slopes.

    The rows run along one tube after another, and `firsts` marks the first of each. Features are
    NaN there, and where the edge of the field spoils the outline.
    """
    before, levels = np.roll(rows, 1), segments.levels[rows]
    steps = np.where(firsts, np.nan, levels - np.roll(levels, 1))
    offsets = drift.shifts(segments).cumsum()[levels]
    shifts = offsets - np.roll(offsets, 1)
    moves = np.abs(segments.positions[rows] - segments.positions[before] - shifts) / steps
    smaller = np.minimum(segments.areas[before], segments.areas[rows])
    uncovered = 1 - segments.shared_area(before, rows, shifts) / smaller
    overhang = pd.Series(np.sqrt(uncovered.clip(0))).mask(firsts)
    beside = pd.concat([overhang.shift(1), overhang.shift(-1)], axis=1).fillna(overhang.median())

    radii = pd.Series(segments.radii[rows]).groupby(firsts.cumsum())
    lengths, passed = radii.transform("size"), radii.cumcount()
    radius, length = radii.transform("max")[lengths > 1].median(), lengths[lengths > 1].median()
    slenderness = lengths / radii.transform("max")
    lag = max(1, int(length // _LAGS_PER_TUBE))
    cropped = ndimage.maximum_filter1d(segments.cropped[rows], 2 * lag + 2)
    features = {
        "kink": -(radii.diff(-lag) + radii.diff(lag).shift(1)).fillna(0) / radius,
        "overhang": overhang,
        "roughness": beside.mean(axis=1),
        "move": moves / radius,
        "length": np.minimum(np.minimum(passed, lengths - passed) / length, 0.7),
        "gap": steps > 1,
        "stretch": slenderness / slenderness[firsts & (lengths > 1)].median(),
    }
    table = pd.DataFrame(features, dtype=float)
    table[cropped | firsts] = np.nan
    return table, lag


def _ellipsoid_errors(
    levels: np.ndarray, areas: np.ndarray, starts: np.ndarray, depth: int
) -> np.ndarray:
    """Return the rms error of a parabola through each part's areas; inf if it does not close."""
    lengths = np.diff(starts, append=len(levels))
    part = np.repeat(np.arange(len(starts)), lengths)
    first, last = levels[starts], levels[starts + lengths - 1]
    # From -1 to 1 between the levels just outside the part.
    z = (2 * levels - (first + last)[part]) / (last - first + 2)[part]
    areas = areas / np.maximum.reduceat(areas, starts)[part]
    powers = np.vander(z, 5, increasing=True)
    normal = np.add.reduceat(powers, starts)[:, np.add.outer(range(3), range(3))]
    moments = np.add.reduceat(powers[:, :3] * areas[:, None], starts)
    fits = np.linalg.solve(normal + 1e-9 * np.eye(3), moments[..., None])[..., 0]
    errors = (np.add.reduceat(areas**2, starts) - (fits * moments).sum(axis=1)) / lengths
    closed = np.array([fits @ [1, -1, 1], fits @ [1, 1, 1]]) < 0.35
    cut_off = np.array([first == 0, last == depth - 1])
    ends = (closed | cut_off).all(axis=0) & closed.any(axis=0)
    return np.where(ends & (lengths > 2) & (fits[:, 2] < -0.4), np.sqrt(errors.clip(0)), np.inf)
