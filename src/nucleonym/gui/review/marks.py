"""Which names can be read in the present view, and how the selection is marked.

In 2D each nucleus that the slice cuts is named. In 3D the selection and its neighbours are, or else
the chosen group. No name is written over another, and none on the selected nucleus.
"""

from dataclasses import dataclass

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.color import ColorValue

from nucleonym.gui import camera
from nucleonym.gui.layer_input.placement import to_world
from nucleonym.gui.review.view_state import ALTERNATIVE, EXPECTED, HIGHLIGHT, SPREAD, ViewState
from nucleonym.gui.review.wording import renaming
from nucleonym.gui.text_placement import LINE_PIXELS, is_hard_to_read, line_shifts
from nucleonym.nuclei import Nuclei

_SHADOW_PIXELS = 1.2
_NAMED_IN_3D = 13
_SCREENS_DRAWN = 1.5
_SMALLEST_RADIUS_PIXELS = 8  # from which the alternatives can be told apart
_FIELD_RADIUS_PIXELS = 3  # below it, names in a field would only hide their animal
_SURE = 0.9
_CAPTION_PIXELS = LINE_PIXELS + 1
_THIN_RING = (1, 1, 1, 0.4)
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
    marks += _captions(viewer, state, layer, marks)
    if state.review.source.animal and _radius_pixels(viewer, state, layer) < _FIELD_RADIUS_PIXELS:
        marks.texts[marks.ranks >= _CANDIDATE_RANK] = ""
    marks.sizes *= state.review.now.radius / state.frame.voxel_size[-1]
    is_large = _radius_pixels(viewer, state, layer) > 1.5 * LINE_PIXELS
    return laid_out(viewer, layer, marks, has_shadows=is_filled(state), may_shift=is_large)


def laid_out(
    viewer: ViewerModel,
    layer: Layer,
    marks: Marks,
    *,
    has_shadows: bool = False,
    may_shift: bool = False,
) -> Marks:
    """Return the marks near the canvas, on the present slice, with the texts that have room.

    With `may_shift`, a name that has no room is tried a line higher and lower.
    """
    if (axis := camera.sliced_axis(viewer)) is not None:
        marks.centres[:, axis] = camera.slice_position(viewer, layer, axis)
    pixels = camera.on_screen(viewer, layer, marks.centres)
    near = (abs(pixels) < _SCREENS_DRAWN * np.array(viewer.canvas.size) / 2).all(axis=1)
    marks = marks.take(near)
    unread = is_hard_to_read(viewer, marks.texts, pixels[near])
    marks.texts[unread & (marks.ranks >= _CANDIDATE_RANK)] = ""
    lines = line_shifts(marks.texts, pixels[near], marks.ranks, marks.symbols == "cross", may_shift)
    # napari cannot shift single texts, so each gets a point of its own.
    down, across = _pixel_steps(viewer, layer)
    written = ~np.isnan(lines)
    labels = Marks.blank(marks.centres[written] + np.outer(lines[written] * LINE_PIXELS, down))
    labels.texts, labels.text_colours = marks.texts[written], marks.text_colours[written]
    marks.texts[:] = ""
    marks = marks.take((marks.faces[:, 3] > 0) | (marks.borders[:, 3] > 0))
    # A shadow lets a name be read on a bright nucleus.
    if lies_on_image(viewer) or (has_shadows and is_dark(viewer)):
        shadows = Marks.blank(labels.centres + _SHADOW_PIXELS * (down + across))
        shadows.texts, shadows.text_colours[:, 3] = labels.texts, 1
        marks += shadows
    return marks + labels


def _nucleus_texts(state: ViewState) -> list[str]:
    """Return what is written on each nucleus. Where colour does not show doubt, a "?" does."""
    now = state.review.now
    doubts = (now.annotation.confidence < _SURE) & (state.colouring == "measured")
    texts = [
        name and now.written(name) + "?" * doubt
        for name, doubt in zip(now.nuclei.names, doubts.tolist(), strict=True)
    ]
    for id, new in state.previewed.items():
        texts[now.row(id)] = renaming(now, now.names[id], new)
    return texts


def rivals(state: ViewState) -> list[int]:
    """Return the ids of the other nuclei that the alternative in question bears on."""
    if (choice := state.in_question) is None:
        return []
    ids = [choice.id, state.review.now.owners.get(choice.name), *state.previewed]
    return [id for id in ids if id is not None and id != state.selection.item]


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
    rival, previewed = now.among(rivals(state)), now.among(state.previewed)
    depth = np.zeros(len(nuclei)) if axis is None else _slice_depths(viewer, state, layer, axis)
    if axis is None and not state.listed_only:
        named = changed | rival
        if item is not None:
            named[np.argsort(now.distances(now.position(item)))[:_NAMED_IN_3D]] = True
        drawn = drawn & named

    marks = Marks.blank(nuclei.centres)
    marks.texts[:] = _nucleus_texts(state)
    marks.ranks = np.where(previewed, -3, depth + SELECTED_RANK * selected - 2 * (changed | rival))
    if isinstance(item, int):
        marks.texts[now.row(item)] = ""  # It has a caption.
    marks.sizes = 2 * np.sqrt(np.clip(1 - depth**2, 0.1, 1))
    if axis is not None and is_filled(state):
        marks.faces = state.colours(now) * (depth < 1)[:, None]
    elif axis is not None and (now.masks is None or state.is_on_colours):
        marks.borders = state.colours(now)
        if state.colouring == "measured":
            marks.borders[:] = _THIN_RING
    marks.text_colours[:] = ink = _ink(viewer, "white" if is_dark(viewer) else "black")
    marks.text_colours[rival] = _ink(viewer, ALTERNATIVE)
    # A ring is a mark of its own, so that the nucleus keeps its size.
    rings = Marks.blank(nuclei.centres)
    rings.sizes[:], rings.sizes[selected] = 0.8 * RING, RING
    rings.borders[changed] = ColorValue(HIGHLIGHT)
    rings.borders[previewed], rings.borders[selected] = _ink(viewer, ALTERNATIVE), ink
    shown = drawn & (depth < 1) | selected & (depth < RING) | previewed
    return marks.take(shown) + rings.take(shown & (changed | previewed | selected))


