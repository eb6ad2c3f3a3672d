"""Which names can be read in the present view, and how the selection is marked.

In 2D there is a mark on the slice for each nucleus that the slice cuts. In 3D the selection and its
neighbours are named, or else the chosen group. No name is written over another.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from napari.layers import Labels, Points
from napari.utils.color import ColorValue

from nucleonym.gui.review import camera
from nucleonym.gui.review.appearance import EXPECTED, HIGHLIGHT
from nucleonym.gui.review.nucleus_layers import hover_features
from nucleonym.review.snapshot import Snapshot

if TYPE_CHECKING:
    from nucleonym.gui.review.open_review import OpenReview

_LINE_PIXELS, _LETTER_PIXELS = 14, 8.5
_NAMED_IN_3D = 13
_MOST_NAMES = 200
_RING = 3.0  # diameter of the ring round the selection, in typical radii


@dataclass(frozen=True, eq=False)
class Marks:
    """The columns of a Points layer."""

    centres: np.ndarray
    features: pd.DataFrame
    sizes: np.ndarray
    symbols: np.ndarray
    faces: np.ndarray
    borders: np.ndarray
    texts: np.ndarray
    inks: np.ndarray


def reach_along(now: Snapshot, axis: int) -> np.ndarray:
    """(n,) how far each nucleus extends from its centre along an axis, in voxels."""
    nuclei = now.nuclei
    reach = np.linalg.norm(nuclei.radii * nuclei.axes[:, :, axis], axis=1)
    return np.where(reach > 0, reach, now.radius) / nuclei.voxel_size[axis]


def marks_in_view(shown: OpenReview) -> Marks:
    """The nuclei in view, followed by crosses where names are expected."""
    viewer, layer, now = shown.viewer, shown.names.layer, shown.review.now
    item, axis = shown.selection.item, camera.sliced_axis(viewer)
    count = len(now.nuclei)
    chosen_name = now.names[item] if isinstance(item, int) else item
    expected = [name for name in dict.fromkeys([chosen_name, *now.annotation.missing]) if name]
    centres = np.vstack([now.nuclei.centres, *map(now.position, expected)])
    crosses = np.arange(len(centres)) >= count
    selected = np.array([each == item for each in [*now.rows, *expected]])
    knocked = np.array([each in now.knock_on for each in [*now.rows, *expected]])
    wanted = selected | crosses & np.array([False] * count + [n == chosen_name for n in expected])
    drawn = np.append(
        shown.appearance.visible(now), np.full(len(expected), not shown.appearance.alone)
    )

    radius = now.radius / now.nuclei.voxel_size[-1]
    depth = np.zeros(len(centres))
    nameable = np.ones(len(centres), bool)
    if axis is not None:
        position = camera.slice_position(viewer, layer, axis)
        reach = np.append(
            reach_along(now, axis), [now.radius / now.nuclei.voxel_size[axis]] * len(expected)
        )
        depth = abs(centres[:, axis] - position) / np.maximum(reach, 0.5)
        centres[:, axis] = position
    elif not shown.appearance.alone:
        nameable = knocked | wanted
        if item is not None:
            nameable[np.argsort(now.distances(now.position(item)))[:_NAMED_IN_3D]] = True
    rows = np.flatnonzero(drawn & (depth < 0.95) | wanted & (depth < _RING))

    ink = _ink(shown)
    texts = np.array([*now.nuclei.names, *(f"{n}?" * (n not in now.owners) for n in expected)], "O")
    texts[~nameable] = ""
    urgency = (depth - 10 * selected - 5 * knocked)[rows]
    texts = legible(texts[rows], camera.on_screen(viewer, layer, centres[rows]), urgency)
    sizes = 2 * radius * np.sqrt(np.clip(1 - depth**2, 0.1, 1))
    sizes[selected | knocked], sizes[crosses] = _RING * radius, 0.7 * radius
    faces, borders = np.zeros((2, len(centres), 4))
    if now.masks is None and axis is not None:
        faces[:count] = shown.appearance.colours(now) * [1, 1, 1, 0.45]
        faces[selected | knocked] *= [1, 1, 1, 0.5]
    inks = np.tile(ink, (len(centres), 1))
    faces[crosses] = inks[crosses] = ColorValue(EXPECTED)
    borders[knocked] = ColorValue(HIGHLIGHT)
    inks[knocked & (ink[0] > 0)] = ColorValue(HIGHLIGHT)
    borders[selected & ~crosses] = ink
    # A cross would hide its own name.
    hidden = (crosses[rows]) & (texts != "")
    texts[hidden] = [f"\n\n{text}" for text in texts[hidden]]
    missing = pd.DataFrame({"id": 0, "name": expected, "confidence": 0.0, "state": "expected here"})
    features = pd.concat([hover_features(now), missing] if expected else [hover_features(now)])
    return Marks(
        centres[rows],
        features.iloc[rows].reset_index(drop=True),
        sizes[rows],
        np.where(crosses[rows], "cross", "disc"),
        faces[rows],
        borders[rows],
        texts.astype(str),
        inks[rows],
    )


def _ink(shown: OpenReview) -> np.ndarray:
    """White on an image, and whatever stands out on a bare canvas."""
    on_image = shown.source is not None and not isinstance(shown.source, Labels | Points)
    dark = on_image or shown.viewer.canvas.background_color[:3].mean() < 0.5
    return np.array(ColorValue("white" if dark else "black"))


def legible(texts: np.ndarray, pixels: np.ndarray, urgency: np.ndarray) -> np.ndarray:
    """The texts, less those that would touch one with a lower `urgency`."""
    kept = np.full(len(texts), "", object)
    halves = np.array([(_LINE_PIXELS, _LETTER_PIXELS * len(text)) for text in texts]) / 2
    free = texts != ""
    for _ in range(_MOST_NAMES):
        if not free.any():
            break
        row = np.where(free, urgency, np.inf).argmin()
        kept[row] = texts[row]
        free &= (abs(pixels - pixels[row]) > halves + halves[row]).any(axis=1)
    return kept
