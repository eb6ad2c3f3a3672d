"""Which way anterior, dorsal and left lie, in the input and on the canvas."""

from functools import lru_cache

import numpy as np
from napari.components import ViewerModel
from napari.components.overlays import TextOverlay

from nucleonym.atlas import Atlas
from nucleonym.atlas.cells import left_and_right
from nucleonym.gui import camera
from nucleonym.gui.review.view_state import ViewState
from nucleonym.naming.annotation import Annotation

BODY_WORDS = ("anterior", "dorsal", "left")
"""The words for the `body_directions`."""

_OVERLAY = "nucleonym_orientation"
_FEWEST_PAIRS = 10
_SAMPLES = 16
_AGREEMENT = 0.9  # length of the mean of unit vectors; a quarter of a circle has as much
_ARROWS = "→↘↓↙←↖↑↗"


def has_body_axes(annotation: Annotation) -> bool:
    """Return whether the names are those of a worm, and so tell its head, back and sides."""
    return annotation.fitted and _atlas_axes(annotation.atlas) is not None


def body_directions(annotation: Annotation, points: np.ndarray) -> np.ndarray:
    """Return (k, 3, 3) rows of physical unit vectors to anterior, dorsal and left."""
    transform, size = annotation.transform, annotation.nuclei.voxel_size
    linear = transform.jacobians(transform.to_atlas(points)) * size[:, None]
    axes = _atlas_axes(annotation.atlas)
    assert axes is not None
    basis, lengths = np.linalg.qr(linear @ axes.T)
    return basis.mT * np.sign(lengths.diagonal(axis1=1, axis2=2))[:, :, None]


def side_view(annotation: Annotation, points: np.ndarray) -> np.ndarray:
    """Return (k, 2) places toward ventral and posterior; without an atlas, as the image lies."""
    if not annotation.fitted:
        flat = (points * annotation.nuclei.voxel_size)[:, 1:]
        return flat[:, np.argsort(flat.std(axis=0))]
    anterior, dorsal = annotation.atlas.body.axes
    return -annotation.transform.to_atlas(points) @ np.transpose([dorsal, anterior])


@lru_cache(maxsize=4)
def _atlas_axes(atlas: Atlas) -> np.ndarray | None:
    left, right = atlas.mean[left_and_right(atlas.names).T]
    if len(left) < _FEWEST_PAIRS:
        return None
    return np.array([*atlas.body.axes, (left - right).sum(axis=0)])


def on_canvas(state: ViewState, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return how the (k, 3, 3) physical directions at (k, 3) points of the input lie on the canvas.

    Each becomes a unit vector down, across and into the canvas.
    """
    now, frame = state.review.now, state.frame
    steps = directions * now.radius / now.nuclei.voxel_size
    moves = frame.from_input(points[:, None] + steps) - frame.from_input(points)[:, None]
    moves = moves @ state.to_canvas.T
    return moves / np.linalg.norm(moves, axis=2, keepdims=True)


def body_on_canvas(state: ViewState, ids: np.ndarray) -> np.ndarray:
    """Return (3, 3) the mean `on_canvas` of anterior, dorsal and left at these nuclei."""
    now = state.review.now
    points = now.nuclei.centres[now.among(ids)][:: len(ids) // _SAMPLES + 1]
    return on_canvas(state, points, body_directions(now.annotation, points)).mean(axis=0)


def show_compass(viewer: ViewerModel, state: ViewState) -> None:
    """Write the directions on the canvas, unless they differ across the part that is in view."""
    text = ""
    if state.marks_hidden:
        text = "Marks are hidden. H shows them again."
    elif len(state.in_view) and has_body_axes(state.review.now.annotation):
        text = _compass_text(state, is_sliced=camera.sliced_axis(viewer) is not None)
    if _OVERLAY not in viewer.canvas.overlays:
        viewer.canvas.overlays[_OVERLAY] = TextOverlay(position="top_left", font_size=10)
    overlay = viewer.canvas.overlays[_OVERLAY]
    overlay.text, overlay.visible = text, bool(text)


def _compass_text(state: ViewState, is_sliced: bool) -> str:
    arrows, depths = [], []
    for word, mean in zip(BODY_WORDS, body_on_canvas(state, state.in_view), strict=True):
        down, across, depth = mean
        if np.linalg.norm(mean) < _AGREEMENT:
            continue
        if abs(depth) < 0.85:
            arrows.append(f"{_ARROWS[round(np.arctan2(down, across) * 4 / np.pi) % 8]} {word}")
        elif is_sliced:
            depths.append(f"its {word} side is toward the {'last' if depth > 0 else 'first'} slice")
        else:
            depths.append(f"its {word} side faces {'away' if depth > 0 else 'you'}")
    return "    ".join(arrows + depths)
