"""How a feature, such as position or radius, changes along a tube on each side of a segment."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nucleonym.tubes.graph import Links

_MEMORY = 4  # links


@dataclass(frozen=True, eq=False)
class Trend:
    """How a feature changes along the tube on one side of each segment, per level."""

    last: np.ndarray
    """(n,) the change per level over the nearest link; 0 without one."""
    total: np.ndarray
    """(n,) the change summed over the few nearest links."""
    steps: np.ndarray
    """(n,) the number of levels that the links in `total` span."""

    @classmethod
    def of(
        cls, count: int, near: np.ndarray, far: np.ndarray, changes: np.ndarray, steps: np.ndarray
    ) -> Trend:
        """Return the trend found by following links from their `near` to their `far` ends."""
        onward = np.full(count + 1, count)
        change, step = np.zeros(count + 1, changes.dtype), np.zeros(count + 1)
        onward[near], change[near], step[near] = far, changes, steps
        total, span = change, step
        for _ in range(_MEMORY - 1):
            total, span = change + total[onward], step + span[onward]
        return cls((change / np.maximum(step, 1))[:count], total[:count], span[:count])

    @property
    def mean(self) -> np.ndarray:
        """(n,) the mean change per level."""
        return self.total / np.maximum(self.steps, 1)


@dataclass(frozen=True, eq=False)
class Trends:
    """A feature's trend before and after each segment."""

    before: Trend
    after: Trend

    @classmethod
    def of(cls, count: int, links: Links, changes: np.ndarray) -> Trends:
        """Return the trends of `count` segments, given the feature's change over each link."""
        return cls(
            Trend.of(count, links.targets, links.sources, changes, links.steps),
            Trend.of(count, links.sources, links.targets, changes, links.steps),
        )

    def predictors(self, links: Links) -> tuple[list[np.ndarray], np.ndarray]:
        """Return predictors of each link's change, and the levels of tube that they rest on.

        They leave out the link itself, so that a wrong link does not support itself.
        """
        before, after = self.before.steps[links.sources], self.after.steps[links.targets]
        last = self.before.last[links.sources] + self.after.last[links.targets]
        total = self.before.total[links.sources] + self.after.total[links.targets]
        mean = total * (links.steps / (before + after + 0.2))
        both = (before > 0) & (after > 0)
        return [last * both, mean * both, last * ~both, mean * ~both], before + after
