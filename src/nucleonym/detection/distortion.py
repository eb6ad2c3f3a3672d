"""Why nuclei may look flat or long even at the right voxel size: blur, or shifted slices."""

import numpy as np
from scipy import fft, ndimage

from nucleonym.detection.levels import Levels, symmetric_sample
from nucleonym.detection.size import apparent_radii, edge_sharpness

# Edges along an axis are soft if they have under this share of the others' sharpness.
_SOFT = 0.6
# No blur that leaves nuclei to be found makes them look more times longer than this.
_LONGEST_BLUR = 6
# The radius of a point in slices, and how many times longer that may make a small nucleus look.
_POINT, _LONGEST_IN_SLICES = 2, 3
_CROP = 24  # radii each way from the middle of the tissue
# The least shift that distorts nuclei, and how closely two halves must agree on it, are in radii.
_LEAST_SHIFT, _AGREEMENT = 0.15, 0.4
_DETAIL = 1.5  # pixels
_FAINTEST_SLICE = 0.1  # a share of the brightest slice's sum of squares


def within_slice_blur(seen: float, expected: float) -> bool:
    """Return whether thick slices explain a radius along z that is `seen`, both in slices.

    Slices are taken about as far apart as the microscope blurs, so even a point spans several.
    """
    return seen**2 - expected**2 < _POINT**2 and seen < _LONGEST_IN_SLICES * expected


def may_be_blur(stack: np.ndarray, levels: Levels, axis: int, stretch: float) -> bool:
    """Return whether blur can be why nuclei look `stretch` times longer along this axis.

    Sharp edges rule it out. Soft ones do not prove it, since most microscopes blur a little.
    """
    if stretch > _LONGEST_BLUR:
        return False
    sharpness = edge_sharpness(stack, levels)
    return bool(sharpness[axis] < _SOFT * np.delete(sharpness, axis).min())


def radii_in_register(
    stack: np.ndarray, levels: Levels, radius: float
) -> tuple[np.ndarray, float] | None:
    """Return the `apparent_radii` once slices are aligned, and the usual shift in pixels.

    It is None if the slices are in register. `radius` is roughly a nucleus's, in pixels. Chance
    likenesses between distant slices do not count, since both halves of a slice must agree.
    """
    crop = levels.brightness(_middle(stack, levels, round(_CROP * radius)))
    energies = np.square(crop).sum(axis=(1, 2))
    shown = np.flatnonzero(energies > _FAINTEST_SLICE * energies.max())
    if len(shown) < 3:
        return None
    axis = 1 + int(crop.shape[2] >= crop.shape[1])
    halves = np.array_split(crop[shown[0] : shown[-1] + 1], 2, axis=axis)
    first, second = map(_steps, halves)
    if np.median(np.linalg.norm(first - second, axis=1)) > _AGREEMENT * radius:
        return None
    steps = _steps(np.concatenate(halves, axis=axis))
    steps -= np.median(steps, axis=0)  # a steady drift is a body that lies aslant
    usual = float(np.median(np.linalg.norm(steps, axis=1)))
    if usual < _LEAST_SHIFT * radius:
        return None
    for z, shift in enumerate(steps.cumsum(axis=0), shown[0] + 1):
        crop[z] = ndimage.shift(crop[z], shift, order=1)
    return apparent_radii(crop[shown[0] : shown[-1] + 1], Levels(0, 1)), usual


def _middle(stack: np.ndarray, levels: Levels, reach: int) -> np.ndarray:
    """Return all slices within `reach` pixels of the median of the brightness, along x then y."""
    for axis in (2, 1):
        profile = (levels.brightness(symmetric_sample(stack)) ** 2).sum(axis=(0, 3 - axis))
        share = np.searchsorted(profile.cumsum(), profile.sum() / 2) / len(profile)
        middle = round(share * stack.shape[axis])
        stack = stack[(slice(None),) * axis + (slice(max(middle - reach, 0), middle + reach),)]
    return stack


def _steps(slices: np.ndarray) -> np.ndarray:
    """Return (n - 1, 2) the shift in y and x that lays each slice on the one before it."""
    # The Laplacian matches nuclei, and not the outline of the body.
    spectra = fft.rfft2(ndimage.gaussian_laplace(slices, _DETAIL, axes=(1, 2)))
    likeness = fft.irfft2(spectra[:-1] * spectra[1:].conj(), slices.shape[1:])
    shape = np.array(slices.shape[1:])
    peaks = np.column_stack(np.unravel_index(likeness.reshape(len(likeness), -1).argmax(1), shape))
    return ((peaks + shape // 2) % shape - shape // 2).astype(float)
