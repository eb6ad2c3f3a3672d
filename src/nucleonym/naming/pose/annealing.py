"""Improving many poses at once, by expectation-maximisation while a blur of the atlas shrinks.

The E step shares the nuclei among the names, by position and features. The M step fits any
posture, an affine map and the main modes of the atlas's random field.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nucleonym.atlas.presence import with_total
from nucleonym.naming.deformation import expected_places, smooth
from nucleonym.naming.parameters import SEARCH
from nucleonym.naming.pose import view
from nucleonym.naming.pose.balancing import FREEDOM, Shares, balance
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_AFFINE, _FREE = 12, 7  # parameters of the map, and of the similarity within it
_CG_STEPS = 8
_SAME_SHAPE = 0.3  # the gap between two poses that the blurred atlas fits alike
_COARSE, _COARSE_MODES = 0.6, 10  # from this share of the first blur on, so few modes are enough


class Pose(NamedTuple):
    """One way in which an atlas of N names may lie on n nuclei."""

    transform: Transform
    weights: np.ndarray
    """(12 + modes,) how far the affine map has moved from its start; then the modes' weights."""
    points: np.ndarray
    """(n, 3) the nuclei in the atlas's frame."""
    unmatched: np.ndarray
    """(N,) the probability that each name has no nucleus."""
    matches: np.ndarray
    """(N,) the likeliest row of the target for each name, or -1."""
    log_likelihood: float = -np.inf
    """Of the nuclei that are not pinned, with the modes integrated out."""
    pin_log_likelihood: float = 0.0
    """Of the pinned nuclei. A user's word is not discounted as the model's own is."""


