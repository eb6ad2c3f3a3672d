"""What can be measured of a link: how place, size, shape and heading change along it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nucleonym.tubes.courses import Courses
from nucleonym.tubes.drift import Drift
from nucleonym.tubes.graph import Links
from nucleonym.tubes.learning import Changes
from nucleonym.tubes.neighbours import Crowding
from nucleonym.tubes.segments import Segments


@dataclass(frozen=True, eq=False)
class Scene:
    """The segments, with what is known so far of the drift and of their tubes."""

    segments: Segments
    crowding: Crowding
    drift: Drift
    sure: Links
    """The links that directions and trends are read from."""
    reach: int

    @cached_property
    def path(self) -> np.ndarray:
        return self.drift.carry(self.segments.places, self.segments.levels, self.reach)

    @cached_property
    def headings(self) -> Courses:
        return Courses.of(len(self.segments), self.sure, self.moves(self.sure))

    @cached_property
    def growth(self) -> Courses:
        radii, sure = self.segments.radii, self.sure
        return Courses.of(len(radii), sure, radii[sure.targets] - radii[sure.sources])

    @cached_property
    def flow(self) -> np.ndarray:
        """(n,) how each segment's neighbours move beyond the drift: a smooth field."""
        after, neighbours = self.headings.after, self.crowding.neighbours
        moving = np.append(after.steps > 0, False)[neighbours].sum(axis=1)
        return np.append(after.last, 0)[neighbours].sum(axis=1) / (moving + 1)

    def moves(self, links: Links) -> np.ndarray:
        """How far each target lies from where the drift takes its source."""
        return self.segments.places[links.targets] - self.path[links.steps, links.sources]

    def cropped(self, links: Links) -> np.ndarray:
        """Whether the edge of the field cuts either end, which changes its size and shape."""
        return self.segments.cropped[links.sources] | self.segments.cropped[links.targets]

    def place_changes(self, links: Links) -> Changes:
        """Centres scatter by noise, by an unknown direction, with size, and as outlines change."""
        segments, steps = self.segments, links.steps
        hints, support = self.headings.hints(links)
        t0, t1 = segments.widths[links.sources], segments.widths[links.targets]
        e0, e1 = segments.elongations[links.sources], segments.elongations[links.targets]
        size, size_stretch = _squared((t0 + t1) / 2, (e0 + e1) / 2)
        change, change_stretch = _squared(t1 - t0, e1 - e0)
        zero, cropped = np.zeros(len(links)), self.cropped(links)
        return Changes(
            self.moves(links),
            np.array([*hints, steps * self.flow[links.sources]]),
            np.array(
                [zero + 1, steps**2 / (1 + 4 * support), steps * size, change, change * cropped]
            ),
            np.array([zero, zero, steps * size_stretch, change_stretch, change_stretch * cropped]),
            self.drift.doubts[segments.levels[links.targets] - 1] + 0.02,
        )

    def size_changes(self, links: Links) -> Changes:
        """The radius follows its trend, and changes fastest at the small tip of a round body."""
        radii, steps = self.segments.radii, links.steps
        first, second = radii[links.sources], radii[links.targets]
        mean = (first + second) / 2
        hints, support = self.growth.hints(links)
        return Changes(
            second - first,
            np.array([*hints, steps * mean]),
            np.array(
                [
                    np.ones(len(links)),
                    steps * mean**2,
                    steps / mean**2,
                    steps / (1 + support),
                    self.cropped(links),
                ]
            ),
            known=0.003,
        )

    def shape_changes(self, links: Links) -> Changes:
        """Long segments keep their length and angle."""
        elongations, widths = self.segments.elongations, self.segments.widths
        first, second = elongations[links.sources], elongations[links.targets]
        mean = (widths[links.sources] + widths[links.targets]) / 2
        sources = [
            np.ones(len(links)),
            links.steps * mean**2,
            np.abs(first + second) ** 2,
            self.cropped(links),
        ]
        return Changes(second - first, np.empty((0, len(links))), np.array(sources), known=0.003)

    def heading_changes(self, links: Links) -> tuple[Changes, np.ndarray]:
        """A tube leaves a link much as it came. Only the rows of the mask know both headings."""
        before, after = self.headings.before, self.headings.after
        known = (before.steps[links.sources] > 0) & (after.steps[links.targets] > 0)
        sources, targets = links.sources[known], links.targets[known]
        first, second = before.steps[sources], after.steps[targets]
        turns = after.total[targets] / second - before.total[sources] / first
        scatter = np.array([np.ones(len(turns)), first**-2 + second**-2])
        return Changes(turns, np.empty((0, len(turns))), scatter, known=0.003), known

    def overlaps(self, links: Links, beyond: np.ndarray) -> np.ndarray:
        """The share of the smaller segment that the other covers, moved `beyond` the drift."""
        segments, sources, targets = self.segments, links.sources, links.targets
        shifts = self.path[links.steps, sources] - segments.places[sources] + beyond
        smaller = np.minimum(segments.areas[sources], segments.areas[targets])
        return segments.shared_area(sources, targets, shifts) / smaller


def _squared(t: np.ndarray, e: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The square of the symmetric matrix (t, e)."""
    return t * t + np.abs(e) ** 2, 2 * t * e
