"""Light that does not fill the nucleus it falls in, as that of gut granules does not."""

import numpy as np

from nucleonym.measurement.probes import OCTANTS, Probes
from nucleonym.measurement.readings import Readings, quantile, row_means

# A filled nucleus keeps this share of its level in this many darker octants.
_DARKER_OCTANTS, _DARKER_SHARE = 3, 0.8
_HOT, _CLEARLY_HOT = 3.5, 10  # multiples of the light that fills the nucleus
_VOXEL_NOISE = 3  # how far noise reaches in single voxels, in thresholds of a nucleus's level
# A multiple of the light that fills a neighbour, which its spill does not reach.
_OVER_NEIGHBOURS = 1.5
_OUTSIDE = 0.5  # the share of a granule's brightness that is found outside the mask
_FEWEST_TOUCHED, _LEAST_TOUCHED = 5, 0.3  # in number, and as a share of the nuclei with spots


def granule_light(
    voxels: np.ndarray,
    level: np.ndarray,
    least: np.ndarray | float,
    read: Readings,
    background: np.ndarray,
    probes: Probes,
) -> np.ndarray:
    """Return the (n,) part of each level that is the light of granules.

    `voxels` are (n, k) samples of the light whose mean is `level`, and `least` is the level that
    noise does not reach. A reporter fills the nucleus. A granule lights one spot, which goes on
    outside the mask. Spots that stay within their nuclei are taken to be the reporter.
    """
    bottom, median, top = quantile(voxels, np.array([[0.01], [0.5], [0.99]]))
    octants = np.sort(row_means(voxels.reshape(len(voxels), OCTANTS, -1)), axis=1)
    fill = np.minimum(median, octants[:, :_DARKER_OCTANTS].mean(axis=1) / _DARKER_SHARE).clip(0)
    top -= np.maximum(_VOXEL_NOISE * least, -bottom)  # Noise goes as far down as up.
    outside = np.fmax.reduce(read.shell.reshape(len(voxels), -1), axis=1) - background
    neighbour = np.fmax.reduce(fill[probes.neighbours], axis=1, initial=0)
    has_spot = top > _CLEARLY_HOT * fill + _OVER_NEIGHBOURS * neighbour + least
    is_touched = has_spot & (outside > _OUTSIDE * top)
    has_granules = is_touched.sum() >= max(_FEWEST_TOUCHED, _LEAST_TOUCHED * has_spot.sum())
    return has_granules * (top > _HOT * fill) * (level - fill).clip(0)
