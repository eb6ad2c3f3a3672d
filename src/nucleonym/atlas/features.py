"""What each name looks like: its colours, or any other numbers that are measured per nucleus.

A value is replaced by its rank within its own animal, from 0 to 1. That takes out whatever rises
with the signal: gain, offset, gamma, saturation and histogram matching.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError
from nucleonym.nuclei import COLOURS, Nuclei

_FREEDOM = 5.0  # degrees of freedom of the Student-t
_PRIOR_SPECIMENS = 6  # weight of the typical covariance in each name's own
_PRIOR_EVEN = 10  # weight, in nuclei, of there being no shading
_LEAST_SPREAD = 0.03  # the least standard deviation of a rank
_RANK_VARIANCE = 1 / 12
_DIFFERENT_SIDES = 8.0  # chi-squared per feature, past which left and right are learned apart
_ENOUGH = 16  # specimens; what takes more to show is slight, like the dimming of the far side
_LEVELS = np.linspace(0, 1, 21)
_FEWEST_VALUES = 10
_FEWEST_SPECIMENS = 2


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """A Student-t distribution over the ranks of f features, for each of n names."""

    names: tuple[str, ...]
    """The titles of the features."""
    means: np.ndarray
    """(n, f) the mean rank of each feature, for each name."""
    covariances: np.ndarray
    """(n, f, f) scale matrices."""
    levels: np.ndarray
    """(21, f) the typical value at evenly spaced ranks, from 0 for dark to 1 for bright."""

    def log_odds(self, ranks: np.ndarray) -> np.ndarray:
        """Return (n, rows) how much likelier each row of ranks is under each name than under any.

        Unknown features, which are NaN, say nothing.
        """
        odds = np.zeros((len(self.means), len(ranks)))
        patterns, pattern_of = np.unique(np.isfinite(ranks), axis=0, return_inverse=True)
        for number, known in enumerate(patterns):
            rows = pattern_of == number
            odds[:, rows] = _log_densities(
                ranks[rows][:, known], self.means[:, known], self.covariances[:, known][..., known]
            )
        return odds - logsumexp(odds, axis=0) + np.log(len(odds))

    def shading(self, ranks: np.ndarray, points: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """Return the (rows, f) part of the ranks that is a linear trend over the (rows, 3) points.

        Depth and uneven light dim each colour in their own way. The trend is fitted robustly to how
        the rows that the names have, in (n,) `matches`, differ from those names' means.
        """
        named = matches >= 0
        rows, precisions = matches[named], np.linalg.inv(self.covariances[named])
        errors = np.nan_to_num(ranks[rows] - self.means[named])
        squared = np.einsum("na,nab,nb->n", errors, precisions, errors)
        weights = (_FREEDOM + ranks.shape[1]) / (_FREEDOM + squared)
        places = (points - points.mean(axis=0)) / points.std(axis=0)
        terms = np.column_stack([np.ones(len(points)), places])
        weighted = terms[rows].T * weights
        normal = weighted @ terms[rows] + _PRIOR_EVEN * np.eye(4)
        return terms @ np.linalg.solve(normal, weighted @ errors)

    def values(self, ranks: np.ndarray) -> np.ndarray:
        """Return the (rows, f) typical values at these ranks."""
        columns = zip(ranks.T, self.levels.T, strict=True)
        return np.column_stack([np.interp(rank, _LEVELS, levels) for rank, levels in columns])

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Return the (n, f) values of a random specimen."""
        noise = np.linalg.cholesky(self.covariances) @ rng.normal(size=(*self.means.shape, 1))
        tails = np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (len(noise), 1)))
        return self.values(self.means + tails * noise[..., 0])

    def adapted(self, ranks: np.ndarray) -> FeatureModel:
        """Return the model moved toward (specimens, n, f) ranks, the further the more there are."""
        shifts = np.nansum(ranks - self.means, axis=0) / (np.isfinite(ranks).sum(axis=0) + 5)
        return replace(self, means=self.means + shifts)


def feature_values(nuclei: Nuclei, features: Sequence[str]) -> np.ndarray:
    """Return the (rows, f) columns with these titles, in any letter case; NaN for no number."""
    columns = {name_key(title): values for title, values in nuclei.features.items()}
    table = np.full((len(nuclei), len(features)), np.nan)
    for column, feature in zip(table.T, features, strict=True):
        values = columns.get(name_key(feature))
        if values is not None and values.dtype != object:
            column[:] = np.where(np.isfinite(values), values, np.nan)
    return table


