"""Groups of nuclei that may be animals, and their shapes. Points are physical."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nucleonym.posture.midline import geodesic_midline, ordered_midline
from nucleonym.posture.model import Posture
from nucleonym.posture.tracing import trace_bodies
from nucleonym.posture.tube_search import Profile

_CELLS = 5  # grid cells to the reach of a link
# These distances from the midline are in body radii.
_CORRIDOR, _BODY = 3.2, 2.1
_ROUNDS = 3


class Build(NamedTuple):
    """The size of a body along its midline."""

    length: float
    radius: float
    """The median distance of its nuclei from the midline."""


def linked_groups(points: np.ndarray, reach: float) -> list[np.ndarray]:
    """Return the rows of each group that gaps of about `reach` set apart, the largest first."""
    if not len(points):
        return []
    # One point stands for each small cell, or a dense crowd would have too many pairs.
    cells = ((points - points.min(axis=0)) * _CELLS // reach).astype(np.int64)
    _, firsts, cell_of = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    pairs = KDTree(points[firsts]).query_pairs(reach, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(firsts),) * 2)
    groups = connected_components(graph, directed=False)[1][cell_of]
    order = np.argsort(groups, kind="stable")
    return sorted(np.split(order, np.bincount(groups).cumsum()[:-1]), key=len, reverse=True)


def build_of(points: np.ndarray, radius: float) -> Build:
    """Return the length and radius of one group of points.

    `radius` is that of the body which it is expected to be.
    """
    z, y, x = geodesic_midline(points, radius).from_input(points).T
    build = Build(float(np.ptp(x)), float(np.median(np.hypot(z, y))))
    # In a thicker body, so supple a midline winds about.
    return build_of(points, 1.5 * build.radius) if build.radius > 1.3 * radius else build


def with_depth(line: np.ndarray, points: np.ndarray, radius: float) -> np.ndarray:
    """Return a (k, 2) y, x polyline as an (m, 3) one, at the depth of the points along it."""
    midline = Posture.along(np.insert(line, 0, 0, axis=1)).centres
    count = min(12, len(points))
    distances, nearest = KDTree(points[:, 1:]).query(midline[:, 1:], np.arange(count) + 1)
    weights = 1 / (1 + (distances / (_BODY * radius)) ** 4)
    sums = ndimage.gaussian_filter1d([weights * points[nearest, 0], weights], 3, axis=1).sum(axis=2)
    return np.column_stack([sums[0] / sums[1], midline[:, 1:]])


def along_midline(
    points: np.ndarray, line: np.ndarray, profile: Profile, radius: float
) -> list[np.ndarray]:
    """Return the rows of the body along a rough (k, 3) polyline: as traced, and by distance."""
    given = midline = Posture.along(line)
    corridor = _within(points, given, _CORRIDOR * radius)
    starts = _within(points[corridor], given, radius)
    trace = next(trace_bodies(points[corridor], profile, starts), None)
    readings = [corridor[trace.holds(points[corridor])]] if trace else []
    for _ in range(_ROUNDS):
        own = points[_within(points, midline, _BODY * radius)]
        places = midline.from_input(own)[:, 2].clip(0, midline.length)
        if len(own) < 4 or not np.ptp(places):
            return []
        midline = ordered_midline(own, places, radius)
    rows = _within(points, midline, _BODY * radius)
    return [*(traced for traced in readings if len(traced) > len(rows) / 2), rows]


def _within(points: np.ndarray, midline: Posture, reach: float) -> np.ndarray:
    return np.flatnonzero(midline.distances(points) < reach)
