"""The lower bound: block-coordinate ascent on the dual of the linear relaxation."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from nucleonym.compiled import kernel

from .graph import Graph
from .problem import Problem

# The shares of a node's beliefs that go to cliques; each neighbour gets one more.
_CLIQUE_SHARES = 2
_DAMPING = 0.9  # share of a node's min-marginal gap that it bids; the ascent stalls at 1


class Dual:
    """Messages along the edges and prices on the cliques, which also guide the search.

    Attributes:
        bound: no matching has a lower energy.
        beliefs: per label, its reparametrised cost above that of the node's best label.
        prices: per label, the Lagrange multipliers of its cliques, as in an auction algorithm.
        messages: per arc and label of its tail, the least that the head's side then costs.
    """

    def __init__(self, problem: Problem) -> None:
        graph = self._graph = problem.graph
        self.bound = -np.inf
        self.beliefs, self.prices = np.zeros((2, len(problem.costs)))
        self.messages = np.zeros(graph.first_message[-1])
        self._bids_ahead = np.zeros(len(graph.clique))
        self._cliques = problem.cliques.shape[1]
        self._order = _sweep_order(graph)
        # Any finite price for dropping a required node is a relaxation, so the bound holds.
        self._costs = problem.costs.copy()
        self._costs[graph.first_label[:-1][problem.required]] = 10 * np.abs(problem.costs).max()

    def ascend(self, sweeps: int) -> None:
        """Sweep over the nodes, each time in the opposite direction."""
        for _ in range(sweeps):
            bids, claims = np.zeros((2, self._cliques))
            bound = _sweep(
                self._graph,
                self._costs,
                self._order,
                np.zeros(len(self._order), bool),
                self.messages,
                self.beliefs,
                self.prices,
                bids,
                self._bids_ahead,
                claims,
                np.empty_like(self._bids_ahead),
            )
            self.bound = max(self.bound, bound + bids.sum())
            self._order = self._order[::-1].copy()


def _sweep_order(graph: Graph) -> np.ndarray:
    """Return an order in which neighbours are close, so that one sweep propagates messages far."""
    nodes = len(graph.first_arc) - 1
    arcs = (np.ones(len(graph.head), bool), graph.head, graph.first_arc)
    return reverse_cuthill_mckee(sparse.csr_array(arcs, (nodes, nodes)), True).astype(np.uint32)


@kernel
def _sweep(
    graph: Graph,
    costs: np.ndarray,
    order: np.ndarray,
    visited: np.ndarray,
    messages: np.ndarray,
    beliefs: np.ndarray,
    prices: np.ndarray,
    bids: np.ndarray,
    bids_ahead: np.ndarray,
    claims: np.ndarray,
    rival_bids: np.ndarray,
) -> float:
    """Run one pass of TRW-S with clique factors, and return the nodes' part of the bound.

    Returns the nodes' part of the bound.

    Labels bid for their cliques, and the lowest bid (or 0) is a clique's part of the bound.
    `bids` holds the lowest so far in this pass. `bids_ahead` holds, per slot, the lowest from
    the nodes still to come, as the last pass found it. The last two arrays are scratch space.
    """
    first_label, first_arc, first_slot, clique, head, twin, first_message, first_pair, pairs = graph
    one = np.uint64(1)
    bound = 0.0
    for node in order:
        low, high = first_label[node], first_label[node + one]
        visited[node] = True

        # Gather prices and messages into beliefs.
        for label in range(low, high):
            price = 0.0
            for slot in range(first_slot[label], first_slot[label + one]):
                rival_bids[slot] = min(bids[clique[slot]], bids_ahead[slot])
                bids_ahead[slot] = bids[clique[slot]]
                price -= rival_bids[slot]
            prices[label] = price
            beliefs[label] = costs[label] + price
        earlier = later = 0
        for arc in range(first_arc[node], first_arc[node + one]):
            earlier += visited[head[arc]]
            later += not visited[head[arc]]
            for s in range(high - low):
                beliefs[low + s] += messages[first_message[arc] + s]
        best = low
        for label in range(low, high):
            if beliefs[label] < beliefs[best]:
                best = label
        lowest = beliefs[best]
        for label in range(low, high):
            beliefs[label] -= lowest
        weight = 1 / (max(earlier, later) + _CLIQUE_SHARES)
        rest = 1 - later * weight

        # The best label claims what the node would lose without each of its cliques.
        claimed, memberships = 0.0, first_slot[best + one] - first_slot[best]
        for own in range(first_slot[best], first_slot[best + one]):
            fallback = beliefs[low]
            for label in range(low, high):
                if beliefs[label] < fallback:
                    outside = True
                    for slot in range(first_slot[label], first_slot[label + one]):
                        outside &= clique[slot] != clique[own]
                    if outside:
                        fallback = beliefs[label]
            claims[clique[own]] = _DAMPING * rest * fallback / memberships
            claimed += claims[clique[own]]
        for label in range(low + one, high):
            spare = rest * beliefs[label] - claimed
            for slot in range(first_slot[label], first_slot[label + one]):
                spare += claims[clique[slot]]
            spare /= first_slot[label + one] - first_slot[label]
            for slot in range(first_slot[label], first_slot[label + one]):
                bid = rival_bids[slot] + spare - claims[clique[slot]]
                bids[clique[slot]] = min(bids[clique[slot]], bid)
        for own in range(first_slot[best], first_slot[best + one]):
            claims[clique[own]] = 0.0
        bound += lowest + claimed

        # Send messages to the neighbours still to come.
        for arc in range(first_arc[node], first_arc[node + one]):
            if visited[head[arc]]:
                continue
            inbox, outbox = first_message[arc], first_message[twin[arc]]
            columns = first_label[head[arc] + one] - first_label[head[arc]]
            for t in range(columns):
                messages[outbox + t] = weight * beliefs[low] - messages[inbox]
            for s in range(one, high - low):
                share = weight * beliefs[low + s] - messages[inbox + s]
                row = first_pair[arc] + s * columns
                for t in range(columns):
                    messages[outbox + t] = min(messages[outbox + t], share + pairs[row + t])
    return bound
