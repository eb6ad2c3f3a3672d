"""What napari gets when it saves or copies a review's layer: all of the result, as the image lies.

The layers themselves hold only the names in view, and masks that may be cropped or straightened.
"""

import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from nucleonym import io
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.specimen_layers import masks_layer, points_layer

_given_out: weakref.WeakSet["Contents"] = weakref.WeakSet()


class Contents:
    """What a `ResultLayer` stands for. A writer finds it again by the data that it gave out."""

    _last_data: Callable[[], np.ndarray | None]

    def as_layer(self, name: str, kind: str) -> LayerData:
        """Return the data of a plain layer of this kind, which holds the whole result."""
        raise NotImplementedError

    def give_out(self, name: str, kind: str) -> LayerData:
        """Return `as_layer`, and remember its data for `behind`."""
        layer = self.as_layer(name, kind)
        self._last_data = weakref.ref(layer[0])
        _given_out.add(self)
        return layer

    @classmethod
    def behind(cls, layers: list[LayerData]) -> list[Self]:
        """Return the contents that gave out these very data, which no copy of a layer holds."""
        own = [each for each in _given_out if isinstance(each, cls)]
        return [each for data, *_ in layers for each in own if each._last_data() is data]


class WholeResult(Contents):
    """The contents of a review's layer, made from the whole result.

    `place` gives the image's placement.
    """

    def __init__(self, state: ViewState, place: Callable[[], dict[str, Any]]) -> None:
        self.state, self._place = state, place

    def as_layer(self, name: str, kind: str) -> LayerData:
        now = self.state.review.frozen().now
        now = now.dropping(now.rejected)
        table = as_features(now.table.drop(columns=list("zyx")))
        if kind == "labels" and now.masks is not None:
            features = table.rename(columns={"id": "index"})
            data, options, _ = masks_layer(now.masks.to_array(), name, features=features)
        else:
            data, options, _ = points_layer(now.nuclei, name, features=table, feature_defaults=None)
            data, options["properties"] = data.copy(), table.to_dict("series")
        return data, options | self._place() | {"metadata": {}}, kind


def as_features(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its text escaped, since napari writes it as it is.

    A spreadsheet would otherwise run some of it as a formula.
    """
    escaped = table.copy()
    for title, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        escaped[title] = cells.map(lambda cell: io.escape(cell) if isinstance(cell, str) else cell)
    return escaped.rename(columns=io.escape)


class ResultLayer:
    """A mixin for the layers of a review or a recording, which goes ahead of napari's class."""

    contents: Contents
    name: Any

    def as_layer_data_tuple(self) -> LayerData:
        return self.contents.give_out(self.name, type(self).__name__.lower())