def _captions(viewer: ViewerModel, state: ViewState, layer: Layer, others: Marks) -> Marks:
    """Return the selection's name and the alternative, in the colours of their crosses.

    They stand above or below its ring, wherever they hide fewer names.
    """
    now, item, choice = state.review.now, state.selection.item, state.in_question
    if item is None or not _is_near_slice(viewer, state, layer):
        return Marks.blank(np.empty((0, 3)))
    name = (
        f"{now.written(item)}?" if isinstance(item, str) else _nucleus_texts(state)[now.row(item)]
    )
    lines = {name: EXPECTED} if name else {}
    radius = _radius_pixels(viewer, state, layer)
    if choice and isinstance(item, int) and radius > _SMALLEST_RADIUS_PIXELS:
        lines[f"{state.choices.index(choice) + 1}: {now.written(choice.name)}"] = ALTERNATIVE
    centre = state.frame.from_input(now.position(item)[None])
    pixels = camera.on_screen(viewer, layer, others.centres[others.texts != ""])
    down, across = (pixels - camera.on_screen(viewer, layer, centre)).T
    steps = (np.arange(len(lines)) - (len(lines) - 1) / 2) * _CAPTION_PIXELS
    away = RING / 2 * radius + _CAPTION_PIXELS * len(lines) / 2 + 2
    in_the_way = [
        np.sum(
            (abs(down - side) < LINE_PIXELS * (len(lines) + 1) / 2)
            & (abs(across) < 5 * LINE_PIXELS)
        )
        for side in (-away, away)
    ]
    offsets = steps + (away if in_the_way[1] < in_the_way[0] else -away)
    captions = Marks.blank(centre + np.outer(offsets, _pixel_steps(viewer, layer)[0]))
    captions.texts[:], captions.ranks[:] = list(lines), SELECTED_RANK
    captions.text_colours[:] = np.reshape([_ink(viewer, each) for each in lines.values()], (-1, 4))
    return captions


def _expected_marks(viewer: ViewerModel, state: ViewState, layer: Layer) -> Marks:
    """Return a cross for each missing name and each marked candidate.

    A missing name that is selected also has a ring, in which to look for it.
    """
    now, is_sought = state.review.now, isinstance(state.selection.item, str)
    shown = state.marked_candidates() if _is_near_slice(viewer, state, layer) else []
    if _radius_pixels(viewer, state, layer) <= _SMALLEST_RADIUS_PIXELS:
        shown = [each for each in shown if not each.rank]
    taken = {candidate.name for candidate in shown}
    missing = [n for n in now.annotation.missing if not (n in taken or state.listed_only)]
    centres = np.reshape([*(c.centre for c in shown), *map(now.position, missing)], (-1, 3))

    crosses, count = Marks.blank(state.frame.from_input(centres), "cross"), len(shown)
    crosses.texts[count:] = [f"{now.written(name)} missing" for name in missing]
    crosses.sizes[:] = CROSS
    crosses.faces[:] = _ink(viewer, EXPECTED)
    crosses.faces[[row for row, c in enumerate(shown) if c.rank]] = _ink(viewer, ALTERNATIVE)
    crosses.text_colours = crosses.faces
    rings = Marks.blank(crosses.centres[:count])
    rings.sizes[:] = [2 * SPREAD * np.sqrt(c.covariance.trace() / 3) / now.radius for c in shown]
    rings.borders = crosses.faces[:count] * is_sought
    is_near = _radii_from_slice(viewer, state, layer, centres) < 1
    return rings + crosses.take((np.arange(len(centres)) < count) | is_near)


def is_filled(state: ViewState) -> bool:
    """Return whether the nuclei are drawn as discs, since only their colours were measured."""
    return state.colouring == "measured" and state.review.image is None


def _ink(viewer: ViewerModel, colour: str) -> np.ndarray:
    """Return the RGBA of a mark's colour, which is darker on a light ground."""
    return ColorValue(colour) * (1 if is_dark(viewer) else np.array([0.65, 0.65, 0.65, 1]))


def _is_near_slice(viewer: ViewerModel, state: ViewState, layer: Layer) -> bool:
    """Return whether there is a selection, and it is near enough to the slice to be marked."""
    if (item := state.selection.item) is None:
        return False
    return _radii_from_slice(viewer, state, layer, state.review.now.position(item)[None])[0] < RING


def _radii_from_slice(
    viewer: ViewerModel, state: ViewState, layer: Layer, points: np.ndarray
) -> np.ndarray:
    """Return (k,) how many typical radii the input's z, y, x lie from the slice; 0 in 3D."""
    if (axis := camera.sliced_axis(viewer)) is None:
        return np.zeros(len(points))
    away = state.frame.from_input(points)[:, axis] - camera.slice_position(viewer, layer, axis)
    return abs(away) / max(state.review.now.radius / state.frame.voxel_size[axis], 0.51)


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
