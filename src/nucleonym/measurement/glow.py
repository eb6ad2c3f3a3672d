"""The body's own glow, as the nuclei that do not express show it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.measurement.probes import Probes
from nucleonym.measurement.readings import Readings, overall, quantile

_NEARBY, _DIM_QUANTILE = 20, 0.3  # The glow is checked on the dimmer of the nearest nuclei.
_LEAST_CONTRAST = 0.15  # the contrast of nuclei over the gaps between them below which they are off
_LEAST_KNOWN = 0.1  # a smaller share of such places is just where bright nuclei press together
_FEWEST_BLANKS, _LEAST_BLANK = 10, 0.2  # in number, and as a share of the nuclei
_BLANK_EDGE = 0.2  # the most of its level that a blank loses at its edge
_CLEAR_EDGE = 0.3  # the most of its light that a glow loses at a nucleus's edge
_NOISE_MULTIPLE = 2.0
_GLOW_ERROR = 0.1  # as a share of the glow
_FEWEST_MISLED, _LEAST_MISLED = 3, 0.05  # in number, and as a share of the nuclei that seem on


def glow_between(read: Readings, own: np.ndarray, probes: Probes) -> np.ndarray:
    """Return the (n,) autofluorescence, which surroundings that reach outside the body understate.

    `own` are the nuclei's means less their spill. The glow is known where the dimmer nuclei are no
    brighter than the gaps between them. Where all express, the gaps are full of their light, and
    it is taken from the nearest such place.
    """
    dim, places = quantile(own[probes.nearest[:, :_NEARBY]], _DIM_QUANTILE), probes.nuclei.physical
    glow = np.minimum(read.gaps, dim)
    is_known = dim - read.gaps < _LEAST_CONTRAST * (dim - read.dark)
    if is_known.mean() < _LEAST_KNOWN:
        return read.surroundings
    nearest = KDTree(places[is_known]).query(places)[1]
    return np.minimum(glow, glow[is_known][nearest])


class Blanks(NamedTuple):
    """The glow at all (n,) nuclei, as shown by the blanks: those no brighter than their shells.

    A nuclear reporter stops at the nucleus's edge, and a glow does not.
    """

    background: np.ndarray
    """(n,) the background, lowered where the blanks are darker than their surroundings."""
    noise: float
    """The standard deviation of a blank's level."""
    glow: float
    """How much brighter the blanks' background is than what lies outside the body."""
    likely: np.ndarray
    """The level that the glow nearby would give a nucleus."""
    possible: np.ndarray
    """The highest level that the glow nearby could give a nucleus."""

    def thresholds(self, level: np.ndarray, plain: np.ndarray) -> np.ndarray:
        """Return the `plain` thresholds, raised above the glow if that makes many nuclei pass."""
        passes = level > plain
        misled = np.count_nonzero(passes & (level < self.likely))
        if misled < max(_FEWEST_MISLED, _LEAST_MISLED * passes.sum()):
            return plain
        return np.where(self.possible > plain, self.possible, plain)


def find_blanks(read: Readings, own: np.ndarray, background: np.ndarray, probes: Probes) -> Blanks:
    """Find the blanks among nuclei whose (n,) means less their spill are `own`."""
    # Blur along z lights a few sides of a nucleus that expresses, but not the typical one.
    typical_rim, rim, brightest_rim = quantile(read.sectors, np.array([[0.5], [0.75], [0.9]]))
    level = own - background
    is_blank = own - typical_rim < _BLANK_EDGE * level.clip(0) + read.noise
    if is_blank.sum() < max(_FEWEST_BLANKS, _LEAST_BLANK * len(own)):
        return Blanks(background, read.noise, 0.0, 0 * level, 0 * level)

    def nearby(values: np.ndarray, *shares: float) -> np.ndarray:
        of_blanks = np.where(is_blank, values, np.nan)
        found = quantile(of_blanks[probes.nearest[:, :_NEARBY]], np.array(shares)[:, None])
        return np.where(np.isnan(found), overall(of_blanks, 0.5), found)

    glow = overall(background[is_blank], 0.5) - read.outside
    background = background + nearby(level, 0.5)[0].clip(max=0)
    level = own - background
    # A quarter of normal values lie within 1 / 3.14 standard deviations of 0.
    noise = max(read.noise, 3.14 * overall(np.abs(level[is_blank]), 0.25))
    upper, plateau = nearby(own, 0.7, 0.85)
    likely = np.fmin(rim + _BLANK_EDGE * level, upper)
    peak = plateau + 2 * (plateau - upper) + _GLOW_ERROR * (plateau - read.outside)
    possible = np.fmin(brightest_rim + _CLEAR_EDGE * (own - read.outside), peak).clip(plateau)
    margin = _NOISE_MULTIPLE * noise - background
    return Blanks(background, noise, glow, likely + margin, possible + margin)
