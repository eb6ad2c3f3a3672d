"""A matching problem laid out in flat arrays for the compiled kernels."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nucleonym.compiled import kernel

from .checks import LARGEST_COST, check_size, unusable_costs


class Graph(NamedTuple):
    """Left nodes with their labels, arcs and cliques.

    A node's labels are "unassigned", then its candidates. Each edge is two arcs, one out of
    each of its nodes. A slot is a label's place in one clique. Each `first_` array has one more
    entry than there are owners: owner `i` has the items from `first[i]` up to `first[i + 1]`.
    Indices are unsigned, which spares the kernels the check for negative ones; they add an
    unsigned `one` to keep them so.
    """

    first_label: np.ndarray  # per node
    first_arc: np.ndarray  # per node
    first_slot: np.ndarray  # per label
    clique: np.ndarray  # per slot
    head: np.ndarray  # per arc: the node that it leads to
    twin: np.ndarray  # per arc: the opposite arc
    first_message: np.ndarray  # per arc: an entry for each label of its tail
    first_pair: np.ndarray  # per arc: its block, with a row for each label of its tail
    pair_costs: np.ndarray  # float32; infinite where two labels share a clique


class PairCosts(NamedTuple):
    """Pair costs as given: edge e costs `values[start[e] + s * stride[e] + t]`.

    Here s and t count the candidates of the edge's first and second node.
    """

    edges: np.ndarray
    start: np.ndarray
    stride: np.ndarray
    values: np.ndarray


def offsets(sizes: np.ndarray) -> np.ndarray:
    """Return where each of consecutive items of these sizes starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def lay_out(first_label: np.ndarray, cliques: sparse.csr_array, blocks: PairCosts) -> Graph:
    """Copy each block in both orientations, so that the kernels only ever read along rows."""
    labels = np.diff(first_label)
    tails = blocks.edges.ravel()
    ends = np.argsort(tails.astype(np.min_scalar_type(len(labels))), kind="stable")  # radix sort
    arc_of_end = np.empty_like(ends)
    arc_of_end[ends] = np.arange(len(ends))
    tail, head = tails[ends], tails[ends ^ 1]
    first_pair = offsets(labels[tail] * labels[head])
    check_size(first_pair[-1] // 2)
    graph = Graph(
        first_label=first_label.astype(np.uint32),
        first_arc=offsets(np.bincount(tails, minlength=len(labels))).astype(np.uint32),
        first_slot=cliques.indptr.astype(np.uint32),
        clique=cliques.indices.astype(np.uint32),
        head=head.astype(np.uint32),
        twin=arc_of_end[ends ^ 1].astype(np.uint32),
        first_message=offsets(labels[tail]).astype(np.uint32),
        first_pair=first_pair.astype(np.uint32),
        pair_costs=np.zeros(first_pair[-1], np.float32),
    )
    faults = _copy_blocks(
        graph,
        ends % 2 == 0,
        blocks.start[ends // 2].astype(np.uint64),
        blocks.stride[ends // 2].astype(np.uint32),
        _rounded_down(blocks.values),
        np.repeat(np.arange(first_label[-1], dtype=np.uint32), np.diff(cliques.indptr)),
        np.full(cliques.shape[1], -1, np.int64),
        np.empty(cliques.nnz, np.int64),
    )
    if faults:
        raise unusable_costs("pair_costs")
    return graph


def _rounded_down(values: np.ndarray) -> np.ndarray:
    """Return values as float32, rounded down so that a bound on them holds for the originals."""
    if values.dtype == np.float32:
        return values
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    return np.nextafter(rounded, np.float32(-np.inf), out=rounded, where=rounded > values)


@kernel
def _copy_blocks(
    graph: Graph,
    given: np.ndarray,
    start: np.ndarray,
    stride: np.ndarray,
    values: np.ndarray,
    slot_label: np.ndarray,
    last_slot: np.ndarray,
    previous_slot: np.ndarray,
) -> int:
    """Fill `graph.pair_costs`, and count the values that are not usable numbers.

    `given` marks the arcs that point the way of their edge. `last_slot` (per clique) and
    `previous_slot` are scratch space for linked lists of one node's slots.
    """
    first_label, first_arc, first_slot, clique, head, twin, _, first_pair, pair_costs = graph
    one = np.uint64(1)
    faults = 0
    for node in range(np.uint64(len(first_label) - 1)):
        low, high = first_label[node], first_label[node + one]
        for slot in range(first_slot[low], first_slot[high]):
            previous_slot[slot] = last_slot[clique[slot]]
            last_slot[clique[slot]] = slot
        for arc in range(first_arc[node], first_arc[node + one]):
            if not given[arc]:
                continue
            head_low, head_high = first_label[head[arc]], first_label[head[arc] + one]
            rows, columns = high - low, head_high - head_low
            block, transposed = first_pair[arc], first_pair[twin[arc]]
            for s in range(one, rows):
                source = start[arc] + (s - one) * stride[arc] - one
                for t in range(one, columns):
                    value = values[source + t]
                    faults += not abs(value) <= np.float32(LARGEST_COST)
                    pair_costs[block + s * columns + t] = value
                    pair_costs[transposed + t * rows + s] = value
            for slot in range(first_slot[head_low], first_slot[head_high]):
                rival = last_slot[clique[slot]]
                while rival >= np.int64(first_slot[low]):
                    s, t = slot_label[rival] - low, slot_label[slot] - head_low
                    pair_costs[block + s * columns + t] = np.inf
                    pair_costs[transposed + t * rows + s] = np.inf
                    rival = previous_slot[rival]
    return faults
