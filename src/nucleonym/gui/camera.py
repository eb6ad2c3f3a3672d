"""Converting between a layer's voxels and the canvas, and moving the camera."""

import weakref
from itertools import product

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from nucleonym.gui.layer_input.placement import to_world

_RADII_IN_VIEW = 20
_FILLED, _ALL_BUT_FITTING = 0.92, 1.3
_LEAST_SPAN = 0.4  # of half the canvas
_OUTERMOST = 0.02  # the share of the points that lie in the outermost slices on each side


def sliced_axis(viewer: ViewerModel) -> int | None:
    """Return which of z, y, x (0, 1 or 2) the slider steps through; None in 3D."""
    hidden = [axis - viewer.dims.ndim + 3 for axis in viewer.dims.not_displayed]
    return max(hidden) if hidden and max(hidden) >= 0 else None


def slice_position(viewer: ViewerModel, layer: Layer, axis: int) -> float:
    """Return the layer's coordinate along `axis` of the slice that napari shows.

    Like napari, this leaves out any tilt against the slice.
    """
    to_data = np.linalg.inv(to_world(layer))
    return float(to_data[axis, axis] * viewer.dims.point[axis - 3] + to_data[axis, 3])


def screen_axes(viewer: ViewerModel) -> np.ndarray:
    """Return, as (3, 3) rows, the viewer's directions that run down, across and into the canvas."""
    camera, axis = viewer.scene.camera, sliced_axis(viewer)
    shown = np.eye(viewer.dims.ndim)[list(viewer.dims.displayed), -3:]
    if viewer.dims.ndisplay == 3:
        up, view = np.array(camera.up_direction), np.array(camera.view_direction)
        mirrored = camera.handedness != "right"
        return np.array([-up, np.cross(up, view) if mirrored else np.cross(view, up), view]) @ shown
    vertical, horizontal = camera.orientation2d
    signs = [[1 if vertical == "down" else -1], [1 if horizontal == "right" else -1]]
    return np.vstack([shown * signs, np.eye(3)[axis or 0]])


def on_screen(viewer: ViewerModel, layer: Layer, points: np.ndarray) -> np.ndarray:
    """Return the (k, 2) pixels from the canvas's middle, down and across, of a layer's z, y, x."""
    return world_on_screen(viewer, in_world(layer, points))


def world_on_screen(viewer: ViewerModel, places: np.ndarray) -> np.ndarray:
    """Return what `on_screen` does, for points in the viewer's own z, y, x."""
    camera, dims = viewer.scene.camera, viewer.dims
    centre = np.zeros(dims.ndim)
    centre[list(dims.displayed)] = camera.center[-dims.ndisplay :]
    return (places - centre[-3:]) @ screen_axes(viewer)[:2].T * camera.zoom


def go_to(viewer: ViewerModel, layer: Layer, place: np.ndarray, radius: float) -> None:
    """Centre on z, y, x, and zoom in to nuclei of `radius` (in x) unless the user is closer."""
    centre_on(viewer, layer, place)
    camera, radius = viewer.scene.camera, radius * np.linalg.norm(to_world(layer)[:3, 2])
    camera.zoom = max(camera.zoom, min(viewer.canvas.size) / (_RADII_IN_VIEW * radius))


def fit(viewer: ViewerModel, layer: Layer, points: np.ndarray) -> None:
    """Fill the canvas with these z, y, x."""
    centre_on(viewer, layer, (points.min(axis=0) + points.max(axis=0)) / 2)
    viewer.scene.camera.zoom *= _FILLED / (_reach(viewer, layer, points) or 1)


def restore_margin(viewer: ViewerModel, layer: Layer) -> None:
    """Zoom out a little, if the layer all but fits the canvas."""
    reach = _reach(viewer, layer, layer.extent.data[:, -3:])
    if _FILLED < reach < _ALL_BUT_FITTING:
        viewer.scene.camera.zoom *= _FILLED / reach


def show_whole(viewer: ViewerModel, layer: Layer) -> None:
    """Go to the middle slice of a layer of three or more axes, and fill the canvas with it."""
    fit(viewer, layer, np.array(list(product(*layer.extent.data[:, -3:].T))))


def bring_into_view(viewer: ViewerModel, layer: Layer, points: np.ndarray) -> None:
    """Fit these z, y, x to the canvas if they are off it, off the slice, or too small to read."""
    shares, axis = 2 * on_screen(viewer, layer, points) / viewer.canvas.size, sliced_axis(viewer)
    is_seen = (abs(shares) < 1).all(axis=1).any() and np.ptp(shares, axis=0).max() > _LEAST_SPAN
    if axis is not None:
        low, high = np.quantile(points[:, axis], [_OUTERMOST, 1 - _OUTERMOST])
        is_seen &= low <= slice_position(viewer, layer, axis) <= high
    if not is_seen:
        fit(viewer, layer, points)


def keep_whole_in_view(viewer: ViewerModel) -> None:
    """Zoom out whenever a smaller canvas would cut off layers that were wholly in view."""
    reference, before = weakref.ref(viewer), np.array(viewer.canvas.size)

    def on_resized() -> None:
        nonlocal before
        if (owner := reference()) is None:
            return
        old, before = before, np.array(owner.canvas.size)
        shown = [layer for layer in owner.layers if layer.visible and layer.ndim >= 3]
        if shown and old.all() and before.all():
            corners = np.array(list(product(*owner.layers.get_extent(shown).world[:, -3:].T)))
            span = 2 * abs(world_on_screen(owner, corners))
            if (was := (span / old).max()) <= 1 < (now := (span / before).max()):
                owner.scene.camera.zoom *= was / now

    viewer.canvas.events.size.connect(on_resized)


def _reach(viewer: ViewerModel, layer: Layer, points: np.ndarray) -> float:
    """Return how far out the farthest point is drawn, where 1 is the edge of the canvas."""
    return float((2 * abs(on_screen(viewer, layer, points)) / viewer.canvas.size).max())


def centre_on(viewer: ViewerModel, layer: Layer, place: np.ndarray) -> None:
    """Bring z, y, x to the middle of the canvas."""
    place, world = slice_through(viewer, layer, place), np.array(viewer.dims.point)
    world[-3:] = in_world(layer, place)
    viewer.scene.camera.center = tuple(world[list(viewer.dims.displayed)])


def slice_through(viewer: ViewerModel, layer: Layer, place: np.ndarray) -> np.ndarray:
    """Go to the slice of z, y, x, and return the place as it lies on that slice."""
    dims, axis, place = viewer.dims, sliced_axis(viewer), place.copy()
    if axis is not None:
        place[axis] = np.rint(place[axis]) if isinstance(layer, Labels) else place[axis]
        to_data = np.linalg.inv(to_world(layer))
        if abs(to_data[axis, axis]) > 1e-9:
            dims.set_point(
                dims.ndim - 3 + axis, (place[axis] - to_data[axis, 3]) / to_data[axis, axis]
            )
    return place


def in_world(layer: Layer, points: np.ndarray) -> np.ndarray:
    """Return points of a layer in the viewer's z, y, x."""
    matrix = to_world(layer)
    return points @ matrix[:3, :3].T + matrix[:3, 3]
