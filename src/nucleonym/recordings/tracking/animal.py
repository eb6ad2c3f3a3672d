"""The atlas of one animal: where its nuclei lie, and how they move together."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from nucleonym.recordings.tracking.parameters import TRACKING

RIGID = 6
"""The number of parameters of a pose that are not modes: three shifts and three turns."""

MOST_PRESENCE = 0.98
"""No nucleus is surer than this to be found in a volume."""

_GENERIC_FUNCTIONS = 16
_FIRST_PRESENCE, _FIRST_SPARE = 0.8, 0.2
_LEAST_SPARE = 0.02
_SCATTER_PRIOR = 8.0  # volumes
_VOLUMES_PER_MODE = 6
_RIGID_PRECISION = 1e-3


class Sightings(NamedTuple):
    """What s volumes show of K tracks, in the animal's frame."""

    centres: np.ndarray
    """(s, K, 3) where each track lies or, if it has no point, is expected."""
    found: np.ndarray
    """(s, K) the probability that each track has a point."""
    squares: np.ndarray
    """(K, 3, 3) the sum of squares of each track's points about where they were expected."""


@dataclass(frozen=True, eq=False)
class Animal:
    """A probabilistic principal component model of K tracks. Lengths are in spacings."""

    mean: np.ndarray
    """(K, 3) the centres in the mean posture."""
    modes: np.ndarray
    """(M, K, 3) the displacements at one standard deviation of each mode."""
    scatter: np.ndarray
    """(K, 3, 3) the covariance of each nucleus about where the modes put it."""
    presence: np.ndarray
    """(K,) the share of the volumes in which each nucleus is found."""
    spare: float
    """The mean number of a volume's points that belong to no track."""

    @classmethod
    def like(cls, points: np.ndarray) -> Animal:
        """Return an animal with the (n, 3) points of one volume, which deforms as any might."""
        mean, count = points - points.mean(axis=0), len(points)
        scatter = np.tile(TRACKING.first_scatter**2 * np.eye(3), (count, 1, 1))
        modes = principal_modes(generic_modes(mean), mean)
        return cls(mean, modes, scatter, np.full(count, _FIRST_PRESENCE), _FIRST_SPARE * count)

    @classmethod
    def learned(cls, seen: Sightings, points: float) -> Animal:
        """Return the animal that was seen in volumes with a mean of so many `points`."""
        centres, counts, squares = seen.centres, seen.found.sum(axis=0), seen.squares
        mean, pooled = centres.mean(axis=0), squares.sum(axis=0) / counts.sum()
        # With more modes than this, each volume's errors would be learned and then repeated.
        own = principal_modes(centres - mean, mean)[: len(centres) // _VOLUMES_PER_MODE]
        generic = np.sqrt(TRACKING.prior_volumes) * generic_modes(mean)
        modes = principal_modes(np.concatenate([own, generic]), mean)
        modes /= np.sqrt(len(centres) * bool(len(own)) + TRACKING.prior_volumes)
        scatter = (squares + _SCATTER_PRIOR * pooled) / (counts + _SCATTER_PRIOR)[:, None, None]
        scatter += TRACKING.least_scatter**2 * np.eye(3)
        presence = ((counts + 1) / (len(centres) + 2)).clip(max=MOST_PRESENCE)
        spare = max(points - presence.sum(), _LEAST_SPARE * points)
        return cls(mean, modes, scatter, presence, spare)

    def __len__(self) -> int:
        return len(self.mean)

    @cached_property
    def basis(self) -> np.ndarray:
        """(K, 3, 6 + M) how each track moves with a shift, a small turn and each mode."""
        return np.concatenate([rigid_moves(self.mean), self.modes]).transpose(1, 2, 0).copy()

    @cached_property
    def prior(self) -> np.ndarray:
        """(6 + M,) the precision of each weight of the `basis`."""
        return np.r_[np.full(RIGID, _RIGID_PRECISION), np.ones(len(self.modes))]

    @cached_property
    def clutter(self) -> float:
        """The density of the points that belong to no track, per cubic spacing."""
        return float(self.spare / np.sqrt(np.linalg.det(12 * np.cov(self.mean.T) + np.eye(3))))

    def places(self, weights: np.ndarray) -> np.ndarray:
        """Return the (s, K, 3) centres for (s, M) weights of the modes."""
        return self.mean + np.tensordot(weights, self.modes, 1)

    def whitening(self, blur: float) -> np.ndarray:
        """Return the (K, 3, 3) maps that make each track's blurred scatter a standard one."""
        variances, axes = self._scatter_axes
        return axes.mT / np.sqrt(variances + blur**2)[..., None]

    @cached_property
    def _scatter_axes(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.eigh(self.scatter)


def rigid_moves(centres: np.ndarray) -> np.ndarray:
    """Return the (6, K, 3) moves of (K, 3) centres by a shift along, and a turn about each axis."""
    axes = np.broadcast_to(np.eye(3)[:, None], (3, *centres.shape))
    return np.concatenate([axes, np.cross(axes, centres)])


def generic_modes(centres: np.ndarray) -> np.ndarray:
    """Return (modes, K, 3) smooth deformations that any soft body with these centres may have."""
    length = np.sqrt(np.linalg.eigvalsh(np.cov(centres.T))[-1])
    squared = cdist(centres, centres, "sqeuclidean") / length**2
    scales = TRACKING.bends, TRACKING.ripples
    variances, shapes = np.linalg.eigh(sum(a**2 * np.exp(-squared / 2 / b**2) for a, b in scales))
    functions = (shapes * length * np.sqrt(variances.clip(0))).T[-_GENERIC_FUNCTIONS:]
    return np.einsum("fk,ab->fakb", functions, np.eye(3)).reshape(-1, *centres.shape)


def principal_modes(displacements: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the (M, K, 3) main modes of the sum of squares of (s, K, 3) displacements.

    Rigid moves of the (K, 3) centres are taken out, since a pose has those already.
    """
    rigid = np.linalg.qr(rigid_moves(centres).reshape(RIGID, -1).T)[0]
    flat = displacements.reshape(len(displacements), -1)
    flat = flat - flat @ rigid @ rigid.T
    mixtures = np.linalg.eigh(flat @ flat.T)[1][:, : -TRACKING.modes - 1 : -1]
    return (mixtures.T @ flat).reshape(-1, *centres.shape)


def carried(points: np.ndarray, centres: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Return (..., n, 3) points moved along with (K, 3) centres that make (..., K, 3) moves."""
    weights = 1 / (1 + cdist(points, centres, "sqeuclidean")) ** 3
    return points + weights / weights.sum(axis=1, keepdims=True) @ moves
