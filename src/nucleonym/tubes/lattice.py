"""Choose the shifts of all slices together, where the segments stand on a lattice.

A lattice fits the next slice at many shifts, and two slices alone may not tell which is right.
A beam search therefore follows the tubes through the stack under each sequence of shifts. It adds
up four log probabilities: of the tubes that start; of each tube keeping its traits (its size, and
its offset from its lattice site); of the shifts; and of the way that the bundle's outline retreats.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.tubes.lattice_steps import LatticeStep
from nucleonym.tubes.segments import Segments
from nucleonym.tubes.shift_prior import ShiftPrior

_BEAM = 64  # sequences of shifts that are kept
_BEAM_SEGMENTS = 12_000  # Large slices leave little doubt, so they get a narrower beam.
_HOPELESS = 30.0  # the log odds by which a sequence may trail the best
_MERGED = 4  # Of the sequences that agree in this many last steps, only the best is kept.
_START = 2.5  # the cost, in log odds, of a tube that starts outside the bundle's outline
_GAP = 0.5  # the cost of a tube that was missing from the slice before
_MEMORY = 0.97  # the correlation of a tube's true traits from one slice to the next


class _Tracks(NamedTuple):
    """Kalman estimates of the standardised traits of the tube through each segment."""

    means: np.ndarray
    """(sequences, segments, traits) the expected value of each trait."""
    variances: np.ndarray
    """(sequences, segments, traits) the variance of each of those means."""


def align_lattice(
    segments: Segments,
    levels: np.ndarray,
    maps: np.ndarray,
    spacing: float,
    on_progress: Listener = ignore,
) -> np.ndarray:
    """Return the (levels - 1, 3) `maps` from each of `levels` to the next, at their best shifts.

    The search runs from the fuller end of the stack, so that tubes end and seldom start.
    """
    counts = segments.counts[levels]
    backward = (counts - counts.mean()) @ levels > 0
    if backward:
        levels, maps = levels[::-1], _reversed(maps)
    steps: list[LatticeStep] = []
    for (level, following), fit in zip(pairwise(levels), maps, strict=True):
        on_progress(Progress("Removing drift", 0.7 * len(steps) / len(maps)))
        steps.append(LatticeStep.around(segments, level, following, fit, spacing))
    maps = _search(segments, steps, spacing, portion(on_progress, 0.7, 1))
    return _reversed(maps) if backward else maps


def _reversed(maps: np.ndarray) -> np.ndarray:
    """Return the (steps, 3) affine maps that lead back through the same levels."""
    c, a, b = maps[::-1].T
    a, b = np.array([1 + a.conj(), -b]) / (np.abs(1 + a) ** 2 - np.abs(b) ** 2)
    return np.column_stack([-a * c - b * c.conj(), a - 1, b])


def _search(
    segments: Segments, steps: list[LatticeStep], spacing: float, on_progress: Listener = ignore
) -> np.ndarray:
    """Return (steps, 3) the most probable map of each of these consecutive steps."""
    traits = _traits(segments, steps)
    model = _TraitModel(_persistence(steps, traits))

    drift = outline = ShiftPrior.initial(spacing)
    choices, scores = np.zeros((1, 0), int), np.zeros(1)
    current = model.updated(model.unseen(len(traits[0])), traits[0])
    earlier = model.unseen(0)
    history = []
    for index, step in enumerate(steps):
        on_progress(Progress("Removing drift", index / len(steps)))
        # For each sequence, candidate and segment ahead: the track that it continues, or -1.
        sources = np.tile(step.sources, (len(scores), 1, 1))
        gains = np.tile(_unpaired_gains(step), (len(scores), 1, 1))
        if index:
            last, inverse = np.unique(choices[:, -1], return_inverse=True)
            skipped = step.sources_across_gap(segments, steps[index - 1], last)[inverse]
            bridged = (sources < 0) & (skipped >= 0)
            sources[bridged] = len(step.rows) + skipped[bridged]
            gains[bridged] = -_GAP
        expected = model.predicted([current, earlier], sources)
        gains += model.log_odds(expected, traits[index + 1]).sum(axis=-1)
        extended = scores[:, None] + gains.sum(axis=-1)
        totals = (
            extended
            + drift.log_probabilities(step.shifts)
            + outline.log_probabilities(step.retreats)
        )

        width = int(np.clip(_BEAM_SEGMENTS // len(step.ahead), 4, _BEAM))
        parents, chosen = _survivors(totals, choices, width)
        history.append((parents, chosen))
        choices = np.column_stack([choices[parents], chosen])[:, 1 - _MERGED :]
        scores, drift = extended[parents, chosen], drift.after(parents, step.shifts[chosen])
        outline = outline.after(parents, step.retreats[chosen])
        earlier = _Tracks(*(part[parents] for part in current))
        kept = _Tracks(*(part[parents, chosen] for part in expected))
        current = model.updated(kept, traits[index + 1])

    maps, best = [], 0
    for step, (parents, chosen) in zip(steps[::-1], history[::-1], strict=True):
        maps.append(step.maps[chosen[best]])
        best = parents[best]
    return np.array(maps[::-1])


def _unpaired_gains(step: LatticeStep) -> np.ndarray:
    """Return (candidates, ahead) the log odds of each segment's start or gap; 0 if it is paired."""
    return np.where(step.sources >= 0, 0, np.where(step.enclosed, -_GAP, -_START))


