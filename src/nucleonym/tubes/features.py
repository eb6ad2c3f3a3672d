"""The features of a link: differences in position, size, shape and direction, and overlap."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nucleonym.tubes.drift import Drift
from nucleonym.tubes.graph import Links
from nucleonym.tubes.neighbours import Neighbours
from nucleonym.tubes.regression import Differences
from nucleonym.tubes.segments import Segments
from nucleonym.tubes.trends import Trends


@dataclass(frozen=True, eq=False)
class LinkFeatures:
    """The features of candidate links, under the current drift and confident links."""

    segments: Segments
    neighbours: Neighbours
    drift: Drift
    confident: Links
    """The links that directions and trends are read from."""
    reach: int

    @cached_property
    def path(self) -> np.ndarray:
        return self.drift.propagate(self.segments.positions, self.segments.levels, self.reach)

    @cached_property
    def directions(self) -> Trends:
        return Trends.of(len(self.segments), self.confident, self.moves(self.confident))

    @cached_property
    def growth(self) -> Trends:
        radii, confident = self.segments.radii, self.confident
        return Trends.of(len(radii), confident, radii[confident.targets] - radii[confident.sources])

    @cached_property
    def flow(self) -> np.ndarray:
        """(n,) the mean complex move of each segment's neighbours beyond the drift, per level."""
        after, neighbours = self.directions.after, self.neighbours.rows
        moving = np.append(after.steps > 0, False)[neighbours].sum(axis=1)
        return np.append(after.last, 0)[neighbours].sum(axis=1) / (moving + 1)

    def moves(self, links: Links) -> np.ndarray:
        """Return each target's complex offset from where the drift takes its source, in pixels."""
        return self.segments.positions[links.targets] - self.path[links.steps, links.sources]

    def cropped(self, links: Links) -> np.ndarray:
        """Return whether the image's edge cuts either end of each link, altering its outline."""
        return self.segments.cropped[links.sources] | self.segments.cropped[links.targets]

    def position(self, links: Links) -> Differences:
        """Return each link's move, which scatters with noise, slant, size and change of outline."""
        segments, steps = self.segments, links.steps
        predictors, support = self.directions.predictors(links)
        t0, t1 = segments.widths[links.sources], segments.widths[links.targets]
        e0, e1 = segments.elongations[links.sources], segments.elongations[links.targets]
        size, size_stretch = _squared((t0 + t1) / 2, (e0 + e1) / 2)
        change, change_stretch = _squared(t1 - t0, e1 - e0)
        zero, cropped = np.zeros(len(links)), self.cropped(links)
        return Differences(
            self.moves(links),
            np.array([*predictors, steps * self.flow[links.sources]]),
            np.array(
                [zero + 1, steps**2 / (1 + 4 * support), steps * size, change, change * cropped]
            ),
            np.array([zero, zero, steps * size_stretch, change_stretch, change_stretch * cropped]),
            self.drift.variances[segments.levels[links.targets] - 1] + 0.02,
        )

    def size(self, links: Links) -> Differences:
        """Return each link's change of radius, which is fastest at the tip of a round body."""
        radii, steps = self.segments.radii, links.steps
        first, second = radii[links.sources], radii[links.targets]
        mean = (first + second) / 2
        predictors, support = self.growth.predictors(links)
        components = steps * mean**2, steps / mean**2, steps / (1 + support)
        return Differences(
            second - first,
            np.array([*predictors, steps * mean]),
            np.array([np.ones(len(links)), *components, self.cropped(links)]),
            fixed_variance=0.003,
        )

    def shape(self, links: Links) -> Differences:
        """Return each link's change of elongation. Long segments keep their length and angle."""
        elongations, widths = self.segments.elongations, self.segments.widths
        first, second = elongations[links.sources], elongations[links.targets]
        mean = (widths[links.sources] + widths[links.targets]) / 2
        components = [
            np.ones(len(links)),
            links.steps * mean**2,
            np.abs(first + second) ** 2,
            self.cropped(links),
        ]
        return Differences(
            second - first, np.empty((0, len(links))), np.array(components), fixed_variance=0.003
        )

    def direction(self, links: Links) -> tuple[Differences, np.ndarray]:
        """Return the turns across links with a direction on both sides, and a mask of those."""
        before, after = self.directions.before, self.directions.after
        known = (before.steps[links.sources] > 0) & (after.steps[links.targets] > 0)
        sources, targets = links.sources[known], links.targets[known]
        first, second = before.steps[sources], after.steps[targets]
        turns = after.total[targets] / second - before.total[sources] / first
        scatter = np.array([np.ones(len(turns)), first**-2 + second**-2])
        return Differences(turns, np.empty((0, len(turns))), scatter, fixed_variance=0.003), known

    def overlaps(self, links: Links, beyond: np.ndarray) -> np.ndarray:
        """Return the share of the smaller segment that is covered after the drift and `beyond`."""
        segments, sources, targets = self.segments, links.sources, links.targets
        shifts = self.path[links.steps, sources] - segments.positions[sources] + beyond
        smaller = np.minimum(segments.areas[sources], segments.areas[targets])
        return segments.shared_area(sources, targets, shifts) / smaller


def _squared(t: np.ndarray, e: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the t and e of the square of the symmetric matrix (t, e)."""
    return t * t + np.abs(e) ** 2, 2 * t * e
