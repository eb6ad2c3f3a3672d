"""Drift between slices: the shift, shrinkage and turn that all segments share."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.tubes.lattice import align_lattice
from nucleonym.tubes.neighbours import nearest
from nucleonym.tubes.segments import Segments
from nucleonym.tubes.shift_votes import peak_shifts

_MIN_SEGMENTS = 3  # With fewer segments, drift cannot be told from their own movement.
_MIN_SEGMENTS_AFFINE = 10
_PATCH = 48  # Over so few segments, shrinkage hardly blurs the votes for a shift.
_PEAKS = 14
_CANDIDATE_FITS = 7  # On a hexagonal lattice, the right one and its six neighbours.
_WARP = 0.05  # The shrinkage or turn that is expected of a step.


@dataclass(frozen=True, eq=False)
class Drift:
    """An affine map from each level to the next."""

    steps: np.ndarray
    """(levels, 3) complex c, a, b: a position p moves on by `c + a p + b conj(p)`."""
    variances: np.ndarray
    """(levels,) the variance of each step's shift, in square pixels."""

    @classmethod
    def none(cls, segments: Segments) -> Drift:
        """Return the drift of slices that lie exactly on each other."""
        levels = len(segments.counts)
        return cls(np.zeros((levels, 3), complex), np.zeros(levels))

    def propagate(self, positions: np.ndarray, levels: np.ndarray, reach: int) -> np.ndarray:
        """Return (reach + 1, n) where `positions` lie 0, 1, ... `reach` levels further on."""
        path = [positions]
        for ahead in range(reach):
            c, a, b = self.steps[np.minimum(levels + ahead, len(self.steps) - 1)].T
            path.append(path[-1] + c + a * path[-1] + b * path[-1].conj())
        return np.array(path)

    def shifts(self, segments: Segments) -> np.ndarray:
        """Return (levels,) the complex shift, in pixels, of the previous level's centroid."""
        levels = np.flatnonzero(segments.counts)
        totals = np.add.reduceat(segments.positions, segments.bounds[levels])
        each = np.arange(len(segments.counts) - 1)
        middles = np.interp(each, levels, totals / segments.counts[levels])
        return np.concatenate([[0], self.propagate(middles, each, 1)[1] - middles])


class _Fits(NamedTuple):
    """The k candidate maps from one level to the next."""

    steps: np.ndarray
    """(k, 3) the terms of each map, as in `Drift.steps`."""
    shifts: np.ndarray
    """(k,) how far each map moves the level's centroid, in pixels."""
    evidence: np.ndarray
    """(k,) the log odds of each map's pairs of segments against chance."""
    pairs: np.ndarray
    """(k,) how many segments each map pairs."""


def find_drift(segments: Segments, spacing: float, on_progress: Listener = ignore) -> Drift:
    """Find the map from each level to the next. A lattice's shifts are chosen all together."""
    drift = Drift.none(segments)
    levels = np.flatnonzero(segments.counts >= _MIN_SEGMENTS).tolist()
    fits = {}
    for level, following in pairwise(levels):
        on_progress(Progress("Removing drift", 0.5 * level / len(segments.counts)))
        if following - level <= 2:
            fits[level, following] = _fit_step(segments, level, following, spacing)
    if not fits:
        return drift
    maps = _likeliest_maps(list(fits.values()), spacing)
    drift.steps[[following - 1 for _, following in fits]] = maps
    if not _is_lattice(list(fits.values()), spacing):
        return drift
    spans = np.array(list(fits))
    for run in np.split(spans, np.flatnonzero(spans[1:, 0] != spans[:-1, 1]) + 1):
        part = portion(on_progress, *(0.5 + 0.5 * run[[0, -1], [0, 1]] / len(segments.counts)))
        steps = run[:, 1] - 1
        drift.steps[steps] = align_lattice(
            segments, np.unique(run), drift.steps[steps], spacing, part
        )
    return drift


def _likeliest_maps(fits: list[_Fits], spacing: float) -> np.ndarray:
    """Return (steps, 3) each step's best map. The usual shift of all steps decides close cases."""
    usual, scatter = 0j, spacing / 2
    for _ in range(4):
        chosen = [
            np.argmax(fit.evidence - 2 * np.log1p(np.abs((fit.shifts - usual) / scatter) ** 2))
            for fit in fits
        ]
        shifts = np.array([fit.shifts[best] for fit, best in zip(fits, chosen, strict=True)])
        usual = np.median(shifts.real) + 1j * np.median(shifts.imag)
        scatter = np.median([*np.abs(shifts - usual), spacing / 2]) + spacing / 50
    return np.array([fit.steps[best] for fit, best in zip(fits, chosen, strict=True)])


