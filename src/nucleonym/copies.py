"""Recognising the same nuclei again by their arrangement, which no two animals share.

Recognition works in any order, place, rotation and unit, in a mirror, and after rounding or a few
edits.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

_LANDMARKS = 48
_NEIGHBOURS = 8
_TOLERANCE = 0.15  # the error allowed between two landmarks, in nearest-neighbour distances
_FEWEST_SHARED = 8
_SHARE_OF_A_COPY = 0.5
# Only specimens with a few near-equal neighbourhoods are compared, so that thousands stay quick.
_NEAR_EQUAL, _FEWEST_NEAR_EQUAL, _LANDMARKS_SEARCHED = 0.035, 3, 24


def arrangement(centres: np.ndarray) -> np.ndarray:
    """Return a summary of (n, 3) physical centres that is small enough to store: (at most 48, 11).

    Its rows are the most isolated nuclei, each with its centre and the distances to its eight
    nearest neighbours, in units of the median nearest-neighbour distance. Too few nuclei give none.
    """
    centres = np.unique(centres[np.isfinite(centres).all(axis=1)], axis=0)
    if len(centres) <= _NEIGHBOURS:
        return np.empty((0, 3 + _NEIGHBOURS), np.float32)
    distances = KDTree(centres).query(centres, _NEIGHBOURS + 1)[0][:, 1:]
    rows = np.argsort(-distances.sum(axis=1))[:_LANDMARKS]
    landmarks = np.hstack([centres[rows] - centres.mean(axis=0), distances[rows]])
    return (landmarks / np.median(distances[:, 0])).astype(np.float32)


def shared_fraction(one: np.ndarray, other: np.ndarray) -> float:
    """Return the fraction of two arrangements' landmarks that are the same nuclei.

    It is 0 for different animals, where chance alone makes a few agree.
    """
    if not (len(one) and len(other)):
        return 0.0
    unlike = cdist(_neighbourhoods(one), _neighbourhoods(other))
    partners = unlike.argmin(axis=1)
    rows = np.flatnonzero(unlike.argmin(axis=0)[partners] == np.arange(len(one)))
    if len(rows) < _FEWEST_SHARED:
        return 0.0
    here, there = (cdist(each, each) for each in (one[rows, :3], other[partners[rows], :3]))
    pairs = np.triu_indices(len(rows), 1)
    agree = np.abs(here * _mode(there[pairs] / here[pairs]) - there) < _TOLERANCE
    while not agree.all():
        kept = np.arange(len(agree)) != agree.sum(axis=1).argmin()
        agree = agree[kept][:, kept]
    return len(agree) / min(len(one), len(other)) if len(agree) >= _FEWEST_SHARED else 0.0


def find_copies(arrangements: Sequence[np.ndarray]) -> dict[int, int]:
    """Return the index of each specimen that repeats an earlier one, with the index of that one."""
    searched = [_neighbourhoods(each[:_LANDMARKS_SEARCHED]) for each in arrangements]
    owners = np.repeat(np.arange(len(searched)), [len(each) for each in searched])
    if not len(owners):
        return {}
    near = KDTree(np.vstack(searched)).query_pairs(_NEAR_EQUAL, output_type="ndarray")
    votes = Counter((first, later) for first, later in owners[near].tolist() if first != later)
    copies: dict[int, int] = {}
    for (first, later), count in sorted(votes.items()):
        if (
            count >= _FEWEST_NEAR_EQUAL
            and later not in copies
            and shared_fraction(arrangements[first], arrangements[later]) >= _SHARE_OF_A_COPY
        ):
            copies[later] = copies.get(first, first)
    return dict(sorted(copies.items()))


def _neighbourhoods(landmarks: np.ndarray) -> np.ndarray:
    """Return each landmark's distances to its neighbours, scaled to a mean of 1."""
    return landmarks[:, 3:] / landmarks[:, 3:].mean(axis=1, keepdims=True)


def _mode(values: np.ndarray) -> float:
    """Return the middle of the densest eighth of the values."""
    ordered, width = np.sort(values), len(values) // 8
    return float(ordered[(ordered[width:] - ordered[:-width]).argmin() + width // 2])
