"""Separating embryos that touch. Whatever their stages, they fill eggs of about one size."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logsumexp

from nucleonym.atlas.alignment import is_flat

_EDGE = 10  # the power of the distance from its centre with which an egg's density falls off
_FILLED = np.sqrt(5.0)  # semi-axes of an evenly filled ellipsoid, in standard deviations
_LIKENESS = 60.0  # the weight of the common size in each egg's own, in nuclei
_STRAYS = 0.005  # the share of nuclei that lie in no egg
_COST = 10.0  # the log likelihood that one more egg must gain
_FEWEST = 4  # nuclei in an egg
_MOST = 40  # eggs that touch
_ROUNDS, _PATIENCE, _SPLITS, _FRESH_STARTS = 15, 2, 3, 3


class _Packing(NamedTuple):
    """One way to share (n, 3) points out among eggs."""

    score: float
    owners: np.ndarray
    """(n,) the egg of each point, from 0."""


def in_eggs(points: np.ndarray, elongation: float) -> list[np.ndarray]:
    """Return the rows of each embryo among physical (n, 3) centres, the fullest first.

    The points are a mixture of evenly filled ellipsoids that are alike in size, and
    `elongation` times as long as they are wide. Eggs are added for as long as that pays.
    """
    if len(points) < 2 * _FEWEST or is_flat(points):
        return [np.arange(len(points))]
    rng = np.random.default_rng(0)
    # A young embryo's few nuclei stand for as much room as an old one's many.
    room = KDTree(points).query(points, _FEWEST)[0][:, -1] ** 3
    room = room.clip(max=np.quantile(room, 1 - _FEWEST / len(points)))
    best = latest = _fitted(points, np.zeros(len(points), int), elongation)
    for count in range(2, min(_MOST, len(points) // _FEWEST) + 1):
        if count > best.owners.max() + 1 + _PATIENCE:
            break
        starts = [_k_means(points, room, count, rng) for _ in range(_FRESH_STARTS)]
        starts += _splits(points, room, latest.owners, rng)
        latest = max(
            (_fitted(points, start, elongation) for start in starts), key=lambda p: p.score
        )
        best = max(best, latest, key=lambda packing: packing.score)
    groups = [np.flatnonzero(best.owners == egg) for egg in np.unique(best.owners)]
    return sorted(groups, key=len, reverse=True)


def _splits(
    points: np.ndarray, room: np.ndarray, owners: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the owners with each of the few roomiest eggs split in two."""
    starts = []
    for egg in np.argsort(-np.bincount(owners, room))[:_SPLITS]:
        rows, split = np.flatnonzero(owners == egg), owners.copy()
        if len(rows) >= 2 * _FEWEST:
            split[rows[_k_means(points[rows], room[rows], 2, rng) == 1]] = owners.max() + 1
            starts.append(split)
    return starts


def _k_means(
    points: np.ndarray, room: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the (n,) cluster of each point, weighted by its room, from k-means++ seeds."""
    centres, squares = np.empty((0, 3)), np.ones(len(points))
    for _ in range(count):
        chances = room * squares
        centres = np.vstack([centres, rng.choice(points, p=chances / chances.sum())])
        squares = KDTree(centres).query(points)[0] ** 2
    for _ in range(_ROUNDS):
        owners = KDTree(centres).query(points)[1]
        weights = np.eye(count)[owners].T * room + 1e-300
        centres = weights @ points / weights.sum(axis=1, keepdims=True)
    return owners


def _fitted(points: np.ndarray, owners: np.ndarray, elongation: float) -> _Packing:
    """Refine a packing by expectation maximisation. Eggs that run empty are dropped."""
    shares = np.eye(owners.max() + 1)[owners].T
    stray = np.log(_STRAYS * len(points) / np.ptp(points, axis=0).prod())
    for _ in range(_ROUNDS):
        shares = shares[shares.sum(axis=1) >= min(_FEWEST - 1, shares.sum(axis=1).max())]
        counts = shares.sum(axis=1)
        offsets = points - (shares @ points / counts[:, None])[:, None]
        variances, axes = np.linalg.eigh((offsets * shares[..., None]).mT @ offsets)
        own = np.log(variances.clip(1e-6 * variances.max()) / counts[:, None]) / 2
        common = np.average(own, axis=0, weights=np.sqrt(counts))
        common[1:] = common[1:].mean() + np.log(elongation) * np.array([-0.5, 0.5])
        trust = np.minimum(counts, _LIKENESS / 2)[:, None]
        sizes = _FILLED * np.exp((trust * own + _LIKENESS * common) / (trust + _LIKENESS))
        squares = np.square(offsets @ (axes / sizes[:, None])).sum(axis=2)
        densities = np.log(counts / (4 * sizes.prod(axis=1)))[:, None] - squares ** (_EDGE / 2)
        total = logsumexp(densities, axis=0)
        shares = np.exp(densities - np.logaddexp(total, stray))
        # A stray still pulls on the nearest egg, which may have started too far from it.
        shares[squares.argmin(axis=0), np.arange(len(points))] += 0.5 * (1 - shares.sum(axis=0))
    score = np.logaddexp(total, stray).sum() - _COST * len(shares)
    return _Packing(float(score), np.unique(shares.argmax(axis=0), return_inverse=True)[1])
