"""The working grid: cubic voxels, a fixed number to a nuclear radius, in a standard orientation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nucleonym.compiled import bare_kernel, even_size, in_parts
from nucleonym.detection.levels import Levels, symmetric_sample
from nucleonym.progress import Listener, ignore

RADIUS = 4.5
"""The radius of a typical nucleus, in voxels of the working grid."""

_STAGE = "Measuring the image"
_BAND = 48  # rows
# A narrower Gaussian would leave steps between the input's voxels.
_LEAST_BLUR = 0.48


@dataclass(frozen=True, eq=False)
class Orientation:
    """An order and a direction for the axes that is the same however the stack was saved."""

    order: np.ndarray
    """(3,) the input's axes, from the shortest to the longest."""
    signs: np.ndarray
    """(3,) -1 where the axis, in that order, is reversed."""

    @classmethod
    def of(cls, stack: np.ndarray, levels: Levels) -> "Orientation":
        """The one in which each axis points away from its brighter half."""
        sample = levels.brightness(symmetric_sample(stack)).astype(float)
        profiles = [sample.sum(axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
        leanings = np.array([p @ np.linspace(-1, 1, len(p)) for p in profiles])
        order = np.lexsort((np.abs(leanings), stack.shape))
        return cls(order, np.where(leanings[order] > 0, -1, 1))

    def view(self, image: np.ndarray) -> np.ndarray:
        """The image in this orientation, without a copy."""
        return image.transpose(self.order)[tuple(slice(None, None, s) for s in self.signs)]

    def to_input(self, shape: tuple[int, ...]) -> np.ndarray:
        """(4, 4) affine map from the indices of the view to those of an image of `shape`."""
        affine = np.diag([0.0, 0, 0, 1])
        affine[self.order, np.arange(3)] = self.signs
        affine[self.order, 3] = (self.signs < 0) * (np.array(shape)[self.order] - 1)
        return affine


def resample(
    volume: np.ndarray,
    positions: list[np.ndarray],
    blur: np.ndarray,
    convert: Callable[[np.ndarray], np.ndarray] = np.ascontiguousarray,
    on_progress: Listener = ignore,
) -> np.ndarray:
    """float32 values at `positions` along each axis, through a Gaussian of `blur` voxels.

    It is made in bands of rows, whose voxels first go through `convert`.
    """
    along_z, (firsts, weights), along_x = (
        _taps(at, size, max(sigma, _LEAST_BLUR))
        for at, size, sigma in zip(positions, volume.shape, blur, strict=True)
    )
    depth, height, width = map(len, positions)
    result = np.empty((depth, height, width), np.float32)

    def fill(band: slice) -> None:
        top, bottom = firsts[band][[0, -1]]
        along_y = firsts[band] - top, weights[band]
        planes = np.empty((len(volume), band.stop - band.start, width), np.float32)
        for voxels, plane in zip(volume[:, top : bottom + weights.shape[1]], planes, strict=True):
            plane[:] = _blended(_blended(convert(voxels), *along_y).T, *along_x).T
        blended = _blended(planes.reshape(len(planes), -1), *along_z)
        result[:, band] = blended.reshape(depth, -1, width)

    in_parts(fill, height, even_size(height, _BAND), _STAGE, on_progress)
    return result


def _blended(rows: np.ndarray, firsts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty((len(firsts), rows.shape[1]), np.float32)
    _blend_rows(np.ascontiguousarray(rows), firsts, weights, out)
    return out


def _taps(positions: np.ndarray, size: int, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Each output's first input, and the weights from there on. The border repeats outward."""
    at, count = positions.clip(0, size - 1), min(int(6 * sigma) + 1, size)
    firsts = np.ceil(at - 3 * sigma).astype(np.int64).clip(0, size - count)
    distances = np.abs(firsts[:, None] + np.arange(count) - at[:, None]) / sigma
    weights = np.where(distances < 3, np.exp(-0.5 * distances**2), 0).astype(np.float32)
    return firsts, weights / weights.sum(axis=1, keepdims=True)


@bare_kernel
def _blend_rows(rows: np.ndarray, firsts: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        for j in range(out.shape[1]):
            out[i, j] = 0
        for k in range(weights.shape[1]):
            weight, row = weights[i, k], rows[firsts[i] + k]
            for j in range(out.shape[1]):
                out[i, j] += weight * row[j]
