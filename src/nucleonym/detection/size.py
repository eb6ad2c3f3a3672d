"""How large the nuclei are, judged before any has been found."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from nucleonym.compiled import in_threads
from nucleonym.detection.levels import FOREGROUND, Levels, sample_indices
from nucleonym.errors import InputError
from nucleonym.nuclei import as_voxel_size

_SAMPLED_VOXELS = 400_000
_SCALES = np.geomspace(0.5, 100, 400)
_RADIUS_PER_SCALE = 2.6
_BANDS = np.array([0.7, 1.7])  # the scales of edges and of bodies, over that of a nucleus
# Nuclei that all lie one way can look this much flatter, or longer, along one axis than the next.
_NATURAL_FLATNESS, _NATURAL_LENGTH = 1.4, 1.9
# Neither their shapes nor ordinary blur explain more than this.
_IMPOSSIBLE = 2.5


def apparent_radii(image: np.ndarray, levels: Levels) -> np.ndarray:
    """Return the (3,) radius of a typical nucleus along each axis, in voxels.

    It is set by the scale at which lines through the foreground respond most to a Mexican hat.
    """
    return _RADIUS_PER_SCALE * np.array([_peak_scale(power) for power in _spectra(image, levels)])


def edge_sharpness(image: np.ndarray, levels: Levels) -> np.ndarray:
    """Return (3,) for each axis, the power in the edges of nuclei over that in their bodies.

    Stretching an axis leaves it as it is, and blur lowers it.
    """
    spectra = _spectra(image, levels)
    edges, bodies = np.transpose([_band_powers(p, _BANDS * _peak_scale(p), 6) for p in spectra])
    return edges / bodies.clip(1e-30)


def _spectra(image: np.ndarray, levels: Levels) -> list[np.ndarray]:
    """Return the power spectrum of lines through the foreground, along each axis."""
    indices = sample_indices(image.shape)
    brightness = levels.brightness(image[np.ix_(*indices)])
    foreground = brightness >= min(FOREGROUND, brightness.max())

    def along(axis: int) -> np.ndarray:
        lines, hits = np.moveaxis(image, axis, 2), np.argwhere(foreground.any(axis=axis))
        hits = hits[:: len(hits) * lines.shape[2] // _SAMPLED_VOXELS + 1].T
        rows, columns = map(np.take, indices[:axis] + indices[axis + 1 :], hits)
        # Nearby lines share their nuclei but not their noise, which drops out of a cross spectrum.
        nearby = np.abs(rows - 1), np.abs(columns - min(2, lines.shape[1] - 1))
        return _cross_spectrum(levels.brightness(np.stack([lines[rows, columns], lines[nearby]])))

    return in_threads(along, range(3))


def rounded_radii(radii: np.ndarray, voxel_size: np.ndarray, stretch: float = 1) -> np.ndarray:
    """Return the (3,) radii, in voxels, of a ball as large as nuclei with these `radii`.

    It is a ball at this voxel size, unless the nuclei are so flat or long on one axis that its step
    must be another. They look `stretch` times longer on that axis than they are.
    """
    size, ratios = voxel_size.copy(), radii * voxel_size / np.median(radii * voxel_size)
    if ratios.min() < 1 / _NATURAL_FLATNESS:
        size[ratios.argmin()] *= stretch / ratios.min()
    elif ratios.max() > _NATURAL_LENGTH:
        size[ratios.argmax()] *= stretch / ratios.max()
    return np.cbrt(np.prod(radii * size)) / size


def implied_voxel_size(radii: np.ndarray, stated: ArrayLike | None = None) -> np.ndarray:
    """Return the voxel size, with at most one step changed, that makes these radii a ball's."""
    return np.median(radii * as_voxel_size(stated)) / radii


def check_voxel_size(radii: np.ndarray, voxel_size: np.ndarray, of_masks: bool = False) -> None:
    """Refuse a voxel size that gives nuclei of these `rounded_radii` an impossible shape.

    An image's radii allow for blur and for slices out of register. Radii `of_masks` cannot.
    """
    implied = implied_voxel_size(radii, voxel_size)
    ratios = voxel_size / implied
    if ratios.min() < 1 / _IMPOSSIBLE:
        shape = f"{1 / ratios.min():.1f} times flatter along {'zyx'[ratios.argmin()]}"
    elif ratios.max() > _IMPOSSIBLE:
        shape = f"{ratios.max():.1f} times longer along {'zyx'[ratios.argmax()]}"
    else:
        return
    verdict = (
        "Either it is wrong, or the masks are distorted, as by a blurred image. Give the true "
        "voxel size; the masks would be round at"
        if of_masks
        else "So it is almost surely wrong. Give the true voxel size; the nuclei suggest"
    )
    raise InputError(
        f"At the voxel size {_as_text(voxel_size)} (z, y, x), the nuclei are {shape} than across. "
        f"{verdict} about {_as_text(implied)}."
    )


def voxel_size_notes(radii: np.ndarray, stated: ArrayLike | None) -> tuple[str, ...]:
    """Return a note for the user if these `rounded_radii` are not a ball's at the stated size."""
    size, implied = as_voxel_size(stated), implied_voxel_size(radii, stated)
    if np.allclose(implied / size, 1):
        return ()
    if stated is None:
        return (
            "The voxel size is unknown. From the shapes of the nuclei, its proportions were taken "
            f"to be {_as_text(implied)} (z, y, x).",
        )
    return (
        f"Check the voxel size, on which volumes depend. It is given as {_as_text(size)} "
        f"(z, y, x), and the nuclei would be round at about {_as_text(implied)}.",
    )


def _as_text(voxel_size: np.ndarray) -> str:
    return " × ".join(f"{step:.3g}" for step in voxel_size)


def _cross_spectrum(pairs: np.ndarray) -> np.ndarray:
    """Return the power by frequency that (2, n, length) lines and their neighbours share."""
    # What whole slices share is flicker or the coverslip.
    pairs = pairs - pairs.mean(axis=1, keepdims=True)
    # The lines are mirrored up to a length for which the transform is quick.
    extra = fft.next_fast_len(pairs.shape[2], real=True) - pairs.shape[2]
    first, second = fft.dct(np.pad(pairs, [(0, 0)] * 2 + [(0, extra)], "symmetric"))
    return np.einsum("ik,ik->k", first, second)


def _peak_scale(power: np.ndarray) -> float:
    # Favouring small scales keeps clusters of nuclei, and the body itself, from winning.
    return float(_SCALES[(_band_powers(power, _SCALES, 2) / _SCALES**2).argmax()])


def _band_powers(power: np.ndarray, scales: np.ndarray, order: int) -> np.ndarray:
    """Return the power in a Gaussian's derivative at each scale; order 2 is the Mexican hat."""
    phase = np.outer(scales, np.linspace(0, np.pi, len(power), endpoint=False)) ** 2
    # The exponential is slow where it underflows, and in double precision.
    gains = np.exp(-phase.astype(np.float32).clip(max=80))
    return np.einsum("sk,k->s", phase**order * gains, power)
