"""How probable each assignment is, from random walks over matchings near the best one."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nucleonym.compiled import in_threads
from nucleonym.naming.costs import find_candidates, fixed_costs
from nucleonym.naming.field_kernels import (
    Blocks,
    Choices,
    Energy,
    Walk,
    empty_move,
    reconsider,
    walk,
)

if TYPE_CHECKING:
    from nucleonym.naming.field_fit import FieldFit

_WALKS = 2
_CYCLES = 6
_HOT, _COLD = 0.3, 0.5  # inverse temperatures
_COOLING_SWEEPS, _COUNTED_SWEEPS = 14, 8
_SCOUTING_SWEEPS = 8
_ATTEMPTS = 4
_IN_DOUBT = 14.0  # margin below which a name keeps starting chains
_SPRING_WEIGHT = 0.25
_SPRING_SCALE = 4.0
_PROPOSAL_SCALE = 8.0
_DOUBT, _DOUBT_SCALE = 0.06, 5.0
_FIXED = 2.5
_HOT_GAP_COST = 19.0
_SAMPLED_WIDTH = 20
_MOBILE = 24.0
_BURN = 1
_DRAWS = 50_021


def settle(fit: FieldFit, matches: np.ndarray) -> np.ndarray:
    """(N, 3) the best displacements for these matches."""
    return _Walker(fit, _choices(fit, matches[:, None]), matches, 0).state.displacements


def sample(fit: FieldFit) -> tuple[np.ndarray, np.ndarray]:
    """(N, width) candidate rows, and (N, width + 1) their probabilities, then that of none."""
    choices = _choices(
        fit,
        find_candidates(
            replace(fit.terms, width=_SAMPLED_WIDTH, reach=200), fit.target, fit.matches
        ),
    )
    walks = in_threads(lambda seed: _Walker(fit, choices, fit.matches, seed).run(), range(_WALKS))
    weights = np.mean([state.visits for state in walks], axis=0) / (
        (_CYCLES - _BURN) * _COUNTED_SWEEPS
    )
    # Real nuclei stray further than the model allows, so moves that were refused still count.
    margins = np.min([state.margins for state in walks], axis=0)
    weights += _DOUBT * np.exp(-np.maximum(margins, 0) / _DOUBT_SCALE)
    return choices.rows, weights / weights.sum(axis=1, keepdims=True)


def _choices(fit: FieldFit, candidates: np.ndarray) -> Choices:
    terms, rivals = fit.terms, fit.target.rivals
    places = np.concatenate([terms.points[candidates], terms.expected[:, None]], axis=1)
    return Choices(
        rows=np.ascontiguousarray(candidates),
        offsets=places - fit.target.atlas.mean[:, None],
        costs=fixed_costs(terms, fit.target, candidates) * _FIXED,
        rival_starts=rivals.indptr.astype(np.int64),
        rivals=rivals.indices.astype(np.int64),
    )


class _Walker:
    """One random walk, which starts settled on the given matches."""

    def __init__(self, fit: FieldFit, choices: Choices, matches: np.ndarray, seed: int) -> None:
        atlas = fit.target.atlas
        self.fit, self.choices, self.rng = fit, choices, np.random.default_rng(seed)
        starts, columns, values = atlas.springs
        self.energy = Energy(
            Blocks(*atlas.field.precision),
            atlas.field.own_covariances,
            fit.stiffness,
            fit.terms.tail,
            Blocks(starts, columns, values * (fit.stiffness / _SPRING_SCALE)),
            _SPRING_WEIGHT,
        )
        self.leniency = max(-np.median(choices.costs.min(axis=1)) - _HOT_GAP_COST, 0)
        count, width = choices.rows.shape
        held = (choices.rows == matches[:, None]) & (choices.rows >= 0)
        matched = held.any(axis=1)
        owners = np.full(len(fit.points), -1)
        owners[matches[matched]] = np.flatnonzero(matched)
        self.state = Walk(
            slots=np.where(matched, held.argmax(axis=1), width),
            owners=owners,
            displacements=fit.displacements.copy(),
            gradients=fit.gradients.copy(),
            own_costs=np.zeros(count),
            visits=np.zeros((count, width + 1)),
            margins=np.full((count, width + 1), np.inf),
        )
        self.cold_margins = self.state.margins.copy()
        self._sweep(self.state.visits, np.zeros(count, int), np.ones(4), counted=0)

    def run(self) -> Walk:
        """Scout every name, then heat and cool those in doubt, counting where they go."""
        choices, terms, state = self.choices, self.fit.terms, self.state
        movable = self.fit.target.open_names & (choices.rows[:, 0] >= 0)
        offsets = choices.offsets[:, :-1] - choices.offsets[:, -1:]
        distances = (offsets @ np.linalg.inv(terms.search) * offsets).sum(axis=2)
        near = np.exp(-terms.point_costs.clip(0)[choices.rows] / 2) / (1 + distances / 8) ** 3
        near = np.column_stack([near * (choices.rows >= 0), np.full(len(near), 0.03)])
        near /= near.sum(axis=1, keepdims=True)
        self._sweep(near, _ATTEMPTS * movable, np.full(_SCOUTING_SWEEPS, _HOT), counted=0)

        cooling, cold = np.geomspace(_HOT, _COLD, _COOLING_SWEEPS), np.full(_COUNTED_SWEEPS, _COLD)
        for cycle in range(_CYCLES):
            margins = state.margins.clip(0)
            margins[np.arange(len(near)), state.slots] = 0
            proposals = np.exp(-margins / _PROPOSAL_SCALE) + near
            proposals /= proposals.sum(axis=1, keepdims=True)
            margin = np.partition(margins, 1)[:, 1]
            before = state.slots.copy()
            self._sweep(proposals, _ATTEMPTS * (movable & (margin < _MOBILE)), cooling, 0)
            self._reconsider(before)
            counted = _COUNTED_SWEEPS * (cycle >= _BURN)
            self._sweep(
                proposals, movable * np.where(margin < _IN_DOUBT, _ATTEMPTS, 1), cold, counted
            )
        return state._replace(margins=self.cold_margins)

    def _reconsider(self, before: np.ndarray) -> None:
        """Keep or undo each independent change since `before`, by the odds of its energy."""
        rivals, slots = self.fit.target.rivals, self.state.slots
        names = np.flatnonzero(slots != before)
        rows = np.column_stack([self.choices.rows[names], np.full(len(names), -1)])
        old, new = (rows[np.arange(len(names)), choice[names]] for choice in (before, slots))
        taken, left = np.flatnonzero(new >= 0), np.flatnonzero(old >= 0)
        clashes = rivals[new[taken]][:, old[left]].tocoo()
        links = (clashes.data, (taken[clashes.row], left[clashes.col]))
        _, groups = connected_components(sparse.coo_array(links, (len(names),) * 2), directed=False)
        sizes = np.bincount(groups)
        names, starts = names[np.argsort(groups)], np.append(0, np.cumsum(sizes))
        thresholds = self.rng.logistic(size=len(sizes)) / _COLD
        undone = names, before[names], starts, thresholds, empty_move(sizes.max(initial=0))
        reconsider(self.energy, self.choices, self.state, *undone)

    def _sweep(
        self, proposals: np.ndarray, attempts: np.ndarray, coldness: np.ndarray, counted: int
    ) -> None:
        draws = self.rng.random(_DRAWS if attempts.any() else 0)
        leniency = self.leniency * np.log(_COLD / coldness) / np.log(_COLD / _HOT)
        schedule = attempts, coldness, leniency, len(coldness) - counted
        state = self.state._replace(margins=self.cold_margins) if counted else self.state
        walk(self.energy, self.choices, state, proposals, *schedule, draws, empty_move())
