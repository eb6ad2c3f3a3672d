"""Nearest-neighbour search within slices."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nucleonym.compiled import kernel
from nucleonym.tubes.segments import Segments


def nearest(
    segments: Segments,
    positions: np.ndarray,
    levels: np.ndarray,
    count: int,
    reaches: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Return (n, count) the nearest segments in each position's level, in order, padded with -1.

    With `reaches`, of the positions and of the segments, a distance counts in units of the two
    reaches together, so that a large segment is near to all that it covers.
    """
    found = np.full((len(positions), count), -1)
    own, others = reaches or (np.ones(len(positions)), np.zeros(1))
    bounds = segments.bounds
    _search(positions, own, bounds[levels], bounds[levels + 1], segments.positions, others, found)
    return found


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Each segment's nearest neighbours, and the typical distance between segments."""

    rows: np.ndarray
    """(n, 6) the nearest other segments in the same slice, padded with -1."""
    spacing: float
    """The side of the square that a typical segment has to itself, in pixels."""

    @classmethod
    def of(cls, segments: Segments) -> Neighbours:
        """Find each segment's neighbours in its own slice, and measure their spacing."""
        positions = segments.positions
        neighbours = nearest(segments, positions, segments.levels, 7)[:, 1:]
        ranks = (neighbours[:, :3] >= 0).sum(axis=1)
        rows = np.flatnonzero(ranks)
        radius = float(np.median(segments.radii))
        if len(rows):
            distances = np.abs(positions[neighbours[rows, ranks[rows] - 1]] - positions[rows])
            spacing = np.median(distances * np.sqrt(np.pi / ranks[rows]))
        else:
            spacing = 8 * (radius or np.median(np.abs(np.diff(positions))))
        return cls(neighbours, max(float(spacing), 2 * radius) or 1.0)


@kernel
def _search(
    positions: np.ndarray,
    own_reaches: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    targets: np.ndarray,
    reaches: np.ndarray,
    found: np.ndarray,
) -> None:
    """Walk up and down the targets, which are sorted by y, until y alone is too far."""
    last = found.shape[1] - 1
    best = np.empty(last + 1)
    sized = len(reaches) == len(targets)
    longest, measured = 0.0, -1
    for row in range(len(positions)):
        start, stop, position = starts[row], stops[row], positions[row]
        if sized and start < stop and start != measured:
            longest, measured = 0.0, start
            for target in range(start, stop):
                longest = max(longest, reaches[target])
        low, high = start, stop
        while low < high:
            middle = (low + high) // 2
            if targets[middle].real < position.real:
                low = middle + 1
            else:
                high = middle
        for rank in range(last + 1):
            best[rank] = np.inf
        widest = (own_reaches[row] + longest) ** 2
        low -= 1
        while low >= start or high < stop:
            above = position.real - targets[low].real if low >= start else np.inf
            below = targets[high].real - position.real if high < stop else np.inf
            if above < below:
                target, rise = low, above
                low -= 1
            else:
                target, rise = high, below
                high += 1
            if rise * rise > best[last] * widest:
                break
            reach = own_reaches[row] + (reaches[target] if sized else 0.0)
            run = targets[target].imag - position.imag
            if rise * rise + run * run < best[last] * reach * reach:
                distance = (rise * rise + run * run) / (reach * reach)
                rank = last
                while rank > 0 and best[rank - 1] > distance:
                    best[rank], found[row, rank] = best[rank - 1], found[row, rank - 1]
                    rank -= 1
                best[rank], found[row, rank] = distance, target
