"""The centres of each volume, in the units and the layout that tracking works in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nucleonym.atlas.alignment import spacing
from nucleonym.errors import InputError
from nucleonym.recordings.volumes import Volumes

FAR = 1e4
"""Points that only pad an array lie this many spacings away."""

_SAMPLE = 50


@dataclass(frozen=True, eq=False)
class Clouds:
    """The point clouds of a recording's volumes."""

    volumes: Volumes
    unit: float
    """The physical length of one spacing."""

    @classmethod
    def of(cls, volumes: Volumes, usable: np.ndarray) -> Clouds:
        """Measure the spacing in some of the `usable` volumes, which are given by number."""
        nuclei = volumes.nuclei
        some = [nuclei.centres[volumes.rows(volume)] for volume in evenly(usable, _SAMPLE)]
        unit = float(np.median([spacing(each * nuclei.voxel_size) for each in some]))
        if not unit > 0:
            raise InputError("Most nuclei are listed twice at the same time and place.")
        return cls(volumes, unit)

    @property
    def to_spacings(self) -> np.ndarray:
        """(3,) the factors that turn input coordinates into spacings."""
        return self.volumes.nuclei.voxel_size / self.unit

    def points(self, volume: int) -> np.ndarray:
        """Return the (n, 3) centres of one volume, in spacings."""
        return self.volumes.nuclei.centres[self.volumes.rows(volume)] * self.to_spacings

    def counts(self, volumes: np.ndarray) -> np.ndarray:
        """Return the number of points in each of these volumes."""
        return self.volumes.starts[volumes + 1] - self.volumes.starts[volumes]

    def padded(self, volumes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (s, n, 3) centres of these volumes, and (s, n) which of them are real."""
        counts = self.counts(volumes)
        is_real = np.arange(counts.max()) < counts[:, None]
        rows = (self.volumes.starts[volumes, None] + np.arange(counts.max())) * is_real
        return self.volumes.nuclei.centres[rows] * self.to_spacings, is_real


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    """Return at most so many of the items, evenly spread from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]
