"""Kernels over the atlas's sparse Gaussian random field.

Each name has a displacement from the atlas mean. A matched name within `tail` of where the others
expect it sits on its point, an outlier sits part of the way there, and an unmatched name sits
where it is expected. `gradients` is always the precision matrix times the displacements.
"""

import math
from typing import NamedTuple

import numpy as np

from nucleonym.compiled import bare_kernel, inner_kernel

_LONGEST_CHAIN = 6


class BlockMatrix(NamedTuple):
    """A symmetric matrix of 3 × 3 blocks, by rows, with sorted columns."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Energy(NamedTuple):
    """The energy of the atlas's random field, with heavy tails."""

    precision: BlockMatrix
    lookup: np.ndarray
    """The `column_lookup` of `precision`."""
    own_covariances: np.ndarray
    stiffness: float
    tail: float
    tie_starts: np.ndarray
    tied: np.ndarray
    tie_costs: np.ndarray
    """The cost of giving each name together with each name that it is `tied` to, row by row."""


class Candidates(NamedTuple):
    """What each name may take. The slot after the last column of `rows` stands for no point."""

    rows: np.ndarray
    offsets: np.ndarray
    costs: np.ndarray
    rival_starts: np.ndarray
    rivals: np.ndarray


class ChainState(NamedTuple):
    """The state of a Markov chain over matchings, and its statistics."""

    slots: np.ndarray
    owners: np.ndarray
    displacements: np.ndarray
    gradients: np.ndarray
    own_costs: np.ndarray
    visits: np.ndarray
    """The number of sweeps that each name spent in each slot."""
    margins: np.ndarray
    """The least that any proposed move into each slot would have cost."""


class Move(NamedTuple):
    """Scratch space for one ejection chain, and for where each would go."""

    names: np.ndarray
    slots: np.ndarray
    links: np.ndarray
    steps: np.ndarray
    own_costs: np.ndarray


def column_lookup(matrix: BlockMatrix) -> np.ndarray:
    """Return for each row a hash table, with linear probing, from a column to its place."""
    lengths = np.diff(matrix.starts)
    width = 1 << int(2 * lengths.max()).bit_length()
    table = np.full((len(lengths), width), -1, np.int16)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    places, cells = np.arange(len(rows)) - matrix.starts[rows], matrix.columns % width
    while len(rows):
        free = table[rows, cells] < 0
        table[rows[free], cells[free]] = places[free]
        left = table[rows, cells] != places
        rows, places, cells = rows[left], places[left], (cells[left] + 1) % width
    return table


def empty_move() -> Move:
    """Return scratch space for the longest move."""
    size = _LONGEST_CHAIN + 1
    indices = (np.empty(shape, np.int64) for shape in (size, size, (size, size)))
    return Move(next(indices), next(indices), next(indices), np.empty((size, 3)), np.empty(size))


@inner_kernel
def _times(values: np.ndarray, b: int, z: float, y: float, x: float) -> tuple[float, float, float]:
    return (
        values[b, 0, 0] * z + values[b, 0, 1] * y + values[b, 0, 2] * x,
        values[b, 1, 0] * z + values[b, 1, 1] * y + values[b, 1, 2] * x,
        values[b, 2, 0] * z + values[b, 2, 1] * y + values[b, 2, 2] * x,
    )


@inner_kernel
def _draw_chain(
    candidates: Candidates,
    state: ChainState,
    proposals: np.ndarray,
    draws: np.ndarray,
    at: int,
    move: Move,
) -> tuple[int, float]:
    """Extend the move's first name into a chain. Returns its length and the Hastings ratio."""
    rows, none = candidates.rows, candidates.rows.shape[1]
    odds = 1.0
    for last in range(_LONGEST_CHAIN):
        i = move.names[last]
        old, new = state.slots[i], none
        draw = draws[at + last] * (1 - proposals[i, old])
        for slot in range(none):
            draw -= proposals[i, slot] if slot != old else 0.0
            if draw < 0:
                new = slot
                break
        move.slots[last] = new
        odds *= proposals[i, old] * (1 - proposals[i, old])
        odds /= proposals[i, new] * (1 - proposals[i, new])
        if new == none:
            return last + 1, odds

        displaced = -1
        for r in range(
            candidates.rival_starts[rows[i, new]], candidates.rival_starts[rows[i, new] + 1]
        ):
            owner = state.owners[candidates.rivals[r]]
            for t in range(last + 1):
                if t < last and rows[move.names[t], move.slots[t]] == candidates.rivals[r]:
                    return 0, 0.0
                if owner == move.names[t]:
                    owner = -1
            if owner >= 0:
                if displaced >= 0:
                    return 0, 0.0
                displaced = owner
        if displaced < 0:
            return last + 1, odds
        move.names[last + 1] = displaced
    return 0, 0.0


