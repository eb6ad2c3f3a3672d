"""The row that says which other image layers belong to the chosen layer's specimen."""

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from nucleonym.gui.layer_input.joining import Joining, joinable_layers, named_together

_MOST_ROWS = 4


class JoinChoice(QListWidget):
    """A tick box for each other image of the same size. Those named as its channels are ticked."""

    changed = Signal()
    """A signal that the user has ticked or unticked a layer."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self._layer: Layer | None = None
        self._offered: list[Layer] = []
        self._choices: dict[frozenset[object], bool] = {}
        """What the user said of pairs of layers, which are known by their `unique_id`."""
        self.setToolTip("Tick the layers that are further channels of this specimen.")
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.itemChanged.connect(self._on_item_changed)

    @property
    def layers(self) -> list[Layer]:
        """The layers that are ticked."""
        return [layer for layer in self._offered if self._is_ticked(layer)]

    @property
    def value(self) -> Joining:
        is_guessed = not any(self._choices.get(self._pair(layer)) for layer in self._offered)
        passed_over = [
            layer.name
            for layer in self._offered
            if not self._is_ticked(layer) and self._pair(layer) not in self._choices
        ]
        return Joining(self.layers, is_guessed, passed_over)

    def offer_for(self, layer: Layer | None) -> bool:
        """List the layers that could join this one, and return whether the ticked ones changed."""
        before, self._layer = self.layers, layer
        self._offered = [] if layer is None else joinable_layers(self._viewer, layer)
        named = named_together(self._viewer, layer, self._offered) if self._offered else []
        self.clear()
        for other in self._offered:
            is_ticked = self._choices.get(self._pair(other), other in named)
            item = QListWidgetItem(other.name)
            item.setCheckState(Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked)
            self.addItem(item)
        rows = min(self.count(), _MOST_ROWS)
        self.setFixedHeight(rows * max(self.sizeHintForRow(0), 0) + 2 * self.frameWidth() + 4)
        return self.layers != before

    def tick(self, layer: Layer, is_ticked: bool = True) -> None:
        """Tick or untick a layer, if it is listed, as the user would."""
        if layer in self._offered:
            state = Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked
            self._item(layer).setCheckState(state)

    def _item(self, layer: Layer) -> QListWidgetItem:
        item = self.item(self._offered.index(layer))
        assert item is not None
        return item

    def _is_ticked(self, layer: Layer) -> bool:
        return self._item(layer).checkState() == Qt.CheckState.Checked

    def _pair(self, other: Layer) -> frozenset[object]:
        return frozenset(layer.unique_id for layer in (self._layer, other) if layer is not None)

    def _on_item_changed(self, item: QListWidgetItem) -> None:
        layer = self._offered[self.row(item)]
        self._choices[self._pair(layer)] = self._is_ticked(layer)
        self.changed.emit()
