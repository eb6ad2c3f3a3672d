"""Reading the working grid between its voxels."""

import numpy as np

from nucleonym.compiled import kernel

OUTERMOST = 1.25
"""How far a mask may reach, as a multiple of the way to its ellipsoid's surface."""
_CORE = 0.75


def read_points(volume: np.ndarray, ellipsoids: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n, p) the image at float32 `points` (p, 3), given in each ellipsoid's own frame."""
    places = ellipsoids[:, 1:].swapaxes(1, 2) @ points.T
    places += ellipsoids[:, 0, :, None]
    values = np.empty((len(ellipsoids), len(points)), np.float32)
    _interpolate(volume, places, values, len(points))
    return values


@kernel
def _interpolate(volume: np.ndarray, places: np.ndarray, values: np.ndarray, count: int) -> None:
    """Trilinear, at the first `count` of `places` (n, 3, p), which are overwritten.

    Beyond the border, the border repeats.
    """
    flat = volume.reshape(-1)
    one, row = np.uint64(1), np.uint64(volume.shape[2])
    plane = row * np.uint64(volume.shape[1])
    corners = np.empty(count, np.uint32)
    for n in range(len(places)):
        for p in range(count):
            corners[p] = 0
        for axis in range(3):
            size = np.int32(volume.shape[axis])
            for p in range(count):
                at = min(max(places[n, axis, p], np.float32(0)), np.float32(size - 1))
                below = min(np.int32(at), np.int32(size - 2))
                places[n, axis, p] = at - np.float32(below)
                corners[p] = corners[p] * size + below
        for p in range(count):
            i, z, y, x = np.uint64(corners[p]), places[n, 0, p], places[n, 1, p], places[n, 2, p]
            a = flat[i] + x * (flat[i + one] - flat[i])
            b = flat[i + row] + x * (flat[i + row + one] - flat[i + row])
            i += plane
            c = flat[i] + x * (flat[i + one] - flat[i])
            d = flat[i + row] + x * (flat[i + row + one] - flat[i + row])
            a, c = a + y * (b - a), c + y * (d - c)
            values[n, p] = a + z * (c - a)


@kernel
def paint(
    volume: np.ndarray,
    to_grid: np.ndarray,
    to_ball: np.ndarray,
    boxes: np.ndarray,
    levels: np.ndarray,
    ids: np.ndarray,
    labels: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Write `ids` into `labels`, at the input's resolution, within `boxes` (n, 2, 3).

    `to_grid` (3, 4) takes a voxel to the working grid, and `to_ball` (n, 3, 4) to each ellipsoid's
    frame. `levels` (n, 2) are the brightness at the outline and the contrast across it. A voxel is
    taken if it is bright enough, the more readily the deeper it lies, and stays with the ellipsoid
    that it is deepest in, for which `depths` is the uint8 scratch space.
    """
    for n in range(len(ids)):
        low, high, m, g = boxes[n, 0], boxes[n, 1], to_ball[n], to_grid
        room = (high[1] - low[1]) * (high[2] - low[2])
        values, places = np.empty((1, room), np.float32), np.empty((1, 3, room), np.float32)
        voxels, reaches = np.empty((room, 2), np.int64), np.empty(room, np.float64)
        for z in range(low[0], high[0]):
            count = 0
            for y in range(low[1], high[1]):
                for x in range(low[2], high[2]):
                    u = m[0, 0] * z + m[0, 1] * y + m[0, 2] * x + m[0, 3]
                    v = m[1, 0] * z + m[1, 1] * y + m[1, 2] * x + m[1, 3]
                    w = m[2, 0] * z + m[2, 1] * y + m[2, 2] * x + m[2, 3]
                    reach = u * u + v * v + w * w
                    if reach < OUTERMOST**2:
                        voxels[count, 0], voxels[count, 1], reaches[count] = y, x, reach
                        for k in range(3):
                            places[0, k, count] = g[k, 0] * z + g[k, 1] * y + g[k, 2] * x + g[k, 3]
                        count += 1
            _interpolate(volume, places, values, count)
            for p in range(count):
                y, x, reach = voxels[p, 0], voxels[p, 1], reaches[p]
                depth = int(255 * (1 - reach / OUTERMOST**2))
                level = levels[n, 0] + levels[n, 1] * (reach - 1)
                if depth > depths[z, y, x] and (reach < _CORE**2 or values[0, p] > level):
                    labels[z, y, x], depths[z, y, x] = ids[n], depth


@kernel
def sum_voxels(labels: np.ndarray, boxes: np.ndarray, ids: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` (n, 4) the z, y and x of each voxel of each id in its box, and their number."""
    for n in range(len(ids)):
        for z in range(boxes[n, 0, 0], boxes[n, 1, 0]):
            for y in range(boxes[n, 0, 1], boxes[n, 1, 1]):
                count = along = 0
                for x in range(boxes[n, 0, 2], boxes[n, 1, 2]):
                    own = labels[z, y, x] == ids[n]
                    count += own
                    along += own * x
                sums[n, 0] += count * z
                sums[n, 1] += count * y
                sums[n, 2] += along
                sums[n, 3] += count