def _survivors(totals: np.ndarray, choices: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """Return the rows and columns of the best (sequences, candidates) `totals`, best first."""
    order = np.argsort(-totals, axis=None)[: np.sum(totals >= totals.max() - _HOPELESS)]
    parents, chosen = np.unravel_index(order, totals.shape)
    firsts = np.unique(np.column_stack([choices[parents], chosen]), axis=0, return_index=True)[1]
    kept = np.sort(firsts)[:width]
    return parents[kept], chosen[kept]


def _traits(segments: Segments, steps: list[LatticeStep]) -> list[np.ndarray]:
    """Return each level's (segments, 3) offsets in y and x and log radii, as normal scores.

    A trait that varies no more than rounding explains is 0 throughout.
    """
    levels = [steps[0].rows, *(step.ahead for step in steps)]
    offsets = [np.zeros(len(rows), complex) for rows in levels]
    for index, step in enumerate(steps):
        offsets[index] += step.offsets[0] / (2 if index else 1)
        offsets[index + 1] += step.offsets[1] / (1 if step is steps[-1] else 2)
    sizes = [np.log(segments.radii[rows] + 1e-9) for rows in levels]
    values = [np.column_stack([o.real, o.imag, s]) for o, s in zip(offsets, sizes, strict=True)]
    quartiles = np.array([np.percentile(level, [25, 75], axis=0) for level in values])
    spread = np.median(quartiles[:, 1] - quartiles[:, 0], axis=0) / 1.35  # as an sd
    varies = spread > 1.6 * _rounding(segments, np.concatenate(levels))
    return [varies * ndtri(pd.DataFrame(v).rank().to_numpy() / (len(v) + 1)) for v in values]


def _rounding(segments: Segments, rows: np.ndarray) -> np.ndarray:
    """Return (3,) the sd that rounding to pixels gives each trait of these segments.

    Rounding repeats across a lattice as a moiré, which would favour a wrong shift.
    """
    radius = np.median(segments.radii[rows]) or np.inf
    indices = segments.geometry.indices(segments.positions[rows])
    on_pixels = np.median(np.abs(indices - indices.round())) < 0.01
    # The factors 0.16 and 0.13 are measured on discs of radius 2 to 9 pixels.
    offset = 12**-0.5 if on_pixels else 0.16 * radius**-0.5
    return np.array([*offset * segments.geometry.aspect, 0.13 * radius**-1.5]) + 1e-6


def _persistence(steps: list[LatticeStep], traits: list[np.ndarray]) -> np.ndarray:
    """Return (3,) the likeliest share of each trait's variance that belongs to the tube."""
    shares = np.linspace(0, 0.9, 19)[:, None, None]
    likelihoods = np.zeros((len(shares), 2))
    for step, before, after in zip(steps, traits, traits[1:], strict=False):
        paired = (step.sources >= 0)[..., None] & before.any(axis=0) & after.any(axis=0)
        first, second = before[step.sources] * paired, after * paired
        squares, products = (first**2 + second**2).sum(axis=1), (first * second).sum(axis=1)
        odds = (shares * products - shares**2 * squares / 2) / (1 - shares**2)
        odds -= paired.sum(axis=1) * np.log1p(-(shares**2)) / 2
        # Both offsets share one value. Which candidate is right is not known yet.
        odds = odds @ [[1, 0], [1, 0], [0, 1]]
        # A candidate at which many tubes start is doubtful, but strong traits may overrule that.
        starts = _unpaired_gains(step).sum(axis=1, keepdims=True)
        odds += np.maximum(starts - starts.max(), -2 * _START)
        likelihoods += logsumexp(odds, axis=1)
    return shares.ravel()[likelihoods.argmax(axis=0)[[0, 0, 1]]]


@dataclass(frozen=True, eq=False)
class _TraitModel:
    """A segment's trait is that of its tube plus noise, with a total variance of 1."""

    persistence: np.ndarray
    """(traits,) the variance between tubes."""

    def unseen(self, count: int) -> _Tracks:
        """Return one sequence of `count` tracks of which nothing is known."""
        zeros = np.zeros((1, count, len(self.persistence)))
        return _Tracks(zeros, zeros + self.persistence)

    def predicted(self, levels: list[_Tracks], sources: np.ndarray) -> _Tracks:
        """Return the tracks that `sources` pick from `levels`, one level on; -1 picks a new one."""
        means, variances = (np.concatenate(parts, axis=1) for parts in zip(*levels, strict=True))
        picked = np.arange(len(sources))[:, None, None], sources
        memory = _MEMORY * (sources >= 0)[..., None]
        variances = self.persistence + memory**2 * (variances - self.persistence)[picked]
        return _Tracks(memory * means[picked], variances)

    def log_odds(self, tracks: _Tracks, traits: np.ndarray) -> np.ndarray:
        """Return the log odds of each trait as its track's, against an unrelated tube's."""
        variances = tracks.variances + 1 - self.persistence
        odds = (traits**2 - (traits - tracks.means) ** 2 / variances - np.log(variances)) / 2
        # The floor keeps one badly drawn segment from deciding.
        return np.maximum(odds, -3) * traits.any(axis=0)

    def updated(self, tracks: _Tracks, traits: np.ndarray) -> _Tracks:
        """Return the tracks after they have taken in one level's `traits`."""
        gain = tracks.variances / (tracks.variances + 1 - self.persistence)
        return _Tracks(tracks.means + gain * (traits - tracks.means), (1 - gain) * tracks.variances)
