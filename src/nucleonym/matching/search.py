"""The matching itself: relabel patches greedily, and keep the parts that got cheaper."""

from typing import NamedTuple

import numpy as np

from nucleonym.compiled import kernel

from .dual import Dual
from .graph import Graph
from .lanes import WIDTH, add, load, repeat, store
from .problem import Problem

_BEST, _TRIAL = 0, 1
_SETTLED, _OPEN, _CHANGED = 0, 1, 2
_DICE = 4096  # random numbers drawn at a time; the kernels go round and round them
_PASSES = 4
_SMALLEST_PATCH, _LARGEST_PATCH = 2, 64
_FEWEST_PATCHES = 200
_CAUTION = 2.0  # each attempt scales the prices by a random factor up to this, mostly small
# These are in units of the mean belief, so that the scale of the costs does not matter.
_SEED_REACH = 0.13
_WISH_NOISE = 0.4  # at least; a few attempts wish almost at random
_COST_NOISE = 0.2


class _Guide(NamedTuple):
    """What the dual advises, and the chance that makes attempts differ."""

    messages: np.ndarray
    prices: np.ndarray
    beliefs: np.ndarray
    unit: float
    dice: np.ndarray


class _State(NamedTuple):
    """The best matching and a trial one, which are equal between attempts."""

    costs: np.ndarray  # per label; infinite if it is not allowed
    labels: np.ndarray  # (2, nodes)
    owners: np.ndarray  # (2, cliques): the node that uses each, or -1
    status: np.ndarray  # per node: open until it has a trial label, changed if that is new
    patch: np.ndarray  # room for the nodes of one attempt
    part: np.ndarray  # room for those that change together
    scores: np.ndarray  # room for one node's labels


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
            scores=np.empty(len(problem.costs) + WIDTH),
        )

    @property
    def labels(self) -> np.ndarray:
        """The label of each node."""
        return self._state.labels[_BEST].astype(np.int64)

    def improve(self, dual: Dual, patches_per_node: float) -> None:
        """Relabel all nodes once, then at most so many small patches.

        Each attempt starts by forcing a *seed* label on its node. Seeds are mostly labels that
        the dual believes in about as much as in the current ones, or more. The fewer there are
        of those, the fewer attempts are made.
        """
        problem, random, nodes = self._problem, self._random, len(self._state.patch)
        # Capped at staying unassigned, or a few prohibitive costs would set the scale.
        caps = dual.beliefs[problem.graph.first_label[problem.left]]
        unit = float(np.minimum(dual.beliefs, caps)[problem.allowed].mean()) or 1.0
        guide = _Guide(dual.messages, dual.prices, dual.beliefs, unit, random.random(_DICE))
        favourites = np.flatnonzero(dual.beliefs == 0)
        self._attempt(guide, random.choice(favourites, 1), np.array([nodes]))

        regret = dual.beliefs - dual.beliefs[self.labels][problem.left]
        odds = problem.allowed * np.maximum(1 + regret / (_SEED_REACH * unit), 0.75) ** -6
        odds[self.labels] /= 10
        patches = max(int(min(2 * odds.sum(), patches_per_node * nodes)), _FEWEST_PATCHES)
        sizes = _SMALLEST_PATCH * (_LARGEST_PATCH / _SMALLEST_PATCH) ** random.random(patches)
        seeds = random.choice(len(odds), patches, p=odds / odds.sum())
        self._attempt(guide, seeds, np.minimum(sizes, nodes).astype(np.int64))

    def _attempt(self, guide: _Guide, seeds: np.ndarray, sizes: np.ndarray) -> None:
        graph, nodes = self._problem.graph, self._problem.left[seeds]
        throws = self._random.integers(_DICE, size=len(seeds))
        _attempt_all(graph, self._state, guide, nodes, seeds, sizes, throws)


@kernel
def _attempt_all(
    graph: Graph,
    state: _State,
    guide: _Guide,
    nodes: np.ndarray,
    seeds: np.ndarray,
    sizes: np.ndarray,
    throws: np.ndarray,
) -> None:
    for attempt in range(len(seeds)):
        seed, throw = seeds[attempt], throws[attempt]
        size = _grow(graph, state, guide, throw, nodes[attempt], seed, sizes[attempt])
        _relabel(graph, state, guide, throw, seed, size)
        _fuse(graph, state, size)


