"""How well an atlas explains unnamed nuclei, by expectation-maximisation of many poses at once.

The E step shares the nuclei among the names, by position and features, with Sinkhorn's balancing.
The M step fits an affine map and the main modes of the atlas's field.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.presence import with_total
from nucleonym.atlas.random_field import GaussianRandomField

MOST_POINTS = 300
"""A sample of this many nuclei is enough, and keeps the time linear in the size of the atlas."""
FINAL_BLURS = (0.5, 0.4, 0.3, 0.3, 0.2, 0.2, 0.1, 0.1)
"""In spacings: the annealing of a pose that is nearly right."""

_STRAIN = 0.2  # standard deviation of stretch and shear
_CLUTTER = 0.04
_SPREAD = 1.0
_BALANCING_ROUNDS = 4
_MOST_PAIRS = 1_000_000  # of names and points, over the poses that are matched at a time
# A Student-t of 5 degrees of freedom in three dimensions is _PEAK / (1 + q / 5) ** 4.
_FREEDOM, _POWER, _PEAK = 5, 4, 0.0725
_PIN_ODDS = 1e12
_PIN_WEIGHT = 6.0  # a user's word counts for more than a match of our own
_AFFINE = 12


class Poses(NamedTuple):
    """s poses, as arrays with one row each."""

    affines: np.ndarray
    """(s, 4, 4) from the atlas to the points."""
    weights: np.ndarray
    """(s, 12 + modes) how far each affine map has moved from its start; then the modes."""
    scales: np.ndarray
    """(s, n) Sinkhorn's, from which the next balancing starts."""
    evidence: np.ndarray
    """(s,) the log likelihood of the points in each pose, less that in a Gaussian cloud."""

    def take(self, rows: np.ndarray | slice) -> Poses:
        return Poses(*(column[rows] for column in self))


