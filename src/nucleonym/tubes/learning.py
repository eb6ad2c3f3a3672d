"""The small statistical models that a stack's own links are fitted with.

Each starts from a prior that is worth a few observations, so it also works on a tiny stack.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

_TAILS = (2.5, 4.0, 8.0)  # Student degrees of freedom to choose from
_PRIOR_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class Changes:
    """How one trait differs between the two ends of n links, and what may explain that."""

    values: np.ndarray
    """(n,) real for a trait of one dimension, complex for one of two."""
    hints: np.ndarray
    """(h, n) predictors of the values."""
    sources: np.ndarray
    """(k, n) the `t` of the covariance that each source of scatter adds."""
    stretches: np.ndarray | None = None
    """(k, n) their `e`; None where all are round."""
    known: np.ndarray | float = 0.0
    """A variance that is there for certain."""

    @property
    def dimensions(self) -> int:
        return 2 if np.iscomplexobj(self.values) else 1


@dataclass(frozen=True, eq=False)
class Scatter:
    """A Student distribution whose mean is linear in the hints, and covariance in the sources."""

    prior: np.ndarray
    """(k,) the expected strength of each source."""
    strengths: np.ndarray
    slopes: np.ndarray | None = None
    """(h,) None before any fit."""
    tails: float = 4.0

    @classmethod
    def expecting(cls, *strengths: float) -> Scatter:
        """The distribution before any link is seen."""
        return cls(np.array(strengths), np.array(strengths))

    def mean(self, changes: Changes) -> np.ndarray:
        """(n,) the changes that the hints predict."""
        return np.zeros(1) if self.slopes is None else self.slopes @ changes.hints

    def log_density(self, changes: Changes) -> np.ndarray:
        """(n,) how probable each change is within one tube."""
        _, _, determinant, _, distance = self._measure(changes)
        return _student(distance, self.tails, changes.dimensions) - (
            changes.dimensions / 4 * np.log(determinant)
        )

    def deviations(self, changes: Changes) -> np.ndarray:
        """(n,) how far each change lies from the mean, in units of the scatter."""
        return np.sqrt(self._measure(changes)[-1])

    def variances(self, changes: Changes) -> np.ndarray:
        """(n,) per axis; wider for a change that is evidently an outlier."""
        round_part, *_, distance = self._measure(changes)
        return (round_part - changes.known) / self._weights(distance, changes)

    def fitted(self, changes: Changes) -> Scatter:
        """Raise the likelihood of `changes` by reweighting."""
        fit, hints, dimensions = self, changes.hints, changes.dimensions
        for turn in range(8):
            t, e, determinant, pull, distance = fit._measure(changes)
            weights = fit._weights(distance, changes)
            seen = dimensions * changes.sources @ (t / determinant)
            felt = changes.sources @ (weights * np.abs(pull) ** 2)
            if changes.stretches is not None:
                seen -= dimensions * (changes.stretches @ (e.conj() / determinant)).real
                felt += (changes.stretches @ (weights * pull.conj() ** 2)).real
            strengths = (fit.strengths**2 * felt + _PRIOR_WEIGHT * self.prior) / (
                fit.strengths * seen + _PRIOR_WEIGHT
            )
            weighted = hints.conj() * (weights / t)
            normal = (weighted @ hints.T).real
            ridge = np.diag(normal.diagonal() * 3 / len(weights) + 10)
            slopes = np.linalg.solve(normal + ridge, (weighted @ changes.values).real)
            fit = replace(fit, strengths=strengths, slopes=slopes)
            if turn == 5 and len(weights) > 50:
                tails = max(_TAILS, key=lambda n: _student(distance, n, dimensions).sum())
                fit = replace(fit, tails=tails)
        return fit

    def _measure(self, changes: Changes) -> tuple[np.ndarray, ...]:
        """The covariance's t, e and determinant; its inverse times the miss; Mahalanobis²."""
        miss = changes.values - self.mean(changes)
        t = self.strengths @ changes.sources + changes.known
        if changes.stretches is None:
            return t, np.zeros(1), t * t, miss / t, np.abs(miss) ** 2 / t
        e = self.strengths @ changes.stretches
        determinant = t * t - np.abs(e) ** 2
        pull = (t * miss - e * miss.conj()) / determinant
        return t, e, determinant, pull, (miss.conj() * pull).real

    def _weights(self, distance: np.ndarray, changes: Changes) -> np.ndarray:
        return (self.tails + changes.dimensions) / (self.tails + distance)


def chances(
    features: np.ndarray, happened: np.ndarray, seen: np.ndarray, prior: float
) -> np.ndarray:
    """(n,) the probability of an event, by logistic regression on the `seen` rows.

    `features` is (k, n), each of about unit size. `prior` is the rate expected of a new stack.
    """
    design = np.vstack([np.ones(features.shape[1]), features])
    x, y = design[:, seen], happened[seen]
    start = np.zeros(len(design))
    start[0] = math.log(prior / (1 - prior))
    weights = start.copy()
    rate = (y.sum() + 5 * prior) / (len(y) + 5)
    weights[0] = math.log(rate / (1 - rate))
    for _ in range(8):
        p = 1 / (1 + np.exp(-weights @ x))
        curvature = (x * (p * (1 - p))) @ x.T + np.eye(len(x))
        weights += np.clip(np.linalg.solve(curvature, x @ (y - p) + start - weights), -1, 1)
    return np.clip(1 / (1 + np.exp(-weights @ design)), rate / 10, 0.9)


def _student(distance: np.ndarray, tails: float, dimensions: int) -> np.ndarray:
    power = (tails + dimensions) / 2
    scale = math.lgamma(power) - math.lgamma(tails / 2) - dimensions / 2 * math.log(tails * math.pi)
    return scale - power * np.log1p(distance / tails)
