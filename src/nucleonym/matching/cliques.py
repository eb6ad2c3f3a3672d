"""Sets of right nodes of which a matching may use at most one."""

import numpy as np
from scipy import sparse

from nucleonym.compiled import kernel


def cliques_of(rights: np.ndarray, exclusive: np.ndarray) -> sparse.csr_array:
    """Return a sparse table of the cliques of each right node, with a row for each of `rights`.

    Two entries share a clique exactly if they are the same node or an exclusive pair. Large
    cliques give a tighter bound than pairs would. Entries of -1 are in no clique.
    """
    real = rights >= 0
    nodes, index = np.unique(rights[real], return_inverse=True)
    pairs = np.searchsorted(nodes, exclusive[np.isin(exclusive, nodes).all(axis=1)])
    first = np.concatenate([[0], np.cumsum(real)])
    uses = sparse.csr_array((np.ones(len(index), bool), index, first), (len(rights), len(nodes)))
    return uses @ _cover(len(nodes), pairs) if len(pairs) else uses


def _cover(count: int, pairs: np.ndarray) -> sparse.csr_array:
    """Return the (nodes, cliques) membership of maximal cliques that cover all nodes and pairs."""
    both_ways = np.concatenate([pairs, pairs[:, ::-1]])
    rivals = sparse.csr_array((np.ones(len(both_ways), bool), both_ways.T), (count, count))
    first, rival = rivals.indptr.astype(np.int64), rivals.indices.astype(np.int64)
    members, size = np.empty((0, 2), np.int64), len(both_ways) + count
    while size > len(members):
        members = np.empty((size, 2), np.int64)
        covered, counts = np.zeros(len(rival), bool), np.zeros((2, count), np.int64)
        size = _grow_cliques(first, rival, covered, counts[0], counts[1], members)
    return sparse.csr_array((np.ones(size, bool), members[:size].T))


@kernel
def _grow_cliques(
    first: np.ndarray,
    rival: np.ndarray,
    covered: np.ndarray,
    links: np.ndarray,
    clique: np.ndarray,
    members: np.ndarray,
) -> int:
    """Write (node, clique) rows into `members` as far as they fit, and return their number."""
    rows = cliques = 0
    for node in range(len(links)):
        degree = first[node + 1] - first[node]
        for opening in range(max(degree, 1)):
            if degree and covered[first[node] + opening]:
                continue
            size = 0
            for step in range(-1, degree):
                new = node if step < 0 else rival[first[node] + (opening + step) % degree]
                if links[new] == size:
                    clique[size] = new
                    size += 1
                    links[new] += 1
                    for arc in range(first[new], first[new + 1]):
                        links[rival[arc]] += 1
            for member in range(size):
                for arc in range(first[clique[member]], first[clique[member] + 1]):
                    covered[arc] |= links[rival[arc]] == size
                if rows < len(members):
                    members[rows, 0], members[rows, 1] = clique[member], cliques
                rows += 1
            for member in range(size):
                links[clique[member]] = 0
                for arc in range(first[clique[member]], first[clique[member] + 1]):
                    links[rival[arc]] = 0
            cliques += 1
    return rows