class SoftMatching:
    """N names with this `mean` and `field`, and (n, 3) physical points.

    Args:
        presence: (N,) the probability that each name is among the points.
        log_odds: (N, n) for each name at each point, from all but positions; -inf forbids.
        pins: (k, 2) names and points that belong together.
    """

    def __init__(
        self,
        mean: np.ndarray,
        field: GaussianRandomField,
        points: np.ndarray,
        presence: np.ndarray,
        log_odds: np.ndarray,
        pins: np.ndarray | None = None,
    ) -> None:
        self.mean, self.field, self.points, self.unit = mean, field, points, spacing(mean)
        self.pins = tuple(np.empty((2, 0), int) if pins is None else pins.T)
        count = len(points)
        named = (1 - _CLUTTER) * min(presence.sum(), count)
        self.presence = presence = with_total(presence.clip(0.001, 0.98), named)
        clutter = (count - presence.sum()) / np.prod(np.sqrt(12) * mean.std(axis=0))
        self.odds = (np.exp(log_odds) * (presence / (1 - presence) / clutter)[:, None]).astype("f4")
        self.odds[self.pins] = _PIN_ODDS
        # The evidence of leaving every point to the clutter, less the affine map's part.
        cloud = np.log(count) - np.linalg.slogdet(2 * np.pi * np.e * np.cov(points.T))[1] / 2
        self.baseline = (
            np.log1p(-presence).sum() + presence.sum() + count * (np.log(clutter) - cloud)
        )

        self.steps = _affine_steps()
        moves = np.column_stack([mean, np.ones(len(mean))]) @ self.steps.mT
        self.basis = np.concatenate([moves, field.main_modes]).transpose(1, 2, 0).astype("f4")
        self.prior = np.r_[
            np.full(7, 1e-3), np.full(5, _STRAIN**-2), np.ones(len(field.main_modes))
        ]

    def begin(self, affines: np.ndarray) -> Poses:
        """Undeformed poses."""
        count = len(affines)
        weights, scales = np.zeros((count, len(self.prior))), np.zeros((count, len(self.points)))
        return Poses(affines, weights, scales.astype("f4"), np.zeros(count))

    def displacements(self, poses: Poses) -> np.ndarray:
        """(s, N, 3) of each name from the mean."""
        return np.tensordot(poses.weights[:, _AFFINE:], self.field.main_modes, 1)

    def annealed(self, poses: Poses, blurs: tuple[float, ...]) -> Poses:
        """One step of expectation-maximisation for each blur of the atlas, in spacings."""
        size = max(_MOST_PAIRS // self.odds.size, 1)
        batches = [poses.take(slice(at, at + size)) for at in range(0, len(poses.scales), size)]
        for blur in blurs:
            precisions = self._precisions(blur)
            batches = [self._improved(batch, precisions) for batch in batches]
        return Poses(*map(np.concatenate, zip(*batches, strict=True)))

    def likelihoods(self, poses: Poses) -> np.ndarray:
        """(s, N, n) of each name at each point, relative to leaving both unmatched."""
        return self._compared(poses, self._precisions(FINAL_BLURS[-1]))[0]

    def _precisions(self, blur: float) -> np.ndarray:
        return np.linalg.inv(
            _SPREAD * self.field.own_covariances + (blur * self.unit) ** 2 * np.eye(3)
        )

    def _compared(self, poses: Poses, precisions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Likelihoods, the Student-t's weights, the names' places, and the points among those."""
        inverses = np.linalg.inv(poses.affines)
        points = self.points @ inverses[:, :3, :3].mT + inverses[:, None, :3, 3]
        places = self.mean + self.displacements(poses)
        closeness = 1 / (1 + _squared_distances(places, precisions / _FREEDOM, points))
        likelihoods = np.square(np.square(closeness))
        likelihoods *= self.odds * (_PEAK * np.sqrt(np.linalg.det(precisions))[:, None]).astype(
            "f4"
        )
        return likelihoods, closeness, places, points

    def _improved(self, poses: Poses, precisions: np.ndarray) -> Poses:
        likelihoods, closeness, places, points = self._compared(poses, precisions)
        unmatched = np.tile(1 - self.presence, (len(places), 1)).astype("f4")
        if poses.scales.any():
            unmatched = 1 / (1 + (likelihoods @ poses.scales[..., None])[..., 0])
        for _ in range(_BALANCING_ROUNDS):
            scales = 1 / (1 + (unmatched[:, None] @ likelihoods)[:, 0])
            unmatched = 1 / (1 + (likelihoods @ scales[..., None])[..., 0])
        evidence = self.baseline - np.log(unmatched).sum(axis=1) - np.log(scales).sum(axis=1)
        evidence += _PIN_WEIGHT * _POWER * np.log(closeness[:, *self.pins]).sum(axis=1)
        evidence -= len(self.points) * np.linalg.slogdet(poses.affines)[1]

        homogeneous = np.concatenate([points, np.ones_like(points[..., :1])], axis=2)
        sums = (likelihoods * closeness) @ (homogeneous * scales[..., None]).astype("f4")
        sums *= 2 * _POWER / _FREEDOM * unmatched[..., None]
        shares, pulls = sums[..., 3], sums[..., :3] - sums[..., 3:] * places
        size, weighted = len(self.prior), precisions.astype("f4") @ self.basis
        design = (shares[..., None, None] * weighted).reshape(len(shares), -1, size)
        normal = self.basis.reshape(-1, size).T @ design + np.diag(self.prior)
        slopes = pulls.reshape(len(pulls), -1) @ weighted.reshape(-1, size)
        change = np.linalg.solve(normal, (slopes - self.prior * poses.weights)[..., None])[..., 0]
        # Laplace's approximation, without which a few random points would fit well.
        flexible = normal[:, 7:, 7:] / self.prior[7:]
        evidence -= (np.square(poses.weights) @ self.prior + np.linalg.slogdet(flexible)[1]) / 2

        steps = np.tile(np.eye(4), (len(change), 1, 1))
        steps[:, :3] += np.tensordot(change[:, :_AFFINE], self.steps, 1)
        return Poses(poses.affines @ steps, poses.weights + change, scales, evidence)


def _affine_steps() -> np.ndarray:
    """(12, 3, 4) three shifts, three turns and a scaling, which are free, and five strains."""
    steps = np.zeros((_AFFINE, 3, 4))
    steps[:3, :, 3], steps[6, :, :3] = np.eye(3), np.eye(3)
    for index, (a, b) in enumerate(((0, 1), (0, 2), (1, 2))):
        steps[3 + index, [a, b], [b, a]] = 1, -1
        steps[7 + index, [a, b], [b, a]] = 0.5**0.5
    steps[10:, range(3), range(3)] = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
    return steps


def _squared_distances(places: np.ndarray, metrics: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(s, N, n) from (s, N, 3) places to (s, n, 3) points, as one matrix product."""
    pulled = np.einsum("nab,snb->sna", metrics, places)
    flat = np.broadcast_to(metrics.reshape(-1, 9), (*places.shape[:2], 9))
    left = np.concatenate([flat, -2 * pulled, (pulled * places).sum(axis=2, keepdims=True)], axis=2)
    products = (points[..., None] * points[..., None, :]).reshape(*points.shape[:2], 9)
    right = np.concatenate([products, points, np.ones_like(points[..., :1])], axis=2)
    return np.abs(left.astype("f4") @ right.astype("f4").mT)
