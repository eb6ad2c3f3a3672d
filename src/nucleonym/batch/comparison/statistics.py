"""Welch's t-test within blocks, and error rates that are checked by relabelling the worms."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from nucleonym.batch.comparison.design import Design

FALSE_DISCOVERY_RATE = 0.05
PRIOR_WORMS = 3
"""The weight of the typical variance in each row's own."""

_TIE = 1 + 1e-6  # p-values within this ratio differ by rounding alone


class Prior(NamedTuple):
    """A prior variance toward which each row's own is shrunk, as in limma (Smyth 2004)."""

    variance: ArrayLike = 0.0
    """The prior variance: one for all rows, or (rows,) one for each."""
    weight: float = 0.0
    """How much the variance counts, in degrees of freedom."""

    @classmethod
    def of(cls, values: pd.DataFrame, design: Design, least: float) -> "Prior":
        """Return the median variance of the rows within a group. A lone row gets no prior."""
        variances = pd.concat([values[worms].var(axis=1) for worms in design.pair])
        return cls(np.fmax(variances.median(), least), np.clip(len(values) - 1, 0.1, PRIOR_WORMS))


class Contrast(NamedTuple):
    """The group less the control, for each row, or (labellings, rows) under each labelling."""

    difference: np.ndarray
    error: np.ndarray
    """The standard error of the difference."""
    freedom: np.ndarray

    def p_values(self, tolerance: float = 0.0, least: float = 0.0) -> np.ndarray:
        """Test that the difference is beyond a tolerance, by McCarthy and Smyth's TREAT.

        Where the difference is smaller than `least`, or unknown, the result is 1.
        """
        p_values, large = np.ones(self.difference.shape), np.abs(self.difference) >= least
        size, error, freedom = (np.abs(part[large]) for part in self)
        tails = (stdtr(freedom, (side * tolerance - size) / error) for side in (-1, 1))
        p_values[large] = np.nan_to_num(np.add(*tails), nan=1)
        return p_values

    def beyond_chance(self) -> np.ndarray:
        """Return the difference, shrunk toward 0 as far as its error explains it. NaN gives 0."""
        squared = self.difference**2 + 1e-30
        return np.nan_to_num(self.difference * (1 - self.error**2 / squared).clip(0))

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the 95% confidence interval."""
        reach = stdtrit(self.freedom, 0.975) * self.error
        return self.difference - reach, self.difference + reach


def contrast(values: pd.DataFrame, design: Design, prior: Prior | None = None) -> Contrast:
    """Compare the groups in each row of a table that has a column for each worm."""
    true = design.in_group.to_numpy()[None]
    return Contrast(*(part[0] for part in _contrasts(values, design, true, prior or Prior())))


def relabelled_contrasts(values: pd.DataFrame, design: Design, prior: Prior) -> Contrast:
    """Return the `contrast` under each of the design's labellings, the true one first."""
    return _contrasts(values, design, design.labellings, prior)


@np.errstate(divide="ignore", invalid="ignore")
def _contrasts(
    table: pd.DataFrame, design: Design, labellings: np.ndarray, prior: Prior
) -> Contrast:
    """Weigh the blocks' differences as least squares does. With one block this is Welch's test."""
    values = table[design.worms].astype(float)
    values = values.sub(values.mean(axis=1), axis=0).to_numpy().T
    powers = np.stack([np.isfinite(values), np.nan_to_num(values), np.nan_to_num(values) ** 2])
    weights, weighted, squared, blocks = np.zeros((4, len(labellings), len(table)))
    scatter, freedom, leverage = np.zeros((3, 2, len(labellings), len(table)))  # of each group
    for worms in design.blocks.groupby(design.blocks).indices.values():
        own = labellings[:, worms].astype(float) @ powers[:, worms]
        counts, sums, squares = np.stack([own, powers[:, None, worms].sum(axis=2) - own], axis=1)
        means, weight = sums / counts.clip(1), counts.prod(axis=0) / counts.sum(axis=0).clip(1)
        weights += weight
        weighted += weight * (means[0] - means[1])
        squared += weight * (means[0] - means[1]) ** 2
        blocks += weight > 0
        scatter += squares - sums * means
        freedom += (counts - 1).clip(0)
        leverage += weight**2 / counts.clip(1)
    difference = weighted / weights
    # How the blocks' differences disagree is scatter too, which the two groups share.
    scatter += (squared - weighted * difference) / 2 + prior.weight * np.asarray(prior.variance)
    freedom += (blocks - 1) / 2 + prior.weight
    parts = scatter.clip(1e-24) / freedom * leverage / weights**2
    variance = parts.sum(axis=0)
    return Contrast(difference, np.sqrt(variance), variance**2 / (parts**2 / freedom).sum(axis=0))


def false_discovery_rates(
    p_values: np.ndarray, relabelled: np.ndarray, share: float, *, are_exact: bool = True
) -> np.ndarray:
    """Return the least false discovery rate at which each row would be a finding.

    The findings that chance gives are counted as Benjamini and Hochberg do, and also by
    relabelling the worms, which holds for any distribution. The larger count is taken.

    Args:
        p_values: (rows,) from the true labelling.
        relabelled: (labellings, rows) the p-values under every labelling, the true one first.
        share: the part of the error rate that a lone finding of this kind may use. Several kinds
            are tested, and together they must keep to the stated rate if nothing differs.
        are_exact: whether the p-values hold for normal data. If not, they only rank the rows.
    """
    ordered = np.sort(p_values)

    def mean_count(nulls: np.ndarray, limits: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.sort(nulls[nulls < 1]), limits * _TIE) / max(len(nulls), 1)

    by_chance = mean_count(relabelled, ordered)
    if are_exact and len(ordered):
        # Three against three have ten labellings, so the true one alone would count as 10%. A row
        # may instead pass if the others give nothing that Bonferroni's correction would let pass.
        clear = ordered.clip(FALSE_DISCOVERY_RATE / len(ordered))
        by_chance = np.minimum(by_chance, mean_count(relabelled[1:], clear))
        by_chance = np.maximum(by_chance, ordered * len(ordered))
    rates = by_chance / (np.searchsorted(ordered, ordered, "right") - 1 + share)
    rates = np.minimum.accumulate(np.where(ordered < 1, rates, 1)[::-1])[::-1].clip(max=1)
    return rates[np.searchsorted(ordered, p_values)]


def relabelling_p_values(relabelled: np.ndarray) -> np.ndarray:
    """Return the share of labellings in which each row is at least as extreme as in the first."""
    return np.mean(relabelled <= relabelled[0] * _TIE, axis=0)
