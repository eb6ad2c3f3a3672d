"""How bright each nucleus is in each channel, and whether it expresses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore

# The background comes from a grid around each nucleus that reaches 2.5 of its radii each way.
_BACKGROUND_GRID = 2.5 * (np.argwhere(np.ones((8, 8, 8))) / 3.5 - 1)
# The body's own glow is sampled among this many nuclei, and checked on the dimmest of fewer.
_ENCLOSING, _NEARBY, _DIM_QUANTILE = 40, 20, 0.3
_LEAST_CONTRAST = 0.15  # of nuclei over the gaps between them, under which they are off
_LEAST_KNOWN = 0.1  # a smaller share of such places is just where bright nuclei press together
_SAMPLED_VOXELS = 128
_NEIGHBOURS = 10
_DECAY = 0.5  # radii over which a nucleus's light falls to 1/e outside its mask
_RIDGE = 0.02  # keeps a bright nucleus's own texture from passing for spill
_INDEPENDENT_VOXELS = 10  # to a nucleus; few, since noise and autofluorescence are correlated
_FEWEST_BELOW = 10
# A nucleus is on if its level passes the sum of these multiples.
_NOISE_MULTIPLE = 4.0
_SPILL_MULTIPLE = 0.2
_FLOOR = 0.05  # of the most light that neighbours throw on any of its voxels


class Intensities(NamedTuple):
    """Of n nuclei in one channel; NaN without a mask. NaN voxels were not imaged."""

    mean: np.ndarray
    """Within the mask."""
    background: np.ndarray
    """The median of the voxels nearby that lie in no mask, or the body's glow if that is more."""
    spill: np.ndarray
    """The part of the mean that is the light of neighbouring nuclei."""
    level: np.ndarray
    """The mean less the background and the spill."""
    on: np.ndarray
    """1 if the level is more than noise and the uncertainty of the spill explain, or else 0."""


def measure_intensities(
    nuclei: Nuclei,
    masks: Masks,
    channels: Sequence[np.ndarray] | np.ndarray,
    *,
    on_progress: Listener = ignore,
) -> list[Intensities]:
    """Measure the masks that have the ids of `nuclei`, in each (z, y, x) channel."""
    for image in channels:
        if image.shape != masks.shape:
            raise InputError(f"The image has the shape {image.shape}, its masks {masks.shape}.")
    masked = masks.volumes(nuclei.ids) > 0
    columns = np.full((len(channels), len(Intensities._fields), len(nuclei)), np.nan)
    if masked.any() and len(channels):
        sampling = _Sampling(nuclei.take(masked), masks)
        for number, image in enumerate(channels):
            on_progress(Progress("Measuring intensities", number / len(channels)))
            columns[number][:, masked] = sampling.measure(image)
    return [Intensities(*channel) for channel in columns]


