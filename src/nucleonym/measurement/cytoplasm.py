"""The light of the cytoplasm around each nucleus, and whether that is where a reporter is."""

from typing import NamedTuple

import numpy as np

from nucleonym.measurement.nuclear import NuclearLight
from nucleonym.measurement.probes import Probes
from nucleonym.measurement.readings import Readings, overall, quantile

_DARKER = 0.3  # the quantile of the directions, and of the nearby nuclei, that stands for them
# A cell is on if its level passes the sum of these multiples.
_NOISE_MULTIPLE = 4.0
_GLOW_MULTIPLE = 0.5
_NEIGHBOUR_MULTIPLE = 0.3
_NUCLEAR_RIM = 0.7  # the most of a nucleus's own light that blur carries into its shell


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
    ring = quantile(read.sectors, _DARKER)
    usual, low = overall(ring, 0.5), overall(ring, 0.16)
    background = np.minimum(quantile(ring[probes.nearest], _DARKER), usual + 2 * (usual - low))
    background = np.maximum(background, np.minimum(usual, read.gaps))
    level = ring - background
    least = _NOISE_MULTIPLE * read.noise + _GLOW_MULTIPLE * max(usual - read.dark, 0)
    brightest_neighbour = np.nan_to_num(level)[probes.neighbours].max(axis=1, initial=0)
    threshold = np.where(np.isnan(level), np.nan, least + _NEIGHBOUR_MULTIPLE * brightest_neighbour)
    return CytoplasmicLight(background, level, threshold, least)


def is_cytoplasmic(read: Readings, outer: CytoplasmicLight, inner: NuclearLight) -> bool:
    """Return whether the light goes on past the nucleus's edge in most of the cells that are on."""
    shell = quantile(read.sectors, 0.5) - outer.background
    goes_on = shell > _NUCLEAR_RIM * (read.mean - outer.background)
    in_cytoplasm = np.count_nonzero((outer.level > outer.threshold) & goes_on)
    in_nucleus = np.count_nonzero((inner.level > inner.threshold) & ~goes_on)
    return int(in_cytoplasm) > max(int(in_nucleus), 1)
