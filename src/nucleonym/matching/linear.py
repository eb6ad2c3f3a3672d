"""Exact matching when only the costs of single assignments count."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from nucleonym.errors import InputError

from .problem import Problem

_UNSATISFIABLE = "The required left nodes cannot all be matched at once."


def cheapest_labels(problem: Problem, nodes: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return the labels of least total cost for the left nodes in the mask `nodes`."""
    real = problem.right >= 0
    useful = np.where(problem.required[problem.left], real, ~real | (costs < 0))
    labels = np.flatnonzero(nodes[problem.left] & useful)
    present, rows = np.unique(problem.left[labels], return_inverse=True)
    if len(present) < nodes.sum():
        lacking = np.setdiff1d(np.flatnonzero(nodes), present)[0]
        raise InputError(f"Left node {lacking} is required but has no candidates.")
    cliques = problem.cliques[labels]
    choose = _assign if np.diff(cliques.indptr).max() <= 1 else _pack
    return labels[choose(rows, cliques, costs[labels])]


def _assign(rows: np.ndarray, cliques: sparse.csr_array, costs: np.ndarray) -> np.ndarray:
    """Solve a linear assignment of nodes to cliques, where no label is in more than one."""
    columns = cliques.shape[1] + rows  # each node has a column of its own to stay unassigned in
    columns[np.diff(cliques.indptr) > 0] = cliques.indices
    shape = (rows[-1] + 1, cliques.shape[1] + rows[-1] + 1)
    by_cost = np.argsort(costs, kind="stable")
    keys, cheapest = np.unique((rows * shape[1] + columns)[by_cost], return_index=True)
    kept = by_cost[cheapest]
    weights = np.where(costs[kept] == 0, np.finfo(float).tiny, costs[kept])  # 0 means no edge
    table = sparse.csr_array((weights, (rows[kept], columns[kept])), shape)
    try:
        row, column = min_weight_full_bipartite_matching(table)
    except ValueError as error:
        raise InputError(_UNSATISFIABLE) from error
    return kept[np.searchsorted(keys, row.astype(np.int64) * shape[1] + column)]


def _pack(rows: np.ndarray, cliques: sparse.csr_array, costs: np.ndarray) -> np.ndarray:
    """Choose each node's label where cliques overlap, by an integer program.

    A node that no clash can reach simply keeps its cheapest label.
    """
    cheapest = np.lexsort((costs, rows))[np.flatnonzero(np.diff(rows, prepend=-1))]
    held = cliques[cheapest]
    contested = np.zeros(len(cheapest), bool)
    reached = held @ (held.sum(axis=0) > 1)
    while (reached & ~contested).any():
        contested |= reached
        reached = held @ (contested[rows] @ cliques)
    if contested.any():
        labels = np.flatnonzero(contested[rows])
        nodes = np.unique(rows[labels], return_inverse=True)[1]
        cheapest[contested] = labels[_integer_program(nodes, cliques[labels], costs[labels])]
    return cheapest


def _integer_program(rows: np.ndarray, cliques: sparse.csr_array, costs: np.ndarray) -> np.ndarray:
    from scipy.optimize import LinearConstraint, milp  # slow to import, and seldom needed

    one_each = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))
    result = milp(
        costs * (1000 / (np.abs(costs).max() or 1)),  # the solver's tolerances are absolute
        constraints=[LinearConstraint(one_each, 1, 1), LinearConstraint(cliques.T, ub=1)],
        integrality=1,
        options={"mip_rel_gap": 0, "presolve": False},
    )
    if not result.success:
        raise InputError(_UNSATISFIABLE)
    return np.flatnonzero(result.x > 0.5)
