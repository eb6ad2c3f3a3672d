"""The grey levels of one channel at the probes, and robust statistics of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nucleonym.compiled import bare_kernel
from nucleonym.measurement.probes import GRID_SIDE, OCTANTS, Probes, moved

Shift = tuple[int, int, int]
NO_SHIFT: Shift = (0, 0, 0)
Signal = Callable[[np.ndarray], np.ndarray]
"""A function that gives the float32 grey levels of voxels, and NaN for those not imaged."""

# The independent voxels of a nucleus: few, as noise and glow are correlated.
_INDEPENDENT_VOXELS = 10
_FEWEST_IN_SECTOR = 4


@dataclass(frozen=True, eq=False)
class Readings:
    """The grey levels at the `Probes` of the same names; NaN where there are none."""

    mean: np.ndarray
    """(n,) the mean of each whole mask."""
    inside: np.ndarray
    shell: np.ndarray
    around: np.ndarray
    between: np.ndarray

    def less(self, shares: np.ndarray, other: "Readings") -> "Readings":
        """Return these readings less, for each nucleus, a share of the light in others."""
        shares, dark = shares.astype(np.float32), np.float32(other.dark)
        pairs = ((getattr(self, name), getattr(other, name)) for name in self.__dataclass_fields__)
        return Readings(*(own - (shares * (light - dark).T).T for own, light in pairs))

    @cached_property
    def _around(self) -> np.ndarray:
        return quantile(self.around, np.array([[0.1], [0.5], [0.9]]))

    @property
    def surroundings(self) -> np.ndarray:
        """(n,) the median around each nucleus."""
        return self._around[1]

    @property
    def brightest(self) -> np.ndarray:
        """(n,) the level of the brightest part of each nucleus's surroundings."""
        return self._around[2]

    @cached_property
    def dark(self) -> float:
        """The level of the darkest surroundings, which lie mostly outside the body."""
        return overall(self.surroundings, 0.05)

    @cached_property
    def outside(self) -> float:
        """The level outside the body: that of the darkest sides of the grids around the nuclei."""
        cubes = self.around.reshape(len(self.around), GRID_SIDE, GRID_SIDE, GRID_SIDE)
        sides = np.stack([cubes.take(end, axis) for axis in (1, 2, 3) for end in (0, -1)], axis=1)
        return overall(row_means(sides.reshape(len(sides), 6, -1), GRID_SIDE**2 // 2), 0.02)

    @cached_property
    def gaps(self) -> np.ndarray:
        """(n,) the median between each nucleus's neighbours, which is within the body."""
        return quantile(self.between, 0.5)

    @cached_property
    def sectors(self) -> np.ndarray:
        """(n, sectors) the mean of the shell in each direction; NaN where masks leave no room."""
        return row_means(self.shell, _FEWEST_IN_SECTOR)

    @cached_property
    def parts(self) -> np.ndarray:
        """(n, 8 + sectors) the mean of each octant of the mask, and then the `sectors`."""
        octants = row_means(self.inside.reshape(len(self.inside), OCTANTS, -1))
        return np.hstack([octants, self.sectors])

    @cached_property
    def noise(self) -> float:
        """The standard deviation that the noise of single voxels gives a dark nucleus's level."""
        darker = self.around[self.surroundings <= overall(self.surroundings, 0.5)]
        steps = np.abs(np.diff(darker[:: len(darker) // 64 + 1], axis=1))
        # With few photons, or with a black level that cuts the noise off, most steps are 0.
        step = overall(steps, 0.5) or row_means(steps.reshape(1, -1))[0]
        return float(np.nan_to_num(step) / np.sqrt(_INDEPENDENT_VOXELS))


def signal_of(image: np.ndarray) -> Signal:
    """Return the function that reads this (z, y, x) image."""
    flat = image.reshape(-1) if image.flags.c_contiguous else image.flat

    def read_voxels(voxels: np.ndarray) -> np.ndarray:
        values = flat[voxels.ravel()].astype(np.float32)
        _blank(voxels.ravel(), values)
        return values.reshape(voxels.shape)

    return read_voxels


def read(signal: Signal, probes: Probes, shift: Shift = NO_SHIFT) -> Readings:
    """Read a channel at the probes, moved by `shift`."""
    sets = probes.masked, probes.inside, probes.shell, probes.around, probes.between
    masked, *others = (
        signal(moved(voxels, np.array([shift]), probes.shape)[..., 0] if any(shift) else voxels)
        for voxels in sets
    )
    means = np.empty(len(probes.volumes))
    _means(masked, probes.volumes, 1, means)
    return Readings(means, *others)


def row_means(values: np.ndarray, fewest: int = 1) -> np.ndarray:
    """Return the means of the known values along the last axis; NaN if there are too few."""
    means = np.empty(values.shape[:-1])
    counts = np.full(means.size, values.shape[-1])
    _means(values.astype(np.float32, copy=False).ravel(), counts, fewest, means.reshape(-1))
    return means


def quantile(values: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Return a quantile of the known values in each row, or NaN. `np.nanquantile` is far slower."""
    places = share * (values.shape[1] - 1 - np.count_nonzero(np.isnan(values), axis=1)).clip(0)
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    low, high = (ordered[rows, way(places).astype(int)] for way in (np.floor, np.ceil))
    return low + (high - low) * (places % 1)


def overall(values: np.ndarray, share: float) -> float:
    """Return a quantile of all known values; NaN if there are none."""
    return float(quantile(values.reshape(1, -1), share)[0]) if values.size else np.nan


@bare_kernel
def _blank(voxels: np.ndarray, values: np.ndarray) -> None:
    for n in range(len(values)):
        values[n] = (
            values[n] if (voxels[n] >= 0) & (abs(values[n]) < np.inf) else np.float32(np.nan)
        )


@bare_kernel
def _means(values: np.ndarray, counts: np.ndarray, fewest: int, out: np.ndarray) -> None:
    """Fill `out` with the mean of the known values in each run of `counts` values."""
    start = 0
    for n in range(len(out)):
        total, known, own = 0.0, 0, values[start : start + counts[n]]
        for k in range(len(own)):
            is_known = own[k] == own[k]
            total += own[k] if is_known else 0.0
            known += is_known
        out[n], start = total / known if known >= fewest else np.nan, start + counts[n]
