"""One layer of a perceptron, computed on the calling thread.

numpy would hand the product to BLAS, whose own threads fight ours for the cores. That can be
turned off only for the whole process, which may be napari's. The benchmarks have the figures.
"""

import numpy as np

from nucleonym.compiled import bare_kernel

# The sums of this many rows stay in the fastest cache. It is a multiple of 3.
_BLOCK = 12
_CACHE_LINE = 64  # bytes; vectors that straddle two cost a sixth more time


def weighted_sums(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """Return `inputs @ layer[:-1] + layer[-1]`, in the float type of the (n, k) `inputs`."""
    inputs, layer = np.ascontiguousarray(inputs), np.ascontiguousarray(layer, inputs.dtype)
    if inputs.shape[1] != len(layer) - 1:
        raise ValueError(f"A layer of {len(layer) - 1} inputs was given {inputs.shape[1]}.")
    # With whole triples of rows, a row's sums do not depend on its place in the batch.
    rows = np.minimum(np.arange(-(-len(inputs) // 3) * 3), len(inputs) - 1)
    sums = _aligned_array(len(rows), layer.shape[1], inputs.dtype)
    _fill_sums(inputs, rows, layer, sums)
    return sums[: len(inputs)]


def aligned_layer(layer: np.ndarray) -> np.ndarray:
    """Return a float32 copy of a layer, laid out so that `weighted_sums` is quickest."""
    copy = _aligned_array(len(layer), layer.shape[1], np.dtype(np.float32))
    copy[:] = layer
    return copy


def _aligned_array(rows: int, columns: int, dtype: np.dtype) -> np.ndarray:
    memory = np.empty(rows * columns + _CACHE_LINE, dtype)
    first = -memory.ctypes.data % _CACHE_LINE // dtype.itemsize
    return memory[first : first + rows * columns].reshape(rows, columns)


@bare_kernel
def _fill_sums(x: np.ndarray, rows: np.ndarray, layer: np.ndarray, sums: np.ndarray) -> None:
    """Fill `sums` in blocks of 3 rows and 4 inputs, which fill the vector registers."""
    count, width = x.shape[1], sums.shape[1]
    for first in range(0, len(rows), _BLOCK):
        last = min(first + _BLOCK, len(rows))
        for i in range(first, last):
            for j in range(width):
                sums[i, j] = layer[count, j]
            for k in range(count - count % 4, count):
                value = x[rows[i], k]
                for j in range(width):
                    sums[i, j] += value * layer[k, j]
        for k in range(0, count - 3, 4):
            for i in range(first, last, 3):
                a, b, c = rows[i], rows[i + 1], rows[i + 2]
                a0, a1, a2, a3 = x[a, k], x[a, k + 1], x[a, k + 2], x[a, k + 3]
                b0, b1, b2, b3 = x[b, k], x[b, k + 1], x[b, k + 2], x[b, k + 3]
                c0, c1, c2, c3 = x[c, k], x[c, k + 1], x[c, k + 2], x[c, k + 3]
                for j in range(width):
                    w0, w1, w2, w3 = layer[k, j], layer[k + 1, j], layer[k + 2, j], layer[k + 3, j]
                    sums[i, j] += a0 * w0 + a1 * w1 + a2 * w2 + a3 * w3
                    sums[i + 1, j] += b0 * w0 + b1 * w1 + b2 * w2 + b3 * w3
                    sums[i + 2, j] += c0 * w0 + c1 * w1 + c2 * w2 + c3 * w3