def to_ranks(values: np.ndarray, population: np.ndarray | None = None) -> np.ndarray:
    """Return the (rows, f) ranks of values among the `population`, by default themselves.

    A feature that few nuclei have, or that is the same in all, is unknown.
    """
    ranks = np.full(values.shape, np.nan)
    for index, column in enumerate((values if population is None else population).T):
        ordered, own = np.sort(column[np.isfinite(column)]), values[:, index]
        if len(ordered) >= _FEWEST_VALUES and ordered[0] < ordered[-1]:
            below = np.searchsorted(ordered, own, "left") + np.searchsorted(ordered, own, "right")
            ranks[:, index] = np.where(np.isfinite(own), below / (2 * len(ordered)), np.nan)
    return ranks


def choose_features(specimens: Sequence[Nuclei], wanted: Sequence[str] | None) -> tuple[str, ...]:
    """Return the features to learn: those wanted, or else the colours that the specimens have.

    No other column is learned unasked, since an id or a row number can give the name away.
    """
    titles = COLOURS if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    features = tuple({name_key(title): title for title in titles}.values())
    ranks = (to_ranks(feature_values(specimen, features)) for specimen in specimens)
    enough = np.sum([np.isfinite(own).any(axis=0) for own in ranks], axis=0) >= _FEWEST_SPECIMENS
    if wanted is not None and not enough.all():
        raise InputError(
            f"To learn {features[enough.argmin()]!r}, at least {_FEWEST_SPECIMENS} specimens need "
            "a column of that name, with numbers that are not all the same."
        )
    return tuple(feature for feature, known in zip(features, enough, strict=True) if known)


def typical_levels(values: Sequence[np.ndarray]) -> np.ndarray:
    """Return `FeatureModel.levels`, from the (rows, f) values of each specimen."""
    levels = []
    for index in range(values[0].shape[1]):
        columns = (own[np.isfinite(own[:, index]), index] for own in values)
        curves = np.array([np.quantile(column, _LEVELS) for column in columns if len(column)])
        spans = curves[:, -2:-1] - curves[:, 1:2]
        scaled = (curves - curves[:, 1:2]) / np.where(spans > 0, spans, 1)
        levels.append(np.median(scaled.clip(0, 1), axis=0))
    return np.column_stack(levels)


def learn_features(
    features: tuple[str, ...], ranks: np.ndarray, levels: np.ndarray, partners: np.ndarray
) -> FeatureModel:
    """Learn from (specimens, n, f) ranks, with NaN where unknown.

    Each name also learns from its left or right partner, unless the two clearly differ.
    """
    means, covariances, counts = _fit_student(ranks)
    variances = np.einsum("naa->na", covariances) / counts.clip(1e-9, _ENOUGH)
    differences = np.square(means - means[partners]) / (variances + variances[partners])
    alike = (differences.mean(axis=1) < _DIFFERENT_SIDES) & (partners != np.arange(len(means)))
    both_sides = np.concatenate([ranks, np.where(alike[:, None], ranks[:, partners], np.nan)])
    means, covariances, _ = _fit_student(both_sides)
    return FeatureModel(features, means, covariances, levels)


def _fit_student(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return predictive means and scale matrices by expectation-maximisation, and (n, f) counts."""
    known, identity = np.isfinite(ranks), np.eye(ranks.shape[2])
    pair_counts = np.einsum("sna,snb->nab", 1.0 * known, 1.0 * known)
    centred, weights = np.nan_to_num(ranks - 0.5), 1.0 * known
    for _ in range(5):
        # A fifth of a specimen at the middle rank stands in for a name that is never measured.
        totals = weights.sum(axis=0) + 0.2
        means = (weights * centred).sum(axis=0) / totals
        residuals = known * (centred - means)
        scatter = np.einsum("sna,snb->nab", weights * residuals, residuals)
        freedom = (np.einsum("naa->na", pair_counts) - 1).clip(0)
        root = np.sqrt(freedom.sum(axis=0) + 1)
        typical = (scatter.sum(axis=0) + _RANK_VARIANCE * identity) / np.outer(root, root)
        root = np.sqrt(freedom + _PRIOR_SPECIMENS)
        covariances = (scatter + _PRIOR_SPECIMENS * typical) / (root[:, :, None] * root[:, None])
        covariances += _LEAST_SPREAD**2 * identity
        squared = np.einsum("sna,nab,snb->sn", residuals, np.linalg.inv(covariances), residuals)
        weights = known * ((_FREEDOM + known.sum(axis=2)) / (_FREEDOM + squared))[..., None]
    doubts = np.minimum(np.einsum("naa->na", covariances) / totals, _RANK_VARIANCE)
    return means + 0.5, covariances + doubts[..., None] * identity, known.sum(axis=0)


def _log_densities(ranks: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return the (n, rows) log densities of the Student-t, less a constant."""
    offsets = ranks - means[:, None]
    squared = np.einsum("nra,nra->nr", offsets @ np.linalg.inv(covariances), offsets)
    log_volumes = np.linalg.slogdet(covariances)[1][:, None] / 2
    return -(_FREEDOM + ranks.shape[1]) / 2 * np.log1p(squared / _FREEDOM) - log_volumes
