"""Solve a matching problem: raise the bound and lower the energy in turns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError

from .dual import Dual
from .linear import cheapest_labels
from .problem import Problem
from .search import Search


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
        start: (L,) matches to improve on. Those that the problem does not allow are dropped.
        effort: the most rounds to run. Time grows in proportion; 1 or 2 suit a good start.
    """
    if not isinstance(effort, int | np.integer) or effort < 1:
        raise InputError(f"effort must be a whole number from 1 up, not {effort!r}.")
    nodes = len(problem.required)
    labels = problem.labels_of(np.full(nodes, -1) if start is None else start)
    if not len(problem.blocks.edges):
        if nodes:
            labels = cheapest_labels(problem, np.ones(nodes, bool), problem.costs)
        energy = problem.energy_of(labels)
        return Solution(problem.right[labels], energy, energy)

    dual, search = Dual(problem), Search(problem, _feasible(problem, labels))
    for _ in range(effort):
        dual.ascend(3)
        search.improve(dual, max(nodes, 200))
        energy = problem.energy_of(search.labels)
        if energy - dual.bound <= 1e-9 * abs(energy):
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
