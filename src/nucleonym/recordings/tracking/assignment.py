"""Giving each point of a posed volume its track, with the probability that this is right."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from nucleonym.compiled import in_threads
from nucleonym.naming.pose.balancing import FREEDOM, PEAK
from nucleonym.recordings.tracking.animal import Animal
from nucleonym.recordings.tracking.clouds import Clouds
from nucleonym.recordings.tracking.parameters import TRACKING
from nucleonym.recordings.tracking.poses import LeastSquares, Poses

FREE = -1
"""The value in `Hints.pins` of a point that no user has settled."""

_ROUNDS, _MESSAGES, _BALANCINGS = 3, 12, 30
_CERTAIN = 1e12  # the odds of a pinned pair, however far apart


class Hints(NamedTuple):
    """What other volumes and the user say of K tracks in each of s volumes."""

    drifts: np.ndarray
    """(s, K, 3) how far each nucleus lies from where the pose puts it, in the animal's frame."""
    presence: np.ndarray
    """(s, K) the probability that each nucleus is found."""
    pins: np.ndarray
    """(s, n) the track of each point, counted from 1, or `NO_TRACK`, or `FREE`. n may be 0."""

    @classmethod
    def none(cls, animal: Animal, count: int) -> Hints:
        """Return the hints of `count` volumes of which nothing more is known."""
        drifts, presence = np.zeros((count, len(animal), 3)), np.tile(animal.presence, (count, 1))
        return cls(drifts, presence, np.empty((count, 0), int))


class Beliefs(NamedTuple):
    """Which of its c nearest points each of K tracks has, in each of s volumes."""

    candidates: np.ndarray
    """(s, K, c) points, counted from 0 within their volume."""
    probabilities: np.ndarray
    """(s, K, c) the probability of each candidate."""
    cautious: np.ndarray
    """(s, K, c) the same with more scatter allowed, which is what users are told."""
    offsets: np.ndarray
    """(s, K, c, 3) from the track's place to each candidate, in the animal's frame."""
    closeness: np.ndarray
    """(s, K, c) the Student-t's weight of each candidate, which is small for an outlier."""
    places: np.ndarray
    """(s, K, 3) where all the other tracks put each one, in the animal's frame."""

    @property
    def found(self) -> np.ndarray:
        """(s, K) the probability that each track has a point."""
        return self.probabilities.sum(axis=2)

    @property
    def pulls(self) -> np.ndarray:
        """(s, K, c) the weight of each candidate in a fit."""
        return self.probabilities * self.closeness

    @property
    def errors(self) -> np.ndarray:
        """(s, K, 3) from each track's place to the weighted mean of its candidates."""
        pulls = self.pulls
        return (pulls[:, :, None] @ self.offsets)[:, :, 0] / (pulls.sum(axis=2)[..., None] + 1e-9)


class Decision(NamedTuple):
    """The tracks of some points. The fields are those of `Tracks`."""

    ids: np.ndarray
    confidence: np.ndarray
    alternatives: np.ndarray


def believe(
    animal: Animal, clouds: Clouds, poses: Poses, hints: Hints | None = None
) -> tuple[Poses, Beliefs]:
    """Return the poses refined, and the marginal probabilities of each track's points.

    Each track is compared with the points as if it had taken no part in the fit. Otherwise a
    nucleus with few neighbours would draw the pose toward any point that it has taken.
    """
    fit, known = LeastSquares(animal, 0), hints or Hints.none(animal, len(poses.volumes))

    def of_batch(rows: slice) -> tuple[Poses, Beliefs]:
        return _believe(fit, clouds, poses.take(rows), Hints(*(part[rows] for part in known)))

    fitted, beliefs = zip(*in_threads(of_batch, poses.batches(animal)), strict=True)
    return Poses.joined(fitted), Beliefs(*map(np.concatenate, zip(*beliefs, strict=True)))


def decide(beliefs: Beliefs, row: int, count: int) -> Decision:
    """Choose tracks for the `count` points of one row of the beliefs, so that most are right."""
    candidates, points = beliefs.candidates[row], np.arange(count)
    tables = np.zeros((2, max(count, candidates.max() + 1), len(candidates) + 1))
    tracks = np.arange(1, len(candidates) + 1)[:, None]
    tables[:, candidates, tracks] = beliefs.probabilities[row], beliefs.cautious[row]
    tables = tables[:, :count] / tables[:, :count].sum(axis=2, keepdims=True).clip(1)
    tables[..., 0] = 1 - tables.sum(axis=2)
    likely, cautious = tables.clip(0, 1)
    gains, ids = (likely[:, 1:] - likely[:, :1]).clip(0), np.zeros(count, int)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    ids[rows] = np.where(gains[rows, columns] > 0, columns + 1, 0)
    confidence = np.minimum(likely, cautious)[points, ids]
    cautious[points, ids] = cautious[:, 0] = 0
    return Decision(ids, confidence, cautious.argmax(axis=1))


