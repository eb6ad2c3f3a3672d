"""Where a layer lies and how large its voxels are, and making new layers lie on it."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym.specimen import MICRONS

LAST_AXES = (-3, -2, -1)

TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine", "units")


def to_world(layer: Layer, axes: Sequence[int] = LAST_AXES) -> np.ndarray:
    """Return the (4, 4) map from a layer's z, y, x, which are its `axes`, to the viewer's."""
    count = len(axes)
    corners = np.zeros((count + 1, layer.ndim))
    corners[:, axes] = np.eye(count + 1, count)
    matrix = np.eye(count + 1)
    matrix[:-1] = np.transpose([layer.data_to_world(corner) for corner in corners])[list(axes)]
    matrix[:-1, :-1] -= matrix[:-1, -1:]
    return matrix


def stated_voxel_size(
    layer: Layer, axes: Sequence[int] = LAST_AXES
) -> tuple[np.ndarray | None, str]:
    """Return the voxel size and the unit that a layer's transform states.

    napari's default of 1 pixel states none.
    """
    size = np.linalg.norm(to_world(layer, axes)[:3, :3], axis=0)
    units = [layer.units[axis] for axis in axes]
    lengths = [unit.is_compatible_with("metre") for unit in units]
    if all(lengths):
        return size * [(1 * unit).m_as("micrometre") for unit in units], MICRONS
    return (None if any(lengths) or np.allclose(size, 1) else size), ""


def slider_position(viewer: ViewerModel, layer: Layer, axis: int) -> int:
    """Return the index along one of a layer's axes that its slider shows, or else the nearest."""
    low, high = layer.extent.data[:, axis]
    return round(float(np.clip(layer.world_to_data(viewer.dims.point)[axis], low, high)))


def placement(layer: Layer, axes: Sequence[int] = LAST_AXES) -> dict[str, Any]:
    """Return the keywords that make a new layer with these axes lie exactly on `layer`."""
    scale, translate = layer.scale[list(axes)], layer.translate[list(axes)]
    upright = np.diag([*scale, 1.0])
    upright[:-1, -1] = translate
    rest = np.round(to_world(layer, axes) @ np.linalg.inv(upright), 12)
    units = tuple(layer.units[axis] for axis in axes)
    # Units come first: napari goes on slicing by the old ones until a transform is set.
    return {"units": units, "scale": scale, "translate": translate, "affine": rest}


def keep_on(source: Layer, follower: Layer) -> None:
    """Move `follower` whenever `source` is moved or scaled. Neither keeps the other alive."""
    source_reference, follower_reference = weakref.ref(source), weakref.ref(follower)

    def follow() -> None:
        leader, layer = source_reference(), follower_reference()
        if leader is not None and layer is not None:
            _place(layer, leader)

    for name in TRANSFORMS:
        getattr(source.events, name).connect(follow)


def add_on(viewer: ViewerModel, source: Layer, layer: Layer) -> None:
    """Add a layer of z, y, x, or of y, x, so that it lies on `source`, and stays there."""
    _place(layer, source)
    keep_on(source, layer)
    viewer.add_layer(layer)


def _place(layer: Layer, source: Layer) -> None:
    for name, value in placement(source, LAST_AXES[-layer.ndim :]).items():
        setattr(layer, name, value)
