"""The shifts at which a lattice of segments fits the next slice, and the pairs that each makes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nucleonym.tubes.neighbours import nearest
from nucleonym.tubes.segments import Segments
from nucleonym.tubes.shift_votes import peak_shifts

_CANDIDATES = 24
_REACH = 12  # spacings from the first fit, or from the jump of the centroid
_VOTES = 100_000  # pairs of segments
_SITE_FITS = 9  # the best candidates, whose pairs show where the lattice's sites lie
_STIFF = 8  # The first fit's warp counts as this many pairs, one spacing from the centre.


@dataclass(frozen=True, eq=False)
class LatticeStep:
    """The k candidate maps from the segments `rows` of one level to those `ahead` in the next."""

    rows: np.ndarray
    ahead: np.ndarray
    maps: np.ndarray
    """(k, 3) affine maps, as in `Drift.steps`."""
    shifts: np.ndarray
    """(k,) how far each map moves the centroid of `rows`, in pixels per level."""
    retreats: np.ndarray
    """(k,) how far the bundle's centroid moves beyond that, in pixels for each row that ends."""
    sources: np.ndarray
    """(k, ahead) the index in `rows` of each segment's partner, or -1."""
    enclosed: np.ndarray
    """(k, ahead) whether paired neighbours surround each segment, or flank it along an edge."""
    tolerance: float
    """The greatest distance between partners, in pixels."""
    offsets: tuple[np.ndarray, np.ndarray]
    """The complex offsets of `rows` and of `ahead` from their lattice sites, in pixels."""

    @classmethod
    def around(
        cls, segments: Segments, level: int, following: int, fit: np.ndarray, spacing: float
    ) -> LatticeStep:
        """Find the candidates that shrink and turn as the map `fit` does, at any shift."""
        rows, ahead = segments.rows_in(level), segments.rows_in(following)
        points, targets = segments.positions[rows], segments.positions[ahead]
        maps = _proposed(points, targets, fit, spacing)
        maps, sources, misses, tolerance = _refined(segments, points, ahead, maps, spacing)
        shifts, paired = maps @ _design(points.mean()), sources >= 0
        pairs = paired.sum(axis=1)
        order = np.argsort(-pairs, kind="stable")
        repeated = np.tril(np.abs(shifts[order, None] - shifts[order]) < spacing / 3, -1)
        order = order[~repeated.any(axis=1)]
        kept = order[pairs[order] >= pairs.max() - 2 * np.sqrt(pairs.max())]
        # False segments are seldom paired at any shift, and are left out of the centroids.
        jump = targets[paired.any(axis=0)].mean() - points[np.unique(sources[paired])].mean()
        lost_rows = 2 * (1 - len(ahead) / len(rows)) * points.std() / spacing  # roughly
        return cls(
            rows,
            ahead,
            maps[kept],
            shifts[kept] / abs(following - level),
            (jump - shifts[kept]) / max(lost_rows, abs(following - level)),
            sources[kept],
            _enclosed(segments, ahead, paired[kept], spacing),
            tolerance,
            _site_offsets(sources[order[:_SITE_FITS]], misses[order[:_SITE_FITS]], len(rows)),
        )

    def sources_across_gap(
        self, segments: Segments, before: LatticeStep, chosen: np.ndarray
    ) -> np.ndarray:
        """Pair the segments ahead with those that the `chosen` maps of the step `before` left over.

        Returns (chosen, k, ahead) indices in `before.rows`, or -1.
        """
        points = segments.positions[before.rows]
        found = np.full((len(chosen), *self.sources.shape), -1)
        for sources, choice in zip(found, chosen, strict=True):
            left = np.setdiff1d(np.arange(len(points)), before.sources[choice])
            passing = points[left] + before.maps[choice] @ _design(points[left])
            moved = passing + self.maps @ _design(passing)
            sources[:] = np.append(left, -1)[_pair(segments, moved, self.ahead, self.tolerance)]
        return found


def _design(positions: np.ndarray) -> np.ndarray:
    """Return (3, n) the terms that an affine map's c, a and b multiply."""
    return np.array([np.ones_like(positions), positions, positions.conj()])


