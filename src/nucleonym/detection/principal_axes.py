"""The axes of many small ellipsoids, several times faster than LAPACK takes them one by one."""

import numpy as np

from nucleonym.compiled import bare_kernel

_MOST_SWEEPS = 8
_SQUARED_COSINE = 1e-14  # below which two rows are at right angles


def principal_axes(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the radii (n, 3), longest first, and unit axes (n, 3, 3) of ellipsoids.

    Each of the (n, 3, 3) `frames` takes a unit row vector to its ellipsoid's surface. These are
    the last two results of `np.linalg.svd`, up to signs, for frames of full rank.
    """
    rows = frames.astype(float, order="C")
    _orthogonalise(rows)
    radii = np.linalg.norm(rows, axis=2)
    return radii.astype(frames.dtype), (rows / radii[:, :, None]).astype(frames.dtype)


@bare_kernel
def _orthogonalise(frames: np.ndarray) -> None:
    """Turn pairs of rows until all are at right angles (one-sided Jacobi), the longest first."""
    for m in frames:
        for _ in range(_MOST_SWEEPS):
            settled = True
            for p, q in ((0, 1), (0, 2), (1, 2)):
                first = m[p, 0] ** 2 + m[p, 1] ** 2 + m[p, 2] ** 2
                second = m[q, 0] ** 2 + m[q, 1] ** 2 + m[q, 2] ** 2
                shared = m[p, 0] * m[q, 0] + m[p, 1] * m[q, 1] + m[p, 2] * m[q, 2]
                if first >= second and shared**2 <= _SQUARED_COSINE * first * second:
                    continue
                angle, settled = np.arctan2(2 * shared, first - second) / 2, False
                cos, sin = np.cos(angle), np.sin(angle)
                for k in range(3):
                    m[p, k], m[q, k] = cos * m[p, k] + sin * m[q, k], cos * m[q, k] - sin * m[p, k]
            if settled:
                break
