"""The first affine map from a specimen to the atlas: body axes, then a few soft fits."""

from dataclasses import dataclass

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import fit_affine, transform
from nucleonym.naming.proximity import nearest, soft_targets

_ROLLS = 8
_DISTINCT_AXIS = 1.4  # ratio of spreads above which the longest axis can be trusted
_REACH, _WIDTH = 12.0, 8
_MATCH_ODDS = 30.0
# Each round blurs the atlas less (in spacings) and keeps fewer poses of each hand.
_ROUNDS = ((0.5, 0.5), (0.4, 0.3, 0.3), (0.2, 0.2))
_SURVIVORS = (3, 1, 1)


@dataclass(frozen=True, eq=False)
class Pose:
    """A (4, 4) map from physical coordinates to the atlas, and its cost."""

    to_atlas: np.ndarray
    cost: float = 0.0


def find_poses(points: np.ndarray, atlas: Atlas) -> list[Pose]:
    """The best pose of each hand, the better one first."""
    whiten, unwhiten = _whitening(points), np.linalg.inv(_whitening(atlas.mean))
    turns = _turns(atlas)
    best = []
    for hand in (1, -1):
        poses = [Pose(unwhiten @ turn @ np.diag([hand, 1, 1, 1]) @ whiten) for turn in turns]
        for blurs, survivors in zip(_ROUNDS, _SURVIVORS, strict=True):
            for blur in blurs:
                poses = [_improved(pose, points, atlas, blur) for pose in poses]
            poses = sorted(poses, key=lambda pose: pose.cost)[:survivors]
        best += poses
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


def _turns(atlas: Atlas) -> list[np.ndarray]:
    """Rotations to try between the whitened clouds."""
    spread = np.sort(atlas.mean.std(axis=0))
    long_axes = (0,) if spread[2] > _DISTINCT_AXIS * spread[1] else (0, 1, 2)
    turns = []
    for shift in long_axes:
        for flip in (1, -1):
            for angle in np.arange(_ROLLS) * 2 * np.pi / _ROLLS:
                cos, sin = np.cos(angle), np.sin(angle)
                roll = np.array([[cos, -sin, 0], [flip * sin, flip * cos, 0], [0, 0, flip]])
                turns.append(np.eye(4))
                turns[-1][:3, :3] = np.roll(roll, shift, axis=1)
    return turns


def _improved(pose: Pose, points: np.ndarray, atlas: Atlas, blur: float) -> Pose:
    moved = transform(pose.to_atlas, points)
    covariances = atlas.position_covariances + (blur * atlas.spacing) ** 2 * np.eye(3)
    rows, distances = nearest(atlas.mean, covariances, moved, _REACH, _WIDTH)
    targets, shares, cost = soft_targets(rows, _MATCH_ODDS * np.exp(-distances / 2), moved)
    return Pose(refit_affine(pose.to_atlas, atlas.mean, targets, shares), cost)


def refit_affine(
    to_atlas: np.ndarray, model: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """`to_atlas`, corrected so that the (N, 3) targets that it gave lie on the model."""
    # A faint pull toward no change keeps the map invertible when next to nothing matches.
    anchored = (targets * weights[:, None] + 1e-3 * model) / (weights[:, None] + 1e-3)
    return np.linalg.solve(fit_affine(model, anchored, weights + 1e-3), to_atlas)
