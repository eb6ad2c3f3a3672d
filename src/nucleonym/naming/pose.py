"""First transforms from the atlas to a specimen: many starts, improved by soft assignment."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, product
from typing import NamedTuple

import numpy as np

from nucleonym.atlas.alignment import transform
from nucleonym.naming.anatomy import body_axes, is_slender
from nucleonym.naming.proximity import mahalanobis_neighbours, soft_targets
from nucleonym.naming.slender import body_radius, slender_starts
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.naming.view import window_visibility
from nucleonym.posture import Posture, fit_midline, geodesic_midline, trace_midlines
from nucleonym.posture.model import as_polyline

_ROLLS = np.arange(8) * np.pi / 4
_PERTURBATION = 0.3  # radians
_DISTINCT_AXIS = 1.4  # ratio of spreads above which the longest axis can be trusted
_REACH, _WIDTH = 12.0, 8
_MATCH_ODDS = 30.0
_UNMATCHED_NAME = 1.0  # cost of each name in view, so that windows of any size compare
# Each round blurs the atlas less (in spacings) and keeps fewer candidates of each hand.
_ROUNDS = ((0.5, 0.5), (0.4, 0.3, 0.3), (0.2, 0.2))
_SURVIVORS = (3, 2, 2)
_SLENDER_ROUNDS, _SLENDER_SURVIVORS = ((0.5, 0.4), (0.3, 0.25)), (5, 3)
_SLENDER_STARTS = 8  # of each hand
_TRACED = 4
_WIDEST = 2.6  # times the expected radius; a cloud that is wider is no coiled body


class Candidate(NamedTuple):
    """A transform, and the free energy of its soft assignment."""

    transform: Transform
    cost: float = 0.0


def candidate_transforms(target: Target, mirrored: bool | None) -> Iterator[list[Candidate]]:
    """A few distinct candidates of each hand; then more for each further midline, if asked."""
    if not is_slender(target.atlas):
        yield _compact_candidates(target, mirrored)
        return
    direction = None if target.midline is None else -body_axes(target.atlas)[0][2]
    for midline in _midlines(target):
        starts = slender_starts(
            target.landmarks, midline, target.atlas, mirrored, direction, _SLENDER_STARTS
        )
        yield _anneal(starts, target, _SLENDER_ROUNDS, _SLENDER_SURVIVORS)


def _midlines(target: Target) -> Iterator[Posture]:
    atlas, voxel_size = target.atlas, target.nuclei.voxel_size
    points = target.landmarks * voxel_size
    radius = body_radius(atlas, points)
    if target.midline is not None:
        first = fit_midline(points, Posture.along(as_polyline(target.midline) * voxel_size), radius)
    else:
        first = geodesic_midline(points, radius)
    yield replace(first, voxel_size=voxel_size)
    if target.midline is None and np.median(first.radii) < _WIDEST * radius:
        radius = min(radius, float(np.median(first.radii)) / 1.5 * 1.1)
        for traced in islice(trace_midlines(points, radius), _TRACED):
            yield replace(traced, voxel_size=voxel_size)


def _compact_candidates(target: Target, mirrored: bool | None) -> list[Candidate]:
    """From the principal axes, in every order that their spreads allow, and in eight rolls."""
    atlas, voxel_size = target.atlas, target.nuclei.voxel_size
    unwhiten = np.linalg.inv(_whitening(target.landmarks * voxel_size) * [*voxel_size, 1])
    whiten_atlas, spread = _whitening(atlas.mean), np.sort(atlas.mean.std(axis=0))
    ends = [np.diag([1.0, flip, flip, 1]) for flip in (1, -1)]
    if spread[2] < _DISTINCT_AXIS * spread[1]:
        ends = [end[:, [*np.roll(range(3), shift), 3]] for end in ends for shift in range(3)]
    best = []
    for hand in (1, -1):
        turns = [_roll(angle, hand) @ end for end in ends for angle in _ROLLS]
        starts = [Transform(unwhiten @ turn.T @ whiten_atlas) for turn in turns]
        if mirrored in (None, starts[0].mirrored):
            best.append(_best_perturbation(_anneal(starts, target, _ROUNDS, _SURVIVORS)[0], target))
    return best


def _whitening(points: np.ndarray) -> np.ndarray:
    """The map that gives the cloud, less stray points, unit spread with its longest axis last."""
    middle = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    core = points[middle <= 3 * np.quantile(middle, 0.9)]
    affine = np.eye(4)
    for _ in range(4):
        variances, axes = np.linalg.eigh(np.cov(core.T))
        axes *= np.where((((core - core.mean(axis=0)) @ axes) ** 3).sum(axis=0) < 0, -1, 1)
        affine[:3, :3] = (axes / np.sqrt(np.maximum(variances, 1e-14 * variances[2]))).T
        affine[:3, 3] = -affine[:3, :3] @ core.mean(axis=0)
        core = points[np.square(transform(affine, points)).sum(axis=1) < 11]
    return affine


def _roll(angle: float, hand: int) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    affine = np.eye(4)
    affine[:2, :2] = [[hand * cos, -sin], [hand * sin, cos]]
    return affine


def _best_perturbation(best: Candidate, target: Target) -> Candidate:
    """The best of small turns about each axis: an evenly filled body can stick one nucleus off."""
    whiten, candidates = _whitening(target.atlas.mean), [best]
    for shift, angle in product(range(3), (-_PERTURBATION, _PERTURBATION)):
        turn = _roll(angle, 1)
        turn[:3, :3] = np.roll(turn[:3, :3], shift, (0, 1))
        turned = Transform(best.transform.affine @ np.linalg.solve(whiten, turn @ whiten))
        candidates += _anneal([turned], target, (tuple(chain(*_ROUNDS[1:])),), (1,))
    return min(candidates, key=lambda candidate: candidate.cost)


def _anneal(
    starts: list[Transform],
    target: Target,
    rounds: tuple[tuple[float, ...], ...],
    survivors: tuple[int, ...],
) -> list[Candidate]:
    """Deterministic annealing, which keeps so many distinct candidates of each hand per round."""
    kept = []
    for mirrored in (False, True):
        candidates = [Candidate(start) for start in starts if start.mirrored == mirrored]
        for blurs, count in zip(rounds, survivors, strict=True):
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
