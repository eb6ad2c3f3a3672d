"""Three cross-sections through one place: where they lie, and their pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import linear_sum_assignment
from skimage.measure import find_contours

from nucleonym.gui.review.image_layers import ChannelStyle
from nucleonym.gui.review.orientation import BODY_WORDS, body_directions, has_body_axes, on_canvas
from nucleonym.gui.review.view_state import ViewState
from nucleonym.masks import Masks

_PIXELS_PER_SAMPLE = 2
_STAIN_ALONE, _STAIN_UNDER_OTHERS = 0.9, 0.6  # the brightness of the stain


class Section(NamedTuple):
    """A plane, and how large it is drawn."""

    centre: np.ndarray
    """(3,) the middle of the section, in the input's coordinates."""
    axes: np.ndarray
    """(3, 3) the physical unit vectors down, across and through it."""
    caption: str
    zoom: float
    """Pixels per physical length."""
    voxel_size: np.ndarray

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Return the (..., 2) pixels down and across from the middle, for the input's z, y, x."""
        return (points - self.centre) * self.voxel_size @ self.axes[:2].T * self.zoom

    def points(self, pixels: np.ndarray) -> np.ndarray:
        """Return the input's z, y, x of pixels within the plane: the inverse of `pixels`."""
        return self.centre + pixels @ self.axes[:2] / self.zoom / self.voxel_size


def sections_through(state: ViewState, centre: np.ndarray, zoom: float) -> list[Section]:
    """Return three sections along the axes of the body, or else along those of the image.

    The first is the one that is most like the canvas, and faces the same way. The second keeps its
    direction across, and the third its direction down.
    """
    now = state.review.now
    axes, words = np.eye(3), ("z", "y", "x")
    if has_body_axes(now.annotation):
        axes, words = body_directions(now.annotation, centre[None])[0], BODY_WORDS
    lying = on_canvas(state, centre[None], axes[None])[0].T
    _, nearest = linear_sum_assignment(abs(lying), maximize=True)
    is_along = lying[range(3), nearest] > 0
    facing = axes[nearest] * np.where(is_along, 1, -1)[:, None]

    def caption(down: int, across: int) -> str:
        arrows = {across: "←→"[int(is_along[across])], down: "↑↓"[int(is_along[down])]}
        return "   ".join(f"{arrow} {words[nearest[side]]}" for side, arrow in arrows.items())

    return [
        Section(centre, facing[order], caption(*order[:2]), zoom, now.nuclei.voxel_size)
        for order in ([0, 1, 2], [2, 1, 0], [0, 2, 1])
    ]


def pictures(
    sections: Sequence[Section], shape: tuple[int, int], channels: Sequence[ChannelStyle]
) -> np.ndarray:
    """Return (sections, rows, columns, 3) RGB bytes of all channels, to be stretched to `shape`."""
    grid = _grid(shape)
    places = np.array([section.points(grid) for section in sections])
    mixed = np.zeros(places.shape)
    for volume, colour, limits in channels:
        values, brightness = _sampled(volume, places), 1.0
        if limits is None:
            known = values[np.isfinite(values)]
            limits = tuple(np.percentile(known, [1, 99.7])) if len(known) else (0, 0)
            brightness = _STAIN_ALONE if len(channels) == 1 else _STAIN_UNDER_OTHERS
        low, high = limits
        levels = np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1)
        mixed += levels[..., None] * colour * brightness
    return (255 * mixed.clip(0, 1)).astype(np.uint8)


def outlines(section: Section, shape: tuple[int, int], masks: Masks, id: int) -> list[np.ndarray]:
    """Return the outlines of one mask in a section, as lines of (k, 2) pixels from the middle."""
    if not len(voxels := masks.coordinates(masks.voxels(id))):
        return []
    corner, grid = voxels.min(axis=0) - 1, _grid(shape)
    inside = np.zeros(np.ptp(voxels, axis=0) + 3, np.float32)
    inside[tuple((voxels - corner).T)] = 1
    shares = np.nan_to_num(_sampled(inside, section.points(grid) - corner))
    return [grid[0, 0] + line * _PIXELS_PER_SAMPLE for line in find_contours(shares, 0.5)]


def _grid(shape: tuple[int, int]) -> np.ndarray:
    counts = np.maximum(np.floor_divide(shape, _PIXELS_PER_SAMPLE), 2)
    return (np.moveaxis(np.indices(counts), 0, -1) - (counts - 1) / 2) * _PIXELS_PER_SAMPLE


def _sampled(volume: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return a volume's values at (..., 3) places between its voxels; NaN outside it."""
    points = np.ascontiguousarray(places.reshape(-1, 3).T)
    low = np.floor(points.min(axis=1)).astype(int).clip(0, np.subtract(volume.shape, 1))
    high = np.maximum(np.ceil(points.max(axis=1)).astype(int), low) + 1
    crop = np.asarray(volume[tuple(map(slice, low, high))], np.float32)
    values = map_coordinates(crop, points - low[:, None], order=1, mode="nearest")
    inside = ((points >= -0.5) & (points < np.reshape(volume.shape, (3, 1)) - 0.5)).all(axis=0)
    return np.where(inside, values, np.nan).reshape(places.shape[:-1])
