"""Which points lie near each name of an atlas."""

import numpy as np

from nucleonym.compiled import kernel


def mahalanobis_neighbours(
    centres: np.ndarray, covariances: np.ndarray, points: np.ndarray, reach: float, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `width` nearest points to each centre whose squared Mahalanobis distance < `reach`.

    Returns (centres, width) rows, nearest first and padded with -1, and those distances.
    """
    order = np.argsort(points[:, 2])
    rows = np.full((len(centres), width), -1)
    distances = np.full((len(centres), width), float(reach))
    by_axis = np.ascontiguousarray(points[order].T)
    half_window = np.sqrt(reach * covariances[:, 2, 2])
    starts = np.searchsorted(by_axis[2], centres[:, 2] - half_window)
    stops = np.searchsorted(by_axis[2], centres[:, 2] + half_window)
    scratch = np.empty(len(points))
    centres, covariances = np.ascontiguousarray(centres), np.ascontiguousarray(covariances)
    _scan(centres, covariances, by_axis, order, starts, stops, scratch, rows, distances)
    return rows, distances


@kernel
def _scan(
    centres: np.ndarray,
    covariances: np.ndarray,
    points: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    scratch: np.ndarray,
    rows: np.ndarray,
    distances: np.ndarray,
) -> None:
    last = rows.shape[1] - 1
    for i in range(len(centres)):
        # The covariance as L D L', so that distances come from substitution.
        c = covariances[i]
        yz, xz = c[1, 0] / c[0, 0], c[2, 0] / c[0, 0]
        weight_z, weight_y = 1 / c[0, 0], 1 / (c[1, 1] - yz * c[1, 0])
        xy = (c[2, 1] - xz * c[1, 0]) * weight_y
        weight_x = 1 / (c[2, 2] - xz * c[2, 0] - xy * xy / weight_y)
        z, y, x = centres[i, 0], centres[i, 1], centres[i, 2]
        start, stop = starts[i], stops[i]
        zs, ys, xs = points[0, start:stop], points[1, start:stop], points[2, start:stop]
        for k in range(len(zs)):
            dz = zs[k] - z
            dy = ys[k] - y - yz * dz
            dx = xs[k] - x - xz * dz - xy * dy
            scratch[k] = weight_z * dz * dz + weight_y * dy * dy + weight_x * dx * dx
        found = 0
        for k in range(len(zs)):
            distance = scratch[k]
            if distance < distances[i, last]:
                slot = min(found, last)
                found += 1
                while slot > 0 and distances[i, slot - 1] > distance:
                    distances[i, slot], rows[i, slot] = distances[i, slot - 1], rows[i, slot - 1]
                    slot -= 1
                distances[i, slot], rows[i, slot] = distance, order[start + k]
