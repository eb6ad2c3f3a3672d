"""A quick look at an image: patches of its tissue, and roughly how large the nuclei are there."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from nucleonym.compiled import in_threads

_SAMPLED_SLICES, _SAMPLED_PIXELS = 12, 40_000
_RADII = np.geomspace(2, 40, 27)  # pixels
_BINNED_RADIUS = 3  # pixels, at the least
_TILE = 12  # radii
_FEWEST_TILES = 4
_FAINTEST_TILE = 0.25  # a share of the way from the background's activity to the fullest tile's


class Patches(NamedTuple):
    """Where a (z, y, x) image has tissue, found without looking for nuclei."""

    boxes: list[tuple[slice, slice]]
    """The y and x of two or more tiles of one size that do not overlap, fullest first."""
    radius: float
    """The rough radius of a nucleus, in pixels."""

    @classmethod
    def of(cls, image: np.ndarray, radius: float | None = None) -> "Patches":
        """Find the tiles, and the radius unless it is given."""
        activity, stride = _activity(image)
        radius = radius or _radius(image, activity, stride)
        return cls(_tiles(image.shape[1:], activity, stride, radius), radius)

    @property
    def binning(self) -> int:
        """The side in pixels of the squares that `cut` sums."""
        return max(int(self.radius / _BINNED_RADIUS), 1)

    def cut(self, image: np.ndarray, most: int) -> np.ndarray:
        """Return (tiles, z, y, x) the binned voxels of the fullest tiles, in any channel."""
        tiles = [image[:, *box] for box in self.boxes[:most]]
        return np.stack(in_threads(partial(_binned, binning=self.binning), tiles))


def _activity(image: np.ndarray) -> tuple[np.ndarray, int]:
    """Return how much a sample of the pixels changes with depth, and the sample's stride."""
    stride = int(np.sqrt(image[0].size / _SAMPLED_PIXELS)) + 1
    sample = _finite(image[:: max(len(image) // _SAMPLED_SLICES, 1), ::stride, ::stride])
    return np.sqrt(np.abs(np.diff(sample, axis=0))).mean(axis=0), stride


def _radius(image: np.ndarray, activity: np.ndarray, stride: int) -> float:
    """Return roughly the radius of a nucleus in pixels, from single slices of the fullest part."""
    reach = round(3 * _RADII[-1])
    fullness = ndimage.uniform_filter(activity, reach // stride + 1, mode="constant")
    middle = stride * np.array(np.unravel_index(fullness.argmax(), fullness.shape))
    box = (slice(max(at - reach, 0), at + reach) for at in middle)
    sample = tapered(_finite(image[:: max(2 * len(image) // _SAMPLED_SLICES, 1), *box]))
    shape = tuple(fft.next_fast_len(size, real=True) for size in sample.shape[1:])
    power = np.square(np.abs(fft.rfft2(sample, shape))).sum(axis=0)
    spread = frequencies(shape)
    power -= np.median(power[spread > 2])  # noise
    rings = np.bincount((spread * 100).round().astype(int).ravel(), power.ravel())
    squared = np.square(np.outer(_RADII / 2.6, np.arange(len(rings)) / 100))
    # Favouring small scales keeps clusters of nuclei, and the body itself, from winning.
    return float(_RADII[((squared**2 * np.exp(-squared)) @ rings / _RADII).argmax()])


def _tiles(
    shape: tuple[int, ...], activity: np.ndarray, stride: int, radius: float
) -> list[tuple[slice, slice]]:
    """Return two or more boxes of one size that hold tissue and do not overlap, fullest first."""
    counts = np.rint(np.divide(shape, _TILE * radius)).astype(int).clip(1)
    if counts.prod() < 2:
        counts[np.argmax(shape)] = 2
    height, width = np.array(shape) // counts
    boxes = [
        (slice(row * height, (row + 1) * height), slice(column * width, (column + 1) * width))
        for row, column in np.ndindex(*counts)
    ]
    sampled = ((slice(s.start // stride, s.stop // stride + 1) for s in box) for box in boxes)
    fullness = np.array([activity[*box].mean() for box in sampled])
    empty = ndimage.uniform_filter(activity, round(2 * radius / stride) + 1).min()
    count = np.count_nonzero(fullness - empty >= _FAINTEST_TILE * (fullness.max() - empty))
    return [boxes[n] for n in np.argsort(-fullness)[: max(count, _FEWEST_TILES)]]


def _binned(voxels: np.ndarray, binning: int) -> np.ndarray:
    """Return float32 (z, y, x) voxels summed in squares of this side within each slice."""
    height, width = (size - size % binning for size in voxels.shape[1:])
    rows = voxels[:, :height:binning, :width].astype(np.float32)
    for first in range(1, binning):
        rows += voxels[:, first:height:binning, :width]
    return _finite(np.sum([rows[:, :, first::binning] for first in range(binning)], axis=0))


def _finite(voxels: np.ndarray) -> np.ndarray:
    """Return the voxels as float32, with their median where nothing was imaged."""
    values = voxels.astype(np.float32, copy=False)
    if (known := np.isfinite(values)).all():
        return values
    return np.where(known, values, np.median(values[known]) if known.any() else np.float32(0))


def tapered(voxels: np.ndarray) -> np.ndarray:
    """Return slices on a common scale that fade out at their edges, which match without a shift.

    The brightest and darkest voxels are clipped, so that a few nuclei do not outweigh the rest.
    """
    low, high = np.quantile(voxels.ravel()[:: voxels.size // 10_000 | 1], [0.002, 0.998])
    values = (voxels.clip(low, high) if high > low else voxels).astype(np.float32)
    values = (values - values.mean(axis=(-2, -1), keepdims=True)) / np.float32(high - low or 1)
    rows, columns = (
        np.sin(np.pi / 2 * (4 - np.abs(np.linspace(-4, 4, size))).clip(max=1)) ** 2
        for size in voxels.shape[-2:]
    )
    return values * np.outer(rows, columns).astype(np.float32)


def frequencies(shape: tuple[int, ...]) -> np.ndarray:
    """Return the angular frequency of each entry of a slice's real Fourier transform."""
    return 2 * np.pi * np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))
