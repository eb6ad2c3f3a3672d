"""The atlas laid over a worm, bent as the naming bent it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points, Surface
from superqt.utils import qdebounced

from nucleonym.gui import camera
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import ATLAS_KEY, atlas_ellipsoids
from nucleonym.gui.ellipsoids import Ellipsoids
from nucleonym.gui.layer_input.placement import add_on
from nucleonym.gui.outlines import SliceOutlines, show_only_in_3d
from nucleonym.gui.text_placement import is_hard_to_read, without_overlaps
from nucleonym.gui.viewer_hooks import remove_layers

if TYPE_CHECKING:
    from nucleonym.naming import Annotation

_COLOUR = (0.2, 0.75, 1.0, 1.0)
_TEXT_COLOUR = "#ffe14d"
_PAUSE_MILLISECONDS = 80


class FittedAtlas:
    """Layers that show where the atlas expects each cell. Make it in a worker, then `add` it.

    The cells are outlines on a slice and translucent in 3D, each named where there is room.
    Meanwhile the result's own masks and names are hidden, since they would lie on the same spots.
    """

    def __init__(self, annotation: "Annotation") -> None:
        atlas = annotation.atlas
        in_view = np.isin(
            atlas.names,
            [
                *annotation.nuclei.names,
                *annotation.missing,
                *annotation.absent,
                *atlas.info.inpainted,
            ],
        )
        spreads = next(iter(atlas_ellipsoids(atlas, atlas.mean, np.eye(3)).values())).spreads
        linear = annotation.transform.jacobians(atlas.mean)
        spreads = linear @ spreads @ linear.mT
        self.ellipsoids = Ellipsoids(annotation.expected[in_view], spreads[in_view])
        self._names = np.array(atlas.names, object)[in_view]
        vertices, faces, _ = self.ellipsoids.mesh(np.zeros(len(self._names)))
        self._surface = Surface(
            (vertices, faces),
            name="fitted atlas: 3D",
            vertex_colors=np.tile(_COLOUR, (len(vertices), 1)),
            shading="smooth",
            blending="translucent_no_depth",
            opacity=0.13,
        )
        self.labels = Points(
            ndim=3,
            name="fitted atlas",
            face_color="transparent",
            border_width=0,
            blending="translucent_no_depth",
            text={"size": 9, "color": _TEXT_COLOUR, "blending": "translucent_no_depth"},
        )
        self.layers: list[Layer] = [self._surface, self.labels]
        self._hidden: list[Layer] = []
        for layer in self.layers:
            layer.metadata[ATLAS_KEY] = None  # ours, but not another atlas to choose

    def add(self, viewer: ViewerModel, on: Layer) -> Iterator[None]:
        """Add the layers one at a time, and leave the user's layer selected."""
        self._viewer, active = viewer, viewer.layers.selection.active
        self._hidden = [x for x in viewer.layers if review_views.is_result(x) and x.visible]
        for layer in self._hidden:
            layer.visible = False
        show_only_in_3d(viewer, self._surface)
        add_on(viewer, on, self._surface)
        yield
        colours = np.tile(_COLOUR, (len(self._names), 1))
        outlines = SliceOutlines(viewer, on, self.ellipsoids, colours, "fitted atlas: outlines")
        outlines.layer.metadata[ATLAS_KEY] = None
        self.layers.append(outlines.layer)
        yield
        add_on(viewer, on, self.labels)
        self._label_soon = qdebounced(self._label, _PAUSE_MILLISECONDS)
        dims, view = viewer.dims.events, viewer.scene.camera.events
        for event in (dims.point, dims.order, dims.ndisplay, view, self.labels.events.visible):
            event.connect(self._label_soon.throttle)
        self._label()
        yield
        if active in viewer.layers:
            viewer.layers.selection.active = active

    def remove(self, viewer: ViewerModel) -> None:
        remove_layers(viewer, self.layers)
        for layer in self._hidden:
            layer.visible = True

    def _label(self) -> None:
        """Write the names that have room: the widest outlines first, or in 3D the nearest."""
        viewer, layer = self._viewer, self.labels
        if layer not in viewer.layers or not layer.visible:
            return
        if (axis := camera.sliced_axis(viewer)) is None:
            rows, places = np.arange(len(self._names)), self.ellipsoids.centres
            forward = np.array(viewer.scene.camera.view_direction)
            ranks = places * layer.scale @ forward
        else:
            position = round(camera.slice_position(viewer, layer, axis))
            rows, corners = self.ellipsoids.sections(axis, position)
            places, ranks = corners.mean(axis=1), -corners.var(axis=1).sum(axis=1)
        pixels = camera.on_screen(viewer, layer, places)
        unread = is_hard_to_read(viewer, self._names[rows], pixels)
        texts = without_overlaps(np.where(unread, "", self._names[rows]), pixels, ranks)
        layer.data = places[texts != ""]
        layer.text.string = {"array": texts[texts != ""].astype(str), "default": ""}
        layer.editable = False
