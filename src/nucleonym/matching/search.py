"""The matching itself: regrow patches greedily, and keep the parts that got cheaper."""

import numpy as np

from nucleonym.compiled import kernel

from .dual import Dual
from .graph import Graph
from .problem import Problem

_BEST, _TRIAL = 0, 1
_SETTLED, _OPEN, _CHANGED = 0, 1, 2


class Search:
    """The best matching so far. It is always feasible, and its energy never rises."""

    def __init__(self, problem: Problem, labels: np.ndarray) -> None:
        self._graph = problem.graph
        self._costs = problem.costs.copy()
        self._costs[problem.graph.first_label[:-1][problem.required]] = np.inf
        self._labels = np.array([labels, labels], np.uint32)
        used = problem.cliques[labels].tocoo()
        self._owners = np.full((2, used.shape[1]), -1, np.int64)
        self._owners[:, used.col] = used.row
        self._left = problem.left
        self._random = np.random.default_rng(0)

    @property
    def labels(self) -> np.ndarray:
        return self._labels[_BEST].astype(np.int64)

    def improve(self, dual: Dual, wholes: int, patches: int, largest: int = 24) -> None:
        """Try to better the matching, first as a whole and then patch by patch."""
        random, nodes = self._random, self._labels.shape[1]
        current = self._labels[_BEST][self._left]
        regret = dual.beliefs - dual.beliefs[current]
        scale = np.abs(regret).mean() / 10 + 1e-300
        odds = 1 / (1 + np.maximum(regret / scale + 0.3, 0)) ** 3
        odds[self._labels[_BEST]] *= 0.1
        odds[np.isinf(self._costs)] = 0
        seeds = random.choice(len(odds), wholes + patches, p=odds / odds.sum())
        sizes = (2 * (largest / 2) ** random.random(len(seeds))).astype(np.int64)
        sizes[:wholes] = nodes
        _try_patches(
            self._graph,
            self._costs,
            dual.messages,
            dual.prices,
            self._labels,
            self._owners,
            self._left[seeds].astype(np.uint32),
            seeds.astype(np.uint32),
            np.minimum(sizes, nodes),
            random.random(4096),
            np.zeros(nodes, np.uint8),
            np.empty((2, nodes), np.uint32),
            np.empty(len(odds)),
        )


@kernel
def _try_patches(
    graph: Graph,
    costs: np.ndarray,
    messages: np.ndarray,
    prices: np.ndarray,
    labels: np.ndarray,
    owners: np.ndarray,
    seed_nodes: np.ndarray,
    seed_labels: np.ndarray,
    sizes: np.ndarray,
    noise: np.ndarray,
    state: np.ndarray,
    lists: np.ndarray,
    scores: np.ndarray,
) -> None:
    first_label, first_arc, first_slot, clique, head, twin, first_message, first_pair, pairs = graph
    one = np.uint64(1)
    draw = 0
    for attempt in range(len(sizes)):
        # Grow the patch.
        lists[0, 0] = seed_nodes[attempt]
        state[lists[0, 0]] = _OPEN
        size = 1
        seed = seed_labels[attempt]
        for slot in range(first_slot[seed], first_slot[seed + one]):
            owner = owners[_BEST, clique[slot]]
            if owner >= 0 and state[owner] == _SETTLED:
                state[owner] = _OPEN
                lists[0, size] = owner
                size += 1
        done = spare = 0
        while size < sizes[attempt]:
            if done == size:
                if sizes[attempt] < len(state):
                    break
                while state[spare] != _SETTLED:
                    spare += 1
                state[spare] = _OPEN
                lists[0, size] = spare
                size += 1
            node = lists[0, done]
            done += 1
            degree = np.int64(first_arc[node + one] - first_arc[node])
            draw += 1
            turn = int(noise[draw & 4095] * degree)
            for step in range(degree):
                other = head[first_arc[node] + (turn + step) % degree]
                draw += 1
                if state[other] == _SETTLED and size < sizes[attempt] and noise[draw & 4095] < 0.7:
                    state[other] = _OPEN
                    lists[0, size] = other
                    size += 1
        for place in range(size):
            label = labels[_BEST, lists[0, place]]
            for slot in range(first_slot[label], first_slot[label + one]):
                owners[_TRIAL, clique[slot]] = -1

        # Label it.
        for visit in range(2 * size):
            node = lists[0, visit % size]
            low, high = first_label[node], first_label[node + one]
            chosen = seed
            if visit >= size:
                label = labels[_TRIAL, node]
                for slot in range(first_slot[label], first_slot[label + one]):
                    owners[_TRIAL, clique[slot]] = -1
            if visit > 0:
                for s in range(high - low):
                    scores[s] = costs[low + s] + (visit < size) * prices[low + s]
                for arc in range(first_arc[node], first_arc[node + one]):
                    other = head[arc]
                    if state[other] == _OPEN:
                        inbox = first_message[arc]
                        for s in range(high - low):
                            scores[s] += messages[inbox + s]
                    else:
                        t = labels[_TRIAL, other] - first_label[other]
                        row = first_pair[twin[arc]] + t * (high - low)
                        for s in range(high - low):
                            scores[s] += pairs[row + s]
                chosen, lowest = low, scores[0]
                for label in range(low, high):
                    if scores[label - low] < lowest:
                        free = True
                        for slot in range(first_slot[label], first_slot[label + one]):
                            free &= owners[_TRIAL, clique[slot]] < 0
                        if free:
                            chosen, lowest = label, scores[label - low]
            labels[_TRIAL, node] = chosen
            state[node] = _SETTLED if chosen == labels[_BEST, node] else _CHANGED
            for slot in range(first_slot[chosen], first_slot[chosen + one]):
                owners[_TRIAL, clique[slot]] = node

        # Fuse.
        for place in range(size):
            if state[lists[0, place]] != _CHANGED:
                continue
            lists[1, 0] = lists[0, place]
            state[lists[1, 0]] = _SETTLED
            done, count, change = 0, 1, 0.0
            while done < count:
                node = lists[1, done]
                done += 1
                for side in range(2):
                    label = labels[side, node]
                    cost = costs[label]
                    for slot in range(first_slot[label], first_slot[label + one]):
                        owner = owners[1 - side, clique[slot]]
                        if owner >= 0 and state[owner] == _CHANGED:
                            state[owner] = _SETTLED
                            lists[1, count] = owner
                            count += 1
                    for arc in range(first_arc[node], first_arc[node + one]):
                        other = head[arc]
                        if state[other] == _CHANGED:
                            state[other] = _SETTLED
                            lists[1, count] = other
                            count += 1
                        columns = first_label[other + one] - first_label[other]
                        row = first_pair[arc] + (label - first_label[node]) * columns
                        pair = pairs[row + labels[side, other] - first_label[other]]
                        cost += pair if labels[0, other] == labels[1, other] else pair / 2
                    change += cost if side == _TRIAL else -cost
            winner = _TRIAL if change <= 0 else _BEST
            for taking in range(2):
                for member in range(count):
                    node = lists[1, member]
                    label = labels[winner if taking else 1 - winner, node]
                    labels[1 - winner, node] = label
                    for slot in range(first_slot[label], first_slot[label + one]):
                        owners[1 - winner, clique[slot]] = np.int64(node) if taking else -1
