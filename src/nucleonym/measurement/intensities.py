"""How bright each nucleus is in each channel, and whether it expresses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.masks import Masks
from nucleonym.measurement.photometry import Photometer, Readings, rows_of
from nucleonym.measurement.saturation import ceiling
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore

# The body's own glow is checked on the dimmest of this many nuclei.
_NEARBY, _DIM_QUANTILE = 20, 0.3
_LEAST_CONTRAST = 0.15  # of nuclei over the gaps between them, under which they are off
_LEAST_KNOWN = 0.1  # a smaller share of such places is just where bright nuclei press together
_RIDGE = 0.02  # keeps a bright nucleus's own texture from passing for spill
_INDEPENDENT_VOXELS = 10  # to a nucleus; few, since noise and autofluorescence are correlated
_FEWEST_BELOW = 10
# A nucleus is on if its level passes the sum of these multiples.
_NOISE_MULTIPLE = 4.0
_SPILL_MULTIPLE = 0.2
_FLOOR = 0.05  # of the most light that neighbours throw on any of its voxels


class Intensities(NamedTuple):
    """(n,) values of each nucleus in one channel; NaN for a nucleus without a mask."""

    mean: np.ndarray
    """Within the mask."""
    background: np.ndarray
    """The median of the voxels nearby that lie in no mask, or the body's glow if that is more."""
    spill: np.ndarray
    """The part of the mean that is the light of neighbouring nuclei."""
    level: np.ndarray
    """`nuclear` or `cytoplasm`, whichever is the channel's compartment."""
    on: np.ndarray
    """1 if the cell expresses, or else 0: as the user says, or else as `threshold` does."""
    threshold: np.ndarray
    """The level that noise and the uncertainty of stray light could give this nucleus."""
    marked: np.ndarray
    """1 or 0 where the user has marked the cell as on or off, and NaN elsewhere."""
    bleed: np.ndarray
    """The part of the mean that is the stain's light; 0 without bleed-through."""
    granules: np.ndarray
    """The part of the mean that is the light of things that do not fill the nucleus."""
    nuclear: np.ndarray
    """The mean less the background, the spill, the bleed and the granules."""
    cytoplasm: np.ndarray
    """The light that surrounds the nucleus on all sides, less the background and the bleed."""
    depth_corrected: np.ndarray
    """The level as it would be at the animal's middle depth, going by how the stain fades."""
    saturated: np.ndarray
    """The share of the compartment's voxels that are at the detector's ceiling."""

    def called(self, given_threshold: float | None) -> "Intensities":
        """Return these values with `on` made anew from the marks and the threshold that counts."""
        threshold = self.threshold if given_threshold is None else given_threshold
        # Earlier releases stored their calls without the thresholds.
        is_known = np.isfinite(self.level + threshold)
        automatic = np.where(is_known, self.level > threshold, self.on)
        return self._replace(on=np.where(np.isnan(self.marked), automatic, self.marked))


def measure_intensities(
    nuclei: Nuclei,
    masks: Masks,
    channels: Sequence[np.ndarray] | np.ndarray | Photometer,
    *,
    on_progress: Listener = ignore,
) -> list[Intensities]:
    """Measure the masks that have the ids of `nuclei`, in each (z, y, x) channel."""
    meter = channels if isinstance(channels, Photometer) else Photometer(channels)
    masked = np.isin(nuclei.ids, list(masks.runs))
    columns = np.full((len(meter.channels), len(Intensities._fields), len(nuclei)), np.nan)
    if masked.any() and len(columns):
        nuclei = nuclei.take(masked)
        estimator = _Estimator(nuclei, meter.read(nuclei, masks, on_progress))
        for number, column in enumerate(columns):
            column[:, masked] = estimator.intensities(number)
    return [Intensities(*channel) for channel in columns]


