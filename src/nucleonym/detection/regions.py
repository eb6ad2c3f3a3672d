"""Where in a large image there is tissue, found without looking for nuclei."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

# These lengths are in margins. A margin is the room that the search for a nucleus needs around it.
_CELLS, _BACKGROUND, _JOINED, _TIP = 3, 4, 2, 5
_SMALLEST_FIELD = 12
_NOISE_MULTIPLE, _TEXTURE = 6, 0.6
_FEWEST_CELLS, _SAMPLED_LINES = 6, 100
_FAINTEST = 0.1  # a share of the usual brightness of tissue
_CROWDED = 0.6  # share of the field, above which it is all one region


@dataclass(frozen=True, eq=False)
class Region:
    """Connected tissue in an image, through all its slices."""

    low: np.ndarray
    """(3,) the first voxel of the box around it."""
    high: np.ndarray
    """(3,) the voxel past the last of that box."""
    cells: np.ndarray
    """A mask of the squares in the box's y, x plane that are part of the region or its margin."""
    cell_size: int
    """The side of a square, in pixels."""
    area: float
    """The area of the tissue itself, in pixels; infinite for a whole image."""

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Region:
        """Return all of an image of this shape as one region."""
        return cls(np.zeros(3, int), np.array(shape), np.ones((1, 1), bool), max(shape), np.inf)

    def cut(self, image: np.ndarray) -> np.ndarray:
        """Return the region's box of an image, without a copy."""
        return image[tuple(map(slice, self.low, self.high))]

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Return (n,) whether each of (n, 3) points of the image is in the region."""
        in_box = ((points > self.low - 1) & (points < self.high))[:, 1:].all(axis=1)
        return in_box & self.holds_in_box(*(points - self.low).T[1:])

    def holds_in_box(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return whether pixels, counted from the corner of the box, are in the region."""
        rows, columns = (
            (at // self.cell_size).astype(int).clip(0, size - 1)
            for at, size in zip((y, x), self.cells.shape, strict=True)
        )
        return self.cells[rows, columns]


def find_regions(image: np.ndarray, margin: int) -> list[Region]:
    """Return the regions of a (z, y, x) image, largest first; all of it, if it is mostly tissue.

    `margin` is about three radii of a nucleus, in pixels.
    """
    whole, size = [Region.whole(image.shape)], max(margin // _CELLS, 1)
    if min(image.shape[1:]) < _SMALLEST_FIELD * margin:
        return whole
    bright = _tissue(np.fmax.reduce(image, axis=0).astype(np.float32), size)
    dark = _tissue(-np.fmin.reduce(image, axis=0).astype(np.float32), size)
    tissue = (bright - dark if dark.sum() > bright.sum() else bright) != 0
    padded = ndimage.maximum_filter(tissue, 2 * _CELLS + 1)
    if not 0 < padded.mean() < _CROWDED:
        return whole
    labels = ndimage.label(ndimage.maximum_filter(tissue, 2 * _JOINED * _CELLS + 1))[0] * padded
    regions = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        cells = labels[box] == label
        low = np.array([0, *(size * along.start for along in box)])
        high = np.minimum([len(image), *(size * along.stop for along in box)], image.shape)
        regions.append(Region(low, high, cells, size, float(tissue[box][cells].sum() * size**2)))
    return sorted(regions, key=lambda region: -region.area)


def box_around_tissue(image: np.ndarray, margin: int) -> Region:
    """Return one box with all the bright tissue of a (z, y, x) image and a `margin` of pixels."""
    whole, size = Region.whole(image.shape), max(margin // _CELLS, 1)
    if min(image.shape[1:]) < _BACKGROUND * margin:
        return whole
    cells = np.argwhere(_tissue(np.fmax.reduce(image, axis=0).astype(np.float32), size))
    if not len(cells):
        return whole
    low, high = size * cells.min(axis=0) - margin, size * (cells.max(axis=0) + 1) + margin
    return replace(
        whole, low=np.r_[0, low].clip(0), high=np.r_[len(image), high].clip(0, whole.high)
    )


def _tissue(brightest: np.ndarray, size: int) -> np.ndarray:
    """Return how much brighter than the slide each square of a projection is; 0 unless clearly.

    In a crowded image every square counts, by as much as the squares vary.
    """
    imaged = np.isfinite(brightest)
    if not imaged[::size, ::size].any():
        return np.zeros((1, 1))
    brightest[~imaged] = np.median(brightest[::size, ::size][imaged[::size, ::size]])
    brightest = np.pad(brightest, [(0, -n % size) for n in brightest.shape], "edge")
    means = brightest.reshape(-1, size, brightest.shape[1]).mean(axis=1)
    means = means.reshape(len(means), -1, size).mean(axis=2)
    # Carrying a slope on past the border keeps its upper end from passing for tissue.
    window = _BACKGROUND * _CELLS + 1
    slide = np.pad(ndimage.uniform_filter(means, 3), window, "reflect", reflect_type="odd")
    excess = means - ndimage.grey_opening(slide, window)[window:-window, window:-window]
    excess -= np.median(excess)
    noise = _roughness(means)
    patches = ndimage.label(excess > _NOISE_MULTIPLE * noise)[0]
    large = (np.bincount(patches.ravel()) >= _FEWEST_CELLS)[patches] & (patches > 0)
    # Noise averages out in a square. If most of the image does not, it is crowded, not empty.
    if noise > _TEXTURE * _roughness(brightest[::2, ::2]):
        return np.full_like(excess, noise)
    if not large.any():
        return np.zeros_like(excess)
    # A speck counts only near more tissue, where it may be the tip of a tail.
    near = ndimage.maximum_filter(large, 2 * _TIP * _CELLS + 1) & (patches > 0)
    return np.where(near & (excess > _FAINTEST * np.median(excess[large])), excess, 0)


def _roughness(plane: np.ndarray) -> float:
    """Return the standard deviation of white noise that has the same median second difference."""
    lines = (along[:: len(along) // _SAMPLED_LINES + 1] for along in (plane, plane.T))
    return 0.6 * max(float(np.median(np.abs(np.diff(rows, 2)))) for rows in lines)
