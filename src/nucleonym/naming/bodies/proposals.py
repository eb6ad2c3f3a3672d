"""Groups of nuclei that may be one animal, by geometry alone. Groups are rows of (n, 3) points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym import posture
from nucleonym.atlas.alignment import is_elongated, spacing
from nucleonym.atlas.straightening import self_straightened
from nucleonym.naming.bodies.eggs import in_eggs
from nucleonym.naming.parameters import SEPARATION

_TIP = 0.03  # a piece with less than this share of the largest group may be the tip of a tail
_FEWEST_FOR_A_MIDLINE = 12


class Proposal(NamedTuple):
    """Nuclei that may be one animal."""

    rows: np.ndarray
    traced: np.ndarray | None = None
    """(k, 3) a physical polyline that the nuclei seem to lie along."""

    @property
    def key(self) -> bytes:
        """The proposal's content as bytes, to look up its verdict by."""
        return b"".join(part.tobytes() for part in self if part is not None)


def apart(points: np.ndarray, rows: np.ndarray, gap: float, unit: float) -> list[np.ndarray]:
    """Return the groups among `rows` that a gap of `gap` spacings sets apart, largest first.

    `unit` is the spacing of all the points.
    """
    if len(rows) < 2 or not unit:
        return [rows] if len(rows) else []
    # An older animal's nuclei lie further apart than those of the larvae around it.
    unit = np.clip(spacing(points[rows]), unit, 2 * unit)
    return [rows[group] for group in posture.linked_groups(points[rows], gap * unit)]


def by_gaps(points: np.ndarray, rows: np.ndarray, gap: float, unit: float) -> list[Proposal]:
    """Propose each group that lies `apart`, with the tiny groups that are nearest to it."""
    proposals = []
    for loose in apart(points, rows, SEPARATION.loose_gap, unit):
        groups = apart(points, loose, gap, unit)
        large = [group for group in groups if len(group) >= _TIP * len(groups[0])]
        owners = np.repeat(np.arange(len(large)), [len(group) for group in large])
        owners = owners[KDTree(points[np.concatenate(large)]).query(points[loose])[1]]
        proposals += [Proposal(loose[owners == number]) for number in range(len(large))]
    return proposals


def by_tracing(points: np.ndarray, rows: np.ndarray, profile: posture.Profile) -> list[Proposal]:
    """Propose the slender bodies that can be traced among `rows`, the most convincing first."""
    traces = sorted(posture.trace_bodies(points[rows], profile), key=lambda trace: -trace.score)
    return [Proposal(rows[trace.holds(points[rows])], trace.midline.centres) for trace in traces]


def by_eggs(points: np.ndarray, rows: np.ndarray, elongation: float) -> list[Proposal]:
    """Propose the embryos among `rows`, first those that keep the widest gap to the others.

    Each is also split by itself, since young embryos separate better without older neighbours.
    """

    def clearance(egg: np.ndarray) -> float:
        return KDTree(points[np.setdiff1d(rows, egg)]).query(points[egg])[0].min()

    eggs = [rows[egg] for egg in in_eggs(points[rows], elongation)]
    parts = [egg[part] for egg in eggs for part in in_eggs(points[egg], elongation)]
    return list(map(Proposal, sorted(eggs, key=clearance, reverse=True) + parts))


def without_polar_bodies(points: np.ndarray, rows: np.ndarray) -> list[Proposal]:
    """Propose an embryo less the two nuclei at one end, and less the two at the other."""
    along = (centred := points[rows] - points[rows].mean(axis=0)) @ np.linalg.svd(centred)[2][0]
    return [Proposal(np.sort(rows[np.argsort(way * along)[2:]])) for way in (1, -1)]


def with_tails_exchanged(
    points: np.ndarray, pair: Sequence[Proposal], radius: float
) -> list[Proposal]:
    """Propose two traced bodies with each other's tails, if their traces cross."""
    both = np.union1d(*(proposal.rows for proposal in pair))
    lines = [proposal.traced for proposal in pair if proposal.traced is not None]
    midlines, owners = posture.reconnected(points[both], lines, radius)
    return [Proposal(both[owners == k], midline.centres) for k, midline in enumerate(midlines)]


def joined(points: np.ndarray, one: np.ndarray, other: np.ndarray, radius: float) -> Proposal:
    """Propose two pieces as one body, whose midline bridges the gap between their nearer ends."""
    first, second = (
        posture.geodesic_midline(points[rows], radius).centres
        if len(rows) >= _FEWEST_FOR_A_MIDLINE
        else points[rows].mean(axis=0, keepdims=True)
        for rows in (one, other)
    )
    gaps = np.linalg.norm(first[[-1, 0], None] - second[[0, -1]], axis=2)
    ways = [(1, -1)[end] for end in np.unravel_index(gaps.argmin(), gaps.shape)]
    return Proposal(np.union1d(one, other), np.vstack([first[:: ways[0]], second[:: ways[1]]]))


def animals_without_an_atlas(points: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each animal when there is no atlas to score by: the largest proposals.

    Animals that touch stay together. A gap that is not loose separates only slender bodies.
    """
    if len(points) <= _FEWEST_FOR_A_MIDLINE:
        return [np.arange(len(points))]

    def largest(gap: float) -> list[np.ndarray]:
        groups = [rows for rows, _ in by_gaps(points, np.arange(len(points)), gap, spacing(points))]
        return [rows for rows in groups if len(rows) > 0.6 * max(map(len, groups))]

    tight = largest(SEPARATION.tight_gap)
    if len(tight) > 1 and all(is_elongated(self_straightened(points[rows])) for rows in tight):
        return tight
    return largest(SEPARATION.loose_gap)
