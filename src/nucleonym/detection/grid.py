"""The working grid: cubic voxels, a fixed number to a nuclear radius, in a standard orientation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nucleonym.detection.levels import Levels, symmetric_sample
from nucleonym.detection.threads import in_parts
from nucleonym.progress import Listener, ignore, portion

RADIUS = 4.5
"""The radius of a typical nucleus, in voxels of the working grid."""

_STAGE = "Measuring the image"
_BLOCK = 16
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

    Slabs first go through `convert`. Each pass is a product with a band matrix, in blocks.
    """
    along_z, along_y, along_x = (
        list(_bands(at, size, max(sigma, _LEAST_BLUR)))
        for at, size, sigma in zip(positions, volume.shape, blur, strict=True)
    )
    depth, height, width = map(len, positions)
    planes = np.empty((len(volume), height, width), np.float32)
    result = np.empty((depth, height * width), np.float32)

    def within_planes(slab: slice) -> None:
        values = convert(volume[slab])
        rows = np.empty((len(values), height, volume.shape[2]), np.float32)
        for target, source, weights in along_y:
            np.matmul(weights, values[:, source], out=rows[:, target])
        flat, done = rows.reshape(-1, rows.shape[2]), planes[slab].reshape(-1, width)
        for target, source, weights in along_x:
            np.matmul(flat[:, source], weights.T, out=done[:, target])

    def across_planes(blocks: slice) -> None:
        for target, source, weights in along_z[blocks]:
            np.matmul(weights, planes[source].reshape(-1, height * width), out=result[target])

    thickness = max(1, _SLAB_VOXELS // volume[0].size)
    in_parts(within_planes, len(volume), thickness, _STAGE, portion(on_progress, 0, 0.8))
    in_parts(across_planes, len(along_z), 1, _STAGE, portion(on_progress, 0.8, 1))
    return result.reshape(depth, height, width)


def _bands(
    positions: np.ndarray, size: int, sigma: float
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Outputs, inputs and weights of each block. Beyond the border, the border repeats."""
    for start in range(0, len(positions), _BLOCK):
        at = positions[start : start + _BLOCK].clip(0, size - 1)
        low, high = max(0, int(at[0] - 3 * sigma)), min(size, int(at[-1] + 3 * sigma) + 2)
        distances = np.abs(np.arange(low, high) - at[:, None]) / sigma
        weights = np.where(distances < 3, np.exp(-0.5 * distances**2), 0).astype(np.float32)
        weights /= weights.sum(axis=1, keepdims=True)
        yield slice(start, start + len(at)), slice(low, high), weights
