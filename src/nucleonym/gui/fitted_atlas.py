"""The atlas laid over a worm, bent as the naming bent it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym.gui.atlas_layers import ATLAS_KEY, atlas_ellipsoids, atlas_layers
from nucleonym.gui.layer_input.placement import add_on
from nucleonym.gui.outlines import SliceOutlines, show_only_in_3d

if TYPE_CHECKING:
    from nucleonym.naming import Annotation

_OUTLINE_COLOUR = (0.2, 0.75, 1.0, 1.0)


class FittedAtlas:
    """Layers that show where the atlas expects each cell. Make it in a worker, then `add` it."""

    def __init__(self, annotation: "Annotation") -> None:
        fit = (annotation.atlas, annotation.expected, annotation.affine[:3, :3])
        self.layers = [Layer.create(*data) for data in atlas_layers(*fit, name="fitted atlas")]
        self.layers[-1].metadata[ATLAS_KEY] = None  # ours, but not another atlas to choose
        self._ellipsoids = next(iter(atlas_ellipsoids(*fit).values()))

    def add(self, viewer: ViewerModel, on: Layer) -> Iterator[None]:
        """Add the layers one at a time, and leave the user's layer selected."""
        active = viewer.layers.selection.active
        show_only_in_3d(viewer, self.layers[0])
        for layer in self.layers:
            add_on(viewer, on, layer)
            yield
        colours = np.tile(_OUTLINE_COLOUR, (len(self._ellipsoids.centres), 1))
        outlines = SliceOutlines(viewer, on, self._ellipsoids, colours, "fitted atlas: outlines")
        self.layers.append(outlines.layer)
        yield
        if active in viewer.layers:
            viewer.layers.selection.active = active

    def remove(self, viewer: ViewerModel) -> None:
        for layer in self.layers:
            if layer in viewer.layers:
                viewer.layers.remove(layer)
