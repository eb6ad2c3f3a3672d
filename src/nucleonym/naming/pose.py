"""The first affine map from a specimen to the atlas: body axes, then a few soft fits."""

from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import fit_affine, transform
from nucleonym.naming.proximity import mahalanobis_neighbours, soft_targets

_ROLLS = np.arange(8) * np.pi / 4
_PERTURBATION = 0.3  # radians
_DISTINCT_AXIS = 1.4  # ratio of spreads above which the longest axis can be trusted
_SLENDER = 5.0  # ratio of spreads above which density along that axis is worth matching
_CUT_COST = 0.15  # log likelihood per nucleus for losing the whole atlas off the ends
_REACH, _WIDTH = 12.0, 8
_MATCH_ODDS = 30.0
# Each round blurs the atlas less (in spacings) and keeps fewer poses of each hand.
_ROUNDS = ((0.5, 0.5), (0.4, 0.3, 0.3), (0.2, 0.2))
_SURVIVORS = (3, 2, 2)


@dataclass(frozen=True, eq=False)
class AffineCandidate:
    """A (4, 4) map from physical coordinates to the atlas, and its cost."""

    to_atlas: np.ndarray
    cost: float = 0.0


def find_poses(points: np.ndarray, atlas: Atlas) -> list[AffineCandidate]:
    """A few distinct poses of each hand, the cheapest first."""
    whiten, whiten_atlas = _whitening(points), _whitening(atlas.mean)
    unwhiten = np.linalg.inv(whiten_atlas)
    spread = np.sort(atlas.mean.std(axis=0))
    elongation = spread[2] / spread[1]
    along, atlas_along = transform(whiten, points)[:, 2], transform(whiten_atlas, atlas.mean)[:, 2]
    ends = [np.diag([1.0, flip, flip, 1]) for flip in (1, -1)]
    if elongation > _SLENDER:
        blur = np.sqrt(np.median(atlas.position_covariances[:, 2, 2])) / spread[2]
        ends = [_match_density(end[2, 2] * along, atlas_along, blur) @ end for end in ends]
    elif elongation < _DISTINCT_AXIS:
        ends = [end[:, [*np.roll(range(3), shift), 3]] for end in ends for shift in range(3)]

    best = []
    for hand in (1, -1):
        starts = [_roll(angle, hand) @ end for end in ends for angle in _ROLLS]
        poses = [AffineCandidate(unwhiten @ start @ whiten) for start in starts]
        for blurs, survivors in zip(_ROUNDS, _SURVIVORS, strict=True):
            for blur in blurs:
                poses = [_improved(pose, points, atlas, blur) for pose in poses]
            poses = _distinct(poses, points, atlas)[:survivors]
        best += poses if elongation > _SLENDER else [_best_perturbation(poses[0], points, atlas)]
    return sorted(best, key=lambda pose: pose.cost)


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


def _match_density(along: np.ndarray, atlas_along: np.ndarray, blur: float) -> np.ndarray:
    """The stretch and shift along x under which the nuclei best follow the atlas's density.

    Means and spreads alone would be far off for a specimen that lacks the tip of its tail.
    """
    step = max(blur / 2, 0.008)
    grid = np.arange(-6, 6, step)
    counts = np.bincount(((atlas_along + 6) / step).round().astype(int), minlength=len(grid))
    density = np.convolve(counts, np.exp(-((np.arange(-8, 9) / 2) ** 2) / 2), "same")
    density = density / density.sum() + 1e-3 * step
    stretches, shifts = np.meshgrid(np.geomspace(0.65, 1.15, 30), np.arange(-0.4, 0.4, step))
    sampled = np.sort(along)[:: -(-len(along) // 300)]
    cells = (stretches[..., None] * sampled + shifts[..., None] + 6) / step
    cells = cells.round().astype(int).clip(0, len(grid) - 1)
    covered = np.cumsum(density)[cells[..., -1]] - np.cumsum(density)[cells[..., 0]] + 1e-9
    fits = np.log(density)[cells].mean(axis=2) + np.log(stretches / covered)
    fits -= _CUT_COST * (1 - covered)
    affine = np.eye(4)
    affine[2, 2:] = stretches.flat[fits.argmax()], shifts.flat[fits.argmax()]
    return affine


def _roll(angle: float, hand: int) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    affine = np.eye(4)
    affine[:2, :2] = [[hand * cos, -sin], [hand * sin, cos]]
    return affine


def _best_perturbation(pose: AffineCandidate, points: np.ndarray, atlas: Atlas) -> AffineCandidate:
    """The best of small turns about each axis: an evenly filled body can stick one nucleus off."""
    whiten, poses = _whitening(atlas.mean), [pose]
    for shift, angle in product(range(3), (-_PERTURBATION, _PERTURBATION)):
        turn = _roll(angle, 1)
        turn[:3, :3] = np.roll(turn[:3, :3], shift, (0, 1))
        poses.append(AffineCandidate(np.linalg.solve(whiten, turn @ whiten @ pose.to_atlas)))
        for blur in chain(*_ROUNDS[1:]):
            poses[-1] = _improved(poses[-1], points, atlas, blur)
    return min(poses, key=lambda pose: pose.cost)


def _distinct(
    poses: list[AffineCandidate], points: np.ndarray, atlas: Atlas
) -> list[AffineCandidate]:
    """By cost, without those that have converged on a cheaper one."""
    kept: list[AffineCandidate] = []
    for pose in sorted(poses, key=lambda pose: pose.cost):
        gaps = (transform(pose.to_atlas - other.to_atlas, points[::8]) for other in kept[:4])
        if all(np.abs(gap).mean() > 0.15 * atlas.spacing for gap in gaps):
            kept.append(pose)
    return kept


def _improved(
    pose: AffineCandidate, points: np.ndarray, atlas: Atlas, blur: float
) -> AffineCandidate:
    moved = transform(pose.to_atlas, points)
    covariances = atlas.position_covariances + (blur * atlas.spacing) ** 2 * np.eye(3)
    rows, distances = mahalanobis_neighbours(atlas.mean, covariances, moved, _REACH, _WIDTH)
    targets, shares, cost = soft_targets(rows, _MATCH_ODDS * np.exp(-distances / 2), moved)
    return AffineCandidate(refit_affine(pose.to_atlas, atlas.mean, targets, shares), cost)


def refit_affine(
    to_atlas: np.ndarray, model: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """`to_atlas`, corrected so that the (N, 3) targets that it gave lie on the model."""
    # A faint pull toward no change keeps the map invertible when next to nothing matches.
    anchored = (targets * weights[:, None] + 1e-3 * model) / (weights[:, None] + 1e-3)
    return np.linalg.solve(fit_affine(model, anchored, weights + 1e-3), to_atlas)
