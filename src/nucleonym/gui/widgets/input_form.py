"""The rows that say what to work on: layer, channel and voxel size."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from qtpy.QtCore import QSize, Signal
from qtpy.QtWidgets import QFormLayout, QWidget

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.reading import LayerInput, path_of
from nucleonym.gui.widgets.choosers import LayerChoice, NarrowComboBox
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.settings import ReadingSettings


class InputForm(QWidget):
    """A form that starts with the input, and to which a dock adds its own rows."""

    changed = Signal()
    """Another layer is chosen."""

    def __init__(self, viewer: ViewerModel, accepts: Callable[[Layer], bool]) -> None:
        super().__init__()
        self._viewer, self._accepts = viewer, accepts
        self.layers = LayerChoice(viewer, accepts)
        self.layers.setPlaceholderText("Drop a file on the window")
        self.channels = NarrowComboBox()
        self.channels.setToolTip("The channel with the nuclear stain.")
        self.sizes = SettingsForm(ReadingSettings, exclude=("labels", "channel", "scene"))
        self.sizes["voxel_size"].tooltip = (
            "z, y, x in µm, if the layer and its file lack it or have it wrong.\n"
            "Only the proportions matter, and an image shows those by itself."
        )

        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.add_row("Layer", self.layers)
        self.add_row("Channel", self.channels)
        self.add_settings(self.sizes)

        self._choose_likeliest()
        self._describe()
        self.layers.changed.connect(self._describe)
        self.layers.changed.connect(self.changed)
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")

    def sizeHint(self) -> QSize:
        return QSize(310, super().sizeHint().height())

    def add_row(self, label: str, widget: QWidget) -> None:
        self._rows.addRow(label, widget)

    def add_settings(self, form: SettingsForm[Any]) -> None:
        for row in form:
            self.add_row(row.label, row.native)

    def show_row(self, widget: QWidget, shown: bool) -> None:
        widget.setVisible(shown)
        self._rows.labelForField(widget).setVisible(shown)  # type: ignore[union-attr]

    def value(self, what: str) -> tuple[Layer, LayerInput]:
        """The chosen layer, and its content as chosen. Without one, asks the user for `what`."""
        layer = self.layers.require(what)
        source = LayerInput.of(layer)
        if len(source.channel_names) != self.channels.count():
            self._describe()
        source = replace(source, channel=max(self.channels.currentIndex(), 0))
        if (size := self.sizes.value.voxel_size) is not None:
            source = replace(source, voxel_size=np.array(size), unit="µm")
        return layer, source

    def _choose_likeliest(self) -> None:
        active = self._viewer.layers.selection.active
        layers = [layer for layer in reversed(self._viewer.layers) if self._accepts(layer)]
        ranked = sorted(layers, key=lambda x: (not isinstance(x, Image), x is not active))
        if ranked:
            first = ranked[0]
            together = [x for x in ranked if x is first or _of_one_file(x, first)]
            self.layers.layer = max(together, key=_curation)

    def _on_inserted(self, event: Any) -> None:
        """Turn to a newly opened input, unless it only goes with the image that is chosen."""
        new, chosen = event.value, self.layers.layer
        if self._accepts(new) and (chosen is None or _supersedes(new, chosen)):
            self.layers.layer = new

    def _describe(self) -> None:
        layer = self.layers.layer
        try:
            source = None if layer is None else LayerInput.of(layer)
        except InputError:  # said when the button is pressed
            source = None
        names = source.channel_names if source else ()
        self.channels.clear()
        self.channels.addItems(names)
        self.channels.setCurrentIndex(source.channel if source else -1)
        self.show_row(self.channels, len(names) > 1)
        size = source.voxel_size if source else None
        hints = (
            [f"{axis}: auto" for axis in "zyx"]
            if size is None
            else [f"{length:.3g}" for length in size]
        )
        for box, hint in zip(self.sizes["voxel_size"], hints, strict=True):
            box.value = ""
            box.native.setPlaceholderText(hint)


def _supersedes(new: Layer, chosen: Layer) -> bool:
    if not _of_one_file(new, chosen):
        return isinstance(new, Image) or not isinstance(chosen, Image)
    if isinstance(new, Image) and isinstance(chosen, Image):
        return io.nuclear_channel([chosen.name, new.name]) == 1
    return _curation(new) >= _curation(chosen)


def _of_one_file(layer: Layer, other: Layer) -> bool:
    return path_of(layer) is not None and path_of(layer) == path_of(other)


def _curation(layer: Layer) -> int:
    """Of a VANO link's layers, the masks and the table hold its pins, and the image does not."""
    return 2 if isinstance(layer, Labels) else 0 if isinstance(layer, Image) else 1
