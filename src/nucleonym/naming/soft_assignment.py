"""Deforming the atlas onto nuclei by soft assignment, with deterministic annealing."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nucleonym.naming.deformation import apply, gradients_at, smooth
from nucleonym.naming.proximity import mahalanobis_neighbours, soft_targets
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.naming.view import visibility, window_visibility

_FIRST_SPREAD = 3.0  # times each name's position covariance, halved at each blur
_MATCH_ODDS = 3000.0
_SEED_SHARE, _SEED_SURPRISE = 0.35, 12.0
_GROWTH_STEPS, _GROWTH_BLUR, _FRONTIER_SPREAD = 8, 0.35, 0.7
_FINAL_BLURS = (0.3, 0.25, 0.2, 0.15)


class Deformed(NamedTuple):
    """An atlas on a specimen."""

    transform: Transform
    displacements: np.ndarray
    """(N, 3) of each name from the atlas mean."""


def deform_all(target: Target, transform: Transform) -> Deformed:
    """All names at once, from a rough pose."""
    state = Deformed(transform, np.zeros_like(target.atlas.mean))
    for step, blur in enumerate(target.parameters.blurs):
        expected, points = _expected(target, state), state.transform.to_atlas(target.landmarks)
        # A rough pose cannot show that the body is cut lengthwise.
        visible = window_visibility(target.atlas, expected, points)
        state = _step(target, state, expected, points, visible, blur, _FIRST_SPREAD * 0.5**step, 6)
    return state


def best_region(target: Target, surprises: np.ndarray, in_view: np.ndarray) -> np.ndarray:
    """(N,) the well-matched names in the stretch of a slender body that fits best."""
    names = np.flatnonzero(in_view)
    names = names[np.argsort(target.atlas.mean[names, 2])]
    count = max(round(_SEED_SHARE * len(names)), min(len(names), 12))
    misfits = np.convolve(np.minimum(surprises[names], _SEED_SURPRISE), np.ones(count), "valid")
    region = np.zeros(len(surprises), bool)
    region[names[misfits.argmin() :][:count]] = True
    return region & (surprises < _SEED_SURPRISE)


def deform_outward(target: Target, state: Deformed, region: np.ndarray) -> Deformed:
    """Region growing from names that fit already, which mends a pose that is right only there."""
    atlas, along = target.atlas, target.atlas.mean[:, 2]
    places = along / np.ptp(along) + along.argsort().argsort() / len(along)  # fine where dense
    distances = np.maximum(places[region].min() - places, places - places[region].max())
    seen = state.transform.to_atlas(target.landmarks)
    furthest = distances[window_visibility(atlas, atlas.mean, seen) > 0.01].max(initial=0)
    for behind, ahead in pairwise(np.linspace(0, furthest, _GROWTH_STEPS + 1)):
        expected, points = _expected(target, state), state.transform.to_atlas(target.landmarks)
        visible = visibility(atlas, state.transform, expected, points)
        frontier = (distances > behind) & (distances <= ahead)
        presence = atlas.presence * np.maximum(
            visible, window_visibility(atlas, expected, points) < 0.5
        )
        for side in (1, -1):
            edge = (side * expected[distances <= behind, 2]).max()
            beyond = side * expected[:, 2] - edge
            stretch = _stretch(beyond, presence, frontier, side * points[:, 2] - edge)
            expected[:, 2] += side * (stretch - 1) * beyond.clip(0)
        visible = (distances <= ahead) * visibility(atlas, state.transform, expected, points)
        spread = _FRONTIER_SPREAD * frontier[:, None, None]
        state = _step(target, state, expected, points, visible, _GROWTH_BLUR, spread, 15)
    for blur in _FINAL_BLURS:
        expected, points = _expected(target, state), state.transform.to_atlas(target.landmarks)
        visible = visibility(atlas, state.transform, expected, points)
        state = _step(target, state, expected, points, visible, blur, 0.0, 6)
    return state


def _stretch(
    names: np.ndarray, presence: np.ndarray, frontier: np.ndarray, points: np.ndarray
) -> float:
    """The factor that puts the k-th name past an edge level with the k-th point past it.

    `names` and `points` are signed distances from the edge. Only the `frontier` names count.
    """
    order, points = np.flatnonzero(names > 0), np.sort(points[points > 0])
    order = order[np.argsort(names[order])]
    ranks = (presence[order].cumsum() - 0.5).astype(int)
    used = frontier[order] & (ranks < len(points))
    if used.sum() < 4:
        return 1.0
    return float(np.clip(points[ranks[used]].sum() / names[order[used]].sum(), 0.7, 1.4))


def _expected(target: Target, state: Deformed) -> np.ndarray:
    atlas = target.atlas
    slack = apply(atlas.field.own_covariances, gradients_at(atlas, state.displacements))
    return atlas.mean + state.displacements - slack


def _step(
    target: Target,
    state: Deformed,
    expected: np.ndarray,
    points: np.ndarray,
    visible: np.ndarray,
    blur: float,
    spread: float | np.ndarray,
    solver_steps: int,
) -> Deformed:
    """One step of expectation-maximisation, with the `blur` in spacings."""
    atlas, (transform, displacements) = target.atlas, state
    variance = (blur * atlas.spacing) ** 2
    covariances = atlas.field.own_covariances + variance * np.eye(3)
    covariances += spread * atlas.position_covariances
    rows, distances = mahalanobis_neighbours(expected, covariances, points, 16, 10)
    likelihoods = _MATCH_ODDS * visible[:, None] ** 3 * np.exp(-distances / 2)
    targets, shares, _ = soft_targets(rows, likelihoods, points)
    transform, targets = transform.refitted(atlas.mean + displacements, targets, shares)
    observed, weights = targets - atlas.mean, shares / variance
    return Deformed(transform, smooth(atlas, observed, weights, displacements, solver_steps))
