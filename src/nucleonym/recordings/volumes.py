"""The nuclei of every volume of a recording, before they are tracked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.nuclei import Nuclei


@dataclass(frozen=True, eq=False)
class Volumes:
    """The nuclei of T volumes in one table, in the order of time. Each row is a point."""

    times: np.ndarray
    """(T,) the rising `t` of each volume: a table's own values, or else 0, 1, 2 and so on."""
    starts: np.ndarray
    """(T + 1,) the first row of each volume, and then the number of rows."""
    nuclei: Nuclei
    """The points, in the input's own coordinates. Their features hold each channel's level."""
    faults: tuple[str, ...]
    """Why each volume cannot be used, such as "empty" or "blurred"; "" if it can."""

    @classmethod
    def of(
        cls, each: Sequence[Nuclei], times: ArrayLike | None = None, faults: Sequence[str] = ()
    ) -> Volumes:
        """Gather the nuclei of each volume."""
        return cls(
            np.arange(len(each)) if times is None else np.asarray(times),
            np.cumsum([0, *map(len, each)]),
            each[0].extended(*each[1:]),
            tuple(faults) or ("",) * len(each),
        )

    def __len__(self) -> int:
        return len(self.times)

    def rows(self, volume: int) -> slice:
        """Return the rows of a volume, which is counted from 0."""
        return slice(self.starts[volume], self.starts[volume + 1])

    @cached_property
    def volume_of(self) -> np.ndarray:
        """(points,) the volume of each row, counted from 0."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))
