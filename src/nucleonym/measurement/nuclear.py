"""The light of each nucleus itself, apart from that of the body, its neighbours and granules."""

from typing import NamedTuple

import numpy as np

from nucleonym.measurement.glow import find_blanks, glow_between
from nucleonym.measurement.granules import granule_light
from nucleonym.measurement.probes import Probes
from nucleonym.measurement.readings import Readings

_CLEAR_GLOW = 4  # a multiple of the level that noise does not reach
_RIDGE = 0.02  # keeps a bright nucleus's own texture from passing for spill
# A nucleus is on if its level passes the sum of these multiples.
_NOISE_MULTIPLE = 4.0
_SPILL_MULTIPLE = 0.15
_GRANULE_MULTIPLE = 0.6
_FLOOR = 0.04  # a share of the most light that neighbours throw on any voxel of the nucleus


class NuclearLight(NamedTuple):
    """(n,) parts of each nucleus's mean, as in `Intensities`."""

    background: np.ndarray
    spill: np.ndarray
    granules: np.ndarray
    level: np.ndarray
    threshold: np.ndarray
    least_threshold: float
    """The threshold where there is noise and no stray light."""
    glow: float
    """How much brighter the body is than what lies outside it; 0 unless that is clear."""


def nuclear_light(
    read: Readings, probes: Probes, is_stain: bool, leftover: np.ndarray | float = 0.0
) -> NuclearLight:
    """Split the mean of each mask into its sources, and find what level stray light could give.

    `leftover` is how much bleed-through may be left in the (n,) readings.
    """
    mean, surroundings = read.mean, read.surroundings
    deviations = read.inside - mean[:, None].astype(np.float32)
    deviations[np.isnan(deviations)] = 0
    own = mean - _spill(deviations, mean - surroundings, probes)[0].mean(axis=1)
    background = np.fmax(surroundings, np.minimum(glow_between(read, own, probes), read.brightest))
    spilled, exposure = _spill(deviations, mean - background, probes)
    spill = np.where(np.isnan(mean - background), np.nan, spilled.mean(axis=1))
    blanks = find_blanks(read, mean - spill, background, probes)
    background = blanks.background
    level, least = mean - background - spill, _NOISE_MULTIPLE * blanks.noise
    granules = 0 * level
    if not is_stain:
        voxels = deviations - spilled + (mean - background)[:, None].astype(np.float32)
        granules = granule_light(voxels, level, least + leftover, read, background, probes)
    level = level - granules
    stray = _SPILL_MULTIPLE * spill + _FLOOR * exposure + _GRANULE_MULTIPLE * granules
    threshold = blanks.thresholds(level, least + stray + leftover)
    glow = blanks.glow if blanks.glow > _CLEAR_GLOW * least and not is_stain else 0.0
    return NuclearLight(background, spill, granules, level, threshold, least, glow)


def _spill(
    deviations: np.ndarray, excess: np.ndarray, probes: Probes
) -> tuple[np.ndarray, np.ndarray]:
    """Regress each mask's voxels on their exposure to the neighbours' light.

    A nucleus's own light is even, and a neighbour's rises toward that neighbour. So the slope
    tells the amount, whatever the microscope's blur. Returns the (n, k) light of neighbours in
    each voxel, and the (n,) brightest exposure.
    """
    brightness = np.nan_to_num(excess).clip(0)
    neighbours = brightness[probes.neighbours]
    light = np.einsum("njk,nj->nk", probes.exposures, neighbours.astype(np.float32))
    typical = light.mean(axis=1)
    centred = light - typical[:, None]
    variances = np.square(centred).mean(axis=1) + _RIDGE * brightness**2 + 1e-30
    slopes = ((centred * deviations).mean(axis=1) / variances).clip(
        0, brightness / (typical + 1e-30)
    )
    return light * slopes[:, None].astype(np.float32), light.max(axis=1)
