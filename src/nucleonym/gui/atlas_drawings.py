"""The drawings of atlases in a viewer: showing one, finding it again, and pointing at its cells."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Surface

from nucleonym.gui import camera
from nucleonym.gui.atlas_layers import ATLAS_KEY, DRAWING_KEY, atlas_ellipsoids, beside_the_data
from nucleonym.gui.outlines import show_only_in_3d

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas


def drawing_of(viewer: ViewerModel, atlas: "Atlas") -> list[Layer]:
    """Return the surfaces and then the points that already show an atlas, under any names."""
    for points in reversed(viewer.layers):
        drawn = points.metadata.get(ATLAS_KEY)
        # The modes may have moved the points, or they may be one stage of the atlas that they hold.
        if drawn is not None and any(
            np.array_equal(x, atlas.mean) for x in (drawn.mean, points.data)
        ):
            drawing = points.metadata.get(DRAWING_KEY)
            own = [x for x in viewer.layers if x.metadata.get(DRAWING_KEY, x) == drawing]
            return [*(layer for layer in own if isinstance(layer, Surface)), points]
    return []


def show_drawing(viewer: ViewerModel, layers: Sequence[Layer]) -> Iterator[None]:
    """Show an atlas's layers in 3D, beside any data and in place of other atlases.

    The last layer holds the centres. This pauses wherever the window should get to repaint.
    """
    for other in viewer.layers:
        if DRAWING_KEY in other.metadata and other not in layers:
            other.visible = False
    was_shown = layers[-1] in viewer.layers and layers[-1].visible and viewer.dims.ndisplay == 3
    viewer.dims.ndisplay = 3
    placement = beside_the_data(viewer, layers[-1].data)
    surfaces = [layer for layer in layers if isinstance(layer, Surface)]
    for layer in layers:
        for name, value in placement.items():
            setattr(layer, name, value)
        layer.visible = layer.visible or layer not in surfaces[1:]
        if layer in surfaces:
            show_only_in_3d(viewer, layer)
        if layer in viewer.layers:
            viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))
        else:
            viewer.add_layer(layer)
            yield
    if not was_shown:  # or the user would lose the view that they have chosen
        viewer.fit_to_view(layers=[layer for layer in viewer.layers if layer.visible])


def cell_under(viewer: ViewerModel, atlas: "Atlas", position: np.ndarray) -> int | None:
    """Return the foremost cell of an atlas that a 3D view shows at a world z, y, x, if any."""
    drawing = drawing_of(viewer, atlas)
    if not any(layer.visible for layer in drawing):
        return None
    *surfaces, points = drawing
    kinds = list(atlas_ellipsoids(atlas, points.data, np.eye(3)).values())
    shown = [kind for kind, layer in zip(kinds, surfaces, strict=False) if layer.visible]
    eye = np.array(points.world_to_data(position))
    depths = [kind.depths(eye, camera.screen_axes(viewer)[2]) for kind in shown or kinds[:1]]
    nearest = np.min(depths, axis=0)
    return int(nearest.argmin()) if np.isfinite(nearest).any() else None
