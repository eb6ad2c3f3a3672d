"""How probable each assignment is, from random walks over matchings near the best one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nucleonym.compiled import in_threads
from nucleonym.naming.costs import find_candidates, fixed_costs
from nucleonym.naming.deformation import apply, precision_of
from nucleonym.naming.field_kernels import Choices, Walk, walk

if TYPE_CHECKING:
    from nucleonym.naming.field_fit import FieldFit

_WALKS = 2
_CYCLES = 4
_HOT, _COLD = 0.35, 0.7  # inverse temperatures
_COOLING_SWEEPS, _COUNTED_SWEEPS = 15, 15
_ATTEMPTS = 3
_DOUBT, _DOUBT_SCALE = 0.02, 3.0


def settle(fit: FieldFit, matches: np.ndarray) -> np.ndarray:
    """(N, 3) the best displacements for these matches."""
    choices = _choices(fit, matches[:, None])
    still = np.zeros(len(matches), int)
    return _walk(fit, choices, matches, np.ones(6), np.zeros(6, bool), still, 0).displacements


def sample(fit: FieldFit) -> tuple[np.ndarray, np.ndarray]:
    """(N, width) candidate rows, and (N, width + 1) their probabilities, then that of none."""
    choices = _choices(fit, find_candidates(fit.terms, fit.target, fit.matches))
    cooling = np.geomspace(_HOT, _COLD, _COOLING_SWEEPS)
    coldness = np.tile(np.append(cooling, np.full(_COUNTED_SWEEPS, _COLD)), _CYCLES)
    counted = np.tile(np.arange(_COOLING_SWEEPS + _COUNTED_SWEEPS) >= _COOLING_SWEEPS, _CYCLES)
    attempts = _ATTEMPTS * (fit.target.open_names & (choices.rows[:, 0] >= 0))
    walks = in_threads(
        lambda seed: _walk(fit, choices, fit.matches, coldness, counted, attempts, seed),
        range(_WALKS),
    )
    weights = np.mean([state.visits for state in walks], axis=0) / counted.sum()
    # Real nuclei stray further than the model allows, so moves that were refused still count.
    margins = np.min([state.margins for state in walks], axis=0)
    weights += _DOUBT * np.exp(-np.maximum(margins, 0) / _DOUBT_SCALE)
    return choices.rows, weights / weights.sum(axis=1, keepdims=True)


def _choices(fit: FieldFit, candidates: np.ndarray) -> Choices:
    terms, rivals = fit.terms, fit.target.rivals
    offsets = terms.points[candidates] - terms.expected[:, None]
    distances = (offsets @ np.linalg.inv(terms.search) * offsets).sum(axis=2)
    appeal = np.exp(-terms.point_costs.clip(0)[candidates] / 2) / (1 + distances / 8) ** 3
    appeal = np.column_stack([appeal * (candidates >= 0), np.full(len(candidates), 0.03)])
    return Choices(
        rows=np.ascontiguousarray(candidates),
        offsets=terms.points[candidates] - fit.target.atlas.mean[:, None],
        costs=fixed_costs(terms, fit.target, candidates),
        proposals=appeal / appeal.sum(axis=1, keepdims=True),
        rival_starts=rivals.indptr.astype(np.int64),
        rivals=rivals.indices.astype(np.int64),
    )


def _walk(
    fit: FieldFit,
    choices: Choices,
    matches: np.ndarray,
    coldness: np.ndarray,
    counted: np.ndarray,
    attempts: np.ndarray,
    seed: int,
) -> Walk:
    count, width = choices.rows.shape
    held = (choices.rows == matches[:, None]) & (choices.rows >= 0)
    matched = held.any(axis=1)
    owners = np.full(len(fit.points), -1)
    owners[matches[matched]] = np.flatnonzero(matched)
    state = Walk(
        slots=np.where(matched, held.argmax(axis=1), width),
        owners=owners,
        displacements=fit.displacements.copy(),
        gradients=fit.gradients.copy(),
        own_costs=np.zeros(count),
        visits=np.zeros((count, width + 1)),
        margins=np.full((count, width + 1), np.inf),
    )
    precision, rng = precision_of(fit.target.atlas), np.random.default_rng(seed)
    # A first sweep that only settles gives every name its cost before any chain moves it.
    for sweeps, tries in ((slice(1), 0 * attempts), (slice(None), attempts)):
        schedule = coldness[sweeps], counted[sweeps]
        walk(precision, choices, state, fit.stiffness, fit.terms.tail, *schedule, tries, rng)
    return state
