"""Markov chains over matchings, under the whole random field of the atlas."""

from functools import lru_cache

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.naming.loop import field_kernels as kernels
from nucleonym.naming.loop.costs import Costs
from nucleonym.naming.parameters import SAMPLING
from nucleonym.naming.target import Target

_REGION = 640  # names swept at a time, so that a large atlas stays in the cache


@lru_cache(4)
def _lookup_of(atlas: Atlas) -> np.ndarray:
    return kernels.column_lookup(kernels.BlockMatrix(*atlas.field.precision))


class Chains:
    """Starts and advances chains near the present (N, 3) `displacements` of a fit."""

    def __init__(
        self, target: Target, costs: Costs, displacements: np.ndarray, stiffness: float
    ) -> None:
        atlas = target.atlas
        self.target, self.costs, self.displacements = target, costs, displacements
        along = np.argsort(atlas.mean[:, 2])
        self.regions = [np.sort(part) for part in np.array_split(along, len(along) // _REGION + 1)]
        precision, own = kernels.BlockMatrix(*atlas.field.precision), atlas.field.own_covariances
        names, tied = np.vstack([costs.ties.pairs, costs.ties.pairs[:, ::-1]]).T
        order = np.argsort(names)
        starts = np.searchsorted(names[order], np.arange(len(own) + 1))
        ties = starts, tied[order], np.tile(costs.ties.costs, 2)[order] / SAMPLING.cold
        lookup = _lookup_of(atlas)
        self.energy = kernels.Energy(precision, lookup, own, stiffness, costs.tail, *ties)

    def displacements_for(self, matches: np.ndarray) -> np.ndarray:
        """Return the (N, 3) most probable displacements, given these matches."""
        return self.start(self.candidates(matches[:, None]), matches).displacements

    def candidates(self, rows: np.ndarray) -> kernels.Candidates:
        """Return the kernels' form of (N, width) rows that each name may take."""
        costs, rivals = self.costs, self.target.rivals
        places = np.concatenate([costs.points[rows], costs.expected[:, None]], axis=1)
        return kernels.Candidates(
            rows=np.ascontiguousarray(rows),
            offsets=places - self.target.atlas.mean[:, None],
            costs=costs.unary_costs(rows) / SAMPLING.cold,  # true odds need no tempering
            rival_starts=rivals.indptr.astype(np.int64),
            rivals=rivals.indices.astype(np.int64),
        )

    def start(self, candidates: kernels.Candidates, matches: np.ndarray) -> kernels.ChainState:
        """Return a chain at these matches, with its displacements converged."""
        count, width = candidates.rows.shape
        held = (candidates.rows == matches[:, None]) & (candidates.rows >= 0)
        matched = held.any(axis=1)
        owners = np.full(len(self.costs.points), -1)
        owners[matches[matched]] = np.flatnonzero(matched)
        state = kernels.ChainState(
            slots=np.where(matched, held.argmax(axis=1), width),
            owners=owners,
            displacements=self.displacements.copy(),
            gradients=self.target.atlas.field.gradients(self.displacements),
            own_costs=np.zeros(count),
            visits=np.zeros((count, width + 1)),
            margins=np.full((count, width + 1), np.inf),
        )
        no_attempts, sweeps = np.zeros(count, int), np.full(4, SAMPLING.cold)
        self.sweep(candidates, state, state.visits, no_attempts, sweeps, np.empty(0))
        return state

    def sweep(
        self,
        candidates: kernels.Candidates,
        state: kernels.ChainState,
        proposals: np.ndarray,
        attempts: np.ndarray,
        inverse_temperatures: np.ndarray,
        draws: np.ndarray,
    ) -> None:
        """Advance `state` in place. The arguments are those of `metropolis_hastings`."""
        schedule = inverse_temperatures, draws, kernels.empty_move()
        for region in self.regions:
            moves = proposals, attempts, region, np.repeat(region, attempts[region])
            kernels.metropolis_hastings(self.energy, candidates, state, *moves, *schedule)
