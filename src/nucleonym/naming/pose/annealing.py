"""Improving many poses at once, by expectation-maximisation while a blur of the atlas shrinks.

The E step shares the nuclei among the names, by position and features. The M step fits any
posture, an affine map and the main modes of the atlas's random field.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nucleonym.atlas.presence import with_total
from nucleonym.compiled import inner_products
from nucleonym.naming.parameters import SEARCH
from nucleonym.naming.pose import view
from nucleonym.naming.pose.balancing import FREEDOM, Shares, balance
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_AFFINE, _FREE = 12, 7  # parameters of the map, and of the similarity within it
_SHARP = 0.05  # the blur, in spacings, under which finished poses are compared
_UNSEEN = 0.01  # the weight below which a name is left out of a fit
_SAME_SHAPE = 0.3  # the gap between two poses that the blurred atlas fits alike
_COARSE, _COARSE_MODES = 0.6, 10  # from this share of the first blur on, so few modes are enough


class Pose(NamedTuple):
    """One way in which an atlas of N names may lie on n nuclei."""

    transform: Transform
    weights: np.ndarray
    """(12 + modes,) how far the affine map has moved from its start; then the modes' weights."""
    displacements: np.ndarray
    """(N, 3) the displacement of each name from the atlas's mean."""
    points: np.ndarray
    """(n, 3) the nuclei in the atlas's frame."""
    unmatched: np.ndarray
    """(N,) the probability that each name has no nucleus."""
    matches: np.ndarray
    """(N,) the likeliest row of the target for each name, or -1."""
    log_likelihood: float = -np.inf
    """The log likelihood of the nuclei that are not pinned, with the modes integrated out."""
    pin_log_likelihood: float = 0.0
    """The log likelihood of the pinned nuclei."""
    trail: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    """The `matches` of each step that led to this pose, and their (N, 3) offsets from the names."""

    @property
    def log_weight(self) -> float:
        """The log probability of the pose, less a constant. Only a user's pins count in full."""
        temperature = SEARCH.temperature * np.sqrt(len(self.points))
        return self.log_likelihood / temperature + self.pin_log_likelihood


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
        self.modes = atlas.field.main_modes.reshape(-1, atlas.mean.size)
        basis = np.concatenate([moves, atlas.field.main_modes])
        self.basis, self.prior = basis.transpose(1, 2, 0).astype("f4", "C"), np.ones(len(basis))
        self.prior[:_FREE], self.prior[_FREE:_AFFINE] = 1e-3, SEARCH.strain**-2

    def starts(self, transforms: Sequence[Transform]) -> list[Pose]:
        """Return the undeformed atlas under each transform whose handedness the target allows."""
        at_rest = np.zeros(len(self.prior)), np.zeros_like(self.target.atlas.mean)
        return [
            Pose(each, *at_rest, each.to_atlas(self.centres), 1 - self.presence, self.target.pins)
            for each in transforms
            if self.target.mirrored in (None, each.mirrored)
        ]

    def evidence(self, pose: Pose) -> float:
        """Return the log odds, per nucleus, that these are the atlas's cells, not just its shape.

        The pose is compared with the best fit, without features, of an atlas too blurred to show
        its cells. A pinned nucleus counts as one of the usual evidence.
        """
        known = (null for null in self._nulls if self.gaps(pose, null[:1]) < _SAME_SHAPE)
        if (null := next(known, None)) is None:
            blurred = pose._replace(weights=0 * pose.weights, displacements=0 * pose.displacements)
            blur = min(SEARCH.no_cells + self.target.atlas.scatter, self.first_blur)
            for _ in range(3):
                [blurred] = self.step([blurred], blur, features=False)
            self._nulls.append(null := (pose, blurred.log_likelihood))
        of_pins = len(self.pinned) * self.target.expectation.evidence
        return float((pose.log_likelihood - null[1] + of_pins) / len(pose.points))

    def gaps(self, pose: Pose, others: Sequence[Pose]) -> np.ndarray:
        """Return the mean distance, in spacings, from a pose's points to each other pose's."""
        own = pose.points[::4]
        offsets = np.reshape([other.points[::4] for other in others], (-1, *own.shape)) - own
        return np.linalg.norm(offsets, axis=2).mean(axis=1) / self.target.atlas.spacing

    def explained(self, pose: Pose) -> float:
        """Return the share of the nuclei that have a name, among as many as the atlas can name."""
        return np.count_nonzero(pose.matches >= 0) / (self.nameable + len(self.pinned) + 1e-9)

    def step(self, poses: Sequence[Pose], blur: float, *, features: bool = True) -> list[Pose]:
        """Score each pose under a blur of `blur` spacings, and move it toward the nuclei."""
        weights = np.array([pose.weights for pose in poses])
        places = self.target.atlas.mean + np.array([pose.displacements for pose in poses])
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
        shapes = weights[:, None, _AFFINE:].astype("f4") @ self.modes
        moved = zip(scored, map(Transform.after, transforms, moves), costs, strict=True)
        return [
            pose._replace(
                transform=transform,
                weights=weights[k],
                displacements=shapes[k].reshape(-1, 3),
                points=transform.to_atlas(self.centres),
                log_likelihood=pose.log_likelihood - cost,
            )
            for k, (pose, transform, cost) in enumerate(moved)
        ]

    def scored(self, pose: Pose, places: np.ndarray) -> Pose:
        """Return a pose with its score, almost unblurred, for names at these (N, 3) places."""
        pose = pose._replace(points=pose.transform.to_atlas(self.centres))
        return self._shared([pose], places[None], _SHARP, True)[0][0]

    def _shared(
        self, poses: Sequence[Pose], places: np.ndarray, blur: float, features: bool
    ) -> tuple[list[Pose], np.ndarray, np.ndarray]:
        """Share the nuclei among names at (s, N, 3) places: the E step.

        Return the poses with new scores, the (s, N, 3) mean of each name's nuclei, and its weight.
        """
        count, whitening = len(self.free), self._whitening(blur)
        points = np.array([pose.points for pose in poses])
        unmatched = np.array([pose.unmatched for pose in poses])
        size = self.target.nuclei.voxel_size
        scales = np.array([pose.transform.scale(pose.points, size) for pose in poses])
        presence, clutter = self._in_view(poses, places, points, scales, blur)
        odds = presence / (1 - presence) / clutter[:, None]
        pair_odds = self.pair_odds if features else self.pair_odds[:0]
        shares = balance(places, whitening, points[:, :count], odds, pair_odds, unmatched)
        scores = shares.log_odds + (np.log1p(-presence) + presence).sum(axis=1)
        scores += count * (np.log(clutter) - 3 * np.log(scales) - 1)
        pin_scores = self._pull_on_pins(shares, places, points[:, count:], whitening)
        matches = np.maximum(np.append(self.free, -1)[shares.likeliest], self.target.pins)
        nearest = shares.likeliest.copy()
        nearest[:, self.pinned] = count + np.arange(len(self.pinned))
        offsets = points[np.arange(len(poses))[:, None], nearest] - places
        trails = [(*pose.trail, (matches[k], offsets[k])) for k, pose in enumerate(poses)]
        columns = zip(poses, shares.unmatched, matches, scores, pin_scores, trails, strict=True)
        targets = (shares.sums[..., :3] + 1e-6 * places) / (shares.sums[..., 3:] + 1e-6)
        masses = shares.sums[..., 3] * (FREEDOM + 3) / FREEDOM
        return [Pose(*pose[:4], *own) for pose, *own in columns], targets, masses

    def _whitening(self, blur: float) -> np.ndarray:
        """Return the (N, 3, 3) maps that make each name's blurred scatter a standard one."""
        variances, axes = self.target.atlas.field.own_axes
        blurred = variances + (blur * self.target.atlas.spacing) ** 2
        return (axes.mT / np.sqrt(blurred)[..., None]).astype("f4")

    def _in_view(
        self,
        poses: Sequence[Pose],
        places: np.ndarray,
        points: np.ndarray,
        scales: np.ndarray,
        blur: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (s, N) chance that each name has a free nucleus, and (s,) clutter density."""
        target, atlas = self.target, self.target.atlas
        centres = np.array([p.transform.to_input(at) for p, at in zip(poses, places, strict=True)])
        past = view.past_the_ends(atlas, places, points)
        past = np.maximum(past, view.past_the_sides(target, centres, scales, past))
        centred = points - points.mean(axis=1, keepdims=True)
        volumes = np.sqrt(np.linalg.det(12 * centred.mT @ centred / points.shape[1]).clip(1e-300))
        visible = view.visibility(past, atlas, blur).clip(0.002) * target.open_names
        named = (1 - SEARCH.clutter) * np.minimum(visible.sum(axis=1), self.nameable)
        presence = visible * with_total(self.presence, named, visible).clip(max=0.99)
        return presence, (len(self.free) - presence.sum(axis=1)).clip(0.1) / volumes

    def _pull_on_pins(
        self, shares: Shares, places: np.ndarray, points: np.ndarray, whitening: np.ndarray
    ) -> np.ndarray:
        """Give each pinned name all of its point in `shares`, and return (s,) log likelihoods."""
        offsets = points - places[:, self.pinned]
        squared = np.square(whitening[self.pinned] @ offsets[..., None]).sum(axis=(2, 3))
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
        seen, prior = masses.max(axis=0) > _UNSEEN, self.prior[: weights.shape[1]]
        whitening, masses = self._whitening(blur)[seen], masses[:, seen].repeat(3, 1)
        basis = (whitening @ self.basis[seen, :, : len(prior)]).reshape(-1, len(prior))
        errors = (whitening @ errors[:, seen].transpose(1, 2, 0)).reshape(-1, len(errors)).T
        normal = inner_products(masses[..., None] * basis, basis) + np.diag(prior)
        slopes = ((masses * errors)[:, None] @ basis)[:, 0] - prior * weights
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
