"""First transforms to a slender specimen: many starts, improved by soft assignment."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nucleonym.naming.anatomy import body_axes
from nucleonym.naming.proximity import mahalanobis_neighbours, soft_targets
from nucleonym.naming.slender import body_radius, slender_starts
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.naming.view import window_visibility
from nucleonym.posture import Posture, Profile, fit_midline, geodesic_midline, untangle
from nucleonym.posture.model import as_polyline

_REACH, _WIDTH = 12.0, 8
_MATCH_ODDS = 30.0
_UNMATCHED_NAME = 1.0  # cost of each name in view, so that windows of any size compare
# Each round blurs the atlas less (in spacings) and keeps fewer candidates of each hand.
_ROUNDS, _SURVIVORS = ((0.5, 0.4), (0.3, 0.25)), (5, 3)
_STARTS = 8  # of each hand
_SAME_PLACE = 2.0  # body radii
_WIDEST = 2.6  # times the expected radius; a cloud that is wider is no coiled body


class Candidate(NamedTuple):
    """A transform, and the free energy of its soft assignment."""

    transform: Transform
    cost: float = 0.0


def candidate_transforms(target: Target, mirrored: bool | None) -> Iterator[list[Candidate]]:
    """A few distinct candidates of each hand; then more for each further midline, if asked."""
    direction = None if target.midline is None else -body_axes(target.atlas)[0][2]
    for midline in _midlines(target):
        starts = slender_starts(
            target.landmarks, midline, target.atlas, mirrored, direction, _STARTS
        )
        yield _anneal(starts, target)


def _midlines(target: Target) -> Iterator[Posture]:
    atlas, voxel_size = target.atlas, target.nuclei.voxel_size
    points = target.landmarks * voxel_size
    radius = body_radius(atlas, points)
    if target.midline is not None:
        first = fit_midline(points, Posture.along(as_polyline(target.midline) * voxel_size), radius)
    else:
        first = geodesic_midline(points, radius)
    yield replace(first, voxel_size=voxel_size)
    if target.midline is not None or np.median(first.radii) > _WIDEST * radius:
        return
    orders = [first.from_input(points)[:, 2] / radius]
    for midline in _midlines_of_a_loop(points, radius, Profile.of(atlas.mean)):
        order = midline.from_input(points)[:, 2] / radius
        if not any(_same_order(order, other) for other in orders):
            orders.append(order)
            yield replace(midline, voxel_size=voxel_size)


def _midlines_of_a_loop(points: np.ndarray, radius: float, profile: Profile) -> Iterator[Posture]:
    midlines, owners = untangle(points, profile)
    if midlines:
        yield midlines[np.bincount(owners[owners >= 0], minlength=1).argmax()]
    yield geodesic_midline(points, radius, sever=True)


def _same_order(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether nearly all points have the same place along two midlines, in either direction."""
    shifts = (one - other, one + other)
    return any(np.mean(np.abs(shift - np.median(shift)) > _SAME_PLACE) < 0.005 for shift in shifts)


def _anneal(starts: list[Transform], target: Target) -> list[Candidate]:
    """Deterministic annealing, which keeps so many distinct candidates of each hand per round."""
    kept = []
    for mirrored in (False, True):
        candidates = [Candidate(start) for start in starts if start.mirrored == mirrored]
        for blurs, count in zip(_ROUNDS, _SURVIVORS, strict=True):
            for blur in blurs:
                candidates = [_improved(old.transform, target, blur) for old in candidates]
            candidates = _distinct(candidates, target)[:count]
        kept += candidates
    return kept


def _distinct(candidates: list[Candidate], target: Target) -> list[Candidate]:
    """By cost, without those that have converged on a cheaper one."""
    kept: list[tuple[Candidate, np.ndarray]] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.cost):
        places = candidate.transform.to_atlas(target.landmarks[::8])
        if all(np.abs(places - other).mean() > 0.15 * target.atlas.spacing for _, other in kept):
            kept.append((candidate, places))
    return [candidate for candidate, _ in kept]


def _improved(old: Transform, target: Target, blur: float) -> Candidate:
    atlas, points = target.atlas, old.to_atlas(target.landmarks)
    visible = window_visibility(atlas, atlas.mean, points)
    names = np.flatnonzero(visible > 0.01)
    if len(names) < 4:
        return Candidate(old, np.inf)
    model, visible = atlas.mean[names], visible[names]
    covariances = atlas.position_covariances[names] + (blur * atlas.spacing) ** 2 * np.eye(3)
    rows, distances = mahalanobis_neighbours(model, covariances, points, _REACH, _WIDTH)
    likelihoods = _MATCH_ODDS * visible[:, None] * np.exp(-distances / 2)
    targets, shares, cost = soft_targets(rows, likelihoods, points)
    return Candidate(
        old.refitted(model, targets, shares)[0], cost + _UNMATCHED_NAME * visible.sum()
    )
