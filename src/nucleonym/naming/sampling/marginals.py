"""The probability of each name for each nucleus, and the matching that those favour."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from nucleonym.matching import solve
from nucleonym.naming.loop.costs import EXCLUDED, Ties
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.parameters import SAMPLING
from nucleonym.naming.sampling.sampler import sample_marginals

_SAME_PLACE = 0.45  # spacings within which two hypotheses count as one answer
_QUICK_CYCLES, _CYCLES_PER_DOUBT = 2, 250
_WORTH_CHOOSING = 0.005
_CONVERGED = 0.01  # the fall in misfit below which another round would change little


@dataclass(frozen=True, eq=False)
class Marginals:
    """The probability that each of N names is that of each of its candidates among n rows."""

    fit: FieldFit
    candidates: np.ndarray
    """(N, width) rows, padded with -1."""
    probabilities: np.ndarray
    """(N, width + 1) the probability of each candidate, and in the last column that of none."""

    @cached_property
    def pooled(self) -> sparse.csr_array:
        """(N, n) the probability that a name belongs to a row, or to a near copy of it."""
        return self._table(self.candidates, self.probabilities)

    @cached_property
    def beliefs(self) -> sparse.csr_array:
        """(N, n) `pooled`, scaled down wherever the names of one row add up to more than 1."""
        return self.pooled @ sparse.diags_array(1 / np.maximum(self.pooled.sum(axis=0), 1))

    def of_matches(self, matches: np.ndarray) -> sparse.csr_array:
        """Return `pooled` as it would be if these (N,) matches were certain."""
        return self._table(matches[:, None], np.ones((len(matches), 1)))

    @property
    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n,) name of each row under the fit's matches, or ""; and its probability, or 0."""
        matches, count = self.fit.matches, len(self.fit.points)
        names, chances = np.full(count, "", object), np.zeros(count)
        named = np.flatnonzero(matches >= 0)
        names[matches[named]] = np.array(self.fit.target.atlas.names, object)[named]
        chances[matches[named]] = self.beliefs[named][:, matches[named]].diagonal()
        return names, chances

    @property
    def doubt(self) -> float:
        """The expected number of wrong names, in this pose."""
        likeliest = np.maximum(self._pooled_by_slot.max(axis=1), self.probabilities[:, -1])
        return float((1 - likeliest).sum())

    def best_matches(self, previous: np.ndarray | None) -> np.ndarray:
        """Return the (N,) matching with the most right names in expectation."""
        target, rows = self.fit.target, self.candidates
        nameless = (1 - self.pooled.sum(axis=0)).clip(0)[rows]
        gains = 0.8 * self._pooled_by_slot + 0.2 * self.probabilities[:, :-1] - nameless / 4
        if previous is not None:
            gains += SAMPLING.hysteresis * (rows == previous[:, None])
        gains[(self.probabilities[:, :-1] < _WORTH_CHOOSING) & (gains < 0.5)] = -1
        ties = self.fit.costs.ties
        excluded = Ties(*(part[ties.costs >= EXCLUDED] for part in ties))
        problem = target.problem(rows, -gains, excluded.pairs, excluded.blocks(rows.shape[1]))
        return solve(problem, start=self.fit.matches, effort=3).matches.astype(np.int64)

    def _table(self, rows: np.ndarray, probabilities: np.ndarray) -> sparse.csr_array:
        names, slots = np.nonzero(rows >= 0)
        entries = probabilities[names, slots], (names, rows[names, slots])
        return sparse.csr_array(entries, (len(rows), len(self.fit.points))) @ self._near_copies

    @cached_property
    def _pooled_by_slot(self) -> np.ndarray:
        """(N, width) `pooled` at the `candidates`."""
        names = np.indices(self.candidates.shape)[0]
        table = self.pooled[names.ravel(), self.candidates.ravel()].reshape(names.shape)
        return table * (self.candidates >= 0)

    @cached_property
    def _near_copies(self) -> sparse.csr_array:
        target, points = self.fit.target, self.fit.points
        copies = target.rivals.tocoo(copy=True)
        apart = np.linalg.norm(points[copies.row] - points[copies.col], axis=1)
        copies.data = 1.0 * (apart < _SAME_PLACE * target.atlas.spacing)
        return copies.tocsr()


def sample_once(
    fit: FieldFit, cycles: int = _QUICK_CYCLES, previous: np.ndarray | None = None
) -> Marginals:
    """Return sampled marginals, whose `fit` is refitted to the matching that they favour.

    Names among the `previous` matches are kept unless another is clearly likelier.
    """
    marginals = Marginals(fit, *sample_marginals(fit, cycles))
    return replace(marginals, fit=fit.refitted(marginals.best_matches(previous)))


def sample(fit: FieldFit, on_round: Callable[[FieldFit], None] = lambda fit: None) -> Marginals:
    """Return marginals after a short round that mends shifted chains, and one or more long ones."""
    marginals = sample_once(fit)
    on_round(marginals.fit)
    for _ in range(SAMPLING.rounds):
        before, doubt = marginals.fit, marginals.doubt / len(fit.target.landmarks)
        marginals = sample_once(before, round(np.clip(_CYCLES_PER_DOUBT * doubt, *SAMPLING.cycles)))
        on_round(marginals.fit)
        if not before.misfit - marginals.fit.misfit > _CONVERGED:
            break
    return marginals