class _Sampling:
    """The voxels that measure each nucleus, which are the same in every channel."""

    def __init__(self, nuclei: Nuclei, masks: Masks) -> None:
        sizes = masks.volumes(nuclei.ids)
        self.inside = masks.voxels(*nuclei.ids.tolist())
        self.starts = np.cumsum(sizes) - sizes
        radii = np.cbrt(sizes * nuclei.voxel_size.prod() * 3 / (4 * np.pi))

        reach = radii[:, None, None] / nuclei.voxel_size
        self.around = _voxels(nuclei.centres[:, None] + reach * _BACKGROUND_GRID, masks.shape)
        self.is_empty = masks.owners(self.around) == 0

        # Convex combinations of centres lie inside the body, even for a nucleus at its surface.
        self.places, count = nuclei.physical, min(_ENCLOSING, len(nuclei))
        nearest = KDTree(self.places).query(self.places, np.arange(1, count + 1))[1]
        weights = np.random.default_rng(0).dirichlet(np.full(count, 2 / count), _SAMPLED_VOXELS)
        self.between = _voxels(weights @ nuclei.centres[nearest], masks.shape)
        self.is_gap, self.nearby = masks.owners(self.between) == 0, nearest[:, :_NEARBY]

        shares = (np.arange(_SAMPLED_VOXELS) + 0.5) / _SAMPLED_VOXELS
        self.sampled = self.starts[:, None] + (sizes[:, None] * shares).astype(int)
        voxels = np.stack(np.unravel_index(self.inside[self.sampled], masks.shape), axis=2)
        self.neighbours, self.exposures = _exposures(nuclei, radii, voxels * nuclei.voxel_size)

    def measure(self, image: np.ndarray) -> Intensities:
        values = _at(image, self.inside)
        imaged = np.isfinite(values)
        counts = np.add.reduceat(imaged, self.starts, dtype=int)
        mean = np.add.reduceat(np.where(imaged, values, 0), self.starts, dtype=float)
        mean /= np.where(counts, counts, np.nan)
        around = np.where(self.is_empty, _at(image, self.around), np.nan)
        surroundings, brightest = _quantile(around, np.array([[0.5], [0.9]]))
        deviations = np.nan_to_num(values[self.sampled] - mean[:, None])
        own = mean - self._spill(deviations, mean - surroundings)[0]
        background = np.fmax(surroundings, self._glow(image, own, surroundings).clip(max=brightest))
        excess = mean - background
        spill, light = self._spill(deviations, excess)
        level = excess - spill
        threshold = (
            _NOISE_MULTIPLE * _noise(around, surroundings, excess)
            + _SPILL_MULTIPLE * spill
            + _FLOOR * light
        )
        on = np.where(np.isnan(level), np.nan, level > threshold)
        return Intensities(mean, background, spill, level, on)

    def _glow(self, image: np.ndarray, own: np.ndarray, surroundings: np.ndarray) -> np.ndarray:
        """The body's autofluorescence, which surroundings that reach outside the body understate.

        It is known where the dimmer nuclei are no brighter than the gaps between them. Where all
        express, the gaps are full of their light, and it is taken from the nearest such place.
        """
        gaps = _quantile(np.where(self.is_gap, _at(image, self.between), np.nan), 0.5)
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
        light = np.einsum("nkj,nj->nk", self.exposures, brightness[self.neighbours])
        centred = light - light.mean(axis=1, keepdims=True)
        variances = np.square(centred).mean(axis=1) + _RIDGE * brightness**2 + 1e-30
        slopes = ((centred * deviations).mean(axis=1) / variances).clip(0)
        return np.minimum(slopes * light.mean(axis=1), brightness), light.max(axis=1)


def _exposures(
    nuclei: Nuclei, radii: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each nucleus's (n, j) neighbours, and how near each is to its (n, k, 3) physical points."""
    ranks = np.arange(2, min(_NEIGHBOURS + 1, len(nuclei)) + 1)
    if not len(ranks):
        return np.empty((len(nuclei), 0), int), np.empty((*points.shape[:2], 0))
    neighbours = KDTree(nuclei.physical).query(nuclei.physical, ranks)[1]
    semi_axes = np.where(np.isnan(nuclei.radii), radii[:, None], nuclei.radii)
    to_ball = (nuclei.axes / semi_axes[:, :, None]).astype(np.float32)
    offsets = (points[:, None] - nuclei.physical[neighbours][:, :, None]).astype(np.float32)
    in_ball = offsets @ to_ball[neighbours].mT
    distances = np.sqrt(np.einsum("njka,njka->nkj", in_ball, in_ball))
    return neighbours, np.exp((1 - distances).clip(max=0) / _DECAY)


def _noise(around: np.ndarray, background: np.ndarray, excess: np.ndarray) -> float:
    """The standard deviation of the level of a nucleus that does not express.

    It is that of the levels below zero, or at least what the noise of single voxels gives.
    """
    steps = np.abs(np.diff(around[~(background > np.nanmedian(background))], axis=1))
    steps = steps[np.isfinite(steps)]
    of_voxels = np.quantile(steps, 0.5) / np.sqrt(_INDEPENDENT_VOXELS) if len(steps) else 0.0
    below = -excess[excess < 0]
    return float(max(of_voxels, 1.48 * np.median(below) if len(below) >= _FEWEST_BELOW else 0))


def _voxels(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The flat index of the voxel nearest to each of (..., 3) points."""
    indices = np.moveaxis(np.rint(points).astype(int), -1, 0)
    return np.ravel_multi_index(tuple(indices), shape, "clip")


def _at(image: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    flat = image.reshape(-1) if image.flags.c_contiguous else image.flat
    return flat[voxels].astype(np.float32)


def _quantile(values: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Of the finite values in each row; NaN if none. `np.nanquantile` is far slower."""
    places = share * (np.isfinite(values).sum(axis=1) - 1).clip(0)
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    low, high = (ordered[rows, way(places).astype(int)] for way in (np.floor, np.ceil))
    return low + (high - low) * (places % 1)
