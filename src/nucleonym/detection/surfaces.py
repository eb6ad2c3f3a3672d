"""Kernels that read the working grid between its voxels.

An ellipsoid is a (4, 3) array: its centre, then three rows that span it.
"""

import numpy as np

from nucleonym.compiled import kernel
from nucleonym.detection.sphere import RAYS

OUTERMOST = 1.35
"""How far a mask may reach, as a multiple of the way to its ellipsoid's surface."""
_CORE = 0.7


@kernel
def _value(volume: np.ndarray, z: np.float32, y: np.float32, x: np.float32) -> np.float32:
    """Trilinear; beyond the border, the border repeats."""
    zero, edge, one = np.float32(0), np.float32(1.001), np.uint32(1)
    z = min(max(z, zero), np.float32(volume.shape[0]) - edge)
    y = min(max(y, zero), np.float32(volume.shape[1]) - edge)
    x = min(max(x, zero), np.float32(volume.shape[2]) - edge)
    i, j, k = np.uint32(z), np.uint32(y), np.uint32(x)
    z, y, x = z - np.float32(i), y - np.float32(j), x - np.float32(k)
    a = volume[i, j, k] + x * (volume[i, j, k + one] - volume[i, j, k])
    b = volume[i, j + one, k] + x * (volume[i, j + one, k + one] - volume[i, j + one, k])
    i += one
    c = volume[i, j, k] + x * (volume[i, j, k + one] - volume[i, j, k])
    d = volume[i, j + one, k] + x * (volume[i, j + one, k + one] - volume[i, j + one, k])
    a, c = a + y * (b - a), c + y * (d - c)
    return a + z * (c - a)


@kernel
def read_points(
    volume: np.ndarray, ellipsoids: np.ndarray, points: np.ndarray, values: np.ndarray
) -> None:
    """Fill `values` (n, p) with the image at `points` (3, p), given in each ellipsoid's frame."""
    for n in range(len(ellipsoids)):
        e = ellipsoids[n]
        for p in range(points.shape[1]):
            u, v, w = points[0, p], points[1, p], points[2, p]
            values[n, p] = _value(
                volume,
                e[0, 0] + u * e[1, 0] + v * e[2, 0] + w * e[3, 0],
                e[0, 1] + u * e[1, 1] + v * e[2, 1] + w * e[3, 1],
                e[0, 2] + u * e[1, 2] + v * e[2, 2] + w * e[3, 2],
            )


def read_shells(volume: np.ndarray, ellipsoids: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """(n, shells, rays) the image along each ray, at multiples of the way to the surface."""
    points = np.ascontiguousarray((shells[:, None, None] * RAYS).reshape(-1, 3).T)
    values = np.empty((len(ellipsoids), points.shape[1]), np.float32)
    read_points(volume, ellipsoids, points, values)
    return values.reshape(len(ellipsoids), len(shells), len(RAYS))


@kernel
def paint(
    volume: np.ndarray,
    to_grid: np.ndarray,
    centres: np.ndarray,
    gauges: np.ndarray,
    boxes: np.ndarray,
    levels: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Write row numbers, from 1, into `labels` at the input's resolution.

    `gauges` (n, 3, 3) take an offset from a centre to the unit ball. `levels` (n, 2) are the
    brightness at the outline and the contrast. A voxel near a surface is taken if it is bright
    enough, the more readily the deeper it lies, and stays with the ellipsoid it is deepest in.
    """
    for n in range(len(centres)):
        for z in range(boxes[n, 0, 0], boxes[n, 1, 0]):
            for y in range(boxes[n, 0, 1], boxes[n, 1, 1]):
                for x in range(boxes[n, 0, 2], boxes[n, 1, 2]):
                    reach = _squared_reach(centres, gauges, n, z, y, x)
                    if reach > OUTERMOST**2:
                        continue
                    rival = np.int64(labels[z, y, x]) - 1
                    if rival >= 0 and _squared_reach(centres, gauges, rival, z, y, x) <= reach:
                        continue
                    if reach > _CORE**2:
                        m = to_grid
                        value = _value(
                            volume,
                            np.float32(m[0, 0] * z + m[0, 1] * y + m[0, 2] * x + m[0, 3]),
                            np.float32(m[1, 0] * z + m[1, 1] * y + m[1, 2] * x + m[1, 3]),
                            np.float32(m[2, 0] * z + m[2, 1] * y + m[2, 2] * x + m[2, 3]),
                        )
                        if value < levels[n, 0] + 0.5 * levels[n, 1] * (reach - 1):
                            continue
                    labels[z, y, x] = n + 1


@kernel
def _squared_reach(
    centres: np.ndarray, gauges: np.ndarray, n: int, z: int, y: int, x: int
) -> float:
    a, b, c = z - centres[n, 0], y - centres[n, 1], x - centres[n, 2]
    total = 0.0
    for k in range(3):
        total += (gauges[n, k, 0] * a + gauges[n, k, 1] * b + gauges[n, k, 2] * c) ** 2
    return total