class Annealer:
    """Improves and scores poses of one target."""

    def __init__(self, target: Target) -> None:
        self.target, atlas = target, target.atlas
        rows = target.landmark_rows[~target.nuclei.pinned[target.landmark_rows]]
        self.free = np.sort(np.random.default_rng(0).permutation(rows)[: SEARCH.most_points])
        self.pinned = np.flatnonzero(target.pins >= 0)
        self.centres = target.nuclei.centres[np.append(self.free, target.pins[self.pinned])]
        odds = np.empty((0, 0)) if target.log_odds is None else target.log_odds[:, self.free]
        self.pair_odds = np.exp(odds).astype("f4", "C")
        self.presence = atlas.presence.clip(0.001, 0.98)
        self.nameable = len(self.free) * atlas.share_with_names
        self._nulls: list[tuple[Pose, float]] = []
        across = np.sqrt(atlas.mean.std(axis=0)[:2].prod())
        self.first_blur = SEARCH.first_blur * across / atlas.spacing

        self.steps = _affine_steps() * [1, 1, 1, atlas.spacing]
        moves = np.column_stack([atlas.mean, np.ones(len(atlas.mean))]) @ self.steps.mT
        self.basis = np.concatenate([moves, atlas.field.main_modes]).astype("f4")
        self.prior = np.ones(len(self.basis))
        self.prior[:_FREE], self.prior[_FREE:_AFFINE] = 1e-3, SEARCH.strain**-2

    def start(self, transform: Transform) -> Pose:
        """Return the undeformed atlas under a transform."""
        points, matches = transform.to_atlas(self.centres), self.target.pins
        return Pose(transform, np.zeros(len(self.prior)), points, 1 - self.presence, matches)

    def displacements(self, weights: np.ndarray) -> np.ndarray:
        """Return the (..., N, 3) displacements from the atlas's mean for `Pose.weights`."""
        return np.tensordot(weights[..., _AFFINE:].astype("f4"), self.basis[_AFFINE:], 1)

    def evidence(self, pose: Pose) -> float:
        """Return the log odds, per nucleus, that these are the atlas's cells, not just its shape.

        The pose is compared with the best fit, without features, of an atlas too blurred to show
        its cells. A pinned nucleus counts as one of the usual evidence.
        """
        known = (null for null in self._nulls if self.gap(null[0], pose) < _SAME_SHAPE)
        if (null := next(known, None)) is None:
            blurred = pose._replace(weights=0 * pose.weights)
            blur = min(SEARCH.no_cells + self.target.atlas.scatter, self.first_blur)
            for _ in range(3):
                [blurred] = self.step([blurred], blur, features=False)
            self._nulls.append(null := (pose, blurred.log_likelihood))
        of_pins = len(self.pinned) * self.target.expectation.evidence
        return float((pose.log_likelihood - null[1] + of_pins) / len(pose.points))

    def gap(self, one: Pose, other: Pose) -> float:
        """Return the mean distance, in spacings, between where two poses put the nuclei."""
        distances = np.linalg.norm(one.points[::4] - other.points[::4], axis=1)
        return float(distances.mean() / self.target.atlas.spacing)

    def explained(self, pose: Pose) -> float:
        """Return the share of the nuclei that have a name, among as many as the atlas can name."""
        return np.count_nonzero(pose.matches >= 0) / (self.nameable + len(self.pinned) + 1e-9)

    def step(self, poses: Sequence[Pose], blur: float, *, features: bool = True) -> list[Pose]:
        """Score each pose under a blur of so many spacings, and move it toward the nuclei."""
        weights = np.array([pose.weights for pose in poses])
        places = self.target.atlas.mean + self.displacements(weights)
        scored, targets, masses = self._shared(poses, places, blur, features)
        transforms = []
        for k, pose in enumerate(poses):
            transform, targets[k] = pose.transform.reposed(places[k], targets[k], masses[k])
            transforms.append(transform)
        coarse = blur >= _COARSE * self.first_blur
        size = len(self.prior[: _AFFINE + _COARSE_MODES if coarse else None])
        changes, costs = self._fit(weights[:, :size], targets - places, masses, blur)
        weights[:, :size] += changes
        moves = np.tile(np.eye(4), (len(poses), 1, 1))
        moves[:, :3] += np.tensordot(changes[:, :_AFFINE], self.steps, 1)
        moved = zip(scored, map(Transform.after, transforms, moves), weights, costs, strict=True)
        return [
            pose._replace(
                transform=new,
                weights=own,
                points=new.to_atlas(self.centres),
                log_likelihood=pose.log_likelihood - cost,
            )
            for pose, new, own, cost in moved
        ]

    def polished(self, pose: Pose) -> tuple[Pose, np.ndarray]:
        """Return a finished pose scored under the whole random field, and its (N, 3) displacements.

        The main modes leave out the fine structure that tells close rivals apart.
        """
        atlas, displacements = self.target.atlas, self.displacements(pose.weights).astype(float)
        for blur in SEARCH.polish:
            places = expected_places(atlas, displacements)[None]
            [pose], [targets], [masses] = self._shared([pose], places, blur, True)
            weights = masses / (max(blur, atlas.scatter) * atlas.spacing) ** 2
            displacements = smooth(atlas, targets - atlas.mean, weights, displacements, _CG_STEPS)
        return pose, displacements

    def _shared(
        self, poses: Sequence[Pose], places: np.ndarray, blur: float, features: bool
    ) -> tuple[list[Pose], np.ndarray, np.ndarray]:
        """Share the nuclei among names at (s, N, 3) places: the E step.

        Return the poses with new scores, the (s, N, 3) mean of each name's nuclei, and its weight.
        """
        count, covariances = len(self.free), self._covariances(blur)
        points = np.array([pose.points for pose in poses])
        unmatched = np.array([pose.unmatched for pose in poses])
        log_volumes = np.array([pose.transform.log_volume(pose.points) for pose in poses])
        presence, clutter = self._in_view(poses, places, points, log_volumes, blur)
        odds = presence / (1 - presence) / clutter[:, None]
        pair_odds = self.pair_odds if features else self.pair_odds[:0]
        shares = balance(places, covariances, points[:, :count], odds, pair_odds, unmatched)
        scores = shares.log_odds + (np.log1p(-presence) + presence).sum(axis=1)
        scores += count * (np.log(clutter) - log_volumes - 1)
        pin_scores = self._pull_on_pins(shares, places, points[:, count:], covariances)
        matches = np.maximum(np.append(self.free, -1)[shares.likeliest], self.target.pins)
        columns = zip(poses, shares.unmatched, matches, scores, pin_scores, strict=True)
        targets = (shares.sums[..., :3] + 1e-6 * places) / (shares.sums[..., 3:] + 1e-6)
        masses = shares.sums[..., 3] * (FREEDOM + 3) / FREEDOM
        return [Pose(*pose[:3], *own) for pose, *own in columns], targets, masses

    def _covariances(self, blur: float) -> np.ndarray:
        atlas = self.target.atlas
        return atlas.field.own_covariances + (blur * atlas.spacing) ** 2 * np.eye(3)

    def _in_view(
        self,
        poses: Sequence[Pose],
        places: np.ndarray,
        points: np.ndarray,
        log_volumes: np.ndarray,
        blur: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (s, N) chance that each name has a free nucleus, and (s,) clutter density."""
        target, atlas = self.target, self.target.atlas
        centres = np.array([p.transform.to_input(at) for p, at in zip(poses, places, strict=True)])
        scales = np.cbrt(np.exp(log_volumes) * target.nuclei.voxel_size.prod())
        past = view.past_the_ends(atlas, places, points)
        visible = view.visibility(
            np.maximum(past, view.past_the_sides(target, centres, scales, past)), atlas, blur
        )
        centred = points - points.mean(axis=1, keepdims=True)
        volumes = np.sqrt(np.linalg.det(12 * centred.mT @ centred / points.shape[1]).clip(1e-300))
        visible = visible.clip(0.002) * target.open_names
        named = (1 - SEARCH.clutter) * np.minimum(visible.sum(axis=1), self.nameable)
        presence = visible * with_total(self.presence, named, visible).clip(max=0.99)
        return presence, (len(self.free) - presence.sum(axis=1)).clip(0.1) / volumes

    def _pull_on_pins(
        self, shares: Shares, places: np.ndarray, points: np.ndarray, covariances: np.ndarray
    ) -> np.ndarray:
        """Give each pinned name all of its point in `shares`, and return (s,) log likelihoods."""
        offsets = points - places[:, self.pinned]
        precisions = np.linalg.inv(covariances[self.pinned])
        squared = np.einsum("ska,kab,skb->sk", offsets, precisions, offsets)
        closeness = 1 / (1 + squared / FREEDOM)
        shares.sums[:, self.pinned, :3] = closeness[..., None] * points
        shares.sums[:, self.pinned, 3] = closeness
        return np.log(closeness**4 + SEARCH.slip).sum(axis=1)

    def _fit(
        self, weights: np.ndarray, errors: np.ndarray, masses: np.ndarray, blur: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the changes of (s, k) weights that best close (s, N, 3) errors, and their cost.

        The (s,) cost is Laplace's approximation, without which a few random points would fit well.
        """
        size, precisions = weights.shape[1], np.linalg.inv(self._covariances(blur)).astype("f4")
        basis, prior = self.basis[:size], self.prior[:size]
        weighted = (basis.swapaxes(0, 1) @ precisions).swapaxes(0, 1).reshape(size, -1)
        design = masses.repeat(3, axis=1)[:, None] * weighted
        normal = design @ basis.reshape(size, -1).T + np.diag(prior)
        slopes = (masses[..., None] * errors).reshape(
            len(errors), -1
        ) @ weighted.T - prior * weights
        flexibility = np.linalg.slogdet(normal[:, _FREE:, _FREE:] / prior[_FREE:])[1]
        changes = np.linalg.solve(normal, slopes[..., None])[..., 0]
        return changes, (np.square(weights) @ prior + flexibility) / 2


def _affine_steps() -> np.ndarray:
    """Return (12, 3, 4) three shifts, three turns and a scaling, and then five strains."""
    steps = np.zeros((_AFFINE, 3, 4))
    steps[:3, :, 3], steps[6, :, :3] = np.eye(3), np.eye(3)
    for index, (a, b) in enumerate(((0, 1), (0, 2), (1, 2))):
        steps[3 + index, [a, b], [b, a]] = 1, -1
        steps[7 + index, [a, b], [b, a]] = 0.5**0.5
    steps[10:, range(3), range(3)] = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
    return steps
