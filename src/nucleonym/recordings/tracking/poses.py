"""Fitting the animal to volumes, many at once, by expectation-maximisation under a blur."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nucleonym.compiled import in_threads
from nucleonym.naming.pose.balancing import FREEDOM, balance
from nucleonym.recordings.tracking.animal import RIGID, Animal, carried
from nucleonym.recordings.tracking.clouds import FAR, Clouds
from nucleonym.recordings.tracking.parameters import TRACKING

_BATCH = 48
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
    def rigid(cls, mean: np.ndarray, volumes: np.ndarray, centres: np.ndarray) -> Poses:
        """Return the poses without modes that take a (K, 3) mean nearest to (s, K, 3) centres."""
        middle, own_middle = centres.mean(axis=1), mean.mean(axis=0)
        left, _, right = np.linalg.svd((mean - own_middle).T @ (centres - middle[:, None]))
        left[..., 2] *= np.linalg.det(left @ right)[:, None]
        turns, no_weights = left @ right, np.zeros((len(volumes), 0))
        return cls(volumes, turns, middle - own_middle @ turns, no_weights, np.zeros(len(volumes)))

    @classmethod
    def fitted(cls, animal: Animal, volumes: np.ndarray, centres: np.ndarray) -> Poses:
        """Return the poses that put the tracks nearest to (s, K, 3) centres in these volumes."""
        at_rest = np.zeros((len(volumes), len(animal.modes)))
        poses = cls.rigid(animal.mean, volumes, centres)._replace(weights=at_rest)
        fit = LeastSquares(animal, 0)
        for _ in range(2):
            errors = poses.to_animal(centres) - animal.places(poses.weights)
            poses = poses.moved(fit.changes(poses, errors, np.ones(errors.shape[:2])))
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

    def moved(self, changes: np.ndarray) -> Poses:
        """Return the poses after (s, 6 + M) changes to the weights of the animal's basis."""
        turns = Rotation.from_rotvec(changes[:, 3:RIGID]).as_matrix().mT @ self.turns
        shifts = self.to_volume(changes[:, None, :3])[:, 0]
        return self._replace(turns=turns, shifts=shifts, weights=self.weights + changes[:, RIGID:])

    def batches(self) -> list[slice]:
        """Return the rows of parts that are small enough to be fitted at once."""
        return [slice(at, at + _BATCH) for at in range(0, len(self.volumes), _BATCH)]


class LeastSquares:
    """The linear fit of an animal's pose to a target for each track, under one blur."""

    def __init__(self, animal: Animal, blur: float) -> None:
        self.animal, self.whitening = animal, animal.whitening(blur)
        self.basis = self.whitening @ animal.basis
        self._squares = (self.basis.mT @ self.basis).reshape(len(animal), -1).astype("f4")

    def normal(self, masses: np.ndarray) -> np.ndarray:
        """Return the (s, 6 + M, 6 + M) precision of the weights, for targets of (s, K) masses."""
        prior = np.diag(self.animal.prior)
        return (masses[:, None].astype("f4") @ self._squares).reshape(-1, *prior.shape) + prior

    def changes(self, poses: Poses, errors: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """Return the (s, 6 + M) changes that best close (s, K, 3) errors of (s, K) masses."""
        whitened = (self.whitening @ errors.transpose(1, 2, 0)).transpose(2, 0, 1)
        pulls = (masses[..., None] * whitened).reshape(len(errors), 1, -1)
        slopes = (pulls @ self.basis.reshape(pulls.shape[2], -1))[:, 0]
        slopes[:, RIGID:] -= poses.weights
        return np.linalg.solve(self.normal(masses), slopes[..., None])[..., 0]


def annealed(animal: Animal, clouds: Clouds, poses: Poses, blurs: Sequence[float]) -> Poses:
    """Return the poses after a step at each blur, with their scores under the last."""
    fits = [LeastSquares(animal, blur) for blur in blurs]

    def anneal(rows: slice) -> Poses:
        batch = poses.take(rows)
        unmatched = np.tile(1 - animal.presence, (len(batch.volumes), 1))
        for fit in fits:
            batch, unmatched = _step(fit, clouds, batch, unmatched)
        return batch

    return Poses.joined(in_threads(anneal, poses.batches())) if len(poses.volumes) else poses


def adopted(animal: Animal, former: Animal, clouds: Clouds, poses: Poses) -> Poses:
    """Return the poses of a `former` animal as those of one that was learned from it."""

    def adopt(rows: slice) -> Poses:
        batch = poses.take(rows)
        places = carried(animal.mean, former.mean, former.places(batch.weights) - former.mean)
        return Poses.fitted(animal, batch.volumes, batch.to_volume(places))

    starts = Poses.joined(in_threads(adopt, poses.batches()))
    return annealed(animal, clouds, starts, TRACKING.from_own)


def evidence(animal: Animal, clouds: Clouds, poses: Poses) -> np.ndarray:
    """Return the (s,) log odds, per point, that volumes show the nuclei and not just the shape."""
    *sharp, blurred = (
        annealed(animal, clouds, poses, [blur]).scores
        for blur in (0, TRACKING.no_cells / 4, TRACKING.no_cells)
    )
    return np.maximum(*sharp) - blurred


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
    scores = shares.log_odds - np.square(poses.weights).sum(axis=1) / 2
    changes = fit.changes(poses, errors, masses * (FREEDOM + 3) / FREEDOM)
    scored = poses._replace(scores=scores / clouds.counts(poses.volumes))
    return scored.moved(changes), shares.unmatched
