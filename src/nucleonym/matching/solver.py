"""Solve a matching problem: raise the bound and lower the energy in turns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError

from .checks import as_indices
from .dual import Dual
from .linear import cheapest_labels
from .problem import Problem
from .search import Search

_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Solution:
    """A matching, and how good it is.

    Attributes:
        matches: (L,) for each left node its right node, or -1.
        energy: the sum of its costs.
        bound: no matching has a lower energy. If the two are equal, this one is optimal.
    """

    matches: np.ndarray
    energy: float
    bound: float


def solve(problem: Problem, *, start: ArrayLike | None = None, effort: int = 20) -> Solution:
    """Find a matching of low energy. The same input always gives the same result.

    Args:
        problem: what to solve. Without edges, the result is the exact optimum.
        start: (L,) matches to improve on. Those that the problem does not allow are dropped;
            otherwise the result is never worse.
        effort: the most rounds to run; 1 or 2 suit a good start. The solver stops sooner if the
            bound meets the energy, or if the energy has long stopped falling.
    """
    if not isinstance(effort, int | np.integer) or effort < 1:
        raise InputError(f"effort must be a whole number from 1 up, not {effort!r}.")
    nodes = len(problem.required)
    start = np.full(nodes, -1) if start is None else start
    labels = problem.labels_of(as_indices("start", start, (nodes,), lowest=-1))
    if not len(problem.blocks.edges):
        if nodes:
            labels = cheapest_labels(problem, np.ones(nodes, bool), problem.costs)
        energy = problem.energy_of(labels)
        return Solution(problem.right[labels], energy, energy)

    dual, search = Dual(problem), Search(problem, _feasible(problem, labels))
    energy, improved = np.inf, 0
    for rounds in range(1, effort + 1):
        # The first rounds are light, since they are all that a good start needs.
        dual.ascend(sweeps=min(rounds + 1, 5))
        search.improve(dual, patches_per_node=min(rounds / 2, 2))
        before, energy = energy, problem.energy_of(search.labels)
        if energy < before:
            improved = rounds
        proven = energy - dual.bound <= _TOLERANCE * abs(energy)
        if proven or rounds - improved >= max(improved, effort / 5):
            break
    return Solution(problem.right[search.labels], energy, float(min(dual.bound, energy)))


def _feasible(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """Change `labels` so that required nodes are matched and no clique is used twice."""
    required, unassigned = problem.required, problem.graph.first_label[:-1]
    if required.any():
        departs = labels[problem.left] != np.arange(len(problem.left))
        labels[required] = cheapest_labels(problem, required, departs.astype(float))
    order = np.argsort(~required, kind="stable")
    used = problem.cliques[labels[order]].tocoo()
    _, firsts = np.unique(used.col, return_index=True)
    losers = order[np.delete(used.row, firsts)]
    labels[losers] = unassigned[losers]
    return labels
