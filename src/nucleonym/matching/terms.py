"""Converting a list of pair terms to one block of costs per edge."""

import numpy as np

from nucleonym.compiled import kernel

from .checks import check_size
from .graph import PairCosts, offsets


def gather_blocks(
    left: np.ndarray, place: np.ndarray, pairs: np.ndarray, costs: np.ndarray
) -> PairCosts:
    """Sum the terms, given each assignment's left node and place among that node's candidates.

    Terms within one node are left out: two of its assignments are never both made.
    """
    counts = np.bincount(left)
    pairs, costs = np.ascontiguousarray(pairs), np.ascontiguousarray(costs)
    keys = np.empty(len(pairs), np.int64)
    _edge_keys(left, pairs, len(counts), keys)
    ordered = np.sort(keys)
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    edges = np.column_stack(np.divmod(distinct, len(counts)))
    rows, stride = counts[edges[:, 0]], counts[edges[:, 1]]
    start = offsets(rows * stride)
    check_size(start[-1])
    values = np.zeros(start[-1])
    _add_terms(left, place, pairs, costs, np.searchsorted(distinct, keys), start, stride, values)
    return PairCosts(edges, start[:-1], stride, values)


@kernel
def _edge_keys(left: np.ndarray, pairs: np.ndarray, nodes: int, keys: np.ndarray) -> None:
    for term in range(len(pairs)):
        i, j = left[pairs[term, 0]], left[pairs[term, 1]]
        keys[term] = -1 if i == j else min(i, j) * nodes + max(i, j)


@kernel
def _add_terms(
    left: np.ndarray,
    place: np.ndarray,
    pairs: np.ndarray,
    costs: np.ndarray,
    edge: np.ndarray,
    start: np.ndarray,
    stride: np.ndarray,
    values: np.ndarray,
) -> None:
    for term in range(len(pairs)):
        a, b = pairs[term, 0], pairs[term, 1]
        if left[a] > left[b]:
            a, b = b, a
        if left[a] < left[b]:
            values[start[edge[term]] + place[a] * stride[edge[term]] + place[b]] += costs[term]