def _is_lattice(fits: list[_Fits], spacing: float) -> bool:
    """Return whether most well-paired slices fit the next nearly as well at a second shift."""
    rivalled = []
    for _, shifts, evidence, pairs in fits:
        best = evidence.argmax()
        if pairs[best] >= _MIN_SEGMENTS_AFFINE:
            rivals = (pairs > 0.6 * pairs[best]) & (evidence > evidence[best] / 2)
            rivalled.append((rivals & (np.abs(shifts - shifts[best]) > spacing / 2)).any())
    return sum(rivalled) > len(rivalled) / 3


def refit_drift(
    segments: Segments,
    levels: np.ndarray,
    positions: np.ndarray,
    moves: np.ndarray,
    variances: np.ndarray,
) -> Drift:
    """Fit the drift to the complex `moves` of linked `positions`, which have these `variances`.

    How much the steps differ is learned along with them. A well-aligned stack therefore gets no
    drift from the wandering of its few segments, and a jolted one gets all of it.
    """
    count = len(segments.counts)
    weights = 1 / variances

    def total(values: np.ndarray) -> np.ndarray:
        real, imaginary = (np.bincount(levels, part, count) for part in (values.real, values.imag))
        return real + 1j * imaginary

    links = np.bincount(levels, minlength=count)
    precision = np.bincount(levels, weights, count) + 1e-12
    centres = total(weights * positions) / precision
    shifts = total(weights * moves) / precision
    arms, rest = positions - centres[levels], moves - shifts[levels]
    leverage = np.bincount(levels, weights * np.abs(arms) ** 2, count) + 1e-12
    skew = total(weights * arms**2)
    along, against = total(weights * rest * arms.conj()), total(weights * rest * arms)
    determinant = np.maximum(leverage**2 - np.abs(skew) ** 2, 1e-6 * leverage**2)
    warps = np.where(links >= _MIN_SEGMENTS_AFFINE, determinant / leverage, 1e-12)
    a, b = leverage * along - skew.conj() * against, leverage * against - skew * along
    a, b = (_shrink_to_mean(term / determinant, warps, warps > 1e-12)[0] for term in (a, b))
    middle = segments.positions.mean()
    offsets = centres - middle
    shifts -= a * offsets + b * offsets.conj()
    c, variances = _shrink_to_mean(shifts, precision, links >= _MIN_SEGMENTS)
    steps = np.column_stack([c - a * middle - b * middle.conj(), a, b])
    steps[segments.counts[np.minimum(np.arange(count) + 1, count - 1)] == 0] = 0
    return Drift(steps, variances)