@kernel
def _grow(
    graph: Graph, state: _State, guide: _Guide, throw: int, node: int, seed: int, wanted: int
) -> int:
    """Open about `wanted` nodes, starting from `node`, and return how many.

    Each open node opens some neighbours, and whichever nodes are in the way of a label that it
    wishes for. That follows the chains of nodes that can only move together.
    """
    first_label, first_arc, first_slot, clique, head, _, _, _, _ = graph
    _, labels, owners, status, patch, _, _ = state
    _, _, beliefs, unit, dice = guide
    spread, noise = dice[throw - 1] ** 2 / 2, _WISH_NOISE * unit / dice[throw - 2]
    patch[0], status[node] = node, _OPEN
    size, done, stranger = 1, 0, 0
    while done == 0 or size < wanted:
        if done == size:
            if wanted < len(status):
                break
            while status[stranger] != _SETTLED:
                stranger += 1
            patch[size], status[stranger] = stranger, _OPEN
            size += 1
        grower = patch[done]
        wish, least = np.int64(seed), np.inf
        for label in range(first_label[grower] + 1, first_label[grower + 1]):
            doubt = beliefs[label] + noise * dice[(throw + label) % _DICE]
            if done and doubt < least and label != labels[_BEST, grower]:
                wish, least = np.int64(label), doubt
        for slot in range(first_slot[wish], first_slot[wish + 1]):
            owner = owners[_BEST, clique[slot]]
            if owner >= 0 and status[owner] == _SETTLED:
                patch[size], status[owner] = owner, _OPEN
                size += 1
        for arc in range(first_arc[grower], first_arc[grower + 1]):
            if dice[(throw + arc) % _DICE] < spread and status[head[arc]] == _SETTLED:
                patch[size], status[head[arc]] = head[arc], _OPEN
                size += 1
        done += 1
    return size


@kernel
def _relabel(graph: Graph, state: _State, guide: _Guide, throw: int, seed: int, size: int) -> None:
    """Give each node of the patch in turn its cheapest free trial label.

    In the first pass, messages and prices speak for the nodes that are still open, and noise
    makes attempts differ. Later passes polish the changed nodes on the true costs.
    """
    first_label, first_arc, first_slot, clique, head, twin, first_message, first_pair, pairs = graph
    costs, labels, owners, status, patch, _, scores = state
    messages, prices, _, unit, dice = guide
    one = np.uint64(1)
    for place in range(size):
        label = labels[_BEST, patch[place]]
        for slot in range(first_slot[label], first_slot[label + one]):
            owners[_TRIAL, clique[slot]] = -1
    caution, noise = _CAUTION * dice[throw] ** 3, _COST_NOISE * unit
    for polishing in range(_PASSES):
        moved = False
        for place in range(size):
            node = patch[place]
            if status[node] == _SETTLED:
                continue
            low, high, old = first_label[node], first_label[node + one], labels[_TRIAL, node]
            for lane in range(0, np.int64(high - low), WIDTH):
                total = repeat(0.0)
                for arc in range(first_arc[node], first_arc[node + one]):
                    if status[head[arc]] == _OPEN:
                        total = add(total, load(messages, first_message[arc] + lane))
                    else:
                        t = labels[_TRIAL, head[arc]] - first_label[head[arc]]
                        row = first_pair[twin[arc]] + t * (high - low)
                        total = add(total, load(pairs, row + lane))
                store(scores, lane, total)
            if polishing:
                for slot in range(first_slot[old], first_slot[old + one]):
                    owners[_TRIAL, clique[slot]] = -1
            chosen, lowest = low, np.inf
            for label in range(low, high):
                score = costs[label] + scores[label - low]
                if not polishing:
                    score += caution * prices[label] + noise * dice[(throw + label) % _DICE]
                if score < lowest:
                    free = True
                    for slot in range(first_slot[label], first_slot[label + one]):
                        free &= owners[_TRIAL, clique[slot]] < 0
                    if free:
                        chosen, lowest = label, score
            if place == 0 and not polishing:
                chosen = np.uint32(seed)
            moved |= chosen != old
            labels[_TRIAL, node] = chosen
            status[node] = _SETTLED if chosen == labels[_BEST, node] else _CHANGED
            for slot in range(first_slot[chosen], first_slot[chosen + one]):
                owners[_TRIAL, clique[slot]] = node
        if not moved:
            break


@kernel
def _fuse(graph: Graph, state: _State, size: int) -> None:
    """Split the changed nodes into parts that share no edge or clique; keep the cheaper side."""
    first_label, first_arc, first_slot, clique, head, _, _, first_pair, pairs = graph
    costs, labels, owners, status, patch, part, _ = state
    one = np.uint64(1)
    for place in range(size):
        if status[patch[place]] != _CHANGED:
            continue
        part[0], status[patch[place]] = patch[place], _SETTLED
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
                        part[count], status[owner] = owner, _SETTLED
                        count += 1
                for arc in range(first_arc[node], first_arc[node + one]):
                    other = head[arc]
                    if status[other] == _CHANGED:
                        part[count], status[other] = other, _SETTLED
                        count += 1
                    columns = first_label[other + one] - first_label[other]
                    row = first_pair[arc] + (label - first_label[node]) * columns
                    pair = pairs[row + labels[side, other] - first_label[other]]
                    # An edge between two changed nodes is met from both ends.
                    cost += pair if labels[_BEST, other] == labels[_TRIAL, other] else pair / 2
                rise += cost if side == _TRIAL else -cost
        loser = _BEST if rise <= 0 else _TRIAL
        for taking in range(2):  # all let go of their cliques before any takes new ones
            for member in range(count):
                node = part[member]
                label = labels[loser, node] = labels[1 - loser if taking else loser, node]
                for slot in range(first_slot[label], first_slot[label + one]):
                    owners[loser, clique[slot]] = np.int64(node) if taking else -1
