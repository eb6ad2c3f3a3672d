"""Dragging or drawing one animal's midline, with napari's own tools."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Shapes
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QWidget
from superqt.utils import qdebounced

from nucleonym.gui.layer_input.placement import add_on, to_world
from nucleonym.gui.midline_layer import MIDLINE_COLOUR
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row

_HANDLES = 14
_LINE_PIXELS = 2
_HOW_TO_DRAG = "Drag the points onto the middle of the body. Any slice will do."
_HOW_TO_DRAW = "Click along the middle of the body from the head, and double-click at the tail."


class MidlineEditor(QWidget):
    """The controls that are shown while a midline is edited in y and x. Naming finds its depth."""

    changed = Signal()
    """A signal that the line was drawn, changed or removed."""
    submitted = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self.layer: Shapes | None = None
        self.hint = plain_label()
        self.swap_button = QPushButton("Swap ends")
        self.swap_button.setToolTip("The head is at the other end.")
        self.name_button = QPushButton("Name along it")
        self.name_button.setToolTip("Name only this animal, and keep its corrections.")
        self.cancel_button = QPushButton("Cancel")
        column(self, self.hint, row(self.name_button, self.swap_button, self.cancel_button))
        self.hide()

        self._follow_soon = qdebounced(self._follow_line, timeout=0)
        self.swap_button.clicked.connect(self._swap_ends)
        self.name_button.clicked.connect(self._submit)
        self.cancel_button.clicked.connect(self.stop)
        viewer.layers.events.removed.connect(self._on_layer_removed)

    @property
    def vertices(self) -> np.ndarray | None:
        """(k, 2) y, x of the line that was drawn last, head first."""
        if self.layer is None or not self.layer.nshapes:
            return None
        return np.array(self.layer.data[-1], float)

    def start(self, on: Layer, midline: np.ndarray | None) -> None:
        """Begin with this (m, 3) midline, or with none."""
        self.stop()
        viewer = self._viewer
        viewer.dims.ndisplay, viewer.dims.order = 2, tuple(range(viewer.dims.ndim))
        width = _LINE_PIXELS / (viewer.scene.camera.zoom * np.linalg.norm(to_world(on)[:3, 2]))
        self.layer = Shapes(ndim=2, name="new midline", opacity=1)
        self.layer.current_edge_color, self.layer.current_edge_width = MIDLINE_COLOUR, width
        add_on(viewer, on, self.layer)
        if midline is None:
            self.layer.mode = "add_polyline"
        else:
            rows = np.linspace(0, len(midline) - 1, _HANDLES).round().astype(int)
            self.layer.add_paths([midline[rows, 1:]])
        self.layer.events.data.connect(self._on_data_changed)
        self.show()
        self._follow_line()

    def stop(self) -> None:
        layer, self.layer = self.layer, None
        if layer is not None:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
            self.hide()
            self.changed.emit()

    def _on_data_changed(self, event: Any) -> None:
        if event.action in ("added", "changed", "removed"):
            self._follow_soon()  # napari has not finished with the shape yet

    def _follow_line(self) -> None:
        if self.layer is None:
            return
        drawn = self.vertices is not None
        if drawn:
            self.layer.mode, self.layer.selected_data = "direct", {self.layer.nshapes - 1}
        self.hint.setText(_HOW_TO_DRAG if drawn else _HOW_TO_DRAW)
        for button in (self.name_button, self.swap_button):
            button.setEnabled(drawn)
        self.changed.emit()

    def _swap_ends(self) -> None:
        if self.layer is not None and self.vertices is not None:
            self.layer.data = [(self.vertices[::-1], "path")]

    def _submit(self) -> None:
        if self.vertices is not None:
            self.submitted.emit()

    def _on_layer_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.stop()
