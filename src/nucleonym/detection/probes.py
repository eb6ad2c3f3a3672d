"""A quick look at the working grid: ellipsoids fitted at a few hundred places."""

from typing import NamedTuple

import numpy as np

from nucleonym.compiled import in_threads
from nucleonym.detection.fitter import Network, refine
from nucleonym.detection.grid import RADIUS
from nucleonym.detection.interpolation import OUTERMOST
from nucleonym.detection.levels import clear_of
from nucleonym.detection.windows import WorkingGrid

_STEP = 3  # voxels between the places that a probe may start from
_PROBES, _DIM_PROBES = 300, 60
# Probes start at voxels between the first two levels, or between the last two.
_BEAD, _BRIGHT, _DIMMEST = 1.4, 0.25, 0.015
_NOISE_MULTIPLE = 4
_SURE = 2.0  # log odds
_EXPLAINED, _CLEAR = 0.7, 0.85
# Dim nuclei are a population if there are this many, and this many to each bright one.
_FEWEST_DIM, _DIM_SHARE = 8, 0.25
_MANY = 0.08  # a share of the nuclei


class Probed(NamedTuple):
    """What the nuclei at bright voxels are like."""

    ratio: float
    """The median fitted radius, divided by the radius that the grid was made for."""
    explained: float
    """The share of bright voxels that lie in a sure nucleus."""
    nuclei: int
    """The number of nuclei that were found."""
    sure: int
    """The number of those nuclei that are sure."""

    @property
    def convincing(self) -> bool:
        """Whether nuclei are so plain that no other scale or network need be tried."""
        return self.explained > _EXPLAINED and self.sure > _CLEAR * self.nuclei


def probe_bright(network: Network, grid: WorkingGrid, noise: float) -> Probed:
    """Fit ellipsoids at a sample of the bright voxels."""
    bright = [np.argwhere((each > _BRIGHT) & clear_of(each > _BEAD, 1)) for each in _samples(grid)]
    volumes, inside, sure = [], [], 0
    for places, ellipsoids, log_odds in _fitted(network, grid, noise, bright, _PROBES):
        volumes.append(np.abs(np.linalg.det(ellipsoids[log_odds > 0, 1:])))
        inside.append(_inside(places, ellipsoids[log_odds > _SURE]))
        sure += int((log_odds > _SURE).sum())
    if not any(map(len, volumes)):
        return Probed(1, 0, 0, 0)
    radius = np.cbrt(np.median(np.concatenate(volumes)))
    return Probed(
        float(radius) / RADIUS,
        float(np.concatenate(inside).mean()),
        sum(map(len, volumes)),
        sure,
    )


def dim_level(network: Network, grid: WorkingGrid, noise: float) -> float | None:
    """Return the level of the brighter of the dim nuclei, if there are many; else None.

    A histogram cannot tell them from the edges of bright nuclei, or from haze.
    """
    peaks, heights = _peaks(grid, max(_DIMMEST, _NOISE_MULTIPLE * noise))
    dim = [at[own < _BRIGHT] for at, own in zip(peaks, heights, strict=True)]
    count = sum(map(len, dim))
    needed = max(_FEWEST_DIM, _DIM_SHARE * (sum(map(len, peaks)) - count))
    if count < needed:
        return None
    levels, share = _levels_in_nuclei(network, grid, noise, dim, _DIM_PROBES)
    return float(np.quantile(levels, 0.9)) if share * count >= needed else None


def many_outshine(network: Network, grid: WorkingGrid, noise: float) -> bool:
    """Return whether many nuclei, and not just a few or a bead, are far brighter than white."""
    levels, share = _levels_in_nuclei(network, grid, noise, _peaks(grid, _BRIGHT)[0], _PROBES)
    return bool(share and np.mean(levels > _BEAD) > _MANY)


def _levels_in_nuclei(
    network: Network, grid: WorkingGrid, noise: float, starts: list[np.ndarray], most: int
) -> tuple[np.ndarray, float]:
    """Return the levels at those of a sample of `starts` that lie in nuclei, and their share."""
    levels, tried = [], 0
    fits = _fitted(network, grid, noise, starts, most)
    for window, (places, ellipsoids, log_odds) in zip(grid.kept, fits, strict=True):
        in_nuclei = places[_inside(places, ellipsoids[log_odds > _SURE])]
        levels += window.volume[tuple(in_nuclei.T)].tolist()
        tried += len(places)
    return np.array(levels), len(levels) / max(tried, 1)


def _samples(grid: WorkingGrid) -> list[np.ndarray]:
    return [window.volume[::_STEP, ::_STEP, ::_STEP] for window in grid.kept]


def _peaks(grid: WorkingGrid, floor: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return for each window the (n, 3) peaks of its sample above `floor`, and their levels."""
    places, heights = [], []
    for sample in map(np.ascontiguousarray, _samples(grid)):
        highest = sample
        for _ in range(3):  # far quicker than scipy's filter
            padded = np.concatenate([highest[:1], highest, highest[-1:]])
            highest = np.moveaxis(np.maximum(np.maximum(padded[:-2], padded[2:]), highest), 0, 2)
        peaks = (sample > floor) & (sample == highest)
        places.append(np.argwhere(peaks))
        heights.append(sample[peaks])
    return places, heights


def _fitted(
    network: Network, grid: WorkingGrid, noise: float, starts: list[np.ndarray], most: int
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return for each window a share of its `starts`, and the ellipsoids and log odds from them."""
    step = sum(map(len, starts)) // most + 1

    def fit(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        places = _STEP * starts[number][::step]
        probes = np.zeros((len(places), 4, 3), np.float32)
        probes[:, 0], probes[:, 1:] = places, RADIUS * np.eye(3)
        return places, *refine(network, grid.kept[number].volume, noise, probes, rounds=3)

    return in_threads(fit, range(len(starts)))


def _inside(places: np.ndarray, ellipsoids: np.ndarray) -> np.ndarray:
    """Return (n,) whether each place is within the reach of any of the ellipsoids."""
    offsets = (places.astype(np.float32) - ellipsoids[:, :1]) @ np.linalg.inv(ellipsoids[:, 1:])
    return (np.square(offsets).sum(axis=2) < OUTERMOST**2).any(axis=0)