def _believe(
    fit: LeastSquares, clouds: Clouds, poses: Poses, hints: Hints
) -> tuple[Poses, Beliefs]:
    animal, each = fit.animal, np.arange(len(poses.volumes))[:, None, None]
    places, points = animal.places(poses.weights) + hints.drifts, poses.points(clouds)
    candidates, pin_odds = _candidates(places, points, hints.pins)
    odds = (hints.presence / (1 - hints.presence) / animal.clutter)[..., None] * pin_odds
    doubts, looseness = np.zeros((*places.shape, 3)), np.ones((len(places), 1))
    for turn in range(_ROUNDS + 1):
        offsets = points[each, candidates] - places[:, :, None]
        spreads = looseness[..., None, None] * animal.scatter + doubts
        pair_odds, squared = _odds(spreads, offsets, odds)
        shares, closeness = _marginals(pair_odds, candidates), (FREEDOM + 3) / (FREEDOM + squared)
        beliefs = Beliefs(candidates, shares, shares, offsets, closeness, places)
        if turn == _ROUNDS:
            break
        # A volume that was taken during a quick move is less exact throughout.
        surprise = (beliefs.pulls * squared).sum(axis=(1, 2)) / (3 * shares.sum(axis=(1, 2)) + 1e-9)
        looseness = (looseness * surprise[:, None] ** 2).clip(1)
        masses, targets = beliefs.pulls.sum(axis=2) / looseness, places + beliefs.errors
        errors = targets - animal.places(poses.weights) - hints.drifts
        before, (poses, normal) = poses, fit.solve(poses, errors, masses)
        targets, points = poses.to_animal(before.to_volume(targets)), poses.points(clouds)
        places = animal.places(poses.weights) + hints.drifts
        places, doubts = _left_out(fit, normal, places, targets, masses)
    factor, blur = TRACKING.caution
    wider = _odds(factor * spreads + blur**2 * np.eye(3), offsets, odds)[0]
    return poses, beliefs._replace(cautious=_balanced(wider, candidates))


def _odds(
    spreads: np.ndarray, offsets: np.ndarray, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (s, K, c) odds of each candidate, and its squared Mahalanobis distance."""
    precisions, determinants = _inverted(spreads)
    squared = np.einsum("skca,skca->skc", offsets @ precisions, offsets)
    peaks = PEAK * priors / np.sqrt(determinants)[..., None]
    return (peaks / np.square(np.square(1 + squared / FREEDOM))).clip(max=_CERTAIN), squared


def _candidates(
    places: np.ndarray, points: np.ndarray, pins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (s, K, c) nearest points of each track, and the factor of pins on their odds."""
    squared = np.square(points).sum(axis=2)[:, None] - 2 * places @ points.mT
    volumes, rows = np.nonzero(pins > 0)
    squared[volumes, pins[volumes, rows] - 1, rows] = -np.inf
    count = min(TRACKING.candidates, points.shape[1])
    candidates = np.argpartition(squared, count - 1, axis=2)[..., :count].copy()
    if not pins.size:
        return candidates, np.ones(candidates.shape)
    pinned = pins[np.arange(len(pins))[:, None, None], candidates]
    is_own = pinned == np.arange(1, places.shape[1] + 1)[:, None]
    is_free = (pinned == FREE) & ~is_own.any(axis=2, keepdims=True)
    return candidates, np.where(is_own, np.inf, is_free)


def _left_out(
    fit: LeastSquares,
    normal: np.ndarray,
    places: np.ndarray,
    targets: np.ndarray,
    masses: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each of the (s, K, 3) fitted places without its own target, and its covariance."""
    basis = fit.animal.basis
    spread = basis.reshape(-1, basis.shape[2]) @ np.linalg.inv(normal)
    doubts = spread.reshape(len(places), *basis.shape) @ basis.mT
    own = masses[..., None, None] * (fit.whitening.mT @ fit.whitening)
    doubts = _inverted(np.eye(3) - doubts @ own)[0] @ doubts
    return places - (doubts @ own @ (targets - places)[..., None])[..., 0], doubts


def _marginals(odds: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the probabilities of (s, K, c) pairs with these odds, when each side is used once.

    This is belief propagation for data association (Williams and Lau 2014).
    """
    points, offers = _numbered_throughout(candidates), odds
    for _ in range(_MESSAGES):
        claims = odds / (1 + (offers.sum(axis=2, keepdims=True) - offers))
        offers = odds / (1 + (np.bincount(points.ravel(), claims.ravel())[points] - claims))
    return offers / (1 + offers.sum(axis=2, keepdims=True))


def _balanced(odds: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the same by Sinkhorn's balancing, which unlike it doubts an exchange of two points."""
    points, offers = _numbered_throughout(candidates), odds
    for _ in range(_BALANCINGS):
        claims = odds / (1 + offers.sum(axis=2, keepdims=True))
        offers = odds / (1 + np.bincount(points.ravel(), claims.ravel())[points])
    return offers / (1 + offers.sum(axis=2, keepdims=True))


def _numbered_throughout(candidates: np.ndarray) -> np.ndarray:
    return candidates + (candidates.max() + 1) * np.arange(len(candidates))[:, None, None]


def _inverted(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverses and determinants of (..., 3, 3) matrices, faster than LAPACK does."""
    rows = np.moveaxis(matrices, -2, 0)
    adjugates = np.stack([np.cross(rows[k - 2], rows[k - 1]) for k in range(3)], axis=-1)
    determinants = np.einsum("...a,...a->...", rows[0], adjugates[..., 0])
    return adjugates / determinants[..., None, None], determinants
