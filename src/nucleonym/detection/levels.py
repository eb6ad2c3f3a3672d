"""The grey levels of an image: its background, its bright nuclei and its noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from nucleonym.detection.regions import Region
from nucleonym.errors import InputError

FOREGROUND = 0.2
"""The share of the contrast from which a voxel is taken to be tissue."""

_SAMPLED_VOXELS = 400_000
# Quantiles. Most of a stack is background, and specks fill less than a thousandth of it.
_DARK, _BLACK, _WHITE = 0.1, 0.4, 0.999
# In a stack that is nearly empty, white is this quantile of the foreground instead.
_SPARSE_WHITE = 0.97
# Specks are cut off at this multiple of the contrast.
_CEILING = 2
# Where levels are compressed, ten times the contrast becomes 1.7 times.
_COMPRESSION = 0.3
_OUTLYING = 1 + _COMPRESSION * np.log(2)
# Beads and unusually bright nuclei fill at most this share of a stack. Where the usual nuclei
# begin, an octave of brightness holds the second times as many voxels as the one above it.
_OUTLIERS, _STEEP = 0.1, 3.5
_THRESHOLDS = 2 ** -np.arange(1, 12, 0.5)
# Another choice of levels is worth a trial if its contrast is at most this share of the usual
# one's.
_DIMMER = 0.55


@dataclass(frozen=True)
class Levels:
    """The grey levels that are taken as an image's background and as its bright nuclei."""

    black: float
    white: float
    floor: float = -np.inf
    """The level below which voxels are padding, and not image."""
    inverted: bool = False
    """Whether nuclei are darker than the ground. The levels are then of the negated image."""
    padding: float | None = None
    """A value brighter than any nucleus that fills the margins."""
    has_nan: bool = False
    """Whether the image holds NaN or infinite voxels."""
    compressed: bool = False
    """Whether what is brighter than white counts by its logarithm, and so keeps its shape."""

    @classmethod
    def of(cls, sample: np.ndarray) -> "Levels":
        """Return the levels of a sorted, finite sample whose brightest voxels are nuclei."""
        if not sample.size or (least := sample[0]) == (most := sample[-1]):
            raise InputError(
                "The image is blank: nothing in it is brighter than its background. "
                "Choose the channel with the nuclear stain."
            )
        # Straightening or turning pads a stack with one value, maybe far below its background.
        dark, black, white = _quantiles(sample[sample > least], _DARK, _BLACK, _WHITE)
        stands_apart = min(dark - least, white - black) > 3 * (black - dark)
        if stands_apart and np.mean(sample == least) > 0.01:
            return cls(float(black), float(white), floor=float(black))
        black, white = _quantiles(sample, _BLACK, _WHITE)
        foreground = sample[sample > black + FOREGROUND * (white - black)]
        if white > black and (1 - _SPARSE_WHITE) * len(foreground) < (1 - _WHITE) * sample.size:
            (white,) = _quantiles(foreground, _SPARSE_WHITE)
        return cls(float(black), float(white)) if white > black else cls(float(least), float(most))

    @property
    def contrast(self) -> float:
        """The difference in grey level between the background and bright nuclei."""
        return self.white - self.black

    @property
    def all_imaged(self) -> bool:
        """Whether the image has neither NaN nor bright padding."""
        return self.padding is None and not self.has_nan

    def imaged(self, voxels: np.ndarray) -> np.ndarray | None:
        """Return whether each voxel is neither NaN nor bright padding; None if `all_imaged`."""
        if self.padding is None:
            return np.isfinite(voxels) if self.has_nan else None
        return np.isfinite(voxels) & (voxels != (-self.padding if self.inverted else self.padding))

    def clipped(self, voxels: np.ndarray) -> np.ndarray:
        """Return a float32 copy with bright nuclei, clipped to the range that they span."""
        values = voxels.astype(np.float32, order="C")
        if self.inverted:
            np.negative(values, out=values)
        if (imaged := self.imaged(voxels)) is not None:
            values[~imaged] = self.black
        if self.compressed:
            above = values > self.white
            excess = _COMPRESSION * self.contrast * np.log(self.scaled(values[above]))
            values[above] = self.white + excess
        return values.clip(self.floor, self.black + _CEILING * self.contrast, out=values)

    def dimmer(self, share: float) -> "Levels":
        """Return the levels at which bright nuclei have only this share of the contrast."""
        return replace(self, white=self.black + share * self.contrast, compressed=True)

    def carried(self, old: "Levels", new: "Levels") -> "Levels":
        """Return these levels for an image whose grey levels are `new` where they were `old`."""
        black, white, floor = (
            new.black + (level - old.black) * new.contrast / old.contrast
            for level in (self.black, self.white, self.floor)
        )
        return replace(self, black=black, white=white, floor=floor, has_nan=new.has_nan)

    def scaled(self, clipped: np.ndarray) -> np.ndarray:
        """Return clipped values scaled so that black is 0 and white is 1."""
        return (clipped - self.black) / self.contrast

    def brightness(self, voxels: np.ndarray) -> np.ndarray:
        """Return float32 values from 0, at black and below, to 1, at white and above."""
        return self.scaled(self.clipped(voxels)).clip(0, 1)


