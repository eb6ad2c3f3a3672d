"""The primal heuristic: randomised greedy proposals on patches of nodes, and fusion moves."""

from typing import NamedTuple

import numpy as np

from nucleonym.compiled import bare_kernel, inner_kernel

from .dual import Dual
from .graph import Graph
from .problem import Problem

_BEST, _TRIAL = 0, 1
_FIXED, _OPEN, _CHANGED = 0, 1, 2
_DRAWS = 4096  # random numbers drawn at a time; the kernels reuse them cyclically
_PASSES = 4
_SMALLEST_PATCH, _LARGEST_PATCH = 2, 64
_FEWEST_PATCHES = 200
_PRICE_WEIGHT = 2.0  # each attempt scales the prices by a random factor up to this, mostly small
# The next three constants are in units of the mean belief, so that the scale of the costs does not
# matter.
_SEED_REACH = 0.13
_GROWTH_NOISE = 0.4  # the least noise; a few attempts choose almost at random
_COST_NOISE = 0.2


class _Heuristic(NamedTuple):
    """The dual variables, and the random numbers that make attempts differ."""

    messages: np.ndarray
    prices: np.ndarray
    beliefs: np.ndarray
    unit: float
    draws: np.ndarray


class _State(NamedTuple):
    """The best matching and a trial one, which are equal between attempts."""

    costs: np.ndarray  # per label; infinite if it is not allowed
    labels: np.ndarray  # (2, nodes)
    owners: np.ndarray  # (2, cliques): the node that uses each, or -1
    status: np.ndarray  # per node: open until it has a trial label, changed if that is new
    patch: np.ndarray  # scratch: the nodes of one attempt
    part: np.ndarray  # scratch: the nodes that change together
    scores: np.ndarray  # scratch: one node's labels


class Search:
    """The best matching so far. It is always feasible, and its energy never rises."""

    def __init__(self, problem: Problem, labels: np.ndarray) -> None:
        self._problem = problem
        self._random = np.random.default_rng(0)
        used = problem.cliques[labels].tocoo()
        owners = np.full((2, used.shape[1]), -1, np.int64)
        owners[:, used.col] = used.row
        self._state = _State(
            costs=np.where(problem.allowed, problem.costs, np.inf),
            labels=np.array([labels, labels], np.uint32),
            owners=owners,
            status=np.zeros(len(labels), np.uint8),
            patch=np.empty(len(labels), np.uint32),
            part=np.empty(len(labels), np.uint32),
            scores=np.empty(len(problem.costs)),
        )

    @property
    def labels(self) -> np.ndarray:
        """The label of each node."""
        return self._state.labels[_BEST].astype(np.int64)

    def improve(self, dual: Dual, patches_per_node: float) -> None:
        """Relabel all nodes once, then about `patches_per_node` small patches per node at most.

        Each attempt starts by forcing a *seed* label on its node. Seeds are mostly labels
        whose reparametrised cost is near that of the current ones, or lower. The fewer there are
        of those, the fewer attempts are made.
        """
        problem, random, nodes = self._problem, self._random, len(self._state.patch)
        # Beliefs are capped at that of staying unassigned, or a few prohibitive costs would set the
        # scale.
        caps = dual.beliefs[problem.graph.first_label[problem.left]]
        unit = float(np.minimum(dual.beliefs, caps)[problem.allowed].mean()) or 1.0
        heuristic = _Heuristic(
            dual.messages, dual.prices, dual.beliefs, unit, random.random(_DRAWS)
        )
        minimisers = np.flatnonzero(dual.beliefs == 0)
        self._attempt(heuristic, random.choice(minimisers, 1), np.array([nodes]))

        regret = dual.beliefs - dual.beliefs[self.labels][problem.left]
        odds = problem.allowed * np.maximum(1 + regret / (_SEED_REACH * unit), 0.75) ** -6
        odds[self.labels] /= 10
        patches = max(int(min(2 * odds.sum(), patches_per_node * nodes)), _FEWEST_PATCHES)
        sizes = _SMALLEST_PATCH * (_LARGEST_PATCH / _SMALLEST_PATCH) ** random.random(patches)
        seeds = random.choice(len(odds), patches, p=odds / odds.sum())
        self._attempt(heuristic, seeds, np.minimum(sizes, nodes).astype(np.int64))

    def _attempt(self, heuristic: _Heuristic, seeds: np.ndarray, sizes: np.ndarray) -> None:
        graph, nodes = self._problem.graph, self._problem.left[seeds]
        first_draws = self._random.integers(_DRAWS, size=len(seeds))
        _attempt_all(graph, self._state, heuristic, nodes, seeds, sizes, first_draws)


