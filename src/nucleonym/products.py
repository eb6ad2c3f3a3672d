"""Matrix products that stay on the calling thread.

BLAS spreads these over threads of its own, which then spin on the cores that ours need, and stall
on a busy machine. It can be told not to only for the whole process, which may be napari's.
"""

import numpy as np

from nucleonym.compiled import bare_kernel


def dot_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`, in the float type of `left`."""
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right, left.dtype)
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"Rows of {left.shape[1]} and {right.shape[1]} have no dot product.")
    products = np.empty((len(left), len(right)), left.dtype)
    _multiply(left, right, left.dtype.type(0), products)
    return products


@bare_kernel
def _multiply(left: np.ndarray, right: np.ndarray, zero: float, out: np.ndarray) -> None:
    """In tiles of 3 × 4, whose sums fill the vector registers. At an edge, the last row repeats."""
    bottom, end = len(left) - 1, len(right) - 1
    for j0 in range(0, len(right), 4):
        j1, j2, j3 = min(j0 + 1, end), min(j0 + 2, end), min(j0 + 3, end)
        for i0 in range(0, len(left), 3):
            i1, i2 = min(i0 + 1, bottom), min(i0 + 2, bottom)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = zero
            for k in range(left.shape[1]):
                a, b, c = left[i0, k], left[i1, k], left[i2, k]
                r0, r1, r2, r3 = right[j0, k], right[j1, k], right[j2, k], right[j3, k]
                a0, a1, a2, a3 = a0 + a * r0, a1 + a * r1, a2 + a * r2, a3 + a * r3
                b0, b1, b2, b3 = b0 + b * r0, b1 + b * r1, b2 + b * r2, b3 + b * r3
                c0, c1, c2, c3 = c0 + c * r0, c1 + c * r1, c2 + c * r2, c3 + c * r3
            out[i0, j0], out[i0, j1], out[i0, j2], out[i0, j3] = a0, a1, a2, a3
            out[i1, j0], out[i1, j1], out[i1, j2], out[i1, j3] = b0, b1, b2, b3
            out[i2, j0], out[i2, j1], out[i2, j2], out[i2, j3] = c0, c1, c2, c3
