"""Where in a large field there is tissue, found without looking for nuclei.

Each region is cut out in strips, which are laid end to end. That gives a small stack, mostly
filled by the animal, whatever its posture.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

# In margins, which are the room that the search for a nucleus needs around it.
_CELLS, _BACKGROUND, _JOINED, _TIP = 3, 4, 2, 5
_SMALLEST_FIELD = 12
_NOISE_MULTIPLE, _TEXTURE = 6, 0.6
_FEWEST_CELLS, _SAMPLED_LINES = 6, 100
_FAINTEST = 0.1  # of the usual brightness of tissue
_FAINTEST_SLICE = 0.15
_MOST_STRIPS = 24
_TISSUE_COST = 4  # of searching it, over that of an empty place
_WORTH_CUTTING = 0.6  # share of the field, above which it is searched whole


@dataclass(frozen=True, eq=False)
class Region:
    """Connected tissue, and p boxes of the field that cover it, all equally deep and high."""

    low: np.ndarray
    """(p, 3) the first voxel of each box."""
    high: np.ndarray
    """(p, 3) past its last."""
    cells: np.ndarray
    """Which squares of the field's y, x plane belong to it, margin included."""
    cell_size: int
    area: float
    """Of the tissue itself, in pixels."""

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Region:
        everywhere = np.ones((1, 1), bool)
        return cls(np.zeros((1, 3), int), np.array([shape]), everywhere, max(shape), np.inf)

    @property
    def offsets(self) -> np.ndarray:
        """(p, 3) from a voxel of `cut` to the same one in the field."""
        widths = (self.high - self.low)[:, 2]
        return self.low - np.outer(widths.cumsum() - widths, [0, 0, 1])

    def cut(self, image: np.ndarray) -> np.ndarray:
        """The boxes of an image, end to end along x."""
        pieces = [image[tuple(map(slice, *box))] for box in zip(self.low, self.high, strict=True)]
        return np.concatenate(pieces, axis=2) if len(pieces) > 1 else pieces[0]

    def box_of_cut(self, points: np.ndarray) -> np.ndarray:
        """(n,) the box that each point of `cut` lies in."""
        return np.searchsorted((self.low - self.offsets)[1:, 2] - 0.5, points[:, 2])

    def depths(self, points: np.ndarray) -> np.ndarray:
        """(n, p) how far within each box each point of the field lies, in pixels."""
        inside = np.minimum(points[:, None] - self.low, self.high - 1 - points[:, None])
        return np.where(inside[..., 2] < -0.5, inside[..., 1:].min(axis=2), inside[..., 1])

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(n,) whether each point of the field is in one of its `cells`."""
        cells = (points[:, 1:] // self.cell_size).clip(0, np.subtract(self.cells.shape, 1))
        return self.cells[tuple(cells.astype(int).T)]


def find_regions(image: np.ndarray, margin: int) -> list[Region]:
    """The regions of a (z, y, x) image, largest first; the whole of it, unless that is wasteful.

    `margin` is about three radii of a nucleus, in pixels.
    """
    whole, size = [Region.whole(image.shape)], max(margin // _CELLS, 1)
    if min(image.shape[1:]) < _SMALLEST_FIELD * margin:
        return whole
    bright = _tissue(np.fmax.reduce(image, axis=0).astype(np.float32), size)
    dark = _tissue(-np.fmin.reduce(image, axis=0).astype(np.float32), size)
    excess = bright - dark if dark.sum() > bright.sum() else bright
    tissue = excess != 0
    padded = ndimage.maximum_filter(tissue, 2 * _CELLS + 1)
    if not 0 < padded.mean() < _WORTH_CUTTING:
        return whole
    labels, count = ndimage.label(ndimage.maximum_filter(tissue, 2 * _JOINED * _CELLS + 1))
    regions = [
        _region(image, int(np.sign(excess[own].sum())) or 1, tissue & own, padded & own, size)
        for own in (labels == label for label in range(1, count + 1))
    ]
    return sorted(regions, key=lambda region: -region.area)


def _tissue(brightest: np.ndarray, size: int) -> np.ndarray:
    """By how much each square of a projection is brighter than the slide; 0 unless clearly."""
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
    if not large.any() or noise > _TEXTURE * _roughness(brightest[::2, ::2]):
        return np.zeros_like(excess)
    # A speck counts only near more tissue, where it may be the tip of a tail.
    near = ndimage.maximum_filter(large, 2 * _TIP * _CELLS + 1) & (patches > 0)
    return np.where(near & (excess > _FAINTEST * np.median(excess[large])), excess, 0)


def _roughness(plane: np.ndarray) -> float:
    """The standard deviation of white noise that has the same median second difference."""
    lines = (along[:: len(along) // _SAMPLED_LINES + 1] for along in (plane, plane.T))
    return 0.6 * max(float(np.median(np.abs(np.diff(rows, 2)))) for rows in lines)


def _region(
    image: np.ndarray, sign: int, tissue: np.ndarray, cells: np.ndarray, size: int
) -> Region:
    rows = np.flatnonzero(cells.any(axis=1))
    top, height = rows[0], rows[-1] + 1 - rows[0]
    counts = range(1, np.clip(height // (4 * _CELLS), 1, _MOST_STRIPS) + 1)

    def cost(boxes: np.ndarray) -> float:
        parts = [tissue[y0:y1, x0:x1] for (y0, x0), (y1, x1) in boxes]
        return sum(part.size + _TISSUE_COST * int(part.sum()) for part in parts)

    boxes = size * min((_strips(cells, top, height, count) for count in counts), key=cost)
    boxes[:, :, 0] -= (boxes[:, 1:, 0] - image.shape[1]).clip(0)
    boxes = boxes.clip(0, image.shape[1:])
    low, high = np.dstack([_slices(image, sign, tissue, size, boxes), boxes]).swapaxes(0, 1)
    return Region(low, high, cells, size, float(tissue.sum() * size**2))


def _strips(cells: np.ndarray, top: int, height: int, count: int) -> np.ndarray:
    """(p, 2, 2) corners of boxes in so many strips, which overlap by two margins."""
    pitch = max(-(-(height - 2 * _CELLS) // count), 1)
    side, boxes = min(pitch + 2 * _CELLS, height), []
    for y in (top + pitch * np.arange(count)).clip(max=top + height - side):
        occupied = cells[y + min(_CELLS, side // 3) : y + side - min(_CELLS, side // 3)].any(axis=0)
        for start, stop in np.flatnonzero(np.diff(occupied, prepend=0, append=0)).reshape(-1, 2):
            boxes.append([[y, start], [y + side, stop]])
    return np.array(boxes)


def _slices(
    image: np.ndarray, sign: int, tissue: np.ndarray, size: int, boxes: np.ndarray
) -> np.ndarray:
    """(p, 2) equally long ranges of z that hold each box's tissue, with a tenth to spare."""
    y, x = np.multiply(np.nonzero(tissue), size)
    offsets = np.arange(0, size, max(size // 3, 1))
    ys = (y[:, None, None] + offsets[:, None]).clip(max=image.shape[1] - 1)
    xs = (x[:, None, None] + offsets).clip(max=image.shape[2] - 1)
    columns = sign * image[:, ys, xs].mean(axis=(2, 3), dtype=np.float32)
    columns = np.nan_to_num(columns - np.fmin.reduce(columns, axis=0), posinf=0)
    faintest, ranges = _FAINTEST_SLICE * np.quantile(columns.max(axis=0), 0.9), []
    for (top, left), (bottom, right) in boxes:
        own = columns[:, (y >= top) & (y < bottom) & (x >= left) & (x < right)]
        # The few brightest columns count, so that a thin tail that leaves the plane is kept.
        profile = np.sort(own, axis=1)[:, -_CELLS:].sum(axis=1) / _CELLS
        profile -= profile.min()
        shown = np.flatnonzero(profile >= min(faintest, profile.max() / 2))
        ranges.append(shown[[0, -1 if own.size else 0]])
    spans = np.ptp(ranges, axis=1)
    depth = min(round(1.2 * spans.max()) + 3, len(image))
    first = ((np.sum(ranges, axis=1) + 1 - depth) // 2).clip(0, len(image) - depth)
    return np.column_stack([first, first + depth])
