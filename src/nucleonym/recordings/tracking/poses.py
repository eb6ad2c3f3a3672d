"""Fitting the animal to volumes, many at once, by expectation-maximisation under a blur."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nucleonym.compiled import in_threads
from nucleonym.naming.parameters import VERDICT
from nucleonym.naming.pose.balancing import FREEDOM, balance
from nucleonym.recordings.tracking.animal import RIGID, Animal
from nucleonym.recordings.tracking.clouds import FAR, Clouds
from nucleonym.recordings.tracking.parameters import TRACKING

_BATCH, _BATCH_PAIRS = 48, 2**21  # volumes, and pairs of a track and a point
_NO_FEATURES = np.empty((0, 0), "f4")


class Poses(NamedTuple):
    """How an animal with M modes lies in each of s volumes. A volume may occur more than once."""

    volumes: np.ndarray
    """(s,) the number of each volume."""
    turns: np.ndarray
    """(s, 3, 3) rotations: a place in the animal lies at `place @ turn + shift` in the volume."""
    shifts: np.ndarray
    """(s, 3) in spacings."""
    weights: np.ndarray
    """(s, M) the weight of each mode."""
    scores: np.ndarray
    """(s,) the log odds, per point, that the volume shows the animal and not clutter."""

    @classmethod
    def joined(cls, parts: Sequence[Poses]) -> Poses:
        """Return the poses of all parts, one after another."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray | slice) -> Poses:
        """Return the poses at these row numbers, or where this mask is true."""
        return Poses(*(column[rows] for column in self))

    @classmethod
    def rigid(cls, places: np.ndarray, volumes: np.ndarray, centres: np.ndarray) -> Poses:
        """Return the rigid poses that take (..., K, 3) places nearest to (s, K, 3) centres."""
        own_middle, middle = (each.mean(axis=-2, keepdims=True) for each in (places, centres))
        left, _, right = np.linalg.svd((places - own_middle).mT @ (centres - middle))
        left[..., 2] *= np.linalg.det(left @ right)[:, None]
        turns, unknown = left @ right, np.zeros((len(volumes), 0))
        shifts = (middle - own_middle @ turns)[:, 0]
        return cls(volumes, turns, shifts, unknown, np.zeros(len(volumes)))

    @classmethod
    def fitted(cls, animal: Animal, volumes: np.ndarray, centres: np.ndarray) -> Poses:
        """Return the poses that put the tracks nearest to (s, K, 3) centres in these volumes."""
        at_rest = np.zeros((len(volumes), len(animal.modes)))
        poses = cls.rigid(animal.mean, volumes, centres)._replace(weights=at_rest)
        fit = LeastSquares(animal, 0)
        for _ in range(2):
            errors = poses.to_animal(centres) - animal.places(poses.weights)
            poses = fit.solve(poses, errors, np.ones(errors.shape[:2]))[0]
        return poses

    def best(self) -> Poses:
        """Return the best pose of each volume, in the order of time."""
        order = np.lexsort((-self.scores, self.volumes))
        return self.take(order[np.diff(self.volumes[order], prepend=-1) > 0])

    def to_animal(self, points: np.ndarray) -> np.ndarray:
        """Return (s, n, 3) points of the volumes in the animal's frame."""
        return (points - self.shifts[:, None]) @ self.turns.mT

    def to_volume(self, places: np.ndarray) -> np.ndarray:
        """Return (s, K, 3) places in the animal's frame in that of each volume."""
        return places @ self.turns + self.shifts[:, None]

    def points(self, clouds: Clouds) -> np.ndarray:
        """Return the (s, n, 3) points of the volumes in the animal's frame, padded far away."""
        points, is_real = clouds.padded(self.volumes)
        return np.where(is_real[..., None], self.to_animal(points), FAR)

    def batches(self, animal: Animal) -> list[slice]:
        """Return the rows of parts that are small enough to be fitted at once."""
        size = int(np.clip(_BATCH_PAIRS // len(animal) ** 2, 1, _BATCH))
        return [slice(at, at + size) for at in range(0, len(self.volumes), size)]


class LeastSquares:
    """The linear fit of an animal's pose to a target for each track, under one blur."""

    def __init__(self, animal: Animal, blur: float) -> None:
        self.animal, self.whitening = animal, animal.whitening(blur)
        self.basis = self.whitening @ animal.basis
        self._squares = (self.basis.mT @ self.basis).reshape(len(animal), -1)

    def solve(
        self, poses: Poses, errors: np.ndarray, masses: np.ndarray
    ) -> tuple[Poses, np.ndarray]:
        """Return the poses that best close (s, K, 3) errors of (s, K) masses.

        The (s, 6 + M, 6 + M) precision of their weights is returned too.
        """
        whitened = (self.whitening @ errors.transpose(1, 2, 0)).transpose(2, 0, 1)
        pulls = (masses[..., None] * whitened).reshape(len(errors), 1, -1)
        slopes = (pulls @ self.basis.reshape(pulls.shape[2], -1))[:, 0]
        slopes[:, RIGID:] -= poses.weights
        prior = np.diag(self.animal.prior)
        normal = (masses[:, None] @ self._squares).reshape(-1, *prior.shape) + prior
        changes = np.linalg.solve(normal, slopes[..., None])[..., 0]
        weights = poses.weights + changes[:, RIGID:]
        places = self.animal.places(weights)
        # The small turns are those of the mean posture, and would overshoot if made in a bent one.
        moves = np.tensordot(changes[:, :RIGID], self.animal.basis[..., :RIGID], (1, 2))
        rigid = Poses.rigid(places, poses.volumes, poses.to_volume(places + moves))
        return rigid._replace(weights=weights), normal


def annealed(animal: Animal, clouds: Clouds, poses: Poses, blurs: Sequence[float]) -> Poses:
    """Return the poses after a step at each blur, with their scores under the last."""
    fits = [LeastSquares(animal, blur) for blur in blurs]

    def anneal(rows: slice) -> Poses:
        batch = poses.take(rows)
        unmatched = np.tile(1 - animal.presence, (len(batch.volumes), 1))
        for fit in fits:
            batch, unmatched = _step(fit, clouds, batch, unmatched)
        return batch

    return Poses.joined(in_threads(anneal, poses.batches(animal))) if len(poses.volumes) else poses


def evidence(animal: Animal, clouds: Clouds, poses: Poses) -> np.ndarray:
    """Return the (s,) log odds, per point, that volumes show the nuclei and not just the shape."""
    *sharp, blurred = (
        annealed(animal, clouds, poses, [blur]).scores
        for blur in (0, TRACKING.no_cells / 4, TRACKING.no_cells)
    )
    return np.maximum(*sharp) - blurred - VERDICT.luck / clouds.counts(poses.volumes)


def _step(
    fit: LeastSquares, clouds: Clouds, poses: Poses, unmatched: np.ndarray
) -> tuple[Poses, np.ndarray]:
    """Score the poses and move them toward their points. (s, K) `unmatched` is a warm start."""
    animal = fit.animal
    places = animal.places(poses.weights)
    odds = np.broadcast_to(
        animal.presence / (1 - animal.presence) / animal.clutter, unmatched.shape
    )
    shares = balance(places, fit.whitening, poses.points(clouds), odds, _NO_FEATURES, unmatched)
    masses = shares.sums[..., 3]
    errors = (shares.sums[..., :3] - masses[..., None] * places) / (masses[..., None] + 1e-6)
    moved, normal = fit.solve(poses, errors, masses * (FREEDOM + 3) / FREEDOM)
    # Laplace's approximation, without which a few random points would fit well.
    costs = np.square(poses.weights).sum(axis=1) + np.linalg.slogdet(normal)[1]
    scores = (shares.log_odds - costs / 2) / clouds.counts(poses.volumes)
    return moved._replace(scores=scores), shares.unmatched
