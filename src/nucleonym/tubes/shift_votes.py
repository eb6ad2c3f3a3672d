"""Find the shifts between two slices that many pairs of segments agree on."""

import numpy as np
from scipy import ndimage


def peak_shifts(
    shifts: np.ndarray, weights: np.ndarray, spacing: float, count: int, *, by_mass: bool = False
) -> np.ndarray:
    """Return the `count` highest peaks of the weighted histogram of complex `shifts`.

    A lattice's peaks differ less in height than binning makes them, so rank those `by_mass`.
    """
    corner = shifts.real.min() + 1j * shifts.imag.min()
    cell = max(spacing / 6, np.abs(shifts - corner).max() / 400)
    y, x = (
        (part / cell + 0.5).astype(int) for part in ((shifts - corner).real, (shifts - corner).imag)
    )
    shape = (y.max() + 1, x.max() + 1)
    votes = np.bincount(y * shape[1] + x, weights, shape[0] * shape[1]).reshape(shape)
    heights = ndimage.gaussian_filter(votes, 0.8, mode="constant", radius=1)
    y, x = np.nonzero((heights == ndimage.maximum_filter(heights, 3)) & (heights > 0))
    merits = ndimage.uniform_filter(votes, 3, mode="constant") if by_mass else heights
    best = np.argsort(-merits[y, x])[:count]
    return corner + cell * (y[best] + 1j * x[best])
