"""Finding the shifts between the slices of a stack whose specimen moved while it was scanned.

Neighbouring slices cut the same nuclei, so their cross-correlation peaks at the shift between them.
A shift counts only if one half of the tissue shows it and it also aligns the other half.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import fft, ndimage

from nucleonym.slice_shifts import SliceShifts, image_in_register
from nucleonym.specimen import Specimen

_FEWEST_SLICES, _FEWEST_PIXELS = 6, 32
_SAMPLED_SLICES, _SAMPLED_PIXELS = 12, 40_000
_RADII = np.geomspace(2, 40, 27)  # pixels
_BINNED_RADIUS = 3  # pixels, at the least
# In radii: the side of a tile, the longest step between slices, and the width of the filter.
_TILE, _REACH, _DETAIL = 12, 4, 0.3
# The first look takes few tiles, since most stacks need no second.
_FIRST_TILES, _MOST_TILES = 4, 48
_FAINTEST_TILE = 0.25  # of the way from the background's activity to the fullest tile's
# Registering must raise the correlation of all slices by this share, or of two by this much.
_LEAST_GAIN, _JUMP = 0.05, 0.3
_FAINTEST_SLICE = 0.0003  # of the fullest slice's sum of squares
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
    activity, stride = _activity(image)
    radius = _radius(image, activity, stride)
    boxes = _tiles(image.shape[1:], activity, stride, radius)
    if not _Tiles.cut(image, boxes[:_FIRST_TILES], radius).are_out_of_register:
        return None
    tiles = _Tiles.cut(image, boxes[:_MOST_TILES], radius)
    if not tiles.are_out_of_register or tiles.share_harmed > _MOST_HARMED:
        return None
    # The edges of tiles make long steps look short, so what is left of them is measured again.
    rough = tiles.shifts(tiles.steps)
    aligned = image_in_register(image, rough)
    boxes = _tiles(image.shape[1:], *_activity(aligned), radius)
    tiles = _Tiles.cut(aligned, boxes[:_MOST_TILES], radius)
    steps = tiles.steps + np.diff(rough.offsets, axis=0) / tiles.binning
    shifts = tiles.shifts(steps - tiles.slope_by_shape(steps))
    return shifts if np.any(shifts.offsets) else None


@dataclass(frozen=True, eq=False)
class _Tiles:
    """Parts of the tissue through all slices, binned and filtered so that nuclei stand out."""

    spectra: np.ndarray
    """(tiles, slices, rows, columns) the real Fourier transform of each slice."""
    shape: tuple[int, ...]
    """Of one slice of a tile, in binned pixels."""
    binning: int
    radius: float
    """Of a nucleus, in binned pixels."""

    @classmethod
    def cut(cls, image: np.ndarray, boxes: list[tuple[slice, slice]], radius: float) -> _Tiles:
        binning = max(int(radius / _BINNED_RADIUS), 1)
        voxels = _tapered(np.stack([_binned(image[:, *box], binning) for box in boxes]))
        shape = tuple(fft.next_fast_len(size, real=True) for size in voxels.shape[2:])
        # The Laplacian matches nuclei, and not the outline of the body.
        squared = (_frequencies(shape) * _DETAIL * radius / binning) ** 2
        spectra = fft.rfft2(voxels, shape) * (squared * np.exp(-squared / 2)).astype(np.float32)
        return cls(spectra, shape, binning, radius / binning)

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
        """The longest step, in binned pixels, that tilted nuclei can feign."""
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
        """Return (..., 2) steps, shortened to the longest that tilted nuclei can feign."""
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


def _activity(image: np.ndarray) -> tuple[np.ndarray, int]:
    """Return how much a sample of the pixels changes with depth, and the sample's stride."""
    stride = int(np.sqrt(image[0].size / _SAMPLED_PIXELS)) + 1
    sample = _finite(image[:: max(len(image) // _SAMPLED_SLICES, 1), ::stride, ::stride])
    return np.sqrt(np.abs(np.diff(sample, axis=0))).mean(axis=0), stride


def _radius(image: np.ndarray, activity: np.ndarray, stride: int) -> float:
    """Return roughly the radius of a nucleus in pixels, from single slices of the fullest part."""
    reach = round(3 * _RADII[-1])
    fullness = ndimage.uniform_filter(activity, reach // stride + 1, mode="constant")
    middle = stride * np.array(np.unravel_index(fullness.argmax(), fullness.shape))
    box = (slice(max(at - reach, 0), at + reach) for at in middle)
    sample = _tapered(_finite(image[:: max(2 * len(image) // _SAMPLED_SLICES, 1), *box]))
    shape = tuple(fft.next_fast_len(size, real=True) for size in sample.shape[1:])
    power = np.square(np.abs(fft.rfft2(sample, shape))).sum(axis=0)
    frequencies = _frequencies(shape)
    power -= np.median(power[frequencies > 2])  # noise
    rings = np.bincount((frequencies * 100).round().astype(int).ravel(), power.ravel())
    squared = np.square(np.outer(_RADII / 2.6, np.arange(len(rings)) / 100))
    # Favouring small scales keeps clusters of nuclei, and the body itself, from winning.
    return float(_RADII[((squared**2 * np.exp(-squared)) @ rings / _RADII).argmax()])


def _tiles(
    shape: tuple[int, ...], activity: np.ndarray, stride: int, radius: float
) -> list[tuple[slice, slice]]:
    """Return two or more boxes of one size that hold tissue and do not overlap, fullest first."""
    counts = np.rint(np.divide(shape, _TILE * radius)).astype(int).clip(1)
    if counts.prod() < 2:
        counts[np.argmax(shape)] = 2
    height, width = np.array(shape) // counts
    boxes = [
        (slice(row * height, (row + 1) * height), slice(column * width, (column + 1) * width))
        for row, column in np.ndindex(*counts)
    ]
    sampled = ((slice(s.start // stride, s.stop // stride + 1) for s in box) for box in boxes)
    fullness = np.array([activity[*box].mean() for box in sampled])
    empty = ndimage.uniform_filter(activity, round(2 * radius / stride) + 1).min()
    count = np.count_nonzero(fullness - empty >= _FAINTEST_TILE * (fullness.max() - empty))
    return [boxes[n] for n in np.argsort(-fullness)[: max(count, _FIRST_TILES)]]


def _binned(voxels: np.ndarray, binning: int) -> np.ndarray:
    height, width = (size - size % binning for size in voxels.shape[1:])
    rows = voxels[:, :height:binning, :width].astype(np.float32)
    for first in range(1, binning):
        rows += voxels[:, first:height:binning, :width]
    return _finite(np.sum([rows[:, :, first::binning] for first in range(binning)], axis=0))


def _finite(voxels: np.ndarray) -> np.ndarray:
    """Return the voxels as float32, with their median where nothing was imaged."""
    values = voxels.astype(np.float32, copy=False)
    if (known := np.isfinite(values)).all():
        return values
    return np.where(known, values, np.median(values[known]) if known.any() else np.float32(0))


def _tapered(voxels: np.ndarray) -> np.ndarray:
    """Return slices on a common scale that fade out at their edges, which match without a shift.

    The brightest and darkest voxels are clipped, so that a few nuclei do not outweigh the rest.
    """
    low, high = np.quantile(voxels.ravel()[:: voxels.size // 10_000 | 1], [0.002, 0.998])
    values = (voxels.clip(low, high) if high > low else voxels).astype(np.float32)
    values = (values - values.mean(axis=(-2, -1), keepdims=True)) / np.float32(high - low or 1)
    rows, columns = (
        np.sin(np.pi / 2 * (4 - np.abs(np.linspace(-4, 4, size))).clip(max=1)) ** 2
        for size in voxels.shape[-2:]
    )
    return values * np.outer(rows, columns).astype(np.float32)


def _frequencies(shape: tuple[int, ...]) -> np.ndarray:
    """Return the angular frequency of each entry of a slice's real Fourier transform."""
    return 2 * np.pi * np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))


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
