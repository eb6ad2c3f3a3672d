"""Reading the working grid between its voxels."""

import numpy as np

from nucleonym.compiled import kernel

OUTERMOST = 1.3
"""How far a mask may reach, as a multiple of the way to its ellipsoid's surface."""
_CORE = 0.75


def read_points(volume: np.ndarray, ellipsoids: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n, p) the image at float32 `points` (p, 3), given in each ellipsoid's own frame."""
    places = ellipsoids[:, 1:].swapaxes(1, 2) @ points.T
    places += ellipsoids[:, 0, :, None]
    values = np.empty((len(ellipsoids), len(points)), np.float32)
    _interpolate(volume, places, values)
    return values


@kernel
def _interpolate(volume: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    """Trilinear, from `places` (n, 3, p), which are overwritten. The border repeats outward."""
    flat = volume.reshape(-1)
    one, row = np.uint64(1), np.uint64(volume.shape[2])
    plane = row * np.uint64(volume.shape[1])
    corners = np.empty(places.shape[2], np.uint32)
    for n in range(len(places)):
        for p in range(len(corners)):
            corners[p] = 0
        for axis in range(3):
            size = np.int32(volume.shape[axis])
            for p in range(len(corners)):
                at = min(max(places[n, axis, p], np.float32(0)), np.float32(size - 1))
                below = min(np.int32(at), np.int32(size - 2))
                places[n, axis, p] = at - np.float32(below)
                corners[p] = corners[p] * size + below
        for p in range(len(corners)):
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
        low, high = boxes[n, 0], boxes[n, 1]
        count = (high[1] - low[1]) * (high[2] - low[2])
        values = np.empty((1, count), np.float32)
        places = np.empty((1, 3, count), np.float32)
        for z in range(low[0], high[0]):
            for axis in range(3):
                p, m = 0, to_grid[axis]
                for y in range(low[1], high[1]):
                    for x in range(low[2], high[2]):
                        places[0, axis, p] = m[0] * z + m[1] * y + m[2] * x + m[3]
                        p += 1
            _interpolate(volume, places, values)
            p, m = -1, to_ball[n]
            for y in range(low[1], high[1]):
                for x in range(low[2], high[2]):
                    p += 1
                    reach = 0.0
                    for k in range(3):
                        reach += (m[k, 0] * z + m[k, 1] * y + m[k, 2] * x + m[k, 3]) ** 2
                    depth = int(255 * (1 - reach / OUTERMOST**2))
                    level = levels[n, 0] + levels[n, 1] * (reach - 1)
                    if depth > depths[z, y, x] and (reach < _CORE**2 or values[0, p] > level):
                        labels[z, y, x], depths[z, y, x] = ids[n], depth
