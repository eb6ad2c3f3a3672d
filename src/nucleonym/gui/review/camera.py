"""Between a layer's voxels and what the canvas shows."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym.gui.layer_input.placement import to_world
from nucleonym.review.snapshot import Item, Snapshot

_RADII_IN_VIEW = 20


def sliced_axis(viewer: ViewerModel) -> int | None:
    """Which of z, y, x the slider steps through; None in 3D."""
    hidden = [axis - viewer.dims.ndim + 3 for axis in viewer.dims.not_displayed]
    return max(hidden) if hidden and max(hidden) >= 0 else None


def slice_position(viewer: ViewerModel, layer: Layer, axis: int) -> float:
    """The layer's coordinate along `axis` that napari shows.

    Like napari, this leaves out any tilt against the slice.
    """
    to_data = np.linalg.inv(to_world(layer))
    return float(to_data[axis, axis] * viewer.dims.point[axis - 3] + to_data[axis, 3])


def on_screen(viewer: ViewerModel, layer: Layer, points: np.ndarray) -> np.ndarray:
    """(k, 2) pixels from the middle of the canvas, down and across, for z, y, x."""
    camera, dims, matrix = viewer.scene.camera, viewer.dims, to_world(layer)
    world = np.pad(points @ matrix[:3, :3].T + matrix[:3, 3], [(0, 0), (dims.ndim - 3, 0)])
    offsets = world[:, list(dims.displayed)] - camera.center[-dims.ndisplay :]
    if dims.ndisplay == 3:
        up = np.array(camera.up_direction)
        offsets = offsets @ np.transpose([-up, np.cross(camera.view_direction, up)])
    return offsets * camera.zoom


def go_to(viewer: ViewerModel, layer: Layer, now: Snapshot, item: Item) -> None:
    """Centre on a nucleus or a missing name, and zoom in unless the user is closer already."""
    camera, dims, matrix = viewer.scene.camera, viewer.dims, to_world(layer)
    place, axis = now.position(item).copy(), sliced_axis(viewer)
    if axis is not None:
        place[axis] = np.rint(place[axis]) if now.masks else place[axis]
        to_data = np.linalg.inv(matrix)
        if abs(to_data[axis, axis]) > 1e-9:
            dims.set_point(
                dims.ndim - 3 + axis, (place[axis] - to_data[axis, 3]) / to_data[axis, axis]
            )
    world = np.array(dims.point)
    world[-3:] = matrix[:3, :3] @ place + matrix[:3, 3]
    camera.center = tuple(world[list(dims.displayed)])
    radius = now.radius * np.linalg.norm(matrix[:3, 2]) / now.nuclei.voxel_size[2]
    camera.zoom = max(camera.zoom, min(viewer.canvas.size) / (_RADII_IN_VIEW * radius))
