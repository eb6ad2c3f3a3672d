"""How probable each assignment is, from random walks over matchings near the best one."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nucleonym.compiled import in_threads
from nucleonym.naming import field_kernels as kernels
from nucleonym.naming.costs import find_candidates, fixed_costs

if TYPE_CHECKING:
    from nucleonym.naming.field_fit import FieldFit

_WALKS = 2
_WIDTH, _REACH = 20, 200.0  # wider than the solver's, since some nuclei wander far
_HOT, _COLD = 0.3, 0.5  # inverse temperatures; the field alone is too sure of itself
_HOT_GAP_COST = 19.0
_SCOUTING_SWEEPS, _COOLING_SWEEPS, _COUNTED_SWEEPS = 8, 14, 8
_ATTEMPTS = 4
_MOBILE, _IN_DOUBT = 24.0, 14.0  # margins below which a name gets those attempts, hot and cold
_PROPOSAL_SCALE = 8.0
_SPRING_WEIGHT, _SPRING_SCALE = 0.25, 4.0
_DOUBT, _DOUBT_SCALE = 0.06, 5.0  # fitted to the errors of cross-validation
_REGION = 640  # names walked at a time, so that a large atlas stays in the cache
_DRAWS = 50_021


def settle(fit: FieldFit, matches: np.ndarray) -> np.ndarray:
    """(N, 3) the best displacements for these matches."""
    return _Walker(fit, _choices(fit, matches[:, None]), matches, seed=0).state.displacements


def sample(fit: FieldFit, cycles: int) -> tuple[np.ndarray, np.ndarray]:
    """(N, width) candidate rows, and (N, width + 1) their probabilities, then that of none."""
    wide = replace(fit.terms, width=_WIDTH, reach=_REACH)
    choices = _choices(fit, find_candidates(wide, fit.target, fit.matches))
    walks = in_threads(
        lambda seed: _Walker(fit, choices, fit.matches, seed).run(cycles), range(_WALKS)
    )
    visits = np.sum([state.visits for state in walks], axis=0)
    weights = visits / visits.sum(axis=1, keepdims=True)
    # Real nuclei stray further than the model allows, so moves that were refused still count.
    margins = np.min([state.margins for state in walks], axis=0)
    weights += _DOUBT * np.exp(-margins.clip(0) / _DOUBT_SCALE)
    return choices.rows, weights / weights.sum(axis=1, keepdims=True)


def _choices(fit: FieldFit, candidates: np.ndarray) -> kernels.Choices:
    terms, rivals = fit.terms, fit.target.rivals
    places = np.concatenate([terms.points[candidates], terms.expected[:, None]], axis=1)
    return kernels.Choices(
        rows=np.ascontiguousarray(candidates),
        offsets=places - fit.target.atlas.mean[:, None],
        costs=fixed_costs(terms, fit.target, candidates) / _COLD,  # true odds need no tempering
        rival_starts=rivals.indptr.astype(np.int64),
        rivals=rivals.indices.astype(np.int64),
    )


class _Walker:
    """One random walk, which starts settled on the given matches."""

    def __init__(
        self, fit: FieldFit, choices: kernels.Choices, matches: np.ndarray, seed: int
    ) -> None:
        atlas = fit.target.atlas
        self.fit, self.choices, self.rng = fit, choices, np.random.default_rng(seed)
        along = np.argsort(atlas.mean[:, 2])
        self.regions = [np.sort(part) for part in np.array_split(along, len(along) // _REGION + 1)]
        starts, columns, springs = atlas.springs
        self.energy = kernels.Energy(
            kernels.Blocks(*atlas.field.precision),
            atlas.field.own_covariances,
            fit.stiffness,
            fit.terms.tail,
            kernels.Blocks(starts, columns, springs * np.float32(fit.stiffness / _SPRING_SCALE)),
            _SPRING_WEIGHT,
        )
        count, width = choices.rows.shape
        held = (choices.rows == matches[:, None]) & (choices.rows >= 0)
        matched = held.any(axis=1)
        owners = np.full(len(fit.points), -1)
        owners[matches[matched]] = np.flatnonzero(matched)
        self.state = kernels.Walk(
            slots=np.where(matched, held.argmax(axis=1), width),
            owners=owners,
            displacements=fit.displacements.copy(),
            gradients=fit.gradients.copy(),
            own_costs=np.zeros(count),
            visits=np.zeros((count, width + 1)),
            margins=np.full((count, width + 1), np.inf),
        )
        self._sweep(self.state, self.state.visits, np.zeros(count, int), np.full(4, _COLD))

    def run(self, cycles: int) -> kernels.Walk:
        """Scout every name; then heat and cool the doubtful ones, and count where they rest."""
        state, near = self.state, self._nearness()
        # The same walk, with its own record of what it sees once it is cold.
        counted = state._replace(visits=state.visits * 0, margins=state.margins.copy())
        movable = self.fit.target.open_names & (self.choices.rows[:, 0] >= 0)
        self._sweep(state, near, _ATTEMPTS * movable, np.full(_SCOUTING_SWEEPS, _HOT))

        cooling, cold = np.geomspace(_HOT, _COLD, _COOLING_SWEEPS), np.full(_COUNTED_SWEEPS, _COLD)
        for cycle in range(cycles):
            margins = state.margins.clip(0)
            margins[np.arange(len(near)), state.slots] = 0
            proposals = np.exp(-margins / _PROPOSAL_SCALE) + near
            proposals /= proposals.sum(axis=1, keepdims=True)
            margin = np.partition(margins, 1)[:, 1]
            before = state.slots.copy()
            self._sweep(
                state, proposals, movable * np.where(margin < _MOBILE, _ATTEMPTS, 1), cooling
            )
            self._reconsider(before)
            attempts = movable * np.where(margin < _IN_DOUBT, _ATTEMPTS, 1)
            self._sweep(counted if cycle else state, proposals, attempts, cold)
        return counted

    def _nearness(self) -> np.ndarray:
        """(N, width + 1) first proposals: points that are near and that the image supports."""
        choices, terms = self.choices, self.fit.terms
        offsets = choices.offsets[:, :-1] - choices.offsets[:, -1:]
        distances = (offsets @ np.linalg.inv(terms.search) * offsets).sum(axis=2)
        near = np.exp(-terms.point_costs.clip(0)[choices.rows] / 2) / (1 + distances / 8) ** 3
        near = np.column_stack([near * (choices.rows >= 0), np.full(len(near), 0.03)])
        return near / near.sum(axis=1, keepdims=True)

    def _sweep(
        self, state: kernels.Walk, proposals: np.ndarray, attempts: np.ndarray, coldness: np.ndarray
    ) -> None:
        draws = self.rng.random(_DRAWS if attempts.any() else 0)
        gap_cost = -np.median(self.choices.costs.min(axis=1))
        heat = np.log(_COLD / coldness) / np.log(_COLD / _HOT)
        cooling = coldness, heat * max(gap_cost - _HOT_GAP_COST, 0), draws, kernels.empty_move()
        for region in self.regions:
            chains = proposals, attempts, region, np.repeat(region, attempts[region])
            kernels.walk(self.energy, self.choices, state, *chains, *cooling)

    def _reconsider(self, before: np.ndarray) -> None:
        """Keep or undo each independent change since `before`, by the odds of its energy."""
        slots = self.state.slots
        names = np.flatnonzero(slots != before)
        rows = np.column_stack([self.choices.rows[names], np.full(len(names), -1)])
        old, new = (rows[np.arange(len(names)), choice[names]] for choice in (before, slots))
        taken, left = np.flatnonzero(new >= 0), np.flatnonzero(old >= 0)
        clashes = self.fit.target.rivals[new[taken]][:, old[left]].tocoo()
        links = (clashes.data, (taken[clashes.row], left[clashes.col]))
        _, groups = connected_components(sparse.coo_array(links, (len(names),) * 2), directed=False)
        sizes = np.bincount(groups)
        names, starts = names[np.argsort(groups)], np.append(0, np.cumsum(sizes))
        thresholds = self.rng.logistic(size=len(sizes)) / _COLD
        undoing = names, before[names], starts, thresholds, kernels.empty_move(sizes.max(initial=0))
        kernels.reconsider(self.energy, self.choices, self.state, *undoing)
