"""How probable a sequence of shifts between slices is, before the segments are looked at."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import logsumexp

# Standard deviations along each axis, in units of the segments' spacing.
_SPEEDS = (0.15, 0.6)
_SCATTERS = (0.02, 0.05, 0.12, 0.3, 0.7)
_JUMP = 1.0
_JOLT_SHARES = (0.05, 0.95)  # of the scatter's variance
_JUMP_PROBABILITY = 0.03
_STEADINESS = 0.99  # the correlation of the steady drift from one step to the next
_REMEMBERED = 8  # steps


@dataclass(frozen=True, eq=False)
class ShiftPrior:
    """A mixture of Gaussian processes, conditioned on each of several sequences of shifts.

    A shift is the sum of a steady drift, a random step, and the difference of two slices' own
    jolts. The processes differ in the sizes of the three. Any shift may also be a rare jump.
    """

    spacing: float
    covariances: np.ndarray
    """(processes, steps, steps) of consecutive shifts along one axis, in square pixels."""
    recent: np.ndarray
    """(sequences, processes, steps) the last complex shifts, with jumps taken out."""
    likelihoods: np.ndarray
    """(sequences, processes) the log density of all shifts so far."""

    @classmethod
    def initial(cls, spacing: float) -> ShiftPrior:
        """Return the prior of one empty sequence, for segments `spacing` pixels apart."""
        steps = np.arange(_REMEMBERED + 1)
        lags = np.abs(steps[:, None] - steps)
        covariances = [
            speed**2 * _STEADINESS**lags + scatter**2 * ((lags == 0) - jolts / 2 * (lags == 1))
            for speed, scatter, jolts in product(_SPEEDS, _SCATTERS, _JOLT_SHARES)
        ]
        recent = np.zeros((1, len(covariances), 0), complex)
        return cls(spacing, spacing**2 * np.array(covariances), recent, np.zeros(recent.shape[:2]))

    def log_probabilities(self, shifts: np.ndarray) -> np.ndarray:
        """Return (sequences, shifts) the log density of each sequence followed by each shift."""
        _, usual, jump = self._forecast(shifts[:, None, None])
        return logsumexp(self.likelihoods + np.logaddexp(usual, jump), axis=-1).T

    def after(self, sequences: np.ndarray, shifts: np.ndarray) -> ShiftPrior:
        """Return the prior of these `sequences`, each extended by its own complex shift."""
        kept = replace(self, recent=self.recent[sequences], likelihoods=self.likelihoods[sequences])
        expected, usual, jump = kept._forecast(shifts[:, None])
        latest = np.where(usual > jump, shifts[:, None], expected)
        recent = np.dstack([kept.recent, latest])[..., -_REMEMBERED:]
        likelihoods = kept.likelihoods + np.logaddexp(usual, jump)
        return replace(self, recent=recent, likelihoods=likelihoods)

    def _forecast(self, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the expected shift, and the log densities of `shifts` as usual and as jumps."""
        known = self.recent.shape[-1]
        precisions = np.linalg.inv(self.covariances[:, : known + 1, : known + 1])[:, -1]
        variances = 1 / precisions[:, -1]
        expected = -(self.recent * precisions[:, :-1]).sum(axis=-1) * variances
        squares = np.abs(shifts - expected) ** 2

        def density(share: float, variance: np.ndarray) -> np.ndarray:
            return np.log(share / variance) - squares / (2 * variance)

        jump = density(_JUMP_PROBABILITY, variances + (_JUMP * self.spacing) ** 2)
        return expected, density(1 - _JUMP_PROBABILITY, variances), jump
