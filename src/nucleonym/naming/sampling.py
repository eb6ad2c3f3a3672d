"""Marginal probabilities of assignments, by Metropolis-Hastings with simulated annealing."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.compiled import in_threads
from nucleonym.naming import field_kernels as kernels
from nucleonym.naming.costs import Costs, find_candidates
from nucleonym.naming.deformation import gradients_at
from nucleonym.naming.target import Target

_CHAINS = 2
_WIDTH, _REACH = 20, 200.0  # wider than the solver's, since some nuclei wander far
_HOT, _COLD = 0.3, 0.5  # inverse temperatures; the field alone is overconfident
_SHARPNESS = 0.7  # the `Expectation.sharpness` that those suit
_CLEAR = 0.95  # accuracy below which so many names are in doubt that more samples pay
_BURN_IN_SWEEPS, _ANNEALING_SWEEPS, _COUNTED_SWEEPS = 5, 12, 8
_ATTEMPTS = 4
_HOT_MARGIN, _COLD_MARGIN = 16.0, 10.0  # below these a name gets that many attempts, not one
_PROPOSAL_SCALE = 8.0
_SPRING_SCALE = 4.0
_REJECTED_WEIGHT, _REJECTED_SCALE = 0.06, 5.0  # fitted to the errors of cross-validation
_REGION = 640  # names swept at a time, so that a large atlas stays in the cache
_DRAWS = 50_021


@lru_cache(4)
def _lookup_of(atlas: Atlas) -> np.ndarray:
    return kernels.column_lookup(kernels.BlockMatrix(*atlas.field.precision))


class MatchingSampler:
    """Samples matchings under the whole field, near its present (N, 3) `displacements`."""

    def __init__(
        self, target: Target, costs: Costs, displacements: np.ndarray, stiffness: float
    ) -> None:
        atlas = target.atlas
        self.target, self.costs, self.displacements = target, costs, displacements
        self.hot, self.cold, self.counted_sweeps = _HOT, _COLD, _COUNTED_SWEEPS
        self.rejected_weight = _REJECTED_WEIGHT
        if usual := target.expectation:
            self.rejected_weight /= 2  # the calibrated temperature allows for strays too
            self.hot, self.cold = np.array([_HOT, _COLD]) * usual.sharpness / _SHARPNESS
            self.counted_sweeps *= 1 if usual.accuracy > _CLEAR else 3
        along = np.argsort(atlas.mean[:, 2])
        self.regions = [np.sort(part) for part in np.array_split(along, len(along) // _REGION + 1)]
        starts, columns, springs = atlas.springs
        self.energy = kernels.Energy(
            kernels.BlockMatrix(*atlas.field.precision),
            _lookup_of(atlas),
            atlas.field.own_covariances,
            stiffness,
            costs.tail,
            kernels.BlockMatrix(starts, columns, springs * np.float32(stiffness / _SPRING_SCALE)),
            target.parameters.spring_weight,
        )

    def displacements_for(self, matches: np.ndarray) -> np.ndarray:
        """(N, 3) the most probable displacements, given these matches."""
        return self._start(self._candidates(matches[:, None]), matches).displacements

    def marginals(self, matches: np.ndarray, cycles: int) -> tuple[np.ndarray, np.ndarray]:
        """(N, width) candidate rows, and (N, width + 1) their probabilities, then that of none."""
        wide = replace(self.costs, width=_WIDTH, reach=_REACH)
        candidates = self._candidates(find_candidates(wide, self.target, matches))
        chains = in_threads(lambda n: self._run(candidates, matches, cycles, n), range(_CHAINS))
        visits = np.sum([chain.visits for chain in chains], axis=0)
        weights = visits / visits.sum(axis=1, keepdims=True)
        # Real nuclei stray further than the model allows, so rejected moves still count.
        margins = np.min([chain.margins for chain in chains], axis=0)
        weights += self.rejected_weight * np.exp(-margins.clip(0) / _REJECTED_SCALE)
        return candidates.rows, weights / weights.sum(axis=1, keepdims=True)

    def _candidates(self, rows: np.ndarray) -> kernels.Candidates:
        costs, rivals = self.costs, self.target.rivals
        places = np.concatenate([costs.points[rows], costs.expected[:, None]], axis=1)
        return kernels.Candidates(
            rows=np.ascontiguousarray(rows),
            offsets=places - self.target.atlas.mean[:, None],
            costs=costs.unary_costs(rows) / self.cold,  # true odds need no tempering
            rival_starts=rivals.indptr.astype(np.int64),
            rivals=rivals.indices.astype(np.int64),
        )

    def _start(self, candidates: kernels.Candidates, matches: np.ndarray) -> kernels.ChainState:
        """A chain at these matches, with its displacements converged."""
        count, width = candidates.rows.shape
        held = (candidates.rows == matches[:, None]) & (candidates.rows >= 0)
        matched = held.any(axis=1)
        owners = np.full(len(self.costs.points), -1)
        owners[matches[matched]] = np.flatnonzero(matched)
        state = kernels.ChainState(
            slots=np.where(matched, held.argmax(axis=1), width),
            owners=owners,
            displacements=self.displacements.copy(),
            gradients=gradients_at(self.target.atlas, self.displacements),
            own_costs=np.zeros(count),
            visits=np.zeros((count, width + 1)),
            margins=np.full((count, width + 1), np.inf),
        )
        no_attempts, no_draws = np.zeros(count, int), np.empty(0)
        self._sweep(candidates, state, state.visits, no_attempts, np.full(4, self.cold), no_draws)
        return state

    def _run(
        self, candidates: kernels.Candidates, matches: np.ndarray, cycles: int, seed: int
    ) -> kernels.ChainState:
        """Burn in; then in each cycle anneal, and count the visits at the final temperature."""
        rng, state = np.random.default_rng(seed), self._start(candidates, matches)
        # The same chain, with statistics of its own for the counted sweeps.
        counted = state._replace(visits=state.visits * 0, margins=state.margins.copy())
        near = self._first_proposals(candidates)
        movable = self.target.open_names & (candidates.rows[:, 0] >= 0)
        hot, cold = np.full(_BURN_IN_SWEEPS, self.hot), np.full(self.counted_sweeps, self.cold)
        self._sweep(candidates, state, near, _ATTEMPTS * movable, hot, rng.random(_DRAWS))

        annealing = np.geomspace(self.hot, self.cold, _ANNEALING_SWEEPS)
        for cycle in range(cycles):
            margins = state.margins.clip(0)
            margins[np.arange(len(near)), state.slots] = 0
            proposals = np.exp(-margins / _PROPOSAL_SCALE) + near
            proposals /= proposals.sum(axis=1, keepdims=True)
            margin = np.partition(margins, 1)[:, 1]
            for chain, limit, schedule in (
                (state, _HOT_MARGIN, annealing),
                (counted if cycle else state, _COLD_MARGIN, cold),
            ):
                attempts = movable * np.where(margin < limit, _ATTEMPTS, 1)
                self._sweep(candidates, chain, proposals, attempts, schedule, rng.random(_DRAWS))
        return counted

    def _first_proposals(self, candidates: kernels.Candidates) -> np.ndarray:
        """(N, width + 1) favouring points that are near, and have low unary costs."""
        offsets, real = (
            candidates.offsets[:, :-1] - candidates.offsets[:, -1:],
            candidates.rows >= 0,
        )
        distances = (offsets @ np.linalg.inv(self.costs.search) * offsets).sum(axis=2)
        excess = self.cold * (candidates.costs - candidates.costs.min(axis=1, keepdims=True))
        near = real * np.exp(-(excess - 2).clip(0) / 2) / (1 + distances / 8) ** 3
        near = np.column_stack([near, np.full(len(near), 0.03)])
        return near / near.sum(axis=1, keepdims=True)

    def _sweep(
        self,
        candidates: kernels.Candidates,
        state: kernels.ChainState,
        proposals: np.ndarray,
        attempts: np.ndarray,
        inverse_temperatures: np.ndarray,
        draws: np.ndarray,
    ) -> None:
        gap_cost = -np.median(candidates.costs.min(axis=1))
        heat = np.log(self.cold / inverse_temperatures) / np.log(self.cold / self.hot)
        discounts = heat * max(gap_cost - self.target.parameters.hot_gap_cost, 0)
        schedule = inverse_temperatures, discounts, draws, kernels.empty_move()
        for region in self.regions:
            moves = proposals, attempts, region, np.repeat(region, attempts[region])
            kernels.metropolis_hastings(self.energy, candidates, state, *moves, *schedule)