def _proposed(
    points: np.ndarray, targets: np.ndarray, fit: np.ndarray, spacing: float
) -> np.ndarray:
    """Return (k, 3) the map `fit`, and its copies at the shifts that pair most of the points."""
    voters = points[:: len(points) * len(targets) // _VOTES + 1]
    votes = (targets - (voters + fit @ _design(voters))[:, None]).ravel()
    fitted = fit @ _design(points.mean())
    jump = targets.mean() - points.mean() - fitted
    distances = np.minimum(np.abs(votes), np.abs(votes - jump))
    votes = votes[distances < distances.min() + _REACH * spacing]
    weights = 1 / (1 + np.abs(fitted + votes) / (30 * spacing))  # The smaller shift wins a tie.
    shifts = np.append(peak_shifts(votes, weights, spacing, _CANDIDATES, by_mass=True), 0)
    return fit + np.outer(shifts, [1, 0, 0])


def _refined(
    segments: Segments, points: np.ndarray, ahead: np.ndarray, maps: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Fit each of the (k, 3) `maps` to the pairs that it makes.

    Returns the maps, their (k, ahead) sources and complex misses, and the tolerance of a pair.
    """
    design = _design(points)

    def pairs(maps: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        moved = points + maps @ design
        sources = _pair(segments, moved, ahead, tolerance)
        misses = segments.positions[ahead] - np.take_along_axis(moved, sources, axis=1)
        return sources, misses * (sources >= 0)

    sources, misses = pairs(maps, 0.3 * spacing)
    paired = sources >= 0
    terms = np.moveaxis(design[:, sources] * paired, 0, 1)
    normal = terms.conj() @ terms.transpose(0, 2, 1) + np.diag([1e-9, *[spacing**2 * _STIFF] * 2])
    changes = np.linalg.solve(normal, terms.conj() @ misses[..., None])[..., 0]
    typical = np.median(np.abs(misses - (changes[:, None] @ terms)[:, 0])[paired])
    tolerance = float(np.clip(3.5 * typical, 0.1 * spacing, 0.3 * spacing))
    return maps + changes, *pairs(maps + changes, tolerance), tolerance


def _pair(segments: Segments, moved: np.ndarray, ahead: np.ndarray, tolerance: float) -> np.ndarray:
    """Return (k, ahead) which of the (k, n) `moved` positions falls on each segment, or -1."""
    places = moved.ravel()
    partners = nearest(segments, places, np.full(moved.size, segments.levels[ahead[0]]), 1)[:, 0]
    distances = np.abs(segments.positions[partners] - places)
    close = np.flatnonzero(distances < tolerance)
    close = close[np.argsort(-distances[close])]  # Where two fall on one, the nearer comes last.
    maps, points = np.unravel_index(close, moved.shape)
    sources = np.full((len(moved), len(ahead)), -1, np.int32)
    sources[maps, partners[close] - ahead[0]] = points
    return sources


def _enclosed(
    segments: Segments, rows: np.ndarray, paired: np.ndarray, spacing: float
) -> np.ndarray:
    """Return (k, rows) whether a segment's (k, rows) `paired` neighbours leave it no open side."""
    positions = segments.positions[rows]
    neighbours = nearest(segments, positions, segments.levels[rows], 13)[:, 1:]
    arms = segments.positions[neighbours] - positions[:, None]
    near = (neighbours >= 0) & (np.abs(arms) < 2.1 * spacing)
    sides = np.exp(2j * np.pi * np.arange(24) / 24)
    facing = (arms[..., None] * sides.conj()).real > -0.25 * spacing
    present = paired[:, (neighbours - rows[0]).clip(0)] & near
    return ((np.moveaxis(present, 0, 1).astype(np.float32) @ facing) > 0).all(axis=-1).T


def _site_offsets(
    sources: np.ndarray, misses: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of two levels' segments from their sites, by alternating least squares.

    Whichever shift made a pair, it misses by the difference of its two segments' offsets.
    """
    maps, targets = np.nonzero(sources >= 0)
    ahead, rows, misses = sources.shape[1], sources[maps, targets], misses[maps, targets]

    def mean(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
        totals = np.bincount(groups, values.real, size) + 1j * np.bincount(
            groups, values.imag, size
        )
        return totals / (np.bincount(groups, minlength=size) + 0.3)

    second = mean(targets, misses, ahead) / 2
    for _ in range(4):
        first = mean(rows, second[targets] - misses, count)
        second = mean(targets, first[rows] + misses, ahead)
    return first, second
