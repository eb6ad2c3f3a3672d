"""The pointer on the canvas. A click selects, or finishes an edit that needs a place."""

import html
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QToolTip

from nucleonym.gui import camera
from nucleonym.gui.layer_input.placement import to_world
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.wording import heading
from nucleonym.review.snapshot import Snapshot

OnClick = Callable[[np.ndarray, int | None], None]
"""A function that takes a clicked z, y, x, and the id of the nucleus there."""

_CLICK_PIXELS = 4
_NEAREST_MASKS = 8


class Mouse(QObject):
    clicked_beside = Signal(object, object)
    """A signal that carries the position and view direction of a click beside all nuclei."""

    def __init__(
        self, viewer: ViewerModel, state: ViewState, nuclei: Layer, on_click: OnClick
    ) -> None:
        super().__init__()
        self._viewer, self._state, self._nuclei, self._on_click = viewer, state, nuclei, on_click
        self._hovered: int | None = None

    def on_drag(self, viewer: Any, event: Any) -> Iterator[None]:
        """Handle a press of the mouse, as a napari callback.

        Drags, and clicks with a layer's tool, are left to napari.
        """
        if is_for_napari(viewer, event):
            return
        adds = bool(event.modifiers)
        position, direction = event.position, event.view_direction
        if not (yield from is_click(event)):
            return
        id = self.nucleus_under(position, direction)
        if adds:
            if id is not None:
                self._state.selection.toggle(id)
        elif id is None and self._state.tool is None:
            self.clicked_beside.emit(position, direction)
        else:
            point, ray = self._locate(position, direction)
            point = point if ray is None else self._depth_on(point, ray)
            self._on_click(self._state.frame.to_input(point), id)

    def on_move(self, viewer: Any, event: Any) -> None:
        """Show the name under the pointer, whichever layer is active, as a napari callback."""
        now = self._state.review.now
        id = None if event.is_dragging else self.nucleus_under(event.position, event.view_direction)
        if id != self._hovered:
            self._hovered = id
            text = "" if id is None else f"<nobr>{html.escape(heading(now, id))}</nobr>"
            QToolTip.showText(QCursor.pos(), text)

    def nucleus_under(self, position: Sequence[float], direction: np.ndarray | None) -> int | None:
        """Return the id of the nucleus in view at a position of the viewer, or None."""
        state, now = self._state, self._state.review.now
        if not (self._nuclei.visible or state.in_view.size):
            return None
        point, ray = self._locate(position, direction)
        if ray is not None:
            return self._first_on(point, ray)
        id = nucleus_at(now, state.frame.to_input(point))
        return id if id is not None and state.visible(now)[now.row(id)] else None

    def _locate(
        self, position: Sequence[float], direction: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the layer's z, y, x under the pointer, and in 3D a unit step along the view."""
        layer, axis = self._nuclei, camera.sliced_axis(self._viewer)
        matrix = to_world(layer)
        world = np.array(position[-3:]) - matrix[:3, 3]
        if axis is None:
            ray = np.linalg.solve(matrix[:3, :3], np.asarray(direction)[-3:])
            ray /= np.linalg.norm(ray * self._state.frame.voxel_size)
            return np.linalg.solve(matrix[:3, :3], world), ray
        plane = [other for other in range(3) if other != axis]
        point = np.full(3, camera.slice_position(self._viewer, layer, axis))
        point[plane] = np.linalg.lstsq(matrix[np.ix_(plane, plane)], world[plane])[0]
        return point, None

    def _first_on(self, point: np.ndarray, ray: np.ndarray) -> int | None:
        """Return the id of the nearest nucleus in view that a ray passes through."""
        now = self._state.review.now
        nuclei = self._state.frame.nuclei(now)
        offsets, ray = (nuclei.centres - point) * nuclei.voxel_size, ray * nuclei.voxel_size
        along = offsets @ ray
        aside = np.linalg.norm(offsets - along[:, None] * ray, axis=1)
        hit = np.flatnonzero((aside < now.radius) & self._state.visible(now))
        return int(nuclei.ids[hit[along[hit].argmin()]]) if len(hit) else None

    def _depth_on(self, point: np.ndarray, ray: np.ndarray) -> np.ndarray:
        """Return where on a ray a click lies: level with the selection, or else brightest."""
        state, now, frame = self._state, self._state.review.now, self._state.frame
        item, size, image = state.selection.item, frame.voxel_size, state.review.image
        centres = frame.nuclei(now).centres
        anchor = centres.mean(axis=0) if item is None else frame.from_input(now.position(item))
        point = point + ray * ((anchor - point) * size @ (ray * size))
        if image is None or state.tool != "add" or isinstance(item, str):
            return point
        along = (centres - point) * size @ (ray * size)
        steps = np.arange(
            along.min() - 2 * now.radius, along.max() + 2 * now.radius, now.radius / 4
        )
        places = point + steps[:, None] * ray
        voxels = np.rint(frame.to_input(places)).astype(int)
        inside = ((voxels >= 0) & (voxels < image.shape)).all(axis=1)
        if inside.sum() < 5:
            return point
        brightness = image[tuple(voxels[inside].T)]
        return places[inside][np.convolve(brightness, np.ones(5), "same").argmax()]


def is_for_napari(viewer: ViewerModel, event: Any) -> bool:
    """Return whether a press uses a layer's tool, another button, or any modifier but Shift."""
    active = viewer.layers.selection.active
    using_tool = active is not None and active.mode != "pan_zoom"
    return event.button != 1 or using_tool or list(event.modifiers) not in ([], ["Shift"])


def is_click(event: Any) -> Generator[None, None, bool]:
    """Wait for the release within a napari mouse callback, and return whether it was a click."""
    start = np.array(event.pos)
    yield
    while event.type == "mouse_move" and np.linalg.norm(event.pos - start) <= _CLICK_PIXELS:
        yield
    return bool(np.linalg.norm(event.pos - start) <= _CLICK_PIXELS)


def nucleus_at(now: Snapshot, point: np.ndarray) -> int | None:
    """Return the nucleus whose mask holds z, y, x, or else whose centre is within a radius."""
    distances = now.distances(point)
    if now.masks is not None:
        voxel = now.masks.voxels_at(np.rint([point]).astype(int))
        for id in now.nuclei.ids[np.argsort(distances)[:_NEAREST_MASKS]].tolist():
            if np.isin(voxel, now.masks.voxels(id)).any():
                return id
    return int(now.nuclei.ids[distances.argmin()]) if distances.min() < now.radius else None
