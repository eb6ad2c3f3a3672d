"""Clicks on the canvas: they select, or they finish an edit that needs a place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from nucleonym.gui.layer_input import to_world
from nucleonym.gui.review import camera
from nucleonym.review.snapshot import Snapshot

if TYPE_CHECKING:
    from nucleonym.gui.review.open_review import OpenReview

_CLICK_PIXELS = 4


class Mouse:
    def __init__(self, shown: OpenReview) -> None:
        self._shown = shown

    def on_drag(self, viewer: Any, event: Any) -> Iterator[None]:
        """A napari mouse callback. Drags, and clicks with a layer's tool, are left to napari."""
        active = viewer.layers.selection.active
        using_tool = active is not None and active.mode != "pan_zoom"
        if event.button != 1 or event.modifiers or using_tool or not self._shown.keys.bound:
            return
        start, position, direction = np.array(event.pos), event.position, event.view_direction
        yield
        while event.type == "mouse_move":
            if np.linalg.norm(event.pos - start) > _CLICK_PIXELS:
                return
            yield
        self._click(np.array(position[-3:]), direction)

    def _click(self, world: np.ndarray, direction: np.ndarray | None) -> None:
        shown, now = self._shown, self._shown.review.now
        layer, axis = shown.nuclei.layer, camera.sliced_axis(shown.viewer)
        matrix = to_world(layer)
        if axis is None:
            point = np.linalg.solve(matrix[:3, :3], world - matrix[:3, 3])
            ray = np.linalg.solve(matrix[:3, :3], np.asarray(direction)[-3:])
            ray /= np.linalg.norm(ray * now.nuclei.voxel_size)
            shown.commands.click(self._depth_on(point, ray), self._first_on(point, ray))
            return
        plane = [other for other in range(3) if other != axis]
        point = np.full(3, camera.slice_position(shown.viewer, layer, axis))
        point[plane] = np.linalg.solve(matrix[np.ix_(plane, plane)], (world - matrix[:3, 3])[plane])
        shown.commands.click(point, nucleus_at(now, point))

    def _first_on(self, point: np.ndarray, ray: np.ndarray) -> int | None:
        """The nearest nucleus in view that a ray passes through."""
        now = self._shown.review.now
        offsets, ray = (
            (now.nuclei.centres - point) * now.nuclei.voxel_size,
            ray * now.nuclei.voxel_size,
        )
        along = offsets @ ray
        aside = np.linalg.norm(offsets - along[:, None] * ray, axis=1)
        hit = np.flatnonzero((aside < now.radius) & self._shown.appearance.visible(now))
        return int(now.nuclei.ids[hit[along[hit].argmin()]]) if len(hit) else None

    def _depth_on(self, point: np.ndarray, ray: np.ndarray) -> np.ndarray:
        """The place on a ray that a click means: level with the selection, or else brightest."""
        shown, now = self._shown, self._shown.review.now
        item, size, image = shown.selection.item, now.nuclei.voxel_size, shown.review.image
        anchor = now.nuclei.centres.mean(axis=0) if item is None else now.position(item)
        point = point + ray * ((anchor - point) * size @ (ray * size))
        if image is None or shown.commands.tool != "add" or isinstance(item, str):
            return point
        length, step = np.linalg.norm(image.shape * size), now.radius / 4
        places = point + np.arange(-length, length, step)[:, None] * ray
        places = places[((places >= 0) & (places <= np.subtract(image.shape, 1))).all(axis=1)]
        if len(places) < 5:
            return point
        brightness = image[tuple(np.rint(places).astype(int).T)]
        return places[np.convolve(brightness, np.ones(5), "same").argmax()]


def nucleus_at(now: Snapshot, point: np.ndarray) -> int | None:
    """The nucleus whose mask holds z, y, x, or else whose centre is within a radius."""
    if now.masks is not None:
        for id in now.masks.owners(now.masks.voxels_at(np.rint([point]).astype(int))).tolist():
            if id in now.rows:
                return id
    distances = now.distances(point)
    return int(now.nuclei.ids[distances.argmin()]) if distances.min() < now.radius else None
