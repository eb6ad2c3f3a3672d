"""Student and logistic regression, with which the link model is fitted to a stack.

Each starts from a prior that is worth a few observations, so it also works on a tiny stack.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

_DOFS = (2.5, 4.0, 8.0)  # degrees of freedom, of which the likeliest is chosen
_PRIOR_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class Differences:
    """How one feature differs between the two ends of n links, and what may explain that."""

    values: np.ndarray
    """(n,) the differences: real for a feature of one dimension, complex for one of two."""
    predictors: np.ndarray
    """(h, n) predictors of the values."""
    components: np.ndarray
    """(k, n) the `t` of the covariance that each variance component adds."""
    anisotropies: np.ndarray | None = None
    """(k, n) the `e` of the same covariances; None if all are round."""
    fixed_variance: np.ndarray | float = 0.0
    """A known variance that is added to the fitted one."""

    @property
    def dimensions(self) -> int:
        return 2 if np.iscomplexobj(self.values) else 1


@dataclass(frozen=True, eq=False)
class StudentRegression:
    """A Student distribution with a linear mean and a sum of variance components."""

    prior: np.ndarray
    """(k,) the expected scale of each component."""
    scales: np.ndarray
    slopes: np.ndarray | None = None
    """(h,) the coefficient of each predictor; None before any fit."""
    dof: float = 4.0
    """The Student distribution's degrees of freedom."""

    @classmethod
    def from_prior(cls, *scales: float) -> StudentRegression:
        """Return the distribution before any link is seen, with these variance components."""
        return cls(np.array(scales), np.array(scales))

    def mean(self, differences: Differences) -> np.ndarray:
        """Return (n,) the predicted differences."""
        return np.zeros(1) if self.slopes is None else self.slopes @ differences.predictors

    def log_density(self, differences: Differences) -> np.ndarray:
        """Return (n,) the log density of each difference within one tube."""
        _, _, determinant, _, distance = self._mahalanobis(differences)
        return _log_student(distance, self.dof, differences.dimensions) - (
            differences.dimensions / 4 * np.log(determinant)
        )

    def deviations(self, differences: Differences) -> np.ndarray:
        """Return (n,) the Mahalanobis distance of each difference from its mean."""
        return np.sqrt(self._mahalanobis(differences)[-1])

    def variances(self, differences: Differences) -> np.ndarray:
        """Return (n,) each difference's variance per axis, which is wider for an outlier."""
        round_part, *_, distance = self._mahalanobis(differences)
        return (round_part - differences.fixed_variance) / self._weights(distance, differences)

    def fitted(self, differences: Differences) -> StudentRegression:
        """Return the distribution refitted to `differences` by expectation-maximisation."""
        fit, predictors, dimensions = self, differences.predictors, differences.dimensions
        for turn in range(8):
            t, e, determinant, gradient, distance = fit._mahalanobis(differences)
            weights = fit._weights(distance, differences)
            expected = dimensions * differences.components @ (t / determinant)
            observed = differences.components @ (weights * np.abs(gradient) ** 2)
            if differences.anisotropies is not None:
                expected -= dimensions * (differences.anisotropies @ (e.conj() / determinant)).real
                observed += (differences.anisotropies @ (weights * gradient.conj() ** 2)).real
            scales = (fit.scales**2 * observed + _PRIOR_WEIGHT * self.prior) / (
                fit.scales * expected + _PRIOR_WEIGHT
            )
            weighted = predictors.conj() * (weights / t)
            normal = (weighted @ predictors.T).real
            ridge = np.diag(normal.diagonal() * 3 / len(weights) + 10)
            slopes = np.linalg.solve(normal + ridge, (weighted @ differences.values).real)
            fit = replace(fit, scales=scales, slopes=slopes)
            if turn == 5 and len(weights) > 50:
                dof = max(_DOFS, key=lambda n: _log_student(distance, n, dimensions).sum())
                fit = replace(fit, dof=dof)
        return fit

    def _mahalanobis(self, differences: Differences) -> tuple[np.ndarray, ...]:
        """Return the covariance's t, e and determinant, the gradient, and Mahalanobis²."""
        residual = differences.values - self.mean(differences)
        t = self.scales @ differences.components + differences.fixed_variance
        if differences.anisotropies is None:
            return t, np.zeros(1), t * t, residual / t, np.abs(residual) ** 2 / t
        e = self.scales @ differences.anisotropies
        determinant = t * t - np.abs(e) ** 2
        gradient = (t * residual - e * residual.conj()) / determinant
        return t, e, determinant, gradient, (residual.conj() * gradient).real

    def _weights(self, distance: np.ndarray, differences: Differences) -> np.ndarray:
        return (self.dof + differences.dimensions) / (self.dof + distance)


def logistic_probabilities(
    features: np.ndarray, happened: np.ndarray, seen: np.ndarray, prior: float
) -> np.ndarray:
    """Return (n,) the probability of an event, by logistic regression on the `seen` rows.

    `features` is (k, n), each of about unit size. `prior` is the rate expected of a new stack.
    """
    design = np.vstack([np.ones(features.shape[1]), features])
    x, y = design[:, seen], happened[seen]
    start = np.zeros(len(design))
    start[0] = logit(prior)
    weights = start.copy()
    rate = (y.sum() + 5 * prior) / (len(y) + 5)
    weights[0] = logit(rate)
    for _ in range(8):
        p = expit(weights @ x)
        curvature = (x * (p * (1 - p))) @ x.T + np.eye(len(x))
        weights += np.clip(np.linalg.solve(curvature, x @ (y - p) + start - weights), -1, 1)
    return np.clip(expit(weights @ design), rate / 10, 0.9)


def _log_student(distance: np.ndarray, dof: float, dimensions: int) -> np.ndarray:
    power = (dof + dimensions) / 2
    scale = math.lgamma(power) - math.lgamma(dof / 2) - dimensions / 2 * math.log(dof * math.pi)
    return scale - power * np.log1p(distance / dof)