def _shrink_to_mean(
    estimates: np.ndarray, precisions: np.ndarray, informative: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shrink complex estimates toward their mean (empirical Bayes); return their variances too."""
    if not informative.any():
        return np.zeros_like(estimates), np.zeros(len(estimates))
    values, noise = estimates[informative], 1 / precisions[informative]
    weights = 1 / (noise + np.median(noise))
    mean = np.average(values, weights=weights)
    scatter = max(np.average(np.abs(values - mean) ** 2 / 2 - noise, weights=weights), 0)
    # A step far outside the scatter is a real jump, however calm the others are.
    surprise = np.abs(estimates - mean) ** 2 / 2
    scatter = np.where(informative & (surprise > 9 * (scatter + 1 / precisions)), surprise, scatter)
    trust = scatter * precisions / (scatter * precisions + 1)
    return mean + trust * (estimates - mean), scatter * (1 - trust)


def _fit_step(segments: Segments, level: int, following: int, spacing: float) -> _Fits:
    """Vote for shifts from `level` to `following`, and refine the best few into affine maps."""
    positions = segments.positions
    rows, ahead = segments.rows_in(level), segments.rows_in(following)
    centre = positions[rows[np.argmin(np.abs(positions[rows] - positions[rows].mean()))]]
    rows = rows[np.argsort(np.abs(positions[rows] - centre))]
    jump = positions[ahead].mean() - positions[rows].mean()
    offsets = positions[ahead] - centre
    ahead = ahead[np.argsort(np.minimum(np.abs(offsets), np.abs(offsets - jump)))[: 4 * _PATCH]]
    shifts = np.concatenate([[0, jump], _vote(segments, rows[:_PATCH], ahead, spacing)])
    maps = np.column_stack([shifts, np.zeros((len(shifts), 2))])

    warps = min(len(rows), len(ahead)) >= _MIN_SEGMENTS_AFFINE
    stiffness = np.array([1e-9, *[_WARP**-2 if warps else 1e12] * 2])
    variances = np.full((len(maps), 1), (spacing / 5) ** 2)
    # Iterative closest point, growing from the patch to the whole slice; the last one only scores.
    for turn, extent in enumerate((1, 1, 1, 1, 3, 9, len(rows), 0)):
        sample = rows[: extent * _PATCH or None]
        sample = sample[:: -(-len(sample) // (2 * _PATCH if extent else 5 * _PATCH))]
        arms = positions[sample] - centre
        design = np.array([np.ones(len(arms)), arms, arms.conj()])
        moved = positions[sample] + maps @ design
        partners = nearest(segments, moved.ravel(), np.full(moved.size, following), 1)
        partners = partners.reshape(moved.shape)
        misses = np.abs(positions[partners] - moved) ** 2
        # The centre of a cropped segment follows the edge of the field as much as the drift.
        cropped = segments.cropped[sample] | segments.cropped[partners]
        growth = (segments.radii[partners] - segments.radii[sample]) ** 2
        widths = variances + growth * np.where(cropped, 1, 0.1)
        # The odds of a partner against chance, with Student tails of 4 degrees of freedom.
        spread = 1 + misses / (4 * widths)
        odds = 2 * spacing**2 / (2 * np.pi * widths) / spread**3
        size_odds = _size_odds(segments, sample, partners, odds / (1 + odds))
        odds *= size_odds
        if extent:
            weights = 1.5 * odds / (1 + odds) / spread
            weighted = (weights / widths)[:, None] * design.conj()
            right = weighted @ (positions[partners] - positions[sample])[..., None]
            maps = np.linalg.solve(weighted @ design.T + np.diag(stiffness), right)[..., 0]
            misses = np.abs(positions[partners] - positions[sample] - maps @ design) ** 2
            squares = (weights * misses * variances / widths).sum(1, keepdims=True) + (
                spacing / 5
            ) ** 2
            variances = squares / (2 * (odds / (1 + odds)).sum(1, keepdims=True) + 1)
        if turn == 3:
            kept = _best_distinct(maps[:, 0], np.log1p(odds).sum(axis=1), spacing)
            maps, variances = maps[kept], variances[kept]
    # On a lattice, a wrong shift may pair more segments by luck. Only their sizes give it away.
    evidence = (np.log1p(odds) + 2 * odds / (1 + odds) * np.log(size_odds)).sum(axis=1)
    c, a, b = maps.T
    middle = arms.mean()
    steps = np.column_stack([c - a * centre - b * centre.conj(), a, b])
    shifts = c + a * middle + b * middle.conj()
    return _Fits(steps, shifts, evidence, (odds / (1 + odds)).sum(axis=1))


def _best_distinct(shifts: np.ndarray, evidence: np.ndarray, spacing: float) -> np.ndarray:
    """Return the rows of the best distinct fits, and of the two that did not begin at a vote."""
    order = np.argsort(-evidence)
    repeated = np.tril(np.abs(shifts[order] - shifts[order, None]) < spacing / 20, -1).any(axis=1)
    return np.union1d([0, 1], order[~repeated][:_CANDIDATE_FITS])


def _size_odds(
    segments: Segments, rows: np.ndarray, partners: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return (k, n) the odds of each pair's agreement in size against chance, for k fits."""
    if segments.runs is None:
        return np.ones(partners.shape)
    own = np.log(segments.radii[rows])
    ratios = np.log(segments.radii[partners]) - own
    total = weights.sum(axis=1, keepdims=True)
    ratios -= (weights * ratios).sum(axis=1, keepdims=True) / (total + 2)
    between = np.sqrt(2 * own.var()) + 0.03
    within = ((weights * np.abs(ratios)).sum(axis=1, keepdims=True) + between) / (total + 2) + 0.02
    return (
        between
        / within
        * ((1 + (ratios / between) ** 2 / 3) / (1 + (ratios / within) ** 2 / 3)) ** 2
    )


def _vote(segments: Segments, rows: np.ndarray, ahead: np.ndarray, spacing: float) -> np.ndarray:
    """Return the complex shifts that bring most of `rows` onto segments of a like size."""
    shifts = (segments.positions[ahead] - segments.positions[rows, None]).ravel()
    a, b = segments.radii[rows, None], segments.radii[ahead]
    similarity = 1 / (1 + ((a - b) / (0.12 * (a + b) + 0.3)) ** 2)
    weights = similarity.ravel() / (1 + np.abs(shifts) / (6 * spacing))
    return peak_shifts(shifts, weights, spacing, _PEAKS)
