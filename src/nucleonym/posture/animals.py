"""Groups of nuclei that may be animals, and their shapes. Points are physical."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nucleonym.posture.midline import geodesic_midline, ordered_midline
from nucleonym.posture.model import Posture

_CELLS = 5  # to the reach of a link
# In body radii.
_CAPTURE, _BODY = 3.0, 2.2
_ROUNDS = 4


class Build(NamedTuple):
    """The size of a body along its midline."""

    length: float
    radius: float
    """The median distance of its nuclei from the midline."""


def linked_groups(points: np.ndarray, reach: float) -> list[np.ndarray]:
    """The rows of each group that gaps of over about `reach` set apart, the largest first."""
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
    """The build of one group. `radius` is that of the body which it is expected to be."""
    z, y, x = geodesic_midline(points, radius).from_input(points).T
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / np.sqrt(len(points))
    # A midline can wind about in a round clump, and so make it look thin.
    width = max(np.median(np.hypot(z, y)), spreads[1] if spreads[0] < 5 * radius else 0)
    return Build(float(np.ptp(x)), float(width))


def with_depth(line: np.ndarray, points: np.ndarray, radius: float) -> np.ndarray:
    """(m, 3) a (k, 2) y, x polyline at the depth of the points that lie along it."""
    midline = Posture.along(np.insert(line, 0, 0, axis=1)).centres
    count = min(12, len(points))
    distances, nearest = KDTree(points[:, 1:]).query(midline[:, 1:], np.arange(count) + 1)
    weights = 1 / (1 + (distances / (_BODY * radius)) ** 4)
    sums = ndimage.gaussian_filter1d([weights * points[nearest, 0], weights], 3, axis=1).sum(axis=2)
    return np.column_stack([sums[0] / sums[1], midline[:, 1:]])


def along_midline(points: np.ndarray, line: np.ndarray, radius: float) -> np.ndarray:
    """The rows of the body that a rough (k, 3) polyline runs along."""
    midline = Posture.along(line)
    for reach in np.linspace(_CAPTURE, _BODY, _ROUNDS):
        z, y, x = midline.from_input(points).T
        beyond = x - x.clip(0, midline.length)
        rows = np.flatnonzero(np.sqrt(z**2 + y**2 + beyond**2) < reach * radius)
        if len(rows) < 4:
            break
        core = rows[np.abs(beyond[rows]) <= np.abs(beyond[rows]).min() + radius / 2]
        midline = ordered_midline(points[core], x[core], radius)
    return rows
