"""Finding the shifts between the slices of a stack whose specimen moved while it was scanned.

Neighbouring slices cut the same nuclei, so their cross-correlation peaks at the shift between them.
A shift counts only if one half of the tissue shows it and it also aligns the other half.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import fft, ndimage

from nucleonym.detection.patches import Patches, frequencies, tapered
from nucleonym.slice_shifts import SliceShifts, image_in_register
from nucleonym.specimen import Specimen

_FEWEST_SLICES, _FEWEST_PIXELS = 6, 32
# The longest step between slices and the width of the filter are in radii.
_REACH, _DETAIL = 4, 0.3
# The first look takes few tiles, since most stacks need no second.
_FIRST_TILES, _MOST_TILES = 4, 48
# Registering must raise the correlation of all slices by this share, or of two by this much.
_LEAST_GAIN, _JUMP = 0.05, 0.3
_FAINTEST_SLICE = 0.0003  # a share of the fullest slice's sum of squares
_UNRELATED = 0.15  # a correlation that tells nothing of a step
# Tilted nuclei step sideways from slice to slice, by at most this many radii over their own depth.
_STEEPEST_SHAPE = 0.5
_MOST_HARMED = 0.15  # the share of the tissue that may have been in better register before


def register(specimen: Specimen) -> tuple[Specimen, SliceShifts | None]:
    """Return a specimen whose nuclei are yet to be found with its slices aligned, and the shifts.

    Any other specimen, and one whose slices are in register, is returned as it is with None.
    """
    if specimen.image is None or specimen.masks is not None or specimen.nuclei is not None:
        return specimen, None
    if (shifts := find_slice_shifts(specimen.image)) is None:
        return specimen, None
    hypotheses, midline = specimen.hypotheses, specimen.midline
    registered = specimen.replace(
        channels=tuple(image_in_register(channel, shifts) for channel in specimen.channels),
        hypotheses=None if hypotheses is None else shifts.nuclei_in_register(hypotheses),
        midline=None if midline is None else shifts.points_in_register(midline),
        notes=(*specimen.notes, shifts.note),
    )
    return registered, shifts


def find_slice_shifts(image: np.ndarray) -> SliceShifts | None:
    """Return the shifts of a (z, y, x) image's slices, or None if they need or allow none.

    Each slice moves as a whole, so a field whose animals move in different ways is left as it is.
    """
    if len(image) < _FEWEST_SLICES or min(image.shape[1:]) < _FEWEST_PIXELS:
        return None
    patches = Patches.of(image)
    if not _Tiles.cut(image, patches, _FIRST_TILES).are_out_of_register:
        return None
    tiles = _Tiles.cut(image, patches, _MOST_TILES)
    if not tiles.are_out_of_register or tiles.share_harmed > _MOST_HARMED:
        return None
    # The edges of tiles make long steps look short, so what is left of them is measured again.
    rough = tiles.shifts(tiles.steps)
    aligned = image_in_register(image, rough)
    tiles = _Tiles.cut(aligned, Patches.of(aligned, patches.radius), _MOST_TILES)
    steps = tiles.steps + np.diff(rough.offsets, axis=0) / tiles.binning
    shifts = tiles.shifts(steps - tiles.slope_by_shape(steps))
    return shifts if np.any(shifts.offsets) else None


@dataclass(frozen=True, eq=False)
class _Tiles:
    """Parts of the tissue through all slices, binned and filtered so that nuclei stand out."""

    spectra: np.ndarray
    """(tiles, slices, rows, columns) the real Fourier transform of each slice."""
    shape: tuple[int, ...]
    """The shape of one slice of a tile, in binned pixels."""
    binning: int
    radius: float
    """The radius of a nucleus, in binned pixels."""

    @classmethod
    def cut(cls, image: np.ndarray, patches: Patches, most: int) -> _Tiles:
        voxels, radius = tapered(patches.cut(image, most)), patches.radius / patches.binning
        shape = tuple(fft.next_fast_len(size, real=True) for size in voxels.shape[2:])
        # The Laplacian matches nuclei, and not the outline of the body.
        squared = (frequencies(shape) * _DETAIL * radius) ** 2
        spectra = fft.rfft2(voxels, shape) * (squared * np.exp(-squared / 2)).astype(np.float32)
        return cls(spectra, shape, patches.binning, radius)

    @property
    def are_out_of_register(self) -> bool:
        """Whether the slices jitter, jump or drift, as both halves of the tiles must show."""
        halves = [self._correlations(slice(first, None, 2)) for first in (0, 1)]
        likeness = np.min([half.max(axis=(1, 2)) for half in halves], axis=0)
        weights = self._weights * (likeness > _UNRELATED)
        if not weights.any():
            return False
        weights, shown = weights / weights.sum(), [_peaks(half) for half in halves]
        around = partial(ndimage.uniform_filter1d, size=round(2 * self.depth) + 3, axis=0)
        steady = [around(s * weights[:, None]) / around(weights[:, None]).clip(1e-9) for s in shown]
        aligned, before = np.empty((2, 2, len(weights)))
        for own, other in [(0, 1), (1, 0)]:
            aligned[own] = _read(halves[own], shown[other])
            harmless = self._by_shape(steady[other]), 0 * steady[other]
            before[own] = np.maximum(*(_read(halves[own], steps) for steps in harmless))
        gains = aligned - before
        jitters = (gains @ weights).sum() > _LEAST_GAIN * np.abs(aligned @ weights).sum()
        jumps = (gains[:, weights > 0] > _JUMP).all(axis=0).any()
        drifts = weights @ (steady[0] * steady[1]).sum(axis=1) > self._steepest_shape**2
        return bool(jitters or jumps or drifts)

    @property
    def share_harmed(self) -> float:
        """The share of the tiles whose slices are clearly more alike without the longer steps."""
        own = [self._correlations(slice(n, n + 1)) for n in range(len(self.spectra))]
        weights = self._weights * np.square(self.steps).sum(axis=1)
        weights /= weights.sum() or 1
        before, after = (
            np.array([_read(each, steps) @ weights for each in own])
            for steps in (0 * self.steps, self.steps)
        )
        has_tissue = np.maximum(before, after) > _UNRELATED
        is_harmed = has_tissue & (before > (1 + 2 * _LEAST_GAIN) * after)
        return float(is_harmed.sum() / max(has_tissue.sum(), 1))

    def shifts(self, steps: np.ndarray) -> SliceShifts:
        """Return the shifts that undo (slices - 1, 2) steps and keep the tissue's mean place."""
        places = np.vstack([[0, 0], steps.cumsum(axis=0)])
        offsets = np.rint(self.binning * (places - self._slice_weights @ places)).astype(int)
        return SliceShifts(tuple(map(tuple, offsets.tolist())), self.depth)

    def slope_by_shape(self, steps: np.ndarray) -> np.ndarray:
        """Return the part of (slices - 1, 2) steps that is due to tilted nuclei, not to movement.

        A line through the slices' places gives it best if they jitter, and the median step if they
        jump. If they wander neither does, so it is drawn toward 0. A steeper slope is a drift.
        """
        places, weights = np.vstack([[0, 0], steps.cumsum(axis=0)]), self._slice_weights
        depths = np.arange(len(places)) - weights @ np.arange(len(places))
        count, line = 1 / (weights @ weights), (weights * depths) @ places / (weights @ depths**2)
        rest = places - weights @ places - np.outer(depths, line)
        spread, roughness = weights @ rest**2, self._weights @ np.diff(rest, axis=0) ** 2
        runs = 2 * spread / (roughness + 1e-9)  # 1 if slices stray from the line independently
        median = _median(steps, self._weights)
        deviation = 1.5 * _median(np.abs(steps - median), self._weights)
        variances = np.array([spread * runs**2 / (weights @ depths**2), 2 * deviation**2]) / count
        slope, variance = np.choose(variances.argmin(axis=0), [line, median]), variances.min(axis=0)
        usual = (self._steepest_shape / 4) ** 2
        is_drift = np.abs(slope) > self._steepest_shape
        return np.outer(self._weights > 0, ~is_drift * slope * usual / (usual + variance))

    @cached_property
    def depth(self) -> float:
        """The radius of a nucleus in slices, from how fast slices cease to be alike."""
        near, far = (
            self._weights[: len(each)] @ each.max(axis=(1, 2))
            for each in (self._all, self._correlations(slice(None), lag=2))
        )
        ratio = np.clip(far / max(near, 1e-6), 0.01, 0.99)
        return float(np.sqrt(-3 / np.log(ratio)))

    @cached_property
    def _all(self) -> np.ndarray:
        return self._correlations(slice(None))

    @cached_property
    def steps(self) -> np.ndarray:
        """(slices - 1, 2) the shift of each slice against the one before it; 0 without tissue."""
        return _peaks(self._all) * (self._weights > 0)[:, None]

    @cached_property
    def _weights(self) -> np.ndarray:
        """(slices - 1,) each step's share of the tissue."""
        likeness, amplitudes = self._all.max(axis=(1, 2)), np.sqrt(self._energies.sum(axis=0))
        shared = likeness * (likeness > _UNRELATED) * amplitudes[1:] * amplitudes[:-1]
        shared = np.sqrt(shared * (shared > _FAINTEST_SLICE * shared.max()))
        return shared / (shared.sum() or 1)

    @property
    def _steepest_shape(self) -> float:
        """The longest step, in binned pixels, that tilted nuclei can mimic."""
        return _STEEPEST_SHAPE * self.radius / self.depth

    @property
    def _slice_weights(self) -> np.ndarray:
        return np.convolve(self._weights, [0.5, 0.5])

    @cached_property
    def _energies(self) -> np.ndarray:
        """(tiles, slices) the sum of squares of each filtered slice."""
        parts = self.spectra.view(np.float32)
        doubled = 2 * np.einsum("tzyx,tzyx->tz", parts, parts)
        return (doubled - np.square(parts[..., :2]).sum(axis=(2, 3))) / np.prod(self.shape)

    def _by_shape(self, steps: np.ndarray) -> np.ndarray:
        """Return (..., 2) steps, shortened to the longest that tilted nuclei can mimic."""
        longest = self._steepest_shape
        return steps * longest / np.linalg.norm(steps, axis=-1, keepdims=True).clip(longest)

    def _correlations(self, tiles: slice, lag: int = 1) -> np.ndarray:
        """Return (slices - lag, y, x) correlations with a later slice, centred on no shift."""
        spectra, energies = self.spectra[tiles], self._energies[tiles].sum(axis=0)
        products = fft.irfft2((spectra[:, lag:] * spectra[:, :-lag].conj()).sum(axis=0), self.shape)
        reaches = (min(round(_REACH * self.radius), size // 3) for size in self.shape)
        rows, columns = (np.arange(-reach, reach + 1) for reach in reaches)
        norms = np.sqrt(energies[lag:]) * np.sqrt(energies[:-lag]) + 1e-30
        return products[:, rows[:, None], columns] / norms[:, None, None]


def _peaks(correlations: np.ndarray) -> np.ndarray:
    """Return (n, 2) the shift at which each of n correlations peaks, to a fraction of a pixel."""
    inner, slices = correlations[:, 1:-1, 1:-1], np.arange(len(correlations))
    flat = inner.reshape(len(inner), -1).argmax(axis=1)
    places = np.column_stack(np.unravel_index(flat, inner.shape[1:])) + 1
    fractions = []
    for step in np.eye(2, dtype=int):
        before, at, after = (correlations[slices, *(places + k * step).T] for k in (-1, 0, 1))
        fractions.append((after - before) / (2 * (2 * at - before - after).clip(1e-9)))
    return places + np.transpose(fractions).clip(-0.5, 0.5) - np.array(correlations.shape[1:]) // 2


def _median(steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (2,) the weighted median of (n, 2) steps."""
    return np.quantile(steps, 0.5, axis=0, weights=weights, method="inverted_cdf")


def _read(correlations: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return (n,) each of n correlations at its own shift."""
    places = steps + np.array(correlations.shape[1:]) // 2
    return ndimage.map_coordinates(correlations, [np.arange(len(steps)), *places.T], order=1)
