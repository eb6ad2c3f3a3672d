"""The working grid: cubic voxels, a fixed number to a nuclear radius, in a standard orientation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nucleonym.compiled import bare_kernel, in_parts
from nucleonym.detection.levels import Levels, symmetric_sample
from nucleonym.progress import Listener, ignore, portion

RADIUS = 4.5
"""The radius of a typical nucleus, in voxels of the working grid."""

_STAGE = "Measuring the image"
_SLAB_VOXELS = 1_000_000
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

    Slabs first go through `convert`.
    """
    along_z, along_y, along_x = (
        _taps(at, size, max(sigma, _LEAST_BLUR))
        for at, size, sigma in zip(positions, volume.shape, blur, strict=True)
    )
    depth, height, width = map(len, positions)
    planes = np.empty((len(volume), height, width), np.float32)
    result = np.empty((depth, height * width), np.float32)

    def within_planes(slab: slice) -> None:
        rows = np.empty((height, volume.shape[2]), np.float32)
        columns = np.empty((width, height), np.float32)
        for values, plane in zip(convert(volume[slab]), planes[slab], strict=True):
            _blend_rows(values, *along_y, rows)
            _blend_rows(rows.T.copy(), *along_x, columns)
            plane[:] = columns.T

    def across_planes(part: slice) -> None:
        firsts, weights = along_z
        _blend_rows(planes.reshape(len(planes), -1), firsts[part], weights[part], result[part])

    thickness = max(1, _SLAB_VOXELS // volume[0].size)
    in_parts(within_planes, len(volume), thickness, _STAGE, portion(on_progress, 0, 0.8))
    thickness = max(1, _SLAB_VOXELS // planes[0].size)
    in_parts(across_planes, depth, thickness, _STAGE, portion(on_progress, 0.8, 1))
    return result.reshape(depth, height, width)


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
