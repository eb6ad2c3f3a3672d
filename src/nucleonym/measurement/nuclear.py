"""The light of each nucleus itself, apart from that of the body, its neighbours and granules."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.measurement.granules import granule_light
from nucleonym.measurement.probes import Probes
from nucleonym.measurement.readings import Readings, overall, quantile

# The body's own glow is checked on the dimmest of this many nuclei.
_NEARBY, _DIM_QUANTILE = 20, 0.3
_LEAST_CONTRAST = 0.15  # of nuclei over the gaps between them, under which they are off
_LEAST_KNOWN = 0.1  # a smaller share of such places is just where bright nuclei press together
_RIDGE = 0.02  # keeps a bright nucleus's own texture from passing for spill
_RIM = 0.75  # the quantile of the directions that stands for a nucleus's shell
_LEAST_EDGE = 0.1  # the share of its light that a nucleus loses at its edge, if it expresses
_FEWEST_BLANKS, _LEAST_BLANK = 10, 0.3  # in number, and as a share of the nuclei
# A nucleus is on if its level passes the sum of these multiples, and the glow's unevenness.
_NOISE_MULTIPLE = 4.0
_SPILL_MULTIPLE = 0.2
_GRANULE_MULTIPLE = 0.6
_FLOOR = 0.05  # of the most light that neighbours throw on any of its voxels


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
    """As in `Channel`."""


class _Blanks(NamedTuple):
    """What the levels of nuclei that do not express say about the others'."""

    offset: np.ndarray
    """(n,) by how much the background is too high."""
    noise: float
    unevenness: np.ndarray
    """(n,) the level that patches in the glow could give."""


def nuclear_light(read: Readings, probes: Probes, is_stain: bool) -> NuclearLight:
    """Part the mean of each mask into its sources, and say what level stray light could give."""
    mean, surroundings = read.mean, read.surroundings
    deviations = read.inside - mean[:, None].astype(np.float32)
    deviations[np.isnan(deviations)] = 0
    own = mean - _spill(deviations, mean - surroundings, probes)[0].mean(axis=1)
    background = np.fmax(surroundings, np.minimum(_glow(read, own, probes), read.brightest))
    spilled, exposure = _spill(deviations, mean - background, probes)
    spill = np.where(np.isnan(mean - background), np.nan, spilled.mean(axis=1))
    rim = quantile(read.sectors, _RIM) - background
    blanks = _blanks(mean - background - spill, rim, read.noise, probes)
    background = background - blanks.offset
    level, least = mean - background - spill, _NOISE_MULTIPLE * blanks.noise
    granules = 0 * level
    if not is_stain:
        voxels = deviations - spilled + (mean - background)[:, None].astype(np.float32)
        granules = granule_light(voxels, level, least, read, background, probes)
    stray = _SPILL_MULTIPLE * spill + _FLOOR * exposure + _GRANULE_MULTIPLE * granules
    threshold = least + stray + blanks.unevenness
    return NuclearLight(background, spill, granules, level - granules, threshold, least, 0.0)


def _blanks(level: np.ndarray, rim: np.ndarray, noise: float, probes: Probes) -> _Blanks:
    """Take the nuclei that are no brighter than their `rim` as blanks for those near them."""
    is_blank = level - rim < _LEAST_EDGE * level.clip(0) + noise
    if is_blank.sum() < max(_FEWEST_BLANKS, _LEAST_BLANK * len(level)):
        return _Blanks(np.zeros(len(level)), noise, np.zeros(len(level)))
    nearby = np.where(is_blank, level, np.nan)[probes.nearest[:, :_NEARBY]]
    usual, high = np.nan_to_num(quantile(nearby, np.array([[0.5], [0.85]])))
    offset = -usual.clip(max=0)
    unevenness = np.nan_to_num(np.minimum(rim + offset + noise, 2 * (high + offset))).clip(0)
    # A quarter of normal values lie within 1 / 3.14 standard deviations of 0.
    spread = 3.14 * overall(np.abs(level + offset)[is_blank], 0.25)
    return _Blanks(offset, max(noise, spread), unevenness)


def _glow(read: Readings, own: np.ndarray, probes: Probes) -> np.ndarray:
    """The body's autofluorescence, which surroundings that reach outside the body understate.

    It is known where the dimmer nuclei are no brighter than the gaps between them. Where all
    express, the gaps are full of their light, and it is taken from the nearest such place.
    """
    dim, places = quantile(own[probes.nearest[:, :_NEARBY]], _DIM_QUANTILE), probes.nuclei.physical
    glow = np.minimum(read.gaps, dim)
    is_known = dim - read.gaps < _LEAST_CONTRAST * (dim - read.dark)
    if is_known.mean() < _LEAST_KNOWN:
        return read.surroundings
    nearest = KDTree(places[is_known]).query(places)[1]
    return np.minimum(glow, glow[is_known][nearest])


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
