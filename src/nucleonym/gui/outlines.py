"""Ellipsoids as outlines on the current slice."""

import weakref
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Shapes
from superqt.utils import qdebounced

from nucleonym.gui.ellipsoids import Ellipsoids
from nucleonym.gui.layer_input.placement import add_on, to_world

# napari takes 0.6 ms to add an ellipse, and minutes to turn thousands of them into 3D.
MOST_OUTLINES = 100
_PAUSE_MILLISECONDS = 60

_only_in_3d: weakref.WeakSet[Layer] = weakref.WeakSet()


def show_only_in_3d(viewer: ViewerModel, surface: Layer) -> None:
    """Show a Surface only in 3D, since on a slice napari draws just its stray flat triangles."""
    if surface in _only_in_3d:
        return
    _only_in_3d.add(surface)
    reference, is_wanted = weakref.ref(surface), surface.visible

    def follow(event: Any) -> None:
        nonlocal is_wanted
        if (layer := reference()) is not None:
            is_wanted = is_wanted if event.value == 3 else layer.visible
            layer.visible = is_wanted and event.value == 3

    surface.visible = is_wanted and viewer.dims.ndisplay == 3
    viewer.dims.events.ndisplay.connect(follow)


class SliceOutlines:
    """A Shapes layer that holds only the outlines in sight, and is empty in 3D.

    Where there are too many, the earliest of `ellipsoids` win; zooming in brings the rest.
    It follows the viewer until its layer is removed.
    """

    def __init__(
        self, viewer: ViewerModel, on: Layer, ellipsoids: Ellipsoids, colours: np.ndarray, name: str
    ) -> None:
        self._viewer = viewer
        self._ellipsoids, self._colours = ellipsoids, colours
        self._drawn: tuple[object, ...] = ()
        self.layer = Shapes(ndim=3, name=name, opacity=1)
        # napari holds methods weakly, so it is this lambda that keeps the object alive.
        self.layer.events.visible.connect(lambda: self.draw())
        self.layer.editable = False
        self._draw_soon = qdebounced(self.draw, _PAUSE_MILLISECONDS)

        dims, camera = viewer.dims.events, viewer.scene.camera.events
        for event in (dims.point, dims.order, dims.ndisplay, camera.center, camera.zoom):
            event.connect(self._draw_soon.throttle)
        add_on(viewer, on, self.layer)
        self._draw_soon()

    def draw(self) -> None:
        if self.layer not in self._viewer.layers or not self.layer.visible:
            return
        rows, corners = self._in_sight()
        drawn = (rows.tolist(), corners[:1].tolist())
        if drawn == self._drawn:
            return
        self._drawn = drawn
        self.layer.data = []
        if len(rows):
            width = self._ellipsoids.typical_radius / 16
            self.layer.add_ellipses(
                corners, edge_width=width, edge_color=self._colours[rows], face_color="#0000"
            )

    def _in_sight(self) -> tuple[np.ndarray, np.ndarray]:
        dims = self._viewer.dims
        shown = np.array(dims.displayed) - (dims.ndim - 3)
        if dims.ndisplay == 3 or shown.min() < 0:
            return np.empty(0, int), np.empty((0, 4, 3))
        axis = 3 - shown.sum()
        position = self.layer.world_to_data(dims.point)[axis]
        rows, corners = self._ellipsoids.sections(axis, round(position))

        camera, matrix = self._viewer.scene.camera, to_world(self.layer)
        world = corners.mean(axis=1) @ matrix[:3, :3].T + matrix[:3, 3]
        half_view = np.array(self._viewer.canvas.size) / camera.zoom / 2
        inside = (np.abs(world[:, shown] - camera.center[-2:]) < 1.1 * half_view).all(axis=1)
        return rows[inside][:MOST_OUTLINES], corners[inside][:MOST_OUTLINES]
