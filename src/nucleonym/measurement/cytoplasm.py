"""The light of the cytoplasm around each nucleus, and whether that is where a reporter is."""

from typing import NamedTuple

import numpy as np

from nucleonym.measurement.nuclear import NuclearLight
from nucleonym.measurement.probes import Probes
from nucleonym.measurement.readings import Readings, overall, quantile, row_means

_DARKER_SIDES, _DIMMER_NEARBY = 0.2, 0.3  # quantiles of the directions and of the nearby nuclei
_REACH = 4  # Cytoplasm reaches this many times as far as the light of a nucleus.
# A cell is on if its level passes the sum of these multiples, or its own for an uneven glow.
_NOISE_MULTIPLE = 3.0
_GLOW_MULTIPLE = 0.15
_NEIGHBOUR_MULTIPLE = 0.35
_UNEVEN_MULTIPLE = 5.0  # multiples of the median level's size
# The light of a shell's brighter sides, as a share of the nucleus's, that marks a reporter as
# stopping at the nucleus's edge or as going on past it.
_STOPS, _GOES_ON = 0.55, 0.7
_MAJORITY = 6  # Glow in one tissue looks like cytoplasm, and nothing looks like many nuclei.
# A shell's median voxel against its brightest is under 0.2 beside granules, and 0.7 in cytoplasm.
_LEAST_EVEN, _EVEN = 0.35, 0.55
# The typical cell that is on must outshine the glow by this many thresholds.
_CLEARANCE, _UNEVEN_CLEARANCE = 1.75, 4.0
_BRIGHTEST_TISSUE = 3.0  # the multiple of the body's glow by which one tissue may glow more


class CytoplasmicLight(NamedTuple):
    """(n,) values of the shell around each nucleus, as in `Intensities`."""

    background: np.ndarray
    level: np.ndarray
    threshold: np.ndarray
    least_threshold: float
    """The threshold where no neighbour expresses."""


def cytoplasmic_light(read: Readings, probes: Probes) -> CytoplasmicLight:
    """Measure the light that surrounds each nucleus, above that around the dimmer ones nearby.

    A cell's own cytoplasm lies on all sides of its nucleus. That of a neighbour, or a granule,
    lies on one side. So the darker directions count.
    """
    ring = quantile(read.sectors, _DARKER_SIDES)
    usual, low = overall(ring, 0.5), overall(ring, 0.16)
    # The limit keeps a whole tissue that expresses from being its own background.
    nearby = np.minimum(quantile(ring[probes.nearest], _DIMMER_NEARBY), usual + 2 * (usual - low))
    background = np.maximum(nearby, np.minimum(usual, read.gaps))
    level = ring - background
    even = _NOISE_MULTIPLE * read.noise + _GLOW_MULTIPLE * np.fmax(usual - read.outside, 0)
    least = float(np.fmax(even, _UNEVEN_MULTIPLE * overall(np.abs(level), 0.5)))
    reaching = np.nan_to_num(level)[probes.neighbours] * probes.closeness ** (1 / _REACH)
    threshold = least + _NEIGHBOUR_MULTIPLE * reaching.max(axis=1, initial=0)
    return CytoplasmicLight(background, level, np.where(np.isnan(level), np.nan, threshold), least)


def is_cytoplasmic(
    read: Readings, outer: CytoplasmicLight, inner: NuclearLight, probes: Probes
) -> bool:
    """Return whether the light goes on past the nucleus's edge in nearly all cells that are on.

    It must also be even, which granules are not, and stand clear of the glow's brighter patches.
    """
    rim = quantile(read.sectors, 0.75)
    core = row_means(np.where(probes.is_core, read.inside, np.nan))
    shell, nucleus = rim - outer.background, np.minimum(core, read.mean) - outer.background
    goes_on = (outer.level > outer.threshold) & (shell > _GOES_ON * nucleus)
    stops = (inner.level > inner.threshold) & (shell < _STOPS * nucleus)
    if goes_on.sum() <= max(_MAJORITY * stops.sum(), 1):
        return False
    background = outer.background[goes_on]
    voxels = read.shell[goes_on].reshape(len(background), -1) - background[:, None]
    median, top = quantile(voxels, np.array([[0.5], [0.95]]))
    above_glow = outer.level[goes_on] - (overall(rim, 0.25) - background).clip(0)
    is_even = np.mean(median > _EVEN * top) > 0.5
    needed = (_CLEARANCE if is_even else _UNEVEN_CLEARANCE) * outer.least_threshold
    # These cells are one region, as the gut is.
    if goes_on[probes.neighbours[goes_on]].mean() > 1 / 3:
        needed = max(needed, _BRIGHTEST_TISSUE * inner.glow)
    return bool(overall(above_glow, 0.5) > needed and np.mean(median > _LEAST_EVEN * top) > 0.5)