@bare_kernel
def _attempt_all(
    graph: Graph,
    state: _State,
    heuristic: _Heuristic,
    nodes: np.ndarray,
    seeds: np.ndarray,
    sizes: np.ndarray,
    first_draws: np.ndarray,
) -> None:
    for attempt in range(len(seeds)):
        seed, first_draw = seeds[attempt], first_draws[attempt]
        size = _grow(graph, state, heuristic, first_draw, nodes[attempt], seed, sizes[attempt])
        _relabel(graph, state, heuristic, first_draw, seed, size)
        _fuse(graph, state, size)


@inner_kernel
def _grow(
    graph: Graph,
    state: _State,
    heuristic: _Heuristic,
    first_draw: int,
    node: int,
    seed: int,
    wanted: int,
) -> int:
    """Open about `wanted` nodes, starting from `node`, and return how many.

    Each open node opens some neighbours, and the present owners of its best other label.
    That follows the chains of nodes that can only move together.
    """
    first_label, first_arc, first_slot, clique, head, _, _, _, _ = graph
    _, labels, owners, status, patch, _, _ = state
    _, _, beliefs, unit, draws = heuristic
    spread, noise = draws[first_draw - 1] ** 2 / 2, _GROWTH_NOISE * unit / draws[first_draw - 2]
    patch[0], status[node] = node, _OPEN
    size, done, next_fixed = 1, 0, 0
    while done == 0 or size < wanted:
        if done == size:
            if wanted < len(status):
                break
            while status[next_fixed] != _FIXED:
                next_fixed += 1
            patch[size], status[next_fixed] = next_fixed, _OPEN
            size += 1
        parent = patch[done]
        alternative, least = np.int64(seed), np.inf
        for label in range(first_label[parent] + 1, first_label[parent + 1]):
            noisy_cost = beliefs[label] + noise * draws[(first_draw + label) % _DRAWS]
            if done and noisy_cost < least and label != labels[_BEST, parent]:
                alternative, least = np.int64(label), noisy_cost
        for slot in range(first_slot[alternative], first_slot[alternative + 1]):
            owner = owners[_BEST, clique[slot]]
            if owner >= 0 and status[owner] == _FIXED:
                patch[size], status[owner] = owner, _OPEN
                size += 1
        for arc in range(first_arc[parent], first_arc[parent + 1]):
            if draws[(first_draw + arc) % _DRAWS] < spread and status[head[arc]] == _FIXED:
                patch[size], status[head[arc]] = head[arc], _OPEN
                size += 1
        done += 1
    return size


