"""Which names can be read in the present view, and how the selection is marked.

In 2D each nucleus that the slice cuts is named. In 3D the selection and its neighbours are, or else
the chosen group. No name is written over another.
"""

from dataclasses import dataclass

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.color import ColorValue

from nucleonym.gui.review import camera
from nucleonym.gui.review.view_state import EXPECTED, HIGHLIGHT, ViewState
from nucleonym.review.snapshot import Snapshot

_LINE_PIXELS, _LETTER_PIXELS = 14, 11
_NAMED_IN_3D = 13
_MOST_NAMES = 150
_SCREENS_DRAWN = 1.5
# In typical radii.
_RING, _CROSS = 3.0, 0.6


@dataclass(frozen=True, eq=False)
class Marks:
    """The columns of a Points layer."""

    centres: np.ndarray
    sizes: np.ndarray
    symbols: np.ndarray
    faces: np.ndarray
    borders: np.ndarray
    texts: np.ndarray
    text_colours: np.ndarray


def marks_in_view(viewer: ViewerModel, state: ViewState, nuclei: Layer) -> Marks:
    """The nuclei in view, followed by crosses where missing names and the selected one belong."""
    now, item = state.review.now, state.selection.item
    own_name = now.names[item] if isinstance(item, int) else item
    expected = [name for name in dict.fromkeys([own_name, *now.annotation.missing]) if name]
    items = [*now.rows, *expected]
    crosses = np.arange(len(items)) >= len(now.nuclei)
    selected = np.array([each in (item, own_name) for each in items])
    changed = np.array([each in now.knock_on for each in items])
    drawn = np.full(len(items), not state.listed_only)
    drawn[~crosses] = state.visible(now)
    texts = np.array([*now.nuclei.names, *(f"{n}?" * (n not in now.owners) for n in expected)], "O")
    centres = np.vstack([now.nuclei.centres, *map(now.position, expected)])

    depth, axis = np.zeros(len(items)), camera.sliced_axis(viewer)
    if axis is not None:
        centres, depth = _on_slice(viewer, nuclei, now, centres, axis)
    elif not state.listed_only:
        nameable = changed | crosses
        if item is not None:
            nameable[np.argsort(now.distances(now.position(item)))[:_NAMED_IN_3D]] = True
        drawn = drawn & nameable
    pixels = camera.on_screen(viewer, nuclei, centres)
    in_view = (abs(pixels) < _SCREENS_DRAWN * np.array(viewer.canvas.size) / 2).all(axis=1)
    drawn = in_view & (drawn & (depth < 1) | selected & (depth < _RING))
    pixels[crosses, 0] += _LINE_PIXELS  # a cross would hide a name that was not below it
    texts = without_overlaps(
        np.where(drawn, texts, ""), pixels, depth - 10 * selected - 5 * changed
    )
    texts[crosses] = [text and f"\n\n{text}" for text in texts[crosses]]

    text_colour = _text_colour(viewer)
    sizes = 2 * np.sqrt(np.clip(1 - depth**2, 0.1, 1))
    sizes[changed], sizes[selected], sizes[crosses] = 0.8 * _RING, _RING, _CROSS
    faces, borders = np.zeros((2, len(items), 4))
    text_colours = np.tile(text_colour, (len(items), 1))
    if now.masks is None and axis is not None:
        faces[~crosses] = state.colours(now) * [1, 1, 1, 0.5]
    faces[crosses] = text_colours[crosses] = ColorValue(EXPECTED)
    borders[changed] = ColorValue(HIGHLIGHT)
    borders[selected & ~crosses] = text_colour
    rows = drawn & ((texts != "") | (faces[:, 3] > 0) | (borders[:, 3] > 0))
    sizes *= now.radius / now.nuclei.voxel_size[-1]
    symbols = np.where(crosses, "cross", "disc")
    columns = (centres, sizes, symbols, faces, borders, texts, text_colours)
    return Marks(*(column[rows] for column in columns))


def reach_along(now: Snapshot, axis: int) -> np.ndarray:
    """(n,) how far each nucleus extends from its centre along an axis, in voxels."""
    nuclei = now.nuclei
    reach = np.linalg.norm(nuclei.radii * nuclei.axes[:, :, axis], axis=1)
    return np.maximum(np.where(reach > 0, reach, now.radius) / nuclei.voxel_size[axis], 0.51)


def without_overlaps(texts: np.ndarray, pixels: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """The texts, less those that would touch one of a lower `rank`."""
    kept = np.full(len(texts), "", object)
    halves = np.reshape([(_LINE_PIXELS, _LETTER_PIXELS * len(text)) for text in texts], (-1, 2)) / 2
    free = np.flatnonzero(texts != "")
    free = free[np.argsort(rank[free], kind="stable")]
    for _ in range(_MOST_NAMES):
        if not len(free):
            break
        row = free[0]
        kept[row] = texts[row]
        free = free[(abs(pixels[free] - pixels[row]) > halves[free] + halves[row]).any(axis=1)]
    return kept


def _on_slice(
    viewer: ViewerModel, nuclei: Layer, now: Snapshot, centres: np.ndarray, axis: int
) -> tuple[np.ndarray, np.ndarray]:
    """The centres moved onto the slice, and how far off it they are: below 1 if it cuts them."""
    position = camera.slice_position(viewer, nuclei, axis)
    reach = np.full(len(centres), max(now.radius / now.nuclei.voxel_size[axis], 0.51))
    reach[: len(now.nuclei)] = reach_along(now, axis)
    depth = abs(centres[:, axis] - position) / reach
    if now.masks is not None:
        index, labels = round(position), nuclei.data
        plane = labels.take(index, axis) if 0 <= index < labels.shape[axis] else np.zeros(0)
        cut = np.isin(now.nuclei.ids, plane[plane > 0].astype(np.int64))
        own = depth[: len(cut)]
        own[:] = np.where(cut, own.clip(max=0.99), own.clip(min=1))
    centres[:, axis] = position
    return centres, depth


def _text_colour(viewer: ViewerModel) -> np.ndarray:
    """White on an image, and whatever stands out on a bare canvas."""
    on_image = any(isinstance(layer, Image) and layer.visible for layer in viewer.layers)
    dark = on_image or viewer.canvas.background_color[:3].mean() < 0.5
    return np.array(ColorValue("white" if dark else "black"))
