"""A graph-matching problem, checked and ready to solve."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nucleonym.errors import InputError

from .checks import MOST_NODES, as_costs, as_indices, as_numbers
from .cliques import cliques_of
from .graph import Graph, PairCosts, lay_out, offsets
from .terms import gather_blocks


@dataclass(frozen=True, eq=False)
class Problem:
    """Give each left node at most one right node, so that the sum of costs is least.

    No right node is used twice. A left node that stays unassigned costs 0, alone and in pairs.
    Build a problem with `from_terms` or `from_blocks`.

    A node's *labels* are "unassigned" (right node -1), then its candidates. `left`, `right`
    and `costs` have an entry for each label, and `cliques` has a row for each.
    """

    left: np.ndarray
    right: np.ndarray
    costs: np.ndarray
    required: np.ndarray
    cliques: sparse.csr_array
    blocks: PairCosts
    graph: Graph

    @classmethod
    def from_terms(
        cls, assignments: ArrayLike, costs: ArrayLike, pairs: ArrayLike, pair_costs: ArrayLike
    ) -> Self:
        """Build a problem from lists of terms, as in a `.dd` file.

        Args:
            assignments: (A, 2) the left and right node of each possible assignment, from 0.
            costs: (A,) the cost of making each.
            pairs: (E, 2) rows of `assignments`, in either order. Repeated pairs add up.
            pair_costs: (E,) the cost of making both assignments of a pair. An assignment paired
                with itself pays that cost whenever it is made.
        """
        assignments = as_indices("assignments", assignments, (None, 2))
        costs = as_costs("costs", costs, len(assignments))
        pairs = as_indices("pairs", pairs, (None, 2), below=len(assignments))
        pair_costs = as_costs("pair_costs", pair_costs, len(pairs))
        left, right = assignments.T.copy()
        if left.max(initial=0) >= MOST_NODES:
            raise InputError(f"Left nodes must be numbered from 0 to at most {MOST_NODES - 1:,}.")

        alone = pairs[:, 0] == pairs[:, 1]
        costs = costs + np.bincount(pairs[alone, 0], pair_costs[alone], len(costs))
        counts = np.bincount(left)
        order = np.argsort(left, kind="stable")
        place = np.argsort(order) - offsets(counts)[left]
        blocks = gather_blocks(left, place, pairs, pair_costs)
        required, exclusive = np.zeros(len(counts), bool), np.empty((0, 2), int)
        return cls._assemble(counts, right[order], costs[order], blocks, required, exclusive)

    @classmethod
    def from_blocks(
        cls,
        candidates: ArrayLike,
        costs: ArrayLike,
        edges: ArrayLike,
        pair_costs: ArrayLike,
        *,
        required: ArrayLike | None = None,
        exclusive: ArrayLike | None = None,
    ) -> Self:
        """Build a problem from a table of candidates and a block of costs for each edge.

        Args:
            candidates: (L, C) the right nodes open to each left node, with -1 to fill a row's end.
            costs: (L, C) the cost of each. Costs of the filling are ignored, also in pairs.
            edges: (E, 2) pairs of left nodes.
            pair_costs: (E, C, C) by candidate of the first node, then of the second. float32 is
                fastest. The problem keeps this array and `edges`, so leave them as they are.
            required: (L,) true for left nodes that may not stay unassigned.
            exclusive: (X, 2) pairs of right nodes that may not both be used.
        """
        candidates = as_indices("candidates", candidates, (None, None), lowest=-1)
        nodes, width = candidates.shape
        real = candidates >= 0
        if (real[:, 1:] > real[:, :-1]).any():
            raise InputError("In candidates, -1 may only fill the end of a row.")
        costs = as_costs("costs", as_numbers("costs", costs, (nodes, width))[real], real.sum())
        edges = as_indices("edges", edges, (None, 2), below=nodes)
        if (edges[:, 0] == edges[:, 1]).any():
            raise InputError("An edge must join two different left nodes.")
        values = as_numbers("pair_costs", pair_costs, (len(edges), width, width)).ravel()
        blocks = PairCosts(
            edges, np.arange(len(edges)) * width**2, np.full(len(edges), width), values
        )
        required = as_numbers(
            "required", np.zeros(nodes) if required is None else required, (nodes,)
        )
        exclusive = as_indices("exclusive", [] if exclusive is None else exclusive, (None, 2))
        exclusive = exclusive[exclusive[:, 0] != exclusive[:, 1]]
        return cls._assemble(
            real.sum(axis=1), candidates[real], costs, blocks, required.astype(bool), exclusive
        )

    @classmethod
    def _assemble(
        cls,
        counts: np.ndarray,
        candidates: np.ndarray,
        costs: np.ndarray,
        blocks: PairCosts,
        required: np.ndarray,
        exclusive: np.ndarray,
    ) -> Self:
        starts = offsets(counts)[:-1]
        left = np.repeat(np.arange(len(counts)), counts + 1)
        right = np.insert(candidates, starts, -1)
        _check_distinct(left, right)
        cliques = cliques_of(right, exclusive)
        graph = lay_out(offsets(counts + 1), cliques, blocks)
        return cls(left, right, np.insert(costs, starts, 0), required, cliques, blocks, graph)

    @cached_property
    def allowed(self) -> np.ndarray:
        """Whether each label may be used.

        A label may not drop a required node, or clash with such a node's only candidate.
        """
        allowed = (self.right >= 0) | ~self.required[self.left]
        forced = allowed & (np.bincount(self.left, allowed)[self.left] == 1)
        if not self.required.any():
            return allowed
        return allowed & (forced | ~(self.cliques @ (forced @ self.cliques)))

    def labels_of(self, matches: np.ndarray) -> np.ndarray:
        """Return each node's label for a matching; "unassigned" if its match is no candidate."""
        labels = self.graph.first_label[:-1].astype(np.int64)
        found = np.flatnonzero(self.right == matches[self.left])
        labels[self.left[found]] = found
        return labels

    def energy_of(self, labels: np.ndarray) -> float:
        """Return the sum of the costs as they were given, for one label per node."""
        edges, start, stride, values = self.blocks
        s, t = (labels - self.graph.first_label[:-1] - 1)[edges.T]
        paid = values[(start + s * stride + t)[(s >= 0) & (t >= 0)]]
        return float(self.costs[labels].sum() + paid.sum(dtype=np.float64))


def _check_distinct(left: np.ndarray, right: np.ndarray) -> None:
    order = np.lexsort((right, left))
    repeats = order[1:][(np.diff(left[order]) == 0) & (np.diff(right[order]) == 0)]
    if len(repeats):
        raise InputError(
            f"Left node {left[repeats[0]]} has right node {right[repeats[0]]} as a candidate twice."
        )
