"""How large the nuclei are, judged before any has been found."""

import numpy as np
from scipy import fft

from nucleonym.detection.levels import Levels

_SAMPLED_VOXELS = 500_000
_SCALES = np.geomspace(0.5, 100, 400)
_RADIUS_PER_SCALE = 2.6
# Nuclei that all lie one way can look this much flatter along one axis than along the next.
_NATURAL_FLATNESS = 1.4
# Blur makes nuclei look about this much longer across the slices.
_AXIAL_STRETCH = 1.15


def apparent_radii(image: np.ndarray, levels: Levels) -> np.ndarray:
    """(3,) radius of a typical nucleus along each axis, in voxels.

    It is set by the scale at which lines along that axis respond most to a Mexican hat.
    """
    return np.array([_apparent_radius(np.moveaxis(image, a, 2), levels) for a in range(3)])


def guess_voxel_size(radii: np.ndarray) -> np.ndarray:
    """Cubes, unless nuclei are so flat along one axis that its slices must lie further apart."""
    size, flatness = np.ones(3), np.median(radii) / radii.min()
    if flatness > _NATURAL_FLATNESS:
        size[radii.argmin()] = _AXIAL_STRETCH * flatness
    return size


def _apparent_radius(lines: np.ndarray, levels: Levels) -> float:
    step = max(1, round(np.sqrt(lines.size / _SAMPLED_VOXELS)))
    # Nearby lines share their nuclei but not their noise, which drops out of the cross spectrum.
    shift = 2 if lines.shape[1] > 2 else 1
    parts = np.stack([lines[:-1:step, :-shift:step], lines[1::step, shift::step]]).astype("f4")
    parts = (parts.clip(levels.floor, levels.white) - levels.black) / levels.contrast
    # Mirrored up to a length for which the transform is quick.
    extra = fft.next_fast_len(parts.shape[3], real=True) - parts.shape[3]
    first, second = fft.dct(np.pad(parts, [(0, 0)] * 3 + [(0, extra)], "symmetric"))
    power = np.einsum("ijk,ijk->k", first, second)
    phase = np.outer(_SCALES, np.linspace(0, np.pi, len(power), endpoint=False)) ** 2
    # Favouring small scales keeps clusters of nuclei, and the body itself, from winning.
    response = (phase**2 * np.exp(-phase)) @ power / _SCALES**2
    return _RADIUS_PER_SCALE * float(_SCALES[response.argmax()])
