"""The midline of a body from the centres of its nuclei, as a principal curve.

Points are physical. `radius` is the body's typical one: the median distance from the midline.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra, minimum_spanning_tree
from scipy.spatial import KDTree

from nucleonym.compiled import inner_products
from nucleonym.posture.model import Posture
from nucleonym.posture.splines import MOST_INTERVALS, difference_penalty, spline_basis

# Lengths are in radii.
_NEIGHBOURS = 16
_SHORT_EDGE, _LONGEST_EDGE = 1.3, 2.5
_LONGEST_GAP = 7.0  # the tip of a tail has few nuclei
_KNOT_SPACING = 2.5
_BENDING, _BENDING_CHANGE = 0.5, 2.0  # weights of the second and third differences, in points
_OUTLYING = 2.2
_ROUNDS = 4


def geodesic_midline(points: np.ndarray, radius: float, *, sever: bool = False) -> Posture:
    """Return the midline of a body that does not touch itself.

    The points are ordered by their geodesic distances from the two ends, on the graph of near
    neighbours. Those that the graph does not reach are left out. With `sever`, edges must be
    shorter still, which opens a loop at its widest gap.
    """
    distances, neighbours = KDTree(points).query(points, min(_NEIGHBOURS + 1, len(points)))
    rows = np.broadcast_to(np.arange(len(points))[:, None], neighbours.shape)
    near = distances < _LONGEST_GAP * radius
    graph = sparse.csr_array((distances[near], (rows[near], neighbours[near])), (len(points),) * 2)
    # Long edges would be short cuts, so they stay only where they join what nothing else does.
    tree = minimum_spanning_tree(graph)
    graph.data[graph.data > (_SHORT_EDGE if sever else _LONGEST_EDGE) * radius] = 0
    graph = graph.maximum(tree)
    _, components = connected_components(graph, directed=False)
    body = components == np.bincount(components).argmax()
    graph, points = graph[body][:, body], points[body]
    first = dijkstra(graph, directed=False, indices=0).argmax()
    from_first, previous = dijkstra(graph, directed=False, indices=first, return_predecessors=True)
    path = [from_first.argmax()]
    from_last = dijkstra(graph, directed=False, indices=path[0])
    while path[-1] != first:
        path.append(previous[path[-1]])
    arc = np.append(0, np.linalg.norm(np.diff(points[path], axis=0), axis=1).cumsum())
    order = from_last - from_first
    return ordered_midline(points, np.interp(order, order[path], arc), radius)


def ordered_midline(points: np.ndarray, places: np.ndarray, radius: float) -> Posture:
    """Return the midline of points whose (n,) distances along it are roughly known."""
    return fit_midline(points, _smooth_curve(points, places, np.ones(len(points)), radius), radius)


def fit_midline(points: np.ndarray, start: Posture, radius: float) -> Posture:
    """Project the points on the midline and smooth them, in turn (Hastie and Stuetzle 1989).

    The result runs the way of `start`, from the first point near it to the last.
    """
    posture = start
    for _ in range(_ROUNDS):
        straight = posture.from_input(points)
        off_axis = np.hypot(straight[:, 0], straight[:, 1])
        reach = _OUTLYING * max(radius, np.quantile(off_axis, 0.25))
        weights = 1 / (1 + (off_axis / reach) ** 8)
        body = _without_stragglers(straight[:, 2], weights > 0.1, radius, posture.length)
        posture = _smooth_curve(points[body], straight[body, 2], weights[body], radius)
    return posture


def _without_stragglers(
    places: np.ndarray, near: np.ndarray, radius: float, length: float
) -> np.ndarray:
    """Return the rows of `near` points, less those that a wide gap sets apart from the midline."""
    rows = np.flatnonzero(near)[np.argsort(places[near])]
    gaps = np.flatnonzero(np.diff(places[rows]) > _LONGEST_GAP * radius)
    runs = np.split(rows, gaps + 1)
    within = [run for run in runs if len(run) > 3 and 0 < np.median(places[run]) < length]
    return np.union1d(max(runs, key=len), np.concatenate([rows[:0], *within]))


def _smooth_curve(
    points: np.ndarray, places: np.ndarray, weights: np.ndarray, radius: float
) -> Posture:
    length = max(np.ptp(places), 1e-6 * radius)
    intervals = int(np.clip(np.ceil(length / (_KNOT_SPACING * radius)), 2, MOST_INTERVALS))
    basis = spline_basis((places - places.min()) / length, intervals)
    fineness = _KNOT_SPACING * radius * intervals / length
    penalty = _BENDING * fineness**3 * difference_penalty(intervals, 2)
    penalty += _BENDING_CHANGE * fineness**5 * difference_penalty(intervals, 3)
    weighted = basis.T * weights
    normal = inner_products(weighted.T, basis) + penalty
    coefficients = np.linalg.lstsq(normal, weighted @ points, rcond=None)[0]
    samples = spline_basis(np.linspace(0, 1, 8 * intervals), intervals)
    off_axis = np.linalg.norm(points - basis @ coefficients, axis=1)
    radii = samples @ ((weighted @ off_axis + 0.1 * radius) / (weighted.sum(axis=1) + 0.1))
    return Posture.along(samples @ coefficients, radii=1.5 * radii)
