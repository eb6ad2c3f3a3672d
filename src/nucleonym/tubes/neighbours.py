"""Which segments lie near a place, and how crowded a stack is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nucleonym.compiled import kernel
from nucleonym.tubes.segments import Segments


def nearest(
    segments: Segments,
    places: np.ndarray,
    levels: np.ndarray,
    count: int,
    reaches: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """(places, count) the nearest segments in each place's level, nearest first, padded with -1.

    With `reaches`, of the places and of the segments, a distance counts in units of the two
    reaches together, so that a large segment is near to all that it covers.
    """
    found = np.full((len(places), count), -1)
    own, others = reaches or (np.ones(len(places)), np.zeros(1))
    bounds = segments.bounds
    _search(places, own, bounds[levels], bounds[levels + 1], segments.places, others, found)
    return found


@dataclass(frozen=True, eq=False)
class Crowding:
    """How the segments of a slice lie among each other."""

    neighbours: np.ndarray
    """(n, 6) the nearest others in the same slice, padded with -1."""
    spacing: float
    """The side of the square that a typical segment has to itself, in pixels."""

    @classmethod
    def of(cls, segments: Segments) -> Crowding:
        """Measure it."""
        places = segments.places
        neighbours = nearest(segments, places, segments.levels, 7)[:, 1:]
        ranks = (neighbours[:, :3] >= 0).sum(axis=1)
        rows = np.flatnonzero(ranks)
        radius = float(np.median(segments.radii))
        if len(rows):
            distances = np.abs(places[neighbours[rows, ranks[rows] - 1]] - places[rows])
            spacing = np.median(distances * np.sqrt(np.pi / ranks[rows]))
        else:
            spacing = 8 * (radius or np.median(np.abs(np.diff(places))))
        return cls(neighbours, max(float(spacing), 2 * radius) or 1.0)


@kernel
def _search(
    places: np.ndarray,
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
    for row in range(len(places)):
        start, stop, place = starts[row], stops[row], places[row]
        if sized and start < stop and start != measured:
            longest, measured = 0.0, start
            for target in range(start, stop):
                longest = max(longest, reaches[target])
        low, high = start, stop
        while low < high:
            middle = (low + high) // 2
            if targets[middle].real < place.real:
                low = middle + 1
            else:
                high = middle
        for rank in range(last + 1):
            best[rank] = np.inf
        widest = (own_reaches[row] + longest) ** 2
        low -= 1
        while low >= start or high < stop:
            above = place.real - targets[low].real if low >= start else np.inf
            below = targets[high].real - place.real if high < stop else np.inf
            if above < below:
                target, rise = low, above
                low -= 1
            else:
                target, rise = high, below
                high += 1
            if rise * rise > best[last] * widest:
                break
            reach = own_reaches[row] + (reaches[target] if sized else 0.0)
            run = targets[target].imag - place.imag
            if rise * rise + run * run < best[last] * reach * reach:
                distance = (rise * rise + run * run) / (reach * reach)
                rank = last
                while rank > 0 and best[rank - 1] > distance:
                    best[rank], found[row, rank] = best[rank - 1], found[row, rank - 1]
                    rank -= 1
                best[rank], found[row, rank] = distance, target
