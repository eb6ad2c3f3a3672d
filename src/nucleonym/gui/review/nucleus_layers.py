"""The nuclei as a Labels or a Points layer. What napari's own tools do to it is taken in."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from napari import layers
from napari.components import Dims
from napari.utils.colormaps import CyclicLabelColormap
from qtpy.QtCore import QTimer

from nucleonym.errors import InputError
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.viewer import RESULT_KEY
from nucleonym.gui.review.whole_result import ResultLayer
from nucleonym.gui.review.wording import title
from nucleonym.masks import Masks, runs_of
from nucleonym.review.snapshot import Snapshot

_MOST_COLOURS = 2**16 - 3
_SPARE_COLOURS = 64
_VOXELS_AT_ONCE = 25_000_000
_OPACITY = {2: 0.7, 3: 0.45}  # the opacity of outlines on a slice, and of solid masks
_FRESH_PAINT = (0.9, 0.9, 0.9, 1.0)


def hover_features(now: Snapshot, id_column: str = "id") -> pd.DataFrame:
    """Return the features that napari's status bar and tooltip show of each nucleus."""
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
    """Return a colormap with a colour for each id.

    napari's direct colormap loops in Python over every possible id.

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


class Labels(ResultLayer, layers.Labels):
    """A Labels layer without outlines in 3D, where napari draws none and warns at once.

    napari tells the kind of a layer by the name of its class.
    """

    def __init__(self, dims: Dims, data: np.ndarray, **options: Any) -> None:
        self._viewer_dims = dims
        super().__init__(data, **options)

    @layers.Labels.contour.getter  # type: ignore[attr-defined]
    def contour(self) -> int:
        return super().contour if self._viewer_dims.ndisplay == 2 else 0

    def get_status(self, position: Any = None, **options: Any) -> Any:
        """Return the status text. napari's own method raises in 3D until the pointer has moved."""
        if options.get("view_direction") is None:
            options["dims_displayed"] = None
        return super().get_status(position, **options)


class Points(ResultLayer, layers.Points):
    """The centres or the names of a review."""


