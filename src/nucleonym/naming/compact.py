"""The pose of a body that is not slender, such as a head or an embryo: many starts, annealed."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from nucleonym.atlas.soft_matching import FINAL_BLURS, MOST_POINTS, Poses, SoftMatching
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_ROLLS = 8
_PARTS = (0.5, 0.7)  # shares of the nuclei that may be left of a cropped body
_DISTINCT_AXIS = 1.4  # ratio of spreads above which the longest axis can be trusted
# The blurs of each round, in spacings, and how many poses of each hand go on from it.
_ROUNDS = (
    ((1.5, 1.2, 1.0), 16),
    ((1.0, 0.8, 0.65, 0.5), 2),
    ((1.0, 0.8, 0.6, 0.5, 0.5), 4),
    (FINAL_BLURS, 2),
)
_PERTURBED_ROUND = 2
_TURN = 0.3  # radians
_STRETCH, _SLIDE = 0.25, 2.0  # along the body: a share, and spacings
_SAME_POSE = 0.5  # spacings
_CLEAR_LEAD = 80.0  # in evidence, by which a pose beats another beyond doubt


def compact_starts(target: Target, mirrored: bool | None) -> list[FieldFit]:
    """The model in each pose that may be right, of the hands that are allowed; the best first."""
    matching, fits = _soft_matching(target), []
    to_input = np.diag([*1 / target.nuclei.voxel_size, 1])
    starts = _starts(target.atlas.mean, matching.presence, matching.points)
    unmatched = np.full(len(target.atlas.names), -1)
    for hand in (False, True) if mirrored is None else (mirrored,):
        poses = matching.begin(starts[(np.linalg.det(starts) < 0) == hand])
        for number, (blurs, survivors) in enumerate(_ROUNDS):
            if number == _PERTURBED_ROUND:
                poses = _perturbed(matching, poses)
            poses = _distinct(matching, matching.annealed(poses, blurs), survivors)
        for affine, displacements, evidence in zip(
            poses.affines, matching.displacements(poses), poses.evidence, strict=True
        ):
            transform = Transform(to_input @ affine)
            fits.append(FieldFit(target, transform, unmatched, displacements, evidence=evidence))
    fits.sort(key=lambda fit: fit.pose_cost)
    return [fit for fit in fits if fit.pose_cost <= fits[0].pose_cost + _CLEAR_LEAD]


def aspect_ratio(points: np.ndarray) -> float:
    """The greatest spread of the points over the next, whatever the unit of the shortest axis."""
    spreads = _principal_axes(_core(points))[2]
    return float(spreads[2] / spreads[1])


def _soft_matching(target: Target) -> SoftMatching:
    rows = np.arange(len(target.nuclei)) if target.likely is None else target.likely
    pinned = np.flatnonzero(target.pins >= 0)
    sample = np.random.default_rng(0).permutation(rows)[:MOST_POINTS]
    sample = np.union1d(sample, target.pins[pinned])
    allowed = np.outer(target.open_names, ~target.nuclei.pinned[sample])
    log_odds = 0 if target.log_odds is None else target.log_odds[:, sample]
    return SoftMatching(
        target.atlas.mean,
        target.atlas.field,
        target.nuclei.physical[sample],
        target.presence * min(len(sample) / len(rows), 1),
        np.where(allowed, log_odds, -np.inf),
        np.column_stack([pinned, np.searchsorted(sample, target.pins[pinned])]),
    )


def _perturbed(matching: SoftMatching, poses: Poses) -> Poses:
    """The poses, and small turns, stretches and slides of them: one can stick a nucleus off."""
    angles = _TURN * np.vstack([np.zeros(3), np.eye(3), -np.eye(3), [[0, 0, 2], [0, 0, -2]]])
    along = np.kron([[1], [-1]], np.diag([_STRETCH, _SLIDE * matching.unit]))
    spreads, moves = matching.mean.std(axis=0), np.tile(np.eye(4), (len(angles) + len(along), 1, 1))
    turns = Rotation.from_rotvec(angles).as_matrix()
    moves[: len(turns), :3, :3] = spreads[:, None] * turns / spreads
    moves[len(turns) :, 2, 2:] += along
    return matching.begin((poses.affines[:, None] @ moves).reshape(-1, 4, 4))


def _distinct(matching: SoftMatching, poses: Poses, count: int) -> Poses:
    """The best, without those that have converged on a better one."""
    places = (matching.mean + matching.displacements(poses))[:, :: len(matching.mean) // 30 + 1]
    places = places @ poses.affines[:, :3, :3].mT + poses.affines[:, None, :3, 3]
    units = np.cbrt(np.abs(np.linalg.det(poses.affines))) * matching.unit
    kept: list[int] = []
    for row in np.argsort(-poses.evidence):
        apart = np.linalg.norm(places[kept] - places[row], axis=2).mean(axis=1)
        if len(kept) < count and (apart > _SAME_POSE * units[row]).all():
            kept.append(row)
    return poses.take(np.array(kept))


def _starts(model: np.ndarray, presence: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(s, 4, 4) maps that lay principal axes on each other, in all orders that spreads allow.

    The whole atlas is tried with every axis scaled to fit, and with its own ratio of length to
    width. So is the part of it toward either end, since the specimen may be cropped.
    """
    centre, axes, spreads = _principal_axes(_core(points))
    whole = _principal_axes(model, presence)
    ratios = spreads / whole[2]
    layouts = [(whole, spreads), (whole, spreads * [1, 1, np.sqrt(ratios[:2].prod()) / ratios[2]])]
    order = np.argsort(model[:, 2])
    before = np.cumsum(presence[order]) / presence.sum()
    for share, passed in product(_PARTS, (before, 1 - before)):
        part = order[passed < share]
        layouts.append((_principal_axes(model[part], presence[part]), spreads))

    rolls = Rotation.from_rotvec(np.outer(np.arange(_ROLLS) * 2 * np.pi / _ROLLS, [0, 0, 1]))
    starts = []
    for (own_centre, own_axes, own_spreads), sizes in layouts:
        distinct = own_spreads[2] > _DISTINCT_AXIS * own_spreads[1]
        for shift, end, hand in product(range(1 if distinct else 3), (1, -1), (1, -1)):
            turns = np.roll(rolls.as_matrix() * [hand, 1, end], shift, axis=2)
            affines = np.tile(np.eye(4), (_ROLLS, 1, 1))
            affines[:, :3, :3] = axes * sizes @ turns @ (own_axes / own_spreads).T
            affines[:, :3, 3] = centre - affines[:, :3, :3] @ own_centre
            starts.append(affines)
    return np.concatenate(starts)


def _principal_axes(
    points: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, the axes as columns, the longest last, and the spread along each."""
    centre = np.average(points, axis=0, weights=weights)
    variances, axes = np.linalg.eigh(np.cov(points.T, aweights=weights))
    axes *= np.where((((points - centre) @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    return centre, axes, np.sqrt(np.maximum(variances, 1e-14 * variances[2]))


def _core(points: np.ndarray) -> np.ndarray:
    """The points less stray ones."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    core = points[distances <= 3 * np.quantile(distances, 0.9)]
    for _ in range(3):
        centre, axes, spreads = _principal_axes(core)
        core = points[np.square((points - centre) @ axes / spreads).sum(axis=1) < 14]
    return core