@inner_kernel
def _relabel(
    graph: Graph, state: _State, heuristic: _Heuristic, first_draw: int, seed: int, size: int
) -> None:
    """Give each node of the patch in turn its cheapest free trial label.

    In the first pass, messages and prices stand in for the nodes that are still open, and noise
    makes attempts differ. Later passes polish the changed nodes on the true costs.
    """
    first_label, first_arc, first_slot, clique, head, twin, first_message, first_pair, pairs = graph
    costs, labels, owners, status, patch, _, scores = state
    messages, prices, _, unit, draws = heuristic
    one = np.uint64(1)
    for place in range(size):
        label = labels[_BEST, patch[place]]
        for slot in range(first_slot[label], first_slot[label + one]):
            owners[_TRIAL, clique[slot]] = -1
    price_weight, noise = _PRICE_WEIGHT * draws[first_draw] ** 3, _COST_NOISE * unit
    for later_pass in range(_PASSES):
        moved = False
        for place in range(size):
            node = patch[place]
            if status[node] == _FIXED:
                continue
            low, high, old = first_label[node], first_label[node + one], labels[_TRIAL, node]
            for s in range(high - low):
                scores[s] = costs[low + s]
            for arc in range(first_arc[node], first_arc[node + one]):
                if status[head[arc]] == _OPEN:
                    for s in range(high - low):
                        scores[s] += messages[first_message[arc] + s]
                else:
                    t = labels[_TRIAL, head[arc]] - first_label[head[arc]]
                    row = first_pair[twin[arc]] + t * (high - low)
                    for s in range(high - low):
                        scores[s] += pairs[row + s]
            if later_pass:
                for slot in range(first_slot[old], first_slot[old + one]):
                    owners[_TRIAL, clique[slot]] = -1
            chosen, lowest = low, np.inf
            for label in range(low, high):
                score = scores[label - low]
                if not later_pass:
                    score += (
                        price_weight * prices[label] + noise * draws[(first_draw + label) % _DRAWS]
                    )
                if score < lowest:
                    free = True
                    for slot in range(first_slot[label], first_slot[label + one]):
                        free &= owners[_TRIAL, clique[slot]] < 0
                    if free:
                        chosen, lowest = label, score
            if place == 0 and not later_pass:
                chosen = np.uint32(seed)
            moved |= chosen != old
            labels[_TRIAL, node] = chosen
            status[node] = _FIXED if chosen == labels[_BEST, node] else _CHANGED
            for slot in range(first_slot[chosen], first_slot[chosen + one]):
                owners[_TRIAL, clique[slot]] = node
        if not moved:
            break


@inner_kernel
def _fuse(graph: Graph, state: _State, size: int) -> None:
    """Split the changed nodes into parts that share no edge or clique; keep the cheaper side."""
    first_label, first_arc, first_slot, clique, head, _, _, first_pair, pairs = graph
    costs, labels, owners, status, patch, part, _ = state
    one = np.uint64(1)
    for place in range(size):
        if status[patch[place]] != _CHANGED:
            continue
        part[0], status[patch[place]] = patch[place], _FIXED
        done, count, rise = 0, 1, 0.0
        while done < count:
            node = part[done]
            done += 1
            for side in range(2):
                label = labels[side, node]
                cost = costs[label]
                for slot in range(first_slot[label], first_slot[label + one]):
                    owner = owners[1 - side, clique[slot]]
                    if owner >= 0 and status[owner] == _CHANGED:
                        part[count], status[owner] = owner, _FIXED
                        count += 1
                for arc in range(first_arc[node], first_arc[node + one]):
                    other = head[arc]
                    if status[other] == _CHANGED:
                        part[count], status[other] = other, _FIXED
                        count += 1
                    columns = first_label[other + one] - first_label[other]
                    row = first_pair[arc] + (label - first_label[node]) * columns
                    pair = pairs[row + labels[side, other] - first_label[other]]
                    # An edge between two changed nodes is met from both ends.
                    cost += pair if labels[_BEST, other] == labels[_TRIAL, other] else pair / 2
                rise += cost if side == _TRIAL else -cost
        loser = _BEST if rise <= 0 else _TRIAL
        for taking in range(2):  # all release their cliques before any takes new ones
            for member in range(count):
                node = part[member]
                label = labels[loser, node] = labels[1 - loser if taking else loser, node]
                for slot in range(first_slot[label], first_slot[label + one]):
                    owners[loser, clique[slot]] = np.int64(node) if taking else -1