class _Estimator:
    """From the readings of all nuclei to the intensities of each."""

    def __init__(self, nuclei: Nuclei, readings: Readings) -> None:
        self.places, self.readings = nuclei.physical, readings
        self.nearby = rows_of(readings.nearest[:, :_NEARBY], nuclei.ids)
        self.neighbours = self.nearby[:, 1 : 1 + readings.exposures.shape[2]]

    def intensities(self, channel: int) -> Intensities:
        read = self.readings
        mean, around = read.means[:, channel], read.around[:, channel]
        surroundings, brightest = _quantile(around, np.array([[0.5], [0.9]]))
        deviations = np.nan_to_num(read.sampled[:, channel] - mean[:, None])
        own = mean - self._spill(deviations, mean - surroundings)[0]
        glow = self._glow(read.between[:, channel], own, surroundings)
        background = np.fmax(surroundings, glow.clip(max=brightest))
        excess = mean - background
        spill, light = self._spill(deviations, excess)
        level = excess - spill
        threshold = (
            _NOISE_MULTIPLE * _noise(around, surroundings, excess)
            + _SPILL_MULTIPLE * spill
            + _FLOOR * light
        )
        on = np.where(np.isnan(level), np.nan, level > threshold)
        none, cytoplasm = 0 * level, surroundings - np.nanmedian(surroundings)
        inside = read.sampled[:, channel]
        saturated = (inside >= ceiling(inside)).mean(axis=1) + none
        calls = level, on, threshold, level * np.nan
        return Intensities(
            mean, background, spill, *calls, none, none, level, cytoplasm, level, saturated
        )

    def _glow(self, between: np.ndarray, own: np.ndarray, surroundings: np.ndarray) -> np.ndarray:
        """The body's autofluorescence, which surroundings that reach outside the body understate.

        It is known where the dimmer nuclei are no brighter than the gaps between them. Where all
        express, the gaps are full of their light, and it is taken from the nearest such place.
        """
        gaps = _quantile(between, 0.5)
        dim = _quantile(own[self.nearby], _DIM_QUANTILE)
        darkest = _quantile(surroundings[None], 0.05)
        glow, is_known = np.minimum(gaps, dim), dim - gaps < _LEAST_CONTRAST * (dim - darkest)
        if is_known.mean() < _LEAST_KNOWN:
            return surroundings
        nearest = KDTree(self.places[is_known]).query(self.places)[1]
        return np.minimum(glow, glow[is_known][nearest])

    def _spill(self, deviations: np.ndarray, excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Regress each mask's voxels on their exposure to the neighbours' light.

        A nucleus's own light is even, and a neighbour's rises toward that neighbour. So the slope
        tells the amount, whatever the microscope's blur. Also returns the brightest exposure.
        """
        brightness = np.nan_to_num(excess).clip(0)
        light = np.einsum("nkj,nj->nk", self.readings.exposures, brightness[self.neighbours])
        centred = light - light.mean(axis=1, keepdims=True)
        variances = np.square(centred).mean(axis=1) + _RIDGE * brightness**2 + 1e-30
        slopes = ((centred * deviations).mean(axis=1) / variances).clip(0)
        return np.minimum(slopes * light.mean(axis=1), brightness), light.max(axis=1)


def _noise(around: np.ndarray, background: np.ndarray, excess: np.ndarray) -> float:
    """The standard deviation of the level of a nucleus that does not express.

    It is that of the levels below zero, or at least what the noise of single voxels gives.
    """
    steps = np.abs(np.diff(around[~(background > np.nanmedian(background))], axis=1))
    steps = steps[np.isfinite(steps)]
    of_voxels = np.quantile(steps, 0.5) / np.sqrt(_INDEPENDENT_VOXELS) if len(steps) else 0.0
    below = -excess[excess < 0]
    return float(max(of_voxels, 1.48 * np.median(below) if len(below) >= _FEWEST_BELOW else 0))


def _quantile(values: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Of the finite values in each row; NaN if none. `np.nanquantile` is far slower."""
    places = share * (np.isfinite(values).sum(axis=1) - 1).clip(0)
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    low, high = (ordered[rows, way(places).astype(int)] for way in (np.floor, np.ceil))
    return low + (high - low) * (places % 1)
