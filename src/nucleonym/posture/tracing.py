"""Midlines of a body that may touch itself: a beam search for tubes that cover its nuclei.

Paths start everywhere and advance in step. Each gains from the points that it newly covers, and
pays for length, for bending and for running into itself. Lengths are in body radii.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.posture.midline import fit_midline
from nucleonym.posture.model import Posture

_THINNING = 0.75  # so that a dense head does not attract the path through a sparse tail
_MOST_POINTS = 1500
_STEP = 1.5
_REACH = 2.2  # a point's gain falls from 1 on the midline to 0 here
_NEAREST = 24
_LENGTH_COST, _BENDING_COST, _COLLISION_COST = 0.12, 3.0, 2.0  # per step; bending per radian²
_CLEARANCE = 2.2  # between two parts of a midline
_LONGEST_GAP = 3  # steps without gain
_PATHS_PER_CELL, _CELL = 5, 2.5
_MOST_PATHS, _MOST_STEPS = 800, 200
_FINALISTS = 150


class _Paths(NamedTuple):
    nodes: np.ndarray  # (paths, steps, 3)
    headings: np.ndarray  # (paths, 3)
    gains: np.ndarray  # (paths, points) from each point so far
    scores: np.ndarray
    gaps: np.ndarray  # steps since the last gain

    def take(self, rows: np.ndarray) -> "_Paths":
        return _Paths(*(column[rows] for column in self))


def trace_midlines(
    points: np.ndarray, radius: float, tried: Posture | None = None
) -> Iterator[Posture]:
    """Midlines that order the physical (n, 3) points differently, the likeliest first.

    They also differ from the one that was `tried`.
    """
    tree = KDTree(_thinned(points / radius))
    if not _NEAREST <= tree.n <= _MOST_POINTS:
        return
    paths, finished = _starts(tree), []
    while len(paths.scores) and paths.nodes.shape[1] < _MOST_STEPS:
        paths = _advance(paths, tree)
        ended = np.flatnonzero(paths.gaps == 0)
        best = ended[np.argsort(-paths.scores[ended])[: _FINALISTS // 4]]
        finished += [(paths.scores[row], paths.nodes[row]) for row in best]

    orders = [] if tried is None else [tried.from_input(tree.data * radius)[:, 2] / radius]
    for _, nodes in sorted(finished, key=lambda path: -path[0])[:_FINALISTS]:
        order = _STEP * KDTree(nodes).query(tree.data)[1]
        if not any(_same_order(order, other) for other in orders):
            orders.append(order)
            yield fit_midline(points, Posture.along(nodes * radius), radius)


def _thinned(points: np.ndarray) -> np.ndarray:
    tree, free = KDTree(points), np.ones(len(points), bool)
    kept = []
    for row in np.lexsort(points.T):
        if free[row]:
            kept.append(row)
            free[tree.query_ball_point(points[row], _THINNING)] = False
    return points[kept]


def _starts(tree: KDTree) -> _Paths:
    """Both ways along the local principal axis, from the middle of each point's surroundings."""
    around = tree.data[tree.query(tree.data, _NEAREST)[1]]
    axes = np.linalg.svd(around - around.mean(axis=1, keepdims=True), full_matrices=False)[2][:, 0]
    offsets = around[:, :8].mean(axis=1) - tree.data
    middles = tree.data + offsets - axes * ((offsets * axes).sum(axis=1, keepdims=True))
    headings, count = np.concatenate([axes, -axes]), 2 * tree.n
    nodes = np.tile(middles, (2, 1)) - 0.5 * headings
    gains = np.zeros((count, tree.n), np.float32)
    return _Paths(nodes[:, None], headings, gains, np.zeros(count), np.zeros(count, int))


def _turns() -> np.ndarray:
    """(19, 3) unit vectors: straight on, and two cones around that."""
    tilts = np.repeat([0, 0.25, 0.55], [1, 6, 12])
    rolls = np.r_[0, np.arange(6) * np.pi / 3, np.arange(12) * np.pi / 6]
    sines = np.sin(tilts)
    return np.column_stack([np.cos(tilts), sines * np.cos(rolls), sines * np.sin(rolls)])


def _advance(paths: _Paths, tree: KDTree) -> _Paths:
    """Extend each path by every turn, and keep the best few in each place and direction."""
    turns, tips = _turns(), paths.nodes[:, -1]
    frames = np.linalg.svd(paths.headings[:, None])[2]
    frames[:, 0] = paths.headings
    headings = turns @ frames
    ends = tips[:, None] + _STEP * headings

    near = tree.query(tips + _STEP / 2 * paths.headings, _NEAREST)[1]
    offsets = tree.data[near] - tips[:, None]
    ahead = headings @ offsets.mT
    across = np.square(offsets).sum(axis=2)[:, None] - ahead**2
    gains = (1 - across / _REACH**2).clip(0) * ((ahead > -0.3) & (ahead <= _STEP))
    held = np.take_along_axis(paths.gains, near, axis=1)[:, None]
    gains = np.where(held < 0.5, np.maximum(gains, held), held)
    gained = (gains - held).sum(axis=2)

    earlier = paths.nodes[:, :-3]
    apart = np.square(ends).sum(axis=2)[..., None] - 2 * ends @ earlier.mT
    apart = (apart + np.square(earlier).sum(axis=2)[:, None]).min(axis=2, initial=np.inf)
    costs = _LENGTH_COST + _BENDING_COST * np.arccos(turns[:, 0]) ** 2
    costs = costs + _COLLISION_COST * (1 - apart / _CLEARANCE**2).clip(0)
    scores = (paths.scores[:, None] + gained - costs).ravel()
    gaps = np.where(gained > 0.3, 0, paths.gaps[:, None] + 1).ravel()

    # Paths far off the points, or with no points ahead for long, end here.
    alive = np.flatnonzero(gaps <= _LONGEST_GAP)
    ends, headings = ends.reshape(-1, 3), headings.reshape(-1, 3)
    rows = alive[np.argsort(-scores[alive], kind="stable")]
    rows = _first_per_cell(rows, np.column_stack([ends[rows] / 0.5, headings[rows] / 0.4]), 1)
    cells = np.column_stack([ends[rows] / _CELL, headings[rows] / 1.5])
    rows = _first_per_cell(rows, cells, _PATHS_PER_CELL)[:_MOST_PATHS]
    parents = rows // len(turns)
    covered = paths.gains[parents]
    np.put_along_axis(covered, near[parents], gains.reshape(-1, _NEAREST)[rows], axis=1)
    nodes = np.concatenate([paths.nodes[parents], ends[rows, None]], axis=1)
    advanced = _Paths(nodes, headings[rows], covered, scores[rows], gaps[rows])
    return advanced.take(
        np.flatnonzero(advanced.scores > 0.6 * advanced.scores.max(initial=0) - 12)
    )


def _first_per_cell(rows: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    """The first `count` rows in each unit cell, in their order."""
    keys = np.round(places).astype(np.int64) @ 1021 ** np.arange(places.shape[1])
    order = np.argsort(keys, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    return rows[np.sort(order[rank < count])]


def _same_order(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether nearly all points have the same place along both paths, in either direction."""
    return any(
        np.mean(np.abs(shift - np.median(shift)) > 3 * _STEP) < 0.025
        for shift in (one - other, one + other)
    )
