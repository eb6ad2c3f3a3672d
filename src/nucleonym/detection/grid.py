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
# Volumes of more than this many voxels are made in bands of at most this many rows.
_BAND_VOXELS, _BAND = 3_000_000, 48
_CACHED_VOXELS = 100_000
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
        """Return the orientation in which each axis points away from the stack's brighter half."""
        sample = levels.brightness(symmetric_sample(stack)).astype(float)
        profiles = [sample.sum(axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
        leanings = np.array([p @ np.linspace(-1, 1, len(p)) for p in profiles])
        order = np.lexsort((np.abs(leanings), stack.shape))
        return cls(order, np.where(leanings[order] > 0, -1, 1))

    def view(self, image: np.ndarray) -> np.ndarray:
        """Return the image in this orientation, without a copy."""
        return image.transpose(self.order)[tuple(slice(None, None, s) for s in self.signs)]

    def to_input(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the (4, 4) affine map from the view's indices to those of an image of `shape`."""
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
    """Return float32 values at `positions` along each axis, blurred by a Gaussian of `blur` voxels.

    The result is made in bands of rows, whose voxels first go through `convert`.
    """
    (z, along_z), (y, along_y), (x, along_x) = (
        _taps(at, size, max(sigma, _LEAST_BLUR))
        for at, size, sigma in zip(positions, volume.shape, blur, strict=True)
    )
    result = np.empty((len(z), len(y), len(x)), np.float32)
    volume = volume[z[0] : z[-1] + along_z.shape[1], :, x[0] : x[-1] + along_x.shape[1]]
    z, x = z - z[0], x - x[0]
    if volume.strides[2] < 0:  # Rows convert faster in the order of their memory.
        volume, x, along_x = volume[..., ::-1], x[-1] - x, along_x[:, ::-1].copy()

    def fill(band: slice) -> None:
        rows, weights = y[band] - y[band.start], along_y[band]
        voxels = volume[:, y[band.start] : y[band.stop - 1] + weights.shape[1]]
        planes = np.empty((len(volume), len(rows), len(x)), np.float32)
        scratch = np.empty((len(rows), volume.shape[2]), np.float32)
        step = _CACHED_VOXELS // voxels[0].size + 1
        for first in range(0, len(volume), step):
            some = slice(first, first + step)
            _blend_planes(convert(voxels[some]), rows, weights, x, along_x, scratch, planes[some])
        flat = planes.reshape(len(planes), -1), result.reshape(len(result), -1)
        _blend_rows(flat[0], z, along_z, flat[1], band.start * len(x))

    bands = max(volume.size // volume.shape[1] * int(y[-1] - y[0]), result.size) // _BAND_VOXELS
    height = even_size(len(y), min(len(y) // bands + 1, _BAND)) if bands else len(y)
    in_parts(fill, len(y), height, _STAGE, on_progress)
    return result


def _taps(positions: np.ndarray, size: int, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each output's first input, and the weights from there on.

    The border repeats outward.
    """
    at, count = positions.clip(0, size - 1), min(int(6 * sigma) + 1, size)
    firsts = np.ceil(at - 3 * sigma).astype(np.int64).clip(0, size - count)
    distances = np.abs(firsts[:, None] + np.arange(count) - at[:, None]) / sigma
    weights = np.where(distances < 3, np.exp(-0.5 * distances**2), 0).astype(np.float32)
    return firsts, weights / weights.sum(axis=1, keepdims=True)


@bare_kernel
def _blend_rows(
    rows: np.ndarray, firsts: np.ndarray, weights: np.ndarray, out: np.ndarray, column: int
) -> None:
    """Write weighted sums of consecutive `rows` into the rows of `out`, from `column` on."""
    for i in range(len(out)):
        total = out[i, column:]
        for j in range(rows.shape[1]):
            total[j] = weights[i, 0] * rows[firsts[i], j]
        for k in range(1, weights.shape[1]):
            weight, row = weights[i, k], rows[firsts[i] + k]
            for j in range(rows.shape[1]):
                total[j] += weight * row[j]


@bare_kernel
def _blend_planes(
    planes: np.ndarray,
    y: np.ndarray,
    along_y: np.ndarray,
    x: np.ndarray,
    along_x: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Resample each plane along y into `scratch`, and from there along x into `out`."""
    last = len(y) - 1
    for n in range(len(planes)):
        _blend_rows(planes[n], y, along_y, scratch, 0)
        # Four rows share each weight. At the end, the last row repeats.
        for i0 in range(0, len(y), 4):
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            for j in range(len(x)):
                a = b = c = d = np.float32(0)
                for k in range(along_x.shape[1]):
                    weight, at = along_x[j, k], np.uint64(x[j] + k)
                    a, b = a + weight * scratch[i0, at], b + weight * scratch[i1, at]
                    c, d = c + weight * scratch[i2, at], d + weight * scratch[i3, at]
                out[n, i0, j], out[n, i1, j], out[n, i2, j], out[n, i3, j] = a, b, c, d