class MaskLayer:
    """The masks. The layer has its own array, in which only the masks that change are repainted.

    It is empty until `fill`.
    """

    def __init__(self, state: ViewState, dims: Dims, place: dict[str, Any]) -> None:
        self._state, self._dims = state, dims
        self._masks = self._drawn = Masks((1, 1, 1), {})
        self._ids = self._colours = np.empty(0)
        self._labels = self._masks.to_array()
        name = f"{title(state.review)} nuclei"
        self.layer = Labels(dims, self._labels, name=name, metadata={RESULT_KEY: True}, **place)
        self.layer.events.paint.connect(self._take_painting)
        self.layer.events.data.connect(self._take_painting)
        self.layer.contour = 1  # filled masks would hide the reporter

    def opacity(self, is_active: bool) -> float:
        """Return the opacity that suits the view.

        Outlines are a voxel wide and would hide a head's colours, so there they are shown only
        while this is the active layer. The layer of names draws thin rings in their place.
        """
        is_left_out = self._state.is_on_colours and not is_active
        return 0.0 if is_left_out else _OPACITY[self._dims.ndisplay]

    def fill(self) -> Iterator[None]:
        """Paint all the masks, from the first slice to the last, with pauses if they are large."""
        masks = self._present_masks()
        labels = np.zeros(masks.shape, masks.dtype)
        ids = sorted(masks.runs, key=lambda id: runs_of(masks.runs[id])[0, 0])
        for part in np.array_split(ids, labels.size // _VOXELS_AT_ONCE + 1):
            masks.only(part.tolist()).repaint(labels, Masks(masks.shape, {}))
            yield
        self._take_array(labels, masks)
        self.update()

    def update_data(self) -> None:
        """Update the array that napari's tools work on. Drawing it can wait."""
        masks, labels = self._present_masks(), self._labels
        shown, self._masks = self._masks, masks
        has_room = masks.shape == labels.shape and masks.dtype.itemsize <= labels.itemsize
        if not has_room or self.layer.data is not labels:
            self._take_array(masks.to_array(), masks)
        elif masks is not shown:
            masks.repaint(labels, shown)

    def update(self) -> None:
        self.update_data()
        now = self._state.review.now
        ids, colours = now.nuclei.ids, self._state.colours(now)
        self.layer.features = hover_features(now, "index")
        if not (np.array_equal(ids, self._ids) and np.array_equal(colours, self._colours)):
            self.layer.colormap = label_colormap(ids, colours)
        elif self._drawn is not self._masks:
            self.layer.refresh(extent=False)
        self._ids, self._colours, self._drawn = ids, colours, self._masks

    def _present_masks(self) -> Masks:
        masks = self._state.review.now.masks
        assert masks is not None
        return self._state.frame.masks(masks)

    def _take_array(self, labels: np.ndarray, masks: Masks) -> None:
        self._labels, self._masks, self._drawn = labels, masks, masks
        with self.layer.events.data.blocker(self._take_painting):
            self.layer.data = labels

    def _take_painting(self) -> None:
        # The event comes before napari has written a single fill or dab.
        QTimer.singleShot(0, self._read_layer)

    def _read_layer(self) -> None:
        review, frame, labels = self._state.review, self._state.frame, np.asarray(self.layer.data)
        masks, shown = review.now.masks, self._masks
        assert masks is not None
        with self._state.reporting():
            try:
                if labels.shape != shown.shape:
                    raise InputError("These masks do not have the shape of the reviewed ones.")
                # Resampled there and back, a stroke differs a little from how it was painted.
                self._masks = self._drawn = Masks.from_array(labels)
                review.take_labels(frame.painted(masks, self._masks))
            finally:
                self.update()


class PointLayer:
    """The centres, when there are no masks."""

    def __init__(self, state: ViewState, dims: Dims, place: dict[str, Any]) -> None:
        self._state, self._dims = state, dims
        self._centres = state.frame.nuclei(state.review.now).centres
        self.layer = Points(
            self._centres.copy(),
            name=f"{title(state.review)} nuclei",
            border_width=0,
            shading="spherical",
            metadata={RESULT_KEY: True},
            **place,
        )
        self.layer.events.data.connect(self._take_points)

    def opacity(self, is_active: bool) -> float:
        """Return the opacity that suits the view. On a slice, the layer of names draws them."""
        return 1.0 if self._dims.ndisplay == 3 or self._state.marks_hidden else 0.35

    def fill(self) -> Iterator[None]:
        self.update()
        yield

    def update_data(self) -> None:
        centres = self._state.frame.nuclei(self._state.review.now).centres
        if not np.array_equal(self._centres, centres):
            self.update()

    def update(self) -> None:
        now, layer = self._state.review.now, self.layer
        nuclei = self._state.frame.nuclei(now)
        if not np.array_equal(self._centres, nuclei.centres):
            self._centres = nuclei.centres
            with layer.events.data.blocker(self._take_points):
                layer.selected_data = set()
                layer.data = nuclei.centres.copy()
        if len(layer.data) != len(now.nuclei):
            return  # a gesture is about to be taken in
        colours = self._state.colours(now)
        layer.features = hover_features(now)
        with layer.events.set_data.blocker():
            layer.size = 1.4 * now.radius / nuclei.voxel_size[-1]
            layer.shown = colours[:, 3] > 0
        layer.face_color = colours
        layer.refresh(extent=False, thumbnail=False)

    def _take_points(self, event: Any) -> None:
        # napari goes on with its gesture after the event, so the layer must not change yet.
        if event.action in ("added", "removed", "changed"):
            QTimer.singleShot(0, self._read_layer)

    def _read_layer(self) -> None:
        state, now, ids = self._state, self._state.review.now, self.layer.features["id"]
        # The way through a frame and back is not exact, and must not count as a move.
        shown_centres = map(tuple, state.frame.nuclei(now).centres)
        unmoved = dict(zip(shown_centres, now.nuclei.centres, strict=True))
        self._centres = self.layer.data.copy()
        places = zip(map(tuple, self._centres), state.frame.to_input(self._centres), strict=True)
        with state.reporting():
            centres = np.reshape([unmoved.get(shown, moved) for shown, moved in places], (-1, 3))
            state.review.take_points(ids, centres)
        self.update()
