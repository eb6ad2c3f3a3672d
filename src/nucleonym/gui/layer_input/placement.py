"""Making new layers lie on a user's layer."""

import weakref
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

_TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine", "units")


def to_world(layer: Layer) -> np.ndarray:
    """(4, 4) map from the z, y, x of a layer's data to the viewer's."""
    corners = [layer.data_to_world(corner)[-3:] for corner in np.eye(4, 3)]
    matrix = np.eye(4)
    matrix[:3] = np.transpose(corners)
    matrix[:3, :3] -= matrix[:3, 3:]
    return matrix


def placement(layer: Layer) -> dict[str, Any]:
    """Keywords that make a new three-axis layer lie exactly on `layer`."""
    scale, translate = layer.scale[-3:], layer.translate[-3:]
    upright = np.diag([*scale, 1.0])
    upright[:3, 3] = translate
    rest = np.round(to_world(layer) @ np.linalg.inv(upright), 12)
    # Units come first: napari goes on slicing by the old ones until a transform is set.
    return {"units": layer.units[-3:], "scale": scale, "translate": translate, "affine": rest}


def keep_on(source: Layer, follower: Layer) -> None:
    """Move `follower` whenever `source` is moved or scaled. Neither keeps the other alive."""
    source_reference, follower_reference = weakref.ref(source), weakref.ref(follower)

    def follow() -> None:
        leader, layer = source_reference(), follower_reference()
        if leader is not None and layer is not None:
            _place(layer, leader)

    for name in _TRANSFORMS:
        getattr(source.events, name).connect(follow)


def add_on(viewer: ViewerModel, source: Layer, layer: Layer) -> None:
    """Add a three-axis layer so that it lies on `source`, and stays there."""
    _place(layer, source)
    keep_on(source, layer)
    viewer.add_layer(layer)


def _place(layer: Layer, source: Layer) -> None:
    for name, value in placement(source).items():
        setattr(layer, name, value)