def candidate_levels(stack: np.ndarray, region: Region | None = None) -> list[Levels]:
    """Return the `Levels` that a stack's histogram allows, the likeliest first.

    Most stacks allow one.

    If the stack is the box of a `region`, only the voxels of that region count.
    """
    sample = symmetric_sample(stack)
    corners = sample[np.ix_(*[[0, -1]] * 3)]
    if region is not None:
        sample = sample[:, region.holds_in_box(*np.ix_(*sample_indices(stack.shape)[1:]))]
    sample = np.sort(sample[np.isfinite(sample)])
    candidates = _upright_levels(sample, corners)
    lowest, middle, highest = _quantiles(sample[sample > sample[0]], 1 - _WHITE, 0.5, _WHITE)
    if middle - lowest > 1.5 * (highest - middle):
        candidates += [replace(c, inverted=True) for c in _upright_levels(-sample[::-1], -corners)]
    has_nan = _has_nan(stack)
    return [replace(levels, has_nan=has_nan) for levels in candidates]


def plain_levels(stack: np.ndarray, inverted: bool) -> Levels:
    """Return the levels at which nuclei are the brightest things, or the darkest if `inverted`."""
    sample = symmetric_sample(stack) * (-1 if inverted else 1)
    levels = Levels.of(np.sort(sample[np.isfinite(sample)]))
    return replace(levels, inverted=inverted, has_nan=_has_nan(stack))


def _has_nan(stack: np.ndarray) -> bool:
    return stack.dtype.kind == "f" and not np.isfinite([stack.min(), stack.max()]).all()


def _upright_levels(sample: np.ndarray, corners: np.ndarray) -> list[Levels]:
    """Return the `Levels` at which nuclei are bright, from the dimmest to the brightest."""
    found, padding = [Levels.of(sample)], None
    rest = sample[: np.searchsorted(sample, sample[-1])]
    if np.count_nonzero(corners == sample[-1]) > 1 and rest[0] < rest[-1]:
        found, padding, sample = [Levels.of(rest)], float(sample[-1]), rest
    while dimmer := _without_outliers(sample, found[0]):
        found.insert(0, dimmer)
    return [replace(levels, padding=padding) for levels in found]


def _without_outliers(sample: np.ndarray, usual: Levels) -> Levels | None:
    """Return levels for many voxels that lie far below a few bright ones, if there are such."""
    values = usual.scaled(sample)
    noise = -max(values[int(_DARK * len(values))], usual.scaled(np.array(usual.floor)))
    # For whole numbers, an octave of a few grey levels is not a population.
    steps = np.diff(values)
    noise = max(noise, steps[steps > 0].min())
    for level in _THRESHOLDS[8 * noise < _THRESHOLDS]:
        below, here, above = np.searchsorted(values, [level / 2, level, 2 * level]) / len(values)
        if 1 - here > _OUTLIERS:
            break
        if here - below > max(_STEEP * (above - here), 1 - _WHITE):
            (white,) = _quantiles(values[values < 1.5 * level], _WHITE)
            if 0 < white < _DIMMER:
                return usual.dimmer(float(white))
    return None


def _quantiles(ordered: np.ndarray, *shares: float) -> np.ndarray:
    return ordered[np.rint(np.multiply(shares, len(ordered) - 1)).astype(int)]


def symmetric_sample(stack: np.ndarray, total: int | None = None) -> np.ndarray:
    """Return evenly spread voxels, which are the same ones if an axis is reversed.

    Several stacks share one sample if each is given the `total` of their voxels.
    """
    return stack[np.ix_(*sample_indices(stack.shape, total))].astype(float)


def sample_indices(shape: tuple[int, ...], total: int | None = None) -> list[np.ndarray]:
    """Return the indices of `symmetric_sample` along each axis."""
    step = max(1, round(np.cbrt((total or np.prod(shape)) / _SAMPLED_VOXELS)))
    halves = [np.arange(0, (size + 1) // 2, step) for size in shape]
    return [np.union1d(half, size - 1 - half) for half, size in zip(halves, shape, strict=True)]


def clear_of(marked: np.ndarray, reach: int) -> np.ndarray:
    """Return whether each voxel is more than `reach` from any that is marked."""
    return ~(ndimage.maximum_filter(marked, 2 * reach + 1) if marked.any() else marked)


def smoothed_levels(
    volumes: Sequence[np.ndarray], first: Levels, imaged: Sequence[np.ndarray | None]
) -> tuple[Levels, float]:
    """Return the levels of smoothed parts of an image, and its noise as a share of their contrast.

    `first` are the levels before smoothing. Only the `imaged` voxels of each part count, or all.
    """
    samples, differences, total = [], [], sum(volume.size for volume in volumes)
    outlying = _OUTLYING if first.compressed else 0.7 * _CEILING
    for volume, known in zip(volumes, imaged, strict=True):
        sample, lines = symmetric_sample(volume, total), volume[::4, ::4]
        steps = np.abs(lines[..., 2:] - lines[..., :-2])
        # What was cut off at the ceiling, and its blur, is no guide to how bright nuclei are.
        usable = clear_of(first.scaled(sample) > outlying, 2)
        if known is not None and (kept := known[::4, ::4, 2:]).any():
            usable, steps = usable & (symmetric_sample(known, total) > 0), steps[kept]
        samples.append(sample[usable])
        differences.append(steps.ravel())
    sample = np.sort(np.concatenate(samples))
    levels = Levels.of(sample)
    # Each is about one standard deviation or more. An uneven background inflates the first, and
    # crowded nuclei the second.
    spread = levels.black - _quantiles(sample, _DARK)[0]
    noise = min(spread, 1.6 * np.median(np.concatenate(differences)))
    return levels, float(noise / levels.contrast)
