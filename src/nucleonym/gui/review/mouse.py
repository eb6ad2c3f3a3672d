"""The pointer on the canvas. A click selects, or finishes an edit that needs a place."""

import html
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QToolTip

from nucleonym.gui.layer_input.placement import to_world
from nucleonym.gui.review import camera
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.wording import heading
from nucleonym.review.snapshot import Snapshot

OnClick = Callable[[np.ndarray, int | None], None]
"""Takes z, y, x, and the id of the nucleus there."""

_CLICK_PIXELS = 4
_NEAREST_MASKS = 8


class Mouse:
    def __init__(
        self, viewer: ViewerModel, state: ViewState, nuclei: Layer, on_click: OnClick
    ) -> None:
        self._viewer, self._state, self._nuclei, self._on_click = viewer, state, nuclei, on_click
        self._hovered: int | None = None

    def on_drag(self, viewer: Any, event: Any) -> Iterator[None]:
        """A napari mouse callback. Drags, and clicks with a layer's tool, are left to napari."""
        active = viewer.layers.selection.active
        using_tool = active is not None and active.mode != "pan_zoom"
        if event.button != 1 or event.modifiers or using_tool:
            return
        position, direction = event.position, event.view_direction
        if (yield from is_click(event)):
            self._on_click(*self._locate(position, direction, placing=True))

    def on_move(self, viewer: Any, event: Any) -> None:
        """A napari mouse callback: the name under the pointer, whichever layer is active."""
        now, id = self._state.review.now, None
        if not event.is_dragging and self._nuclei.visible:
            _, id = self._locate(event.position, event.view_direction, placing=False)
        if id != self._hovered:
            self._hovered = id
            text = "" if id is None else f"<nobr>{html.escape(heading(now, id))}</nobr>"
            QToolTip.showText(QCursor.pos(), text)

    def _locate(
        self, position: Sequence[float], direction: np.ndarray | None, placing: bool
    ) -> tuple[np.ndarray, int | None]:
        """The z, y, x under the pointer, and the nucleus in view there."""
        state, now, world = self._state, self._state.review.now, np.array(position[-3:])
        layer, axis = self._nuclei, camera.sliced_axis(self._viewer)
        matrix = to_world(layer)
        if axis is None:
            point = np.linalg.solve(matrix[:3, :3], world - matrix[:3, 3])
            ray = np.linalg.solve(matrix[:3, :3], np.asarray(direction)[-3:])
            ray /= np.linalg.norm(ray * now.nuclei.voxel_size)
            return self._depth_on(point, ray) if placing else point, self._first_on(point, ray)
        plane = [other for other in range(3) if other != axis]
        point = np.full(3, camera.slice_position(self._viewer, layer, axis))
        in_plane = matrix[np.ix_(plane, plane)]
        point[plane] = np.linalg.lstsq(in_plane, (world - matrix[:3, 3])[plane])[0]
        id = nucleus_at(now, point)
        return point, id if id and state.visible(now)[now.row(id)] else None

    def _first_on(self, point: np.ndarray, ray: np.ndarray) -> int | None:
        """The nearest nucleus in view that a ray passes through."""
        now = self._state.review.now
        size = now.nuclei.voxel_size
        offsets, ray = (now.nuclei.centres - point) * size, ray * size
        along = offsets @ ray
        aside = np.linalg.norm(offsets - along[:, None] * ray, axis=1)
        hit = np.flatnonzero((aside < now.radius) & self._state.visible(now))
        return int(now.nuclei.ids[hit[along[hit].argmin()]]) if len(hit) else None

    def _depth_on(self, point: np.ndarray, ray: np.ndarray) -> np.ndarray:
        """The place on a ray that a click means: level with the selection, or else brightest."""
        state, now = self._state, self._state.review.now
        item, size, image = state.selection.item, now.nuclei.voxel_size, state.review.image
        anchor = now.nuclei.centres.mean(axis=0) if item is None else now.position(item)
        point = point + ray * ((anchor - point) * size @ (ray * size))
        if image is None or state.tool != "add" or isinstance(item, str):
            return point
        length, step = np.linalg.norm(image.shape * size), now.radius / 4
        places = point + np.arange(-length, length, step)[:, None] * ray
        places = places[((places >= 0) & (places <= np.subtract(image.shape, 1))).all(axis=1)]
        if len(places) < 5:
            return point
        brightness = image[tuple(np.rint(places).astype(int).T)]
        return places[np.convolve(brightness, np.ones(5), "same").argmax()]


def is_click(event: Any) -> Generator[None, None, bool]:
    """In a napari mouse callback: wait for the release, and tell a click from a drag."""
    start = np.array(event.pos)
    yield
    while event.type == "mouse_move" and np.linalg.norm(event.pos - start) <= _CLICK_PIXELS:
        yield
    return bool(np.linalg.norm(event.pos - start) <= _CLICK_PIXELS)


def nucleus_at(now: Snapshot, point: np.ndarray) -> int | None:
    """The nucleus whose mask holds z, y, x, or else whose centre is within a radius."""
    distances = now.distances(point)
    if now.masks is not None:
        voxel = now.masks.voxels_at(np.rint([point]).astype(int))
        for id in now.nuclei.ids[np.argsort(distances)[:_NEAREST_MASKS]].tolist():
            if np.isin(voxel, now.masks.voxels(id)).any():
                return id
    return int(now.nuclei.ids[distances.argmin()]) if distances.min() < now.radius else None
