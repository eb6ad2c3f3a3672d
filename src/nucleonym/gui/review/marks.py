"""Which names can be read in the present view, and how the selection is marked.

In 2D each nucleus that the slice cuts is named. In 3D the selection and its neighbours are, or else
the chosen group. No name is written over another.
"""

from dataclasses import dataclass

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.color import ColorValue

from nucleonym.gui import camera
from nucleonym.gui.layer_input.placement import to_world
from nucleonym.gui.review.view_state import ALTERNATIVE, EXPECTED, HIGHLIGHT, SPREAD, ViewState
from nucleonym.gui.text_placement import LINE_PIXELS, is_hard_to_read, line_shifts
from nucleonym.nuclei import Nuclei
from nucleonym.review.queue import Candidate, candidates

_SHADOW_PIXELS = 1.2
_NAMED_IN_3D = 13
_SCREENS_DRAWN = 1.5
_SMALLEST_RADIUS_PIXELS = 8  # from which the alternatives can be told apart
_FIELD_RADIUS_PIXELS = 3  # below it, names in a field would only hide their animal
_LEAST_PROBABLE = 0.005  # below it, an alternative is marked only in the sections
SELECTED_RANK, _CANDIDATE_RANK = -10, -5
RING, CROSS = 3.0, 0.45  # diameters, in typical radii


@dataclass(eq=False)
class Marks:
    """The columns of a Points layer. Sizes are in typical radii until `marks_in_view` returns."""

    centres: np.ndarray
    sizes: np.ndarray
    symbols: np.ndarray
    faces: np.ndarray
    borders: np.ndarray
    texts: np.ndarray
    text_colours: np.ndarray
    ranks: np.ndarray
    """The priority of each text. Where there is no room for all, the lowest ranks are written."""

    @classmethod
    def blank(cls, centres: np.ndarray, symbol: str = "disc") -> "Marks":
        count = len(centres)
        sizes, ranks = np.ones((2, count))
        faces, borders, text_colours = np.zeros((3, count, 4))
        symbols, texts = np.full(count, symbol, object), np.full(count, "", object)
        return cls(centres.copy(), sizes, symbols, faces, borders, texts, text_colours, ranks)

    def take(self, rows: np.ndarray) -> "Marks":
        return Marks(*(column[rows] for column in vars(self).values()))

    def __add__(self, other: "Marks") -> "Marks":
        return Marks(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )


def marks_in_view(viewer: ViewerModel, state: ViewState, layer: Layer) -> Marks:
    """Return marks for the nuclei in view, and crosses where missing names and candidates lie."""
    marks = _nucleus_marks(viewer, state, layer) + _expected_marks(viewer, state, layer)
    if state.review.source.animal and _radius_pixels(viewer, state, layer) < _FIELD_RADIUS_PIXELS:
        marks.texts[marks.ranks >= _CANDIDATE_RANK] = ""
    marks.sizes *= state.review.now.radius / state.frame.voxel_size[-1]
    return laid_out(viewer, layer, marks)


def laid_out(viewer: ViewerModel, layer: Layer, marks: Marks) -> Marks:
    """Return the marks near the canvas, on the present slice, with the texts that have room."""
    if (axis := camera.sliced_axis(viewer)) is not None:
        marks.centres[:, axis] = camera.slice_position(viewer, layer, axis)
    pixels = camera.on_screen(viewer, layer, marks.centres)
    near = (abs(pixels) < _SCREENS_DRAWN * np.array(viewer.canvas.size) / 2).all(axis=1)
    marks = marks.take(near)
    unread = is_hard_to_read(viewer, marks.texts, pixels[near])
    marks.texts[unread & (marks.ranks >= _CANDIDATE_RANK)] = ""
    lines = line_shifts(marks.texts, pixels[near], marks.ranks, marks.symbols == "cross")
    # napari cannot shift single texts, so each gets a point of its own.
    down, across = _pixel_steps(viewer, layer)
    written = ~np.isnan(lines)
    labels = Marks.blank(marks.centres[written] + np.outer(lines[written] * LINE_PIXELS, down))
    labels.texts, labels.text_colours = marks.texts[written], marks.text_colours[written]
    marks.texts[:] = ""
    marks = marks.take((marks.faces[:, 3] > 0) | (marks.borders[:, 3] > 0))
    if lies_on_image(viewer):  # a shadow lets a name be read on a bright nucleus
        shadows = Marks.blank(labels.centres + _SHADOW_PIXELS * (down + across))
        shadows.texts, shadows.text_colours[:, 3] = labels.texts, 1
        marks += shadows
    return marks + labels


def candidate_text(candidate: Candidate) -> str:
    """Return a candidate's label. That of an alternative begins with the key that takes it."""
    return f"{candidate.rank}: {candidate.name}" if candidate.rank else f"{candidate.name}?"


def candidate_opacity(candidate: Candidate) -> float:
    """Return the opacity of a candidate's ring.

    Unlikely names fade, so as not to hide the nucleus.
    """
    return float(np.interp(candidate.probability, [0, 0.3], [0.25, 0.9])) if candidate.rank else 0.9


