"""Kernels over the atlas's sparse Gaussian field.

Each name has a displacement from the atlas mean. A matched name within `tail` of where the others
expect it sits on its point, an outlier sits part of the way there, and an unmatched name sits
where it is expected. `gradients` is always the precision matrix times the displacements.
"""

import math
from typing import NamedTuple

import numpy as np

from nucleonym.compiled import kernel

_LONGEST_CHAIN = 6


class Precision(NamedTuple):
    """The inverse covariance of the displacements, by rows of 3 × 3 blocks."""

    starts: np.ndarray
    columns: np.ndarray
    blocks: np.ndarray
    own_covariances: np.ndarray


class Choices(NamedTuple):
    """What each name may take. The slot after the last column stands for no point."""

    rows: np.ndarray
    offsets: np.ndarray
    costs: np.ndarray
    proposals: np.ndarray
    rival_starts: np.ndarray
    rivals: np.ndarray


class Walk(NamedTuple):
    """The state of a random walk over matchings, and what it has seen."""

    slots: np.ndarray
    owners: np.ndarray
    displacements: np.ndarray
    gradients: np.ndarray
    own_costs: np.ndarray
    visits: np.ndarray
    margins: np.ndarray


@kernel
def multiply(precision: Precision, displacements: np.ndarray, gradients: np.ndarray) -> None:
    """Set `gradients` to the precision matrix times `displacements`."""
    starts, columns, blocks = precision.starts, precision.columns, precision.blocks
    for i in range(len(displacements)):
        z = y = x = 0.0
        for b in range(starts[i], starts[i + 1]):
            j = columns[b]
            dz, dy, dx = displacements[j, 0], displacements[j, 1], displacements[j, 2]
            z += blocks[b, 0, 0] * dz + blocks[b, 0, 1] * dy + blocks[b, 0, 2] * dx
            y += blocks[b, 1, 0] * dz + blocks[b, 1, 1] * dy + blocks[b, 1, 2] * dx
            x += blocks[b, 2, 0] * dz + blocks[b, 2, 1] * dy + blocks[b, 2, 2] * dx
        gradients[i, 0], gradients[i, 1], gradients[i, 2] = z, y, x


