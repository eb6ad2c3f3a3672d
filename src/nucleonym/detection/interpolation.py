"""Trilinear interpolation of the working grid, at points around ellipsoids and inside masks."""

import numpy as np

from nucleonym.compiled import bare_kernel, inner_kernel, kernel

OUTERMOST = 1.25
"""How far a mask may reach, as a multiple of the way to its ellipsoid's surface."""
_CORE = 0.75
_LANES = 16  # float32 values in the widest vector


def read_points(volume: np.ndarray, ellipsoids: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (n, p) image values at (p, 3) float32 `points` in each ellipsoid's own frame."""
    values = np.empty((len(ellipsoids), len(points)), np.float32)
    scratch = np.empty((3, len(points)), np.float32), np.empty(len(points), np.uint32)
    frames = np.ascontiguousarray(ellipsoids, np.float32)
    _read_points(volume, frames, points.T.copy(), *scratch, values)
    return values


@bare_kernel
def _read_points(
    volume: np.ndarray,
    frames: np.ndarray,
    points: np.ndarray,
    places: np.ndarray,
    corners: np.ndarray,
    values: np.ndarray,
) -> None:
    count = points.shape[1]
    for n in range(len(frames)):
        for a in range(3):
            centre, u, v, w = frames[n, 0, a], frames[n, 1, a], frames[n, 2, a], frames[n, 3, a]
            for p in range(count):
                places[a, p] = centre + u * points[0, p] + v * points[1, p] + w * points[2, p]
        _interpolate(volume, places, corners, values[n], count)


@inner_kernel
def _interpolate(
    volume: np.ndarray, places: np.ndarray, corners: np.ndarray, values: np.ndarray, count: int
) -> None:
    """Interpolate trilinearly at the first `count` of (3, p) `places`, which are overwritten.

    Beyond the border, the border repeats. `corners` is (p,) uint32 scratch space.
    """
    flat = volume.reshape(-1)
    one, row = np.uint64(1), np.uint64(volume.shape[2])
    plane = row * np.uint64(volume.shape[1])
    for p in range(count):
        corners[p] = 0
    for axis in range(3):
        size = np.int32(volume.shape[axis])
        for p in range(count):
            at = min(max(places[axis, p], np.float32(0)), np.float32(size - 1))
            below = min(np.int32(at), np.int32(size - 2))
            places[axis, p] = at - np.float32(below)
            corners[p] = corners[p] * size + below
    for p in range(count):
        i, z, y, x = np.uint64(corners[p]), places[0, p], places[1, p], places[2, p]
        a = flat[i] + x * (flat[i + one] - flat[i])
        b = flat[i + row] + x * (flat[i + row + one] - flat[i + row])
        i += plane
        c = flat[i] + x * (flat[i + one] - flat[i])
        d = flat[i + row] + x * (flat[i + row + one] - flat[i + row])
        a, c = a + y * (b - a), c + y * (d - c)
        values[p] = a + z * (c - a)


@kernel
def paint(
    volume: np.ndarray,
    to_grid: np.ndarray,
    to_ball: np.ndarray,
    boxes: np.ndarray,
    levels: np.ndarray,
    first: int,
    labels: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Number the ellipsoids from 1 in `labels`, the input's slices from `first` on.

    `to_grid` (3, 4) takes a voxel to the working grid, and `to_ball` (n, 3, 4) to the frame of each
    ellipsoid, which lies within `boxes` (n, 2, 3). `levels` (n, 2) are the brightness at the
    outline and the contrast across it. A voxel is taken if it is bright enough, the more readily
    the deeper it lies, and stays with the ellipsoid that it is deepest in, for which `depths` is
    the uint8 scratch space.
    """
    owners, deepest, (_, height, width) = labels.reshape(-1), depths.reshape(-1), labels.shape
    for n in range(len(boxes)):
        low, high, m, g = boxes[n, 0], boxes[n, 1], to_ball[n], to_grid
        start, stop = max(low[0], first), min(high[0], first + len(labels))
        if start >= stop:
            continue
        room = (high[1] - low[1]) * (high[2] - low[2]) + _LANES
        values, places = np.empty(room, np.float32), np.empty((3, room), np.float32)
        voxels, reaches = np.empty(room, np.uint32), np.empty(room, np.float32)
        corners = np.empty(room, np.uint32)
        curvature = m[0, 2] ** 2 + m[1, 2] ** 2 + m[2, 2] ** 2
        for z in range(start, stop):
            count = 0
            for y in range(low[1], high[1]):
                # Along a row, the squared distance from the centre is a parabola.
                u = m[0, 0] * z + m[0, 1] * y + m[0, 3]
                v = m[1, 0] * z + m[1, 1] * y + m[1, 3]
                w = m[2, 0] * z + m[2, 1] * y + m[2, 3]
                vertex = -(u * m[0, 2] + v * m[1, 2] + w * m[2, 2]) / curvature
                least = u * u + v * v + w * w - curvature * vertex * vertex
                if least >= OUTERMOST**2:
                    continue
                half = np.sqrt((OUTERMOST**2 - least) / curvature)
                left = max(low[2], int(vertex - half + 1))
                length = max(min(high[2], int(vertex + half + 1)) - left, 0)
                # Whole vectors are filled, and the next row overwrites what is left over.
                at, filled = np.uint64(count), np.uint64(length + -length % _LANES)
                for k in range(3):
                    origin = np.float32(g[k, 0] * z + g[k, 1] * y + g[k, 2] * left + g[k, 3])
                    step = np.float32(g[k, 2])
                    for j in range(filled):
                        places[k, at + j] = origin + step * np.float32(np.int32(j))
                for j in range(filled):
                    offset = np.float32(left - vertex) + np.float32(np.int32(j))
                    reaches[at + j] = np.float32(least) + np.float32(curvature) * offset * offset
                    voxels[at + j] = ((z - first) * height + y) * width + left + np.int64(j)
                count += length
            _interpolate(volume, places, corners, values, count)
            level, contrast = levels[n, 0], levels[n, 1]
            for p in range(count):  # It has no branches, since they would be unpredictable.
                reach, voxel = reaches[p], voxels[p]
                depth = int(255 * (1 - reach / OUTERMOST**2))
                bright = (reach < _CORE**2) | (values[p] > level + contrast * (reach - 1))
                taken = bright & (depth > deepest[voxel])
                owners[voxel] += taken * (n + 1 - np.int64(owners[voxel]))
                deepest[voxel] += taken * (depth - deepest[voxel])