def depths(nuclei: Nuclei, radius: float, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Return (n,) how far each nucleus is from a plane, in its own extent: below 1 if it is cut."""
    reach = np.linalg.norm(nuclei.radii * (nuclei.axes @ normal), axis=1)
    reach = np.maximum(np.where(reach > 0, reach, radius), 0.51 * nuclei.voxel_size @ normal**2)
    return abs((nuclei.centres - point) * nuclei.voxel_size @ normal) / reach


def _nucleus_marks(viewer: ViewerModel, state: ViewState, layer: Layer) -> Marks:
    now, item = state.review.now, state.selection.item
    nuclei, axis = state.frame.nuclei(now), camera.sliced_axis(viewer)
    selected = now.among(each for each in state.selection.items if isinstance(each, int))
    changed, drawn = now.among(now.knock_on), state.visible(now)
    depth = np.zeros(len(nuclei)) if axis is None else _slice_depths(viewer, state, layer, axis)
    if axis is None and not state.listed_only:
        named = changed.copy()
        if item is not None:
            named[np.argsort(now.distances(now.position(item)))[:_NAMED_IN_3D]] = True
        drawn = drawn & named

    marks = Marks.blank(nuclei.centres)
    marks.texts[:], marks.ranks = nuclei.names, depth + SELECTED_RANK * selected - 2 * changed
    marks.sizes = 2 * np.sqrt(np.clip(1 - depth**2, 0.1, 1))
    marks.sizes[changed], marks.sizes[selected] = 0.8 * RING, RING
    if now.masks is None and axis is not None:
        marks.borders = state.colours(now)
    marks.borders[changed] = ColorValue(HIGHLIGHT)
    marks.text_colours[:] = marks.borders[selected] = ColorValue(
        "white" if is_dark(viewer) else "black"
    )
    return marks.take(drawn & (depth < 1) | selected & (depth < RING))


def _expected_marks(viewer: ViewerModel, state: ViewState, layer: Layer) -> Marks:
    """Return a cross for each missing name, and a cross in a ring for each candidate."""
    now, item, frame = state.review.now, state.selection.item, state.frame
    axis, radii = camera.sliced_axis(viewer), now.radius / frame.voxel_size

    def radii_away(centres: np.ndarray) -> np.ndarray:
        if axis is None:
            return np.zeros(len(centres))
        position = camera.slice_position(viewer, layer, axis)
        return abs(centres[:, axis] - position) / max(radii[axis], 0.51)

    shown = []
    if item is not None and radii_away(frame.from_input(now.position(item)[None])) < RING:
        pixels = _radius_pixels(viewer, state, layer)
        least = _LEAST_PROBABLE if pixels > _SMALLEST_RADIUS_PIXELS else np.inf
        shown = [c for c in candidates(now, item) if c.probability >= least or not c.rank]
    taken = {candidate.name for candidate in shown}
    missing = [n for n in now.annotation.missing if not (n in taken or state.listed_only)]
    centres = np.reshape([*(c.centre for c in shown), *map(now.position, missing)], (-1, 3))

    crosses, count = Marks.blank(frame.from_input(centres), "cross"), len(shown)
    crosses.texts[:] = [*map(candidate_text, shown), *(f"{name}?" for name in missing)]
    if shown and isinstance(item, int) and now.pinned(item):
        crosses.texts[0] = ""  # its name is no longer a question
    crosses.sizes[:], crosses.ranks[:count] = CROSS, _CANDIDATE_RANK
    crosses.faces[:] = ColorValue(EXPECTED)
    crosses.faces[[row for row, c in enumerate(shown) if c.rank]] = ColorValue(ALTERNATIVE)
    crosses.faces[:, :3] *= 1 if is_dark(viewer) else 0.65
    crosses.text_colours = crosses.faces
    rings = Marks.blank(crosses.centres[:count])
    rings.sizes[:] = [2 * SPREAD * np.sqrt(c.covariance.trace() / 3) / now.radius for c in shown]
    rings.borders = crosses.faces[:count].copy()
    rings.borders[:, 3] = [candidate_opacity(candidate) for candidate in shown]
    return rings + crosses.take(
        (np.arange(len(centres)) < count) | (radii_away(crosses.centres) < 1)
    )


def _slice_depths(viewer: ViewerModel, state: ViewState, layer: Layer, axis: int) -> np.ndarray:
    now, position = state.review.now, camera.slice_position(viewer, layer, axis)
    depth = depths(state.frame.nuclei(now), now.radius, np.full(3, position), np.eye(3)[axis])
    if not isinstance(layer, Labels):
        return depth
    index, labels = round(position), layer.data
    plane = labels.take(index, axis) if 0 <= index < labels.shape[axis] else np.zeros(0)
    cut = np.isin(now.nuclei.ids, plane[plane > 0].astype(np.int64))
    return np.where(cut, depth.clip(max=0.99), depth.clip(min=1))


def _radius_pixels(viewer: ViewerModel, state: ViewState, layer: Layer) -> float:
    radii = state.review.now.radius / state.frame.voxel_size
    return float(np.ptp(camera.on_screen(viewer, layer, np.diag(radii)), axis=0).max())


def _pixel_steps(viewer: ViewerModel, layer: Layer) -> np.ndarray:
    """Return the (2, 3) steps of one pixel down and across the canvas, in a layer's coordinates."""
    world = camera.screen_axes(viewer)[:2] / viewer.scene.camera.zoom
    steps = np.linalg.solve(to_world(layer)[:3, :3], world.T).T
    if (axis := camera.sliced_axis(viewer)) is not None:
        steps[:, axis] = 0
    return steps


def lies_on_image(viewer: ViewerModel) -> bool:
    """Return whether any image is visible under the marks."""
    return any(isinstance(layer, Image) and layer.visible for layer in viewer.layers)


def is_dark(viewer: ViewerModel) -> bool:
    """Return whether marks lie on a dark ground."""
    return lies_on_image(viewer) or viewer.canvas.background_color[:3].mean() < 0.5
