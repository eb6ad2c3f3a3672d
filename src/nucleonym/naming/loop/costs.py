"""From the terms of an energy to a matching problem (equations 1 to 3 of the paper)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.compiled import thread_count
from nucleonym.matching import Problem
from nucleonym.naming.target import Target

EXCLUDED = 100.0
"""The cost of two names that cannot both be given."""

_SHAPE_CAP = 16.0  # a squared distance past which a mask is more likely wrong than the name
_SHORTLIST = 3  # this many times as many of the nearest points as candidates are ranked
_GUESS_TAIL = 8.0

Term = Callable[[np.ndarray], np.ndarray]
"""A function from the (N, width) candidate rows of each name to costs of that shape."""


class Ties(NamedTuple):
    """What pairs of names cost if both are given, to whichever points."""

    pairs: np.ndarray = np.empty((0, 2), int)
    costs: np.ndarray = np.empty(0)

    def blocks(self, width: int) -> np.ndarray:
        """Return the (pairs, width, width) costs for the solver."""
        return np.tile(self.costs.astype(np.float32)[:, None, None], (width, width))


@dataclass(frozen=True, eq=False)
class Costs:
    """An energy over matchings of N names to n points, all in the atlas's frame.

    With r the offset of a point from where a name is expected, and q = r' `precisions` r, giving
    it that name costs q / 2 (growing only as log q past `tail`) + `pulls` · r + each of the
    `unary` terms. A pair of names adds r' `couplings` r.
    """

    points: np.ndarray
    expected: np.ndarray
    search: np.ndarray
    """(N, 3, 3) covariances that choose the `width` candidates within `reach` of each name."""
    reach: float
    width: int
    precisions: np.ndarray
    tail: float
    pulls: np.ndarray
    unary: list[Term]
    """The terms that do not depend on positions: priors, image evidence, shapes and features."""
    pairs: np.ndarray
    couplings: np.ndarray
    springs: bool
    """Whether pairs cost the difference of their offsets, (r - r')' `couplings` (r - r')."""
    constant: float = 0.0
    ties: Ties = Ties()  # noqa: RUF009 (it is frozen)

    def unary_costs(self, candidates: np.ndarray) -> np.ndarray:
        """Return the (N, width) sum of the `unary` terms."""
        return sum((term(candidates) for term in self.unary), np.zeros(candidates.shape))


def find_candidates(costs: Costs, target: Target, held: np.ndarray) -> np.ndarray:
    """Return the (N, width) rows that each name may take, padded with -1, and the `held` ones."""
    rows, inverses = target.open_rows, np.linalg.inv(costs.search)
    # The nearest by the typical covariance are ranked by each name's own, and by any features.
    typical = np.linalg.cholesky(np.median(inverses, axis=0) * np.eye(3))
    count = _SHORTLIST * costs.width
    tree = KDTree(costs.points[rows] @ typical)
    nearest = tree.query(costs.expected @ typical, count, workers=thread_count())[1]
    candidates = np.append(rows, -1)[nearest]
    distances = _quadratic(costs.points[candidates] - costs.expected[:, None], inverses)
    candidates[distances > costs.reach] = -1
    guesses = _GUESS_TAIL * np.log1p(distances / _GUESS_TAIL) / 2
    guesses += feature_costs(target.log_odds, candidates)
    order = np.argsort(np.where(candidates < 0, np.inf, guesses), axis=1)[:, : costs.width]
    candidates = np.take_along_axis(candidates, order, axis=1)
    lost = np.flatnonzero(np.isin(held, rows) & (candidates != held[:, None]).all(axis=1))
    candidates[lost, np.minimum((candidates[lost] >= 0).sum(axis=1), costs.width - 1)] = held[lost]
    candidates[~target.open_names] = -1
    candidates[~target.open_names, 0] = target.pins[~target.open_names]
    return candidates


def build_problem(costs: Costs, target: Target, held: np.ndarray) -> Problem:
    """Return the matching problem for these costs."""
    candidates = find_candidates(costs, target, held)
    offsets = costs.points[candidates] - costs.expected[:, None]
    squared = _quadratic(offsets, costs.precisions)
    weights = np.minimum(1, costs.tail / np.maximum(squared, 1e-9))
    unary = costs.unary_costs(candidates) + weights * squared / 2
    if np.isfinite(costs.tail):
        unary -= costs.tail / 2 * np.log(weights)
    # An outlier pulls on its neighbours only with its robust weight.
    offsets = (offsets * weights[..., None]).astype(np.float32)
    unary += (offsets @ costs.pulls[..., None])[..., 0]

    first, second = offsets[costs.pairs[:, 0]], offsets[costs.pairs[:, 1]]
    couplings = costs.couplings.astype(np.float32)
    pair_costs = first @ couplings @ np.ascontiguousarray(second.mT)
    if costs.springs:
        pair_costs *= -2
        pair_costs += _quadratic(first, couplings)[:, :, None]
        pair_costs += _quadratic(second, couplings)[:, None, :]
    pairs = costs.pairs
    if len(costs.ties.pairs):
        pairs = np.vstack([pairs, costs.ties.pairs])
        pair_costs = np.concatenate([pair_costs, costs.ties.blocks(candidates.shape[1])])
    return target.problem(candidates, unary, pairs, pair_costs)


def _quadratic(vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return np.einsum("nka,nka->nk", vectors @ matrices, vectors)


def feature_costs(log_odds: np.ndarray | None, candidates: np.ndarray) -> np.ndarray:
    """Return the cost of the (N, width) candidates under a target's (N, n) log odds."""
    return np.zeros(1) if log_odds is None else -np.take_along_axis(log_odds, candidates, axis=1)


def shape_costs(target: Target, candidates: np.ndarray) -> np.ndarray:
    """Return the paper's shapeDiff less its mean, so that an unknown shape costs nothing."""
    atlas, shapes = target.atlas, target.shapes
    expected = np.log(atlas.radii)
    differences = shapes[candidates] - expected[:, None]
    if all((np.ptp(known, axis=1) > 1e-6).any() for known in (shapes, expected)):
        distances, mean = _quadratic(differences, np.linalg.inv(atlas.shape_covariances)), 3
    else:  # one side knows only volumes
        variances = atlas.shape_covariances.mean(axis=(1, 2))
        distances, mean = differences.mean(axis=2) ** 2 / variances[:, None], 1
    return np.nan_to_num(np.minimum(distances, _SHAPE_CAP) - mean)
