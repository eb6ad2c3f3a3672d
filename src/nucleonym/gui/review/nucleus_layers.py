"""The nuclei as a Labels or a Points layer. What napari's own tools do to it is taken in."""

from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Points
from napari.utils.colormaps import CyclicLabelColormap
from qtpy.QtCore import QTimer

from nucleonym.errors import InputError
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.viewer import RESULT_KEY
from nucleonym.review.snapshot import Snapshot

_MOST_COLOURS = 2**16 - 3
_SPARE_COLOURS = 64
_FRESH_PAINT = (0.9, 0.9, 0.9, 1.0)


def hover_features(now: Snapshot, id_column: str = "id") -> pd.DataFrame:
    """What napari's status bar and tooltip say of each nucleus."""
    return pd.DataFrame(
        {
            # With a number on its first line, Qt never takes a tooltip for markup.
            id_column: now.nuclei.ids,
            "name": now.nuclei.names,
            "confidence": now.annotation.confidence.round(3),
            "state": [str(state) for state in now.states],
        }
    )


def label_colormap(ids: np.ndarray, colours: np.ndarray) -> CyclicLabelColormap:
    """A colour for each id. napari's direct colormap loops in Python over every possible id.

    The colours repeat after a cycle, which is chosen so that no two ids share a place in it.
    """
    largest = int(ids.max())
    cycle = largest + _SPARE_COLOURS - largest % _SPARE_COLOURS + _SPARE_COLOURS
    if cycle > _MOST_COLOURS:
        tried = range(_MOST_COLOURS, len(ids), -257)
        cycle = next((n for n in tried if len(np.unique(ids % n)) == len(ids)), _MOST_COLOURS)
    table = np.tile(np.array(_FRESH_PAINT, np.float32), (cycle + 1, 1))
    table[0] = 0
    table[(ids - 1) % cycle + 1] = colours
    return CyclicLabelColormap(colors=table, controls=np.linspace(0, 1, len(table) + 1))


class MaskLayer:
    """The masks. The layer has its own array, in which only the masks that change are repainted."""

    def __init__(self, state: ViewState, place: dict[str, Any]) -> None:
        self._state = state
        now = state.review.now
        assert now.masks is not None
        self._masks, self._ids = now.masks, now.nuclei.ids
        self._colours = state.colours(now)
        self._labels = now.masks.to_array()
        self.layer = Labels(
            self._labels,
            name=f"{state.review.title} nuclei",
            colormap=label_colormap(self._ids, self._colours),
            features=hover_features(now, "index"),
            opacity=0.55,
            metadata={RESULT_KEY: True},
            **place,
        )
        self.layer.events.paint.connect(self._take_painting)
        self.layer.events.data.connect(self._take_painting)

    def update(self) -> None:
        now = self._state.review.now
        assert now.masks is not None
        masks, colours = now.masks, self._state.colours(now)
        repainted = masks is not self._masks
        if masks.dtype.itemsize > self._labels.itemsize or self.layer.data is not self._labels:
            self._replace_array()
        elif repainted:
            masks.repaint(self._labels, self._masks)
        self._masks = masks
        self.layer.features = hover_features(now, "index")
        if not (
            np.array_equal(now.nuclei.ids, self._ids) and np.array_equal(colours, self._colours)
        ):
            self._ids, self._colours = now.nuclei.ids, colours
            self.layer.colormap = label_colormap(self._ids, colours)
        elif repainted:
            self.layer.refresh(extent=False)

    def _replace_array(self) -> None:
        self._labels = self._state.review.now.masks.to_array()  # type: ignore[union-attr]
        with self.layer.events.data.blocker(self._take_painting):
            self.layer.data = self._labels

    def _take_painting(self) -> None:
        # The event comes before napari has written a single fill or dab.
        QTimer.singleShot(0, self._read_layer)

    def _read_layer(self) -> None:
        review = self._state.review
        with self._state.reporting():
            try:
                review.take_labels(np.asarray(self.layer.data))
            except InputError:
                self._replace_array()
                raise


class PointLayer:
    """The centres, when there are no masks."""

    def __init__(self, state: ViewState, place: dict[str, Any]) -> None:
        self._state = state
        self.layer = Points(
            state.review.now.nuclei.centres.copy(),
            name=f"{state.review.title} nuclei",
            border_width=0,
            shading="spherical",
            metadata={RESULT_KEY: True},
            **place,
        )
        self._centres = state.review.now.nuclei.centres
        self.update()
        self.layer.events.data.connect(self._take_points)

    def update(self) -> None:
        now, layer = self._state.review.now, self.layer
        if not np.array_equal(self._centres, now.nuclei.centres):
            self._centres = now.nuclei.centres
            with layer.events.data.blocker(self._take_points):
                layer.selected_data = set()
                layer.data = now.nuclei.centres.copy()
        if len(layer.data) != len(now.nuclei):
            return  # a gesture is about to be taken in
        colours = self._state.colours(now)
        layer.features = hover_features(now)
        with layer.events.set_data.blocker():
            layer.size = 1.4 * now.radius / now.nuclei.voxel_size[-1]
            layer.shown = colours[:, 3] > 0
        layer.face_color = colours
        layer.refresh(extent=False, thumbnail=False)

    def _take_points(self, event: Any) -> None:
        # napari goes on with its gesture after the event, so the layer must not change yet.
        if event.action in ("added", "removed", "changed"):
            QTimer.singleShot(0, self._read_layer)

    def _read_layer(self) -> None:
        self._centres = self.layer.data.copy()
        with self._state.reporting():
            self._state.review.take_points(self.layer.features["id"], self._centres)
        self.update()
