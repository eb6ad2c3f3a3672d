"""Dimming very bright nuclei to the level of the rest."""

from dataclasses import replace

import numpy as np

from nucleonym.detection.grid import resample
from nucleonym.detection.levels import Levels

_BLUR = 0.3  # radii
_LEVEL = 0.45  # the share of the contrast above which a place is dimmed
_HIGHEST = 1000  # the highest level that is kept, in multiples of the contrast


def evened(stack: np.ndarray, levels: Levels, radii: np.ndarray) -> np.ndarray:
    """Return a float32 stack from 0 to about 1, divided by its local level where that is high.

    A bright nucleus's halo is dimmed with it, which opens a seam between it and a dim neighbour.
    Cutting off or compressing each voxel alone would leave that neighbour buried.
    """
    unlimited = replace(levels, white=levels.black + _HIGHEST * levels.contrast, compressed=False)
    values = levels.scaled(unlimited.clipped(stack))
    local = resample(values, [np.arange(float(size)) for size in values.shape], _BLUR * radii)
    local /= _LEVEL
    values /= local.clip(1, out=local)
    return values
