"""Clean the slices of a raw image of their margins and hot pixels."""

import numpy as np
from scipy import ndimage


def cleaned(plane: np.ndarray) -> np.ndarray:
    """Return the slice as floats, with background in place of margins, and no hot pixels."""
    values, imaged = plane.astype(np.float32), imaged_part(plane)
    if not imaged.any():
        return np.zeros_like(values)
    background = np.median(values[imaged][::3])
    values[~imaged] = background
    padded = np.pad(values, 1, mode="reflect")
    beside = np.maximum(
        np.maximum(padded[2:, 1:-1], padded[:-2, 1:-1]),
        np.maximum(padded[1:-1, 2:], padded[1:-1, :-2]),
    )
    hot = values - beside > 2 * np.abs(beside - background) + 10 * pixel_noise(values)
    return np.where(hot, beside, values)


def imaged_part(plane: np.ndarray) -> np.ndarray:
    """Return a mask without NaN, and without the margin of zeros that padding or turning leaves."""
    imaged = np.isfinite(plane)
    if plane[[0, 0, -1, -1], [0, -1, 0, -1]].all():
        return imaged
    lit = imaged & (plane != 0)
    field = np.maximum.accumulate(lit, 1) & np.maximum.accumulate(lit[:, ::-1], 1)[:, ::-1]
    # A black background is another thing: it lies between the dots too, or they fade into it.
    if field.mean() < 0.1 or lit.sum() < 0.97 * field.sum():
        return imaged
    rim = lit & ~ndimage.binary_erosion(field, border_value=1)
    sharp = rim.any() and np.median(plane[rim]) > np.median(plane[lit]) / 2
    return imaged & field if sharp else imaged


def pixel_noise(plane: np.ndarray) -> float:
    """Return the median difference between adjacent pixels, outside flat margins."""
    steps = np.abs(np.diff(plane[::3]))
    steps = steps[ndimage.maximum_filter1d(steps, 9) > 0]
    return float(np.median(steps)) if steps.size else 0.0