@kernel
def walk(
    precision: Precision,
    choices: Choices,
    state: Walk,
    stiffness: float,
    tail: float,
    coldness: np.ndarray,
    counted: np.ndarray,
    attempts: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Metropolis-Hastings over matchings, one sweep for each entry of `coldness`.

    In a sweep each name first settles, then starts `attempts` chains: it takes another point,
    whose owner takes another, and so on until one takes a free point or none.
    """
    starts, columns, blocks, own_covariances = precision
    rows, offsets, costs, proposals, rival_starts, rivals = choices
    slots, owners, displacements, gradients, own_costs, visits, margins = state
    none = rows.shape[1]
    chain, taken = np.empty(_LONGEST_CHAIN, np.int64), np.empty(_LONGEST_CHAIN, np.int64)
    links = np.empty((_LONGEST_CHAIN, _LONGEST_CHAIN), np.int64)
    steps, new_costs = np.empty((_LONGEST_CHAIN, 3)), np.empty(_LONGEST_CHAIN)

    for sweep in range(len(coldness)):
        for first in range(len(slots)):
            for attempt in range(attempts[first] + 1):
                chain[0], taken[0] = first, slots[first]
                length, odds = 1, 1.0

                # Draw the chain; attempt 0 keeps its point and only settles.
                while attempt > 0:
                    i = chain[length - 1]
                    old = slots[i]
                    draw = rng.random() * (1 - proposals[i, old])
                    new = none
                    for slot in range(none):
                        if slot != old:
                            draw -= proposals[i, slot]
                            if draw < 0:
                                new = slot
                                break
                    taken[length - 1] = new
                    odds *= proposals[i, old] * (1 - proposals[i, old])
                    odds /= proposals[i, new] * (1 - proposals[i, new])
                    if new == none:
                        break
                    displaced = -1
                    for r in range(rival_starts[rows[i, new]], rival_starts[rows[i, new] + 1]):
                        owner = owners[rivals[r]]
                        for t in range(length):
                            if owner == chain[t]:
                                owner = -1
                            if t < length - 1 and rows[chain[t], taken[t]] == rivals[r]:
                                odds = 0.0
                        if owner >= 0:
                            if displaced >= 0 or length == _LONGEST_CHAIN:
                                odds = 0.0
                            displaced = owner
                    if displaced < 0 or odds == 0:
                        break
                    chain[length] = displaced
                    length += 1
                if odds == 0:
                    continue

                # Put each name on its new point, and find the blocks that join them.
                for t in range(length):
                    i = chain[t]
                    for a in range(3):
                        on_point = taken[t] != none
                        steps[t, a] = (
                            offsets[i, taken[t], a] - displacements[i, a] if on_point else 0
                        )
                    for u in range(length):
                        low, count = starts[i], starts[i + 1] - starts[i]
                        while count > 1:
                            half = count >> 1
                            low += half if columns[low + half] <= chain[u] else 0
                            count -= half
                        links[t, u] = low if columns[low] == chain[u] else -1

                # Let each in turn give way toward where it is expected, and total the change.
                change = 0.0
                for t in range(length):
                    i = chain[t]
                    z, y, x = gradients[i, 0], gradients[i, 1], gradients[i, 2]
                    for u in range(length):
                        b = links[t, u]
                        if b >= 0:
                            dz, dy, dx = steps[u, 0], steps[u, 1], steps[u, 2]
                            z += blocks[b, 0, 0] * dz + blocks[b, 0, 1] * dy + blocks[b, 0, 2] * dx
                            y += blocks[b, 1, 0] * dz + blocks[b, 1, 1] * dy + blocks[b, 1, 2] * dx
                            x += blocks[b, 2, 0] * dz + blocks[b, 2, 1] * dy + blocks[b, 2, 2] * dx
                    c = own_covariances
                    ez = c[i, 0, 0] * z + c[i, 0, 1] * y + c[i, 0, 2] * x
                    ey = c[i, 1, 0] * z + c[i, 1, 1] * y + c[i, 1, 2] * x
                    ex = c[i, 2, 0] * z + c[i, 2, 1] * y + c[i, 2, 2] * x
                    squared = stiffness * (ez * z + ey * y + ex * x)
                    trust, new_costs[t] = 0.0, 0.0
                    if taken[t] != none:
                        trust, new_costs[t] = 1.0, costs[i, taken[t]]
                        if squared > tail:
                            trust = tail / squared
                            new_costs[t] += tail / 2 * (1 - trust - math.log(trust))
                    steps[t, 0] -= (1 - trust) * ez
                    steps[t, 1] -= (1 - trust) * ey
                    steps[t, 2] -= (1 - trust) * ex
                    change += new_costs[t] - own_costs[i]
                for t in range(length):
                    for a in range(3):
                        slope = gradients[chain[t], a]
                        for u in range(t + 1):
                            b = links[t, u]
                            if b >= 0:
                                coupled = blocks[b, a, 0] * steps[u, 0]
                                coupled += blocks[b, a, 1] * steps[u, 1]
                                coupled += blocks[b, a, 2] * steps[u, 2]
                                slope += coupled / 2 if u == t else coupled
                        change += stiffness * slope * steps[t, a]

                if attempt > 0:
                    if counted[sweep]:
                        for t in range(length):
                            margins[chain[t], taken[t]] = min(margins[chain[t], taken[t]], change)
                    if not rng.random() < odds * math.exp(-coldness[sweep] * change):
                        continue

                for t in range(length):
                    if slots[chain[t]] != none:
                        owners[rows[chain[t], slots[chain[t]]]] = -1
                for t in range(length):
                    i = chain[t]
                    slots[i], own_costs[i] = taken[t], new_costs[t]
                    if taken[t] != none:
                        owners[rows[i, taken[t]]] = i
                    dz, dy, dx = steps[t, 0], steps[t, 1], steps[t, 2]
                    if dz * dz + dy * dy + dx * dx > 1e-3 * own_covariances[i, 0, 0]:
                        displacements[i, 0] += dz
                        displacements[i, 1] += dy
                        displacements[i, 2] += dx
                        for b in range(starts[i], starts[i + 1]):
                            for a in range(3):
                                pushed = blocks[b, 0, a] * dz + blocks[b, 1, a] * dy
                                gradients[columns[b], a] += pushed + blocks[b, 2, a] * dx
            if counted[sweep]:
                visits[first, slots[first]] += 1