@inner_kernel
def _field_change(
    energy: Energy, candidates: Candidates, state: ChainState, move: Move, length: int
) -> float:
    """Fill in where the move puts each name, and return what that costs."""
    starts, columns, values = energy.precision
    names, slots, links, steps, own_costs = move
    none, lookup, mask = candidates.rows.shape[1], energy.lookup, energy.lookup.shape[1] - 1
    for t in range(length):
        i = names[t]
        for a in range(3):
            on_point = slots[t] != none
            steps[t, a] = (
                candidates.offsets[i, slots[t], a] - state.displacements[i, a] if on_point else 0
            )
        for u in range(length):
            cell = names[u] & mask
            while lookup[i, cell] >= 0 and columns[starts[i] + lookup[i, cell]] != names[u]:
                cell = (cell + 1) & mask
            links[t, u] = starts[i] + lookup[i, cell] if lookup[i, cell] >= 0 else -1

    change = 0.0
    for t in range(length):
        # From its new point, the name is shrunk toward where the others expect it.
        i = names[t]
        z, y, x = state.gradients[i, 0], state.gradients[i, 1], state.gradients[i, 2]
        slope_z, slope_y, slope_x = z, y, x
        for u in range(length):
            if links[t, u] >= 0:
                dz, dy, dx = _times(values, links[t, u], steps[u, 0], steps[u, 1], steps[u, 2])
                z, y, x = z + dz, y + dy, x + dx
                if u < t:
                    slope_z, slope_y, slope_x = slope_z + dz, slope_y + dy, slope_x + dx
        ez, ey, ex = _times(energy.own_covariances, i, z, y, x)
        squared = energy.stiffness * (ez * z + ey * y + ex * x)
        weight, own_costs[t] = 0.0, 0.0
        if slots[t] != none:
            weight, own_costs[t] = 1.0, candidates.costs[i, slots[t]]
            if squared > energy.tail:
                weight = energy.tail / squared
                own_costs[t] += energy.tail / 2 * (1 - weight - math.log(weight))
        sz, sy, sx = (
            steps[t, 0] - (1 - weight) * ez,
            steps[t, 1] - (1 - weight) * ey,
            steps[t, 2] - (1 - weight) * ex,
        )
        steps[t, 0], steps[t, 1], steps[t, 2] = sz, sy, sx
        dz, dy, dx = _times(values, links[t, t], sz, sy, sx)
        rise = (slope_z + dz / 2) * sz + (slope_y + dy / 2) * sy + (slope_x + dx / 2) * sx
        change += energy.stiffness * rise + own_costs[t] - state.own_costs[i]
        gained = int(slots[t] != none) - int(state.slots[i] != none)
        for tie in range(energy.tie_starts[i], energy.tie_starts[i + 1] if gained else 0):
            slot = state.slots[energy.tied[tie]]
            for u in range(t):
                slot = slots[u] if names[u] == energy.tied[tie] else slot
            change += gained * (slot != none) * energy.tie_costs[tie]
    return change


@inner_kernel
def _accept(
    energy: Energy, candidates: Candidates, state: ChainState, move: Move, length: int
) -> None:
    starts, columns, values = energy.precision
    rows, none = candidates.rows, candidates.rows.shape[1]
    for t in range(length):
        if state.slots[move.names[t]] != none:
            state.owners[rows[move.names[t], state.slots[move.names[t]]]] = -1
    for t in range(length):
        i = move.names[t]
        state.slots[i], state.own_costs[i] = move.slots[t], move.own_costs[t]
        if move.slots[t] != none:
            state.owners[rows[i, move.slots[t]]] = i
        z, y, x = move.steps[t, 0], move.steps[t, 1], move.steps[t, 2]
        if z * z + y * y + x * x > 1e-2 * energy.own_covariances[i, 0, 0]:
            for a in range(3):
                state.displacements[i, a] += move.steps[t, a]
            for b in range(starts[i], starts[i + 1]):
                for a in range(3):
                    pushed = values[b, 0, a] * z + values[b, 1, a] * y + values[b, 2, a] * x
                    state.gradients[columns[b], a] += pushed


@bare_kernel
def metropolis_hastings(
    energy: Energy,
    candidates: Candidates,
    state: ChainState,
    proposals: np.ndarray,
    attempts: np.ndarray,
    region: np.ndarray,
    starters: np.ndarray,
    inverse_temperatures: np.ndarray,
    draws: np.ndarray,
    move: Move,
) -> None:
    """Sample matchings by Metropolis-Hastings, with one sweep for each inverse temperature.

    A sweep updates the displacement of each name of the `region` (Gauss-Seidel), and then proposes
    ejection chains. One of the `starters`, which list each name `attempts` times, takes another
    point, drawn from `proposals`. Its owner takes another, and so on until one takes a free point
    or none. `draws` are uniform random numbers, which are reused cyclically.
    """
    count = len(region)
    stride, at = _LONGEST_CHAIN + 2, 0
    for sweep in range(len(inverse_temperatures)):
        for step in range(count + len(starters)):
            updating = step < count
            if updating:
                i = region[step]
                move.names[0], move.slots[0] = i, state.slots[i]
                state.visits[i, state.slots[i]] += 1
                length, odds = 1, 1.0
            else:
                at += stride if at + 2 * stride < len(draws) else 2 * stride - len(draws)
                move.names[0] = starters[int(draws[at + 1] * len(starters))]
                length, odds = _draw_chain(candidates, state, proposals, draws, at + 2, move)
                if length == 0:
                    continue
            change = _field_change(energy, candidates, state, move, length)
            if not updating:
                for t in range(length):
                    i, slot = move.names[t], move.slots[t]
                    state.margins[i, slot] = min(state.margins[i, slot], change)
                first, last = move.names[0], move.names[length - 1]
                odds *= attempts[last] / attempts[first]  # the way back starts from the last
                if not draws[at] < odds * math.exp(-inverse_temperatures[sweep] * change):
                    continue
            _accept(energy, candidates, state, move, length)
