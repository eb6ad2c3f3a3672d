"""How well an atlas explains unnamed nuclei, by expectation-maximisation of many poses at once.

The E step shares the nuclei among the names, by position and features, with Sinkhorn's balancing.
The M step fits an affine map and the main modes of the atlas's field.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.presence import with_total
from nucleonym.atlas.random_field import GaussianRandomField
from nucleonym.products import dot_products

MOST_POINTS = 300
"""A sample of this many nuclei is enough, and keeps the time linear in the size of the atlas."""
FINAL_BLURS = (0.5, 0.4, 0.3, 0.3, 0.2, 0.2, 0.1, 0.1)
"""In spacings: the annealing of a pose that is nearly right."""

_STRAIN = 0.2  # standard deviation of stretch and shear
_CLUTTER = 0.04
_VIEW_MARGIN = 2.0  # spacings past the outermost point that are still in view
_BALANCING_ROUNDS = 4
_MOST_PAIRS = 400_000  # of names and points, over the poses that are matched at a time
# A Student-t of 5 degrees of freedom in three dimensions is _PEAK / (1 + q / 5) ** 4.
_FREEDOM, _POWER, _PEAK = 5, 4, 0.0725
_PIN_ODDS = 1e12
_PIN_WEIGHT = 5.0  # a user's word counts for more than a match of our own
_SLIP = 0.15  # the closeness below which a pin may be a slip, and costs no more
_AFFINE, _FREE = 12, 7  # parameters of the map, and of its similarity
_COARSE, _COARSE_MODES = 0.8, 10  # from this blur on, so few modes are enough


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


class _Comparison(NamedTuple):
    """Of N names with n points in s poses, all in the atlas's frame."""

    places: np.ndarray
    points: np.ndarray
    presence: np.ndarray
    clutter: np.ndarray
    """(s,) the density of points that have no name."""
    closeness: np.ndarray
    """(s, N, n) 1 / (1 + q / 5) at the squared Mahalanobis distance q."""
    likelihoods: np.ndarray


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
        self.presence = presence.clip(0.001, 0.98)
        self.odds = np.exp(log_odds).astype("f4")
        self.odds[self.pins] = _PIN_ODDS
        self.volume = np.prod(np.sqrt(12) * mean.std(axis=0))
        entropy = np.linalg.slogdet(2 * np.pi * np.e * np.cov(points.T))[1] / 2
        self.cloud = len(points) * (np.log(len(points)) - entropy)

        self.steps = _affine_steps() * [1, 1, 1, self.unit]
        moves = np.column_stack([mean, np.ones(len(mean))]) @ self.steps.mT
        self.basis = np.concatenate([moves, field.main_modes]).astype("f4")
        self.prior = np.r_[
            np.full(_FREE, 1e-3),
            np.full(_AFFINE - _FREE, _STRAIN**-2),
            np.ones(len(field.main_modes)),
        ]

    def begin(self, affines: np.ndarray) -> Poses:
        """Undeformed poses."""
        count = len(affines)
        weights, scales = np.zeros((count, len(self.prior))), np.zeros((count, len(self.points)))
        return Poses(affines, weights, scales.astype("f4"), np.zeros(count))

    def displacements(self, poses: Poses) -> np.ndarray:
        """(s, N, 3) of each name from the mean."""
        modes = self.field.main_modes.reshape(-1, self.mean.size)
        return dot_products(poses.weights[:, _AFFINE:], modes.T).reshape(-1, *self.mean.shape)

    def annealed(self, poses: Poses, blurs: tuple[float, ...]) -> Poses:
        """One step of expectation-maximisation for each blur of the atlas, in spacings."""
        step = max(_MOST_PAIRS // self.odds.size, 1)
        batches = [poses.take(slice(at, at + step)) for at in range(0, len(poses.scales), step)]
        for blur in blurs:
            precisions = self._precisions(blur)
            size = len(self.prior[: _AFFINE + _COARSE_MODES if blur >= _COARSE else None])
            batches = [self._improved(batch, precisions, size) for batch in batches]
        return Poses(*map(np.concatenate, zip(*batches, strict=True)))

    def likelihoods(self, poses: Poses) -> np.ndarray:
        """(s, N, n) of each name at each point, relative to leaving both unmatched."""
        return self._compared(poses, self._precisions(FINAL_BLURS[-1])).likelihoods

    def _precisions(self, blur: float) -> np.ndarray:
        return np.linalg.inv(self.field.own_covariances + (blur * self.unit) ** 2 * np.eye(3))

    def _compared(self, poses: Poses, precisions: np.ndarray) -> _Comparison:
        inverses = np.linalg.inv(poses.affines)
        points = self.points @ inverses[:, :3, :3].mT + inverses[:, None, :3, 3]
        places = self.mean + self.displacements(poses)
        presence = self._presence_in_view(places[..., 2], points[..., 2])
        clutter = (len(self.points) - presence.sum(axis=1, keepdims=True)) / self.volume
        peaks = _PEAK * np.sqrt(np.linalg.det(precisions)) * presence / (1 - presence) / clutter
        closeness = 1 / (1 + _squared_distances(places, precisions / _FREEDOM, points))
        likelihoods = np.square(np.square(closeness))
        likelihoods *= self.odds
        likelihoods *= peaks[..., None].astype("f4")
        return _Comparison(places, points, presence, clutter[:, 0], closeness, likelihoods)

    def _presence_in_view(self, places: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(s, N) from positions along the body, which may be cropped at the outermost points."""
        beyond = np.maximum(
            points.min(axis=1)[:, None] - places, places - points.max(axis=1)[:, None]
        )
        in_view = expit(2 * (_VIEW_MARGIN - beyond / self.unit)).clip(0.01)
        most = np.minimum(in_view.sum(axis=1), min(self.presence.sum(), len(self.points)))
        return in_view * with_total(self.presence, (1 - _CLUTTER) * most, in_view).clip(max=0.99)

    def _improved(self, poses: Poses, precisions: np.ndarray, size: int) -> Poses:
        """One E step, and an M step in the first `size` of the weights."""
        seen = self._compared(poses, precisions)
        unmatched, scales = _balanced(seen.likelihoods, 1 - seen.presence, poses.scales)
        densities = np.log(seen.clutter) - np.linalg.slogdet(poses.affines)[1]
        evidence = (np.log((1 - seen.presence) / unmatched) + seen.presence).sum(axis=1)
        evidence += len(self.points) * densities - np.log(scales).sum(axis=1) - self.cloud
        # Coarse poses differ so little in evidence that one slip of the user's would choose. But
        # if pins counted for nothing there, a pose could shrink away from them at no cost.
        pinned = seen.closeness[:, *self.pins]
        weight = _PIN_WEIGHT if size == len(self.prior) else 1
        evidence += _POWER * (weight * np.log(pinned.clip(_SLIP)) - np.log(pinned)).sum(axis=1)

        normal, slopes = self._normal_equations(seen, unmatched, scales, precisions, size)
        prior, change = self.prior[:size], np.zeros_like(poses.weights)
        normal, slopes = normal + np.diag(prior), slopes - prior * poses.weights[:, :size]
        change[:, :size] = np.linalg.solve(normal, slopes[..., None])[..., 0]
        # Laplace's approximation, without which a few random points would fit well.
        flexible = normal[:, _FREE:, _FREE:] / prior[_FREE:]
        evidence -= (np.square(poses.weights) @ self.prior + np.linalg.slogdet(flexible)[1]) / 2

        steps = np.tile(np.eye(4), (len(change), 1, 1))
        steps[:, :3] += np.tensordot(change[:, :_AFFINE], self.steps, 1)
        return Poses(poses.affines @ steps, poses.weights + change, scales, evidence)

    def _normal_equations(
        self,
        seen: _Comparison,
        unmatched: np.ndarray,
        scales: np.ndarray,
        precisions: np.ndarray,
        size: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the least squares that move each name toward its share of the points."""
        homogeneous = np.concatenate([seen.points, np.ones_like(seen.points[..., :1])], axis=2)
        sums = (seen.likelihoods * seen.closeness) @ (homogeneous * scales[..., None]).astype("f4")
        sums *= 2 * _POWER / _FREEDOM * unmatched[..., None]
        shares, pulls = sums[..., 3], sums[..., :3] - sums[..., 3:] * seen.places
        basis = self.basis[:size]
        weighted = (basis.swapaxes(0, 1) @ precisions.astype("f4")).swapaxes(0, 1).reshape(size, -1)
        design = shares.repeat(3, axis=1)[:, None] * weighted
        normal = dot_products(design.reshape(-1, self.mean.size), basis.reshape(size, -1))
        return normal.reshape(-1, size, size), dot_products(pulls.reshape(len(pulls), -1), weighted)


def _balanced(
    likelihoods: np.ndarray, lacking: np.ndarray, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sinkhorn's (s, N) and (s, n) scales, which are the shares that stay unmatched.

    They start from earlier `scales` of the points, or else from the prior that a name is `lacking`.
    """

    def of_names(scales: np.ndarray) -> np.ndarray:
        return 1 / (1 + (likelihoods @ scales[..., None])[..., 0])

    unmatched = of_names(scales) if scales.any() else lacking.astype("f4")
    for _ in range(_BALANCING_ROUNDS):
        scales = 1 / (1 + (unmatched[:, None] @ likelihoods)[:, 0])
        unmatched = of_names(scales)
    return unmatched, scales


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
