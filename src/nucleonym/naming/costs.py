"""From the terms of an energy to a matching problem (equations 1 to 3 of the paper)."""

from dataclasses import dataclass

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.matching import Problem
from nucleonym.naming.proximity import nearest
from nucleonym.naming.target import Target

_SHAPE_CAP = 16.0  # a squared distance past which a mask is more likely wrong than the name


@dataclass(frozen=True, eq=False)
class Terms:
    """An energy over matchings of N names to n points, all in the atlas's frame.

    With r the offset of a point from where a name is expected, and q = r' `precisions` r, giving
    it that name costs q / 2 (growing only as log q past `tail`) + `pulls` · r + the name's, the
    point's and the shape's own costs. A pair of names adds r' `couplings` r.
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
    name_costs: np.ndarray
    point_costs: np.ndarray
    shape_weight: float
    pairs: np.ndarray
    couplings: np.ndarray
    springs: bool
    """Whether pairs cost the difference of their offsets, (r - r')' `couplings` (r - r')."""
    constant: float = 0.0


def find_candidates(terms: Terms, target: Target, held: np.ndarray) -> np.ndarray:
    """(N, width) rows that each name may take, padded with -1. They include the `held` ones."""
    rows = target.open_rows
    found = nearest(terms.expected, terms.search, terms.points[rows], terms.reach, terms.width)[0]
    candidates = np.append(rows, -1)[found]
    lost = np.flatnonzero(np.isin(held, rows) & (candidates != held[:, None]).all(axis=1))
    candidates[lost, np.minimum((candidates[lost] >= 0).sum(axis=1), terms.width - 1)] = held[lost]
    candidates[~target.open_names] = -1
    candidates[~target.open_names, 0] = target.pins[~target.open_names]
    return candidates


def fixed_costs(terms: Terms, target: Target, candidates: np.ndarray) -> np.ndarray:
    """(N, width) the part of each assignment's cost that does not depend on positions."""
    costs = terms.name_costs[:, None] + terms.point_costs[candidates]
    if terms.shape_weight and not np.isnan(target.shapes).all():
        costs += terms.shape_weight * _shape_distances(target.atlas, target.shapes, candidates)
    return costs


def build_problem(terms: Terms, target: Target, held: np.ndarray) -> Problem:
    """The matching problem for these terms."""
    candidates = find_candidates(terms, target, held)
    offsets = terms.points[candidates] - terms.expected[:, None]
    squared = _quadratic(offsets, terms.precisions)
    trust = np.minimum(1, terms.tail / np.maximum(squared, 1e-9))
    costs = fixed_costs(terms, target, candidates) + trust * squared / 2
    if np.isfinite(terms.tail):
        costs -= terms.tail / 2 * np.log(trust)
    # An outlier pulls on its neighbours only as far as it is trusted.
    offsets = (offsets * trust[..., None]).astype(np.float32)
    costs += (offsets @ terms.pulls[..., None])[..., 0]

    first, second = offsets[terms.pairs[:, 0]], offsets[terms.pairs[:, 1]]
    couplings = terms.couplings.astype(np.float32)
    pair_costs = first @ couplings @ np.ascontiguousarray(second.mT)
    if terms.springs:
        pair_costs *= -2
        pair_costs += _quadratic(first, couplings)[:, :, None]
        pair_costs += _quadratic(second, couplings)[:, None, :]
    return Problem.from_blocks(
        candidates,
        costs,
        terms.pairs,
        pair_costs,
        required=target.pins >= 0,
        exclusive=target.conflicts,
    )


def _quadratic(vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return np.einsum("nka,nka->nk", vectors @ matrices, vectors)


def _shape_distances(atlas: Atlas, shapes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The paper's shapeDiff less its mean, so that an unknown shape is neither good nor bad."""
    expected = np.log(atlas.radii)
    differences = shapes[candidates] - expected[:, None]
    if all((np.ptp(known, axis=1) > 1e-6).any() for known in (shapes, expected)):
        distances, mean = _quadratic(differences, np.linalg.inv(atlas.shape_covariances)), 3
    else:  # one side knows only volumes
        variances = atlas.shape_covariances.mean(axis=(1, 2))
        distances, mean = differences.mean(axis=2) ** 2 / variances[:, None], 1
    return np.nan_to_num(np.minimum(distances, _SHAPE_CAP) - mean)
