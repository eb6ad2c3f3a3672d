"""What napari gets when it saves or copies a review's layer: all of the result, as the image lies.

The layers themselves hold only the names in view, and masks that may be cropped or straightened.
"""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from nucleonym import io
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.specimen_layers import masks_layer, points_layer

_given_out: weakref.WeakSet["WholeResult"] = weakref.WeakSet()


class WholeResult:
    """Makes the data of a plain layer from a review. `place` gives the image's placement."""

    def __init__(self, state: ViewState, place: Callable[[], dict[str, Any]]) -> None:
        self.state, self._place = state, place
        self._last_data: Callable[[], np.ndarray | None] = lambda: None

    def as_layer(self, name: str, kind: str) -> LayerData:
        now = self.state.review.frozen().now
        now = now.dropping(now.rejected)
        table = now.table.drop(columns=list("zyx"))
        # napari writes text as it is, and a spreadsheet would run some of it as a formula.
        table = table.map(lambda cell: io.escape(cell) if isinstance(cell, str) else cell)
        table = table.rename(columns=io.escape)
        if kind == "labels" and now.masks is not None:
            features = table.rename(columns={"id": "index"})
            data, options, _ = masks_layer(now.masks.to_array(), name, features=features)
        else:
            data, options, _ = points_layer(now.nuclei, name, features=table, feature_defaults=None)
            data, options["properties"] = data.copy(), table.to_dict("series")
        self._last_data = weakref.ref(data)
        _given_out.add(self)
        return data, options | self._place() | {"metadata": {}}, kind

    @staticmethod
    def behind(data: object) -> "ViewState | None":
        """Return the review whose layer gave these very data, which no copy of the layer holds."""
        return next((each.state for each in _given_out if each._last_data() is data), None)


class ResultLayer:
    """Mixed into the layers of a review, ahead of napari's class."""

    contents: WholeResult
    name: Any

    def as_layer_data_tuple(self) -> LayerData:
        return self.contents.as_layer(self.name, type(self).__name__.lower())
