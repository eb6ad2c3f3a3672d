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
# Nuclei that all lie one way can look this much flatter, or longer, along one axis than the next.
_NATURAL_FLATNESS, _NATURAL_LENGTH = 1.4, 1.9
# Neither their shapes nor blur explain more than this.
_IMPOSSIBLE = 2.5


def apparent_radii(image: np.ndarray, levels: Levels) -> np.ndarray:
    """(3,) radius of a typical nucleus along each axis, in voxels.

    It is set by the scale at which lines through the foreground respond most to a Mexican hat.
    """
    indices = sample_indices(image.shape)
    brightness = levels.brightness(image[np.ix_(*indices)])
    foreground = brightness >= min(FOREGROUND, brightness.max())

    def radius_along(axis: int) -> float:
        lines, hits = np.moveaxis(image, axis, 2), np.argwhere(foreground.any(axis=axis))
        hits = hits[:: len(hits) * lines.shape[2] // _SAMPLED_VOXELS + 1].T
        rows, columns = map(np.take, indices[:axis] + indices[axis + 1 :], hits)
        # Nearby lines share their nuclei but not their noise, which drops out of a cross spectrum.
        nearby = np.abs(rows - 1), np.abs(columns - min(2, lines.shape[1] - 1))
        return _peak_radius(levels.brightness(np.stack([lines[rows, columns], lines[nearby]])))

    return np.array(in_threads(radius_along, range(3)))


def rounded_radii(radii: np.ndarray, voxel_size: np.ndarray, stretch: float = 1) -> np.ndarray:
    """(3,) in voxels, of a ball as large as nuclei with these `radii`.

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
    """The voxel size, with at most one step changed, at which `rounded_radii` are a ball's."""
    return np.median(radii * as_voxel_size(stated)) / radii


def check_voxel_size(radii: np.ndarray, voxel_size: np.ndarray) -> None:
    """Refuse a voxel size that gives nuclei of these `rounded_radii` an impossible shape."""
    implied = implied_voxel_size(radii, voxel_size)
    ratios = voxel_size / implied
    if ratios.min() < 1 / _IMPOSSIBLE:
        shape = f"{1 / ratios.min():.1f} times flatter along {'zyx'[ratios.argmin()]}"
    elif ratios.max() > _IMPOSSIBLE:
        shape = f"{ratios.max():.1f} times longer along {'zyx'[ratios.argmax()]}"
    else:
        return
    raise InputError(
        f"At the voxel size {_as_text(voxel_size)} (z, y, x), the nuclei are {shape} than across, "
        f"so it is almost surely wrong. Give the true voxel size; the nuclei suggest about "
        f"{_as_text(implied)}."
    )


def voxel_size_notes(radii: np.ndarray, stated: ArrayLike | None) -> tuple[str, ...]:
    """What to say if these `rounded_radii` are not a ball's at the stated size."""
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
        f"(z, y, x), and the shapes of the nuclei suggest about {_as_text(implied)}.",
    )


def _as_text(voxel_size: np.ndarray) -> str:
    return " × ".join(f"{step:.3g}" for step in voxel_size)


def _peak_radius(pairs: np.ndarray) -> float:
    """From (2, n, length) lines and their neighbours."""
    # What whole slices share is flicker or the coverslip.
    pairs = pairs - pairs.mean(axis=1, keepdims=True)
    # Mirrored up to a length for which the transform is quick.
    extra = fft.next_fast_len(pairs.shape[2], real=True) - pairs.shape[2]
    first, second = fft.dct(np.pad(pairs, [(0, 0)] * 2 + [(0, extra)], "symmetric"))
    power = np.einsum("ik,ik->k", first, second)
    phase = np.outer(_SCALES, np.linspace(0, np.pi, len(power), endpoint=False)) ** 2
    # Favouring small scales keeps clusters of nuclei, and the body itself, from winning.
    response = np.einsum("sk,k->s", phase**2 * np.exp(-phase), power) / _SCALES**2
    return _RADIUS_PER_SCALE * float(_SCALES[response.argmax()])
