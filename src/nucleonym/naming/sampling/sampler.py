"""Marginal probabilities of assignments, by Metropolis-Hastings with simulated annealing."""

from dataclasses import replace
from functools import partial

import numpy as np

from nucleonym.compiled import in_threads
from nucleonym.naming.loop import field_kernels as kernels
from nucleonym.naming.loop.chains import Chains
from nucleonym.naming.loop.costs import find_candidates
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.parameters import SAMPLING

_CHAINS = 2
_REACH = 200.0  # the squared Mahalanobis distance of the furthest candidate
_ATTEMPTS = 4
# Below these margins a name gets `_ATTEMPTS` attempts, not one.
_HOT_MARGIN, _COLD_MARGIN = 16.0, 10.0
_PROPOSAL_SCALE, _REJECTED_SCALE = 8.0, 5.0  # the energies over which their weights fall
_DRAWS = 50_021


def sample_marginals(fit: FieldFit, cycles: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, width) candidate rows, and (N, width + 1) the chances of each and of none."""
    chains, wide = fit.chains, replace(fit.costs, width=SAMPLING.candidates, reach=_REACH)
    candidates = chains.candidates(find_candidates(wide, fit.target, fit.matches))
    near = _first_proposals(chains, candidates)
    runs = in_threads(partial(_run, chains, candidates, near, fit.matches, cycles), range(_CHAINS))
    visits = np.sum([each.visits for each in runs], axis=0)
    weights = visits / visits.sum(axis=1, keepdims=True)
    margins = np.min([each.margins for each in runs], axis=0)
    weights += SAMPLING.rejected_weight * np.exp(-margins.clip(0) / _REJECTED_SCALE)
    return candidates.rows, weights / weights.sum(axis=1, keepdims=True)


def _run(
    chains: Chains,
    candidates: kernels.Candidates,
    near: np.ndarray,
    matches: np.ndarray,
    cycles: int,
    seed: int,
) -> kernels.ChainState:
    """Burn in; then in each cycle anneal, and count the visits at the final temperature."""
    rng, state = np.random.default_rng(seed), chains.start(candidates, matches)
    # This is the same chain, with statistics of its own for the counted sweeps.
    counted = state._replace(visits=state.visits * 0, margins=state.margins.copy())
    movable = chains.target.open_names & (candidates.rows[:, 0] >= 0)
    burn_in, annealed, counting = SAMPLING.sweeps
    hot, cold = np.full(burn_in, SAMPLING.hot), np.full(counting, SAMPLING.cold)
    chains.sweep(candidates, state, near, _ATTEMPTS * movable, hot, rng.random(_DRAWS))

    annealing = np.geomspace(SAMPLING.hot, SAMPLING.cold, annealed)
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
            chains.sweep(candidates, chain, proposals, attempts, schedule, rng.random(_DRAWS))
    return counted


def _first_proposals(chains: Chains, candidates: kernels.Candidates) -> np.ndarray:
    """Return (N, width + 1) probabilities that favour near points with low unary costs."""
    offsets, real = candidates.offsets[:, :-1] - candidates.offsets[:, -1:], candidates.rows >= 0
    distances = (offsets @ np.linalg.inv(chains.costs.search) * offsets).sum(axis=2)
    excess = SAMPLING.cold * (candidates.costs - candidates.costs.min(axis=1, keepdims=True))
    near = real * np.exp(-(excess - 2).clip(0) / 2) / (1 + distances / 8) ** 3
    is_tied = np.diff(chains.energy.tie_starts) > 0  # such a name often gives way to a relative
    near = np.column_stack([near, np.where(is_tied, 0.3, 0.03)])
    return near / near.sum(axis=1, keepdims=True)
