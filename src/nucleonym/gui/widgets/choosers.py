"""The drop-down lists that several docks share."""

import html
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QComboBox, QFileDialog, QStyle, QStyleOptionComboBox, QStylePainter

from nucleonym import atlas as atlases
from nucleonym.atlas.info import BUILTIN_ATLASES
from nucleonym.errors import InputError
from nucleonym.gui.atlas_layers import ATLAS_KEY
from nucleonym.gui.layer_input.origin import source_of
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.viewer_hooks import watch

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas

BUILTIN_KEY = "nucleonym built-in atlas"
"""The key, in the metadata of a sample's layer, of the name of the atlas that goes with it."""

_ARROW_PIXELS = 44  # the width of the arrow, with napari's padding


class NarrowComboBox(QComboBox):
    """A list whose long entries do not widen the dock. They lose their middle instead."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)

    def paintEvent(self, event: object) -> None:
        option, painter = QStyleOptionComboBox(), QStylePainter(self)
        self.initStyleOption(option)
        text = self.currentText() if self.currentIndex() >= 0 else self.placeholderText()
        room = self.width() - _ARROW_PIXELS
        option.currentText = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, room)
        painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
        painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


class LayerChoice(NarrowComboBox):
    """The viewer's layers that `accepts`, kept up to date. `none` labels an entry for no layer."""

    changed = Signal()
    """A signal that another layer, or none, is chosen."""

    def __init__(
        self, viewer: ViewerModel, accepts: Callable[[Layer], bool], none: str | None = None
    ) -> None:
        super().__init__()
        self._viewer = unwrapped(viewer)
        watch(viewer)
        self._accepts = accepts
        self._none = none
        self._layers: list[Layer | None] = []
        events = self._viewer.layers.events
        for event in (events.inserted, events.removed, events.reordered, events.renamed):
            event.connect(self.refresh)
        self.refresh()
        self.currentIndexChanged.connect(self.changed)

    @property
    def layer(self) -> Layer | None:
        return self._layers[self.currentIndex()] if self.currentIndex() >= 0 else None

    @layer.setter
    def layer(self, layer: Layer | None) -> None:
        self.setCurrentIndex(self._layers.index(layer))

    def require(self, what: str) -> Layer:
        """Return the chosen layer, or raise an `InputError` that asks the user to open `what`."""
        if self.layer is None:
            raise InputError(f"Open {what} first.")
        return self.layer

    def refresh(self) -> None:
        """List the layers again, keeping the choice if its layer is still there."""
        before = self.layer
        self._layers = [None] if self._none else []
        self._layers += [layer for layer in self._viewer.layers if self._accepts(layer)]
        self.blockSignals(True)
        self.clear()
        self.addItems([self._none if layer is None else layer.name for layer in self._layers])
        self.setCurrentIndex(self._layers.index(before) if before in self._layers else 0)
        self.blockSignals(False)
        if self.layer is not before:
            self.changed.emit()


class AtlasChoice(NarrowComboBox):
    """A built-in atlas, any atlas that has been opened as layers, or a file."""

    changed = Signal()

    def __init__(self, viewer: ViewerModel, takes_opened: bool = True) -> None:
        super().__init__()
        self._takes_opened = takes_opened
        self._loaders: list[Callable[[], Atlas]] = [
            partial(_builtin, name) for name in BUILTIN_ATLASES
        ]
        self._offered: list[Atlas] = []
        self._paths: dict[int, Path | None] = {}
        self._chosen = 0
        self.addItems([*BUILTIN_ATLASES.values(), "From a file…"])
        self.setToolTip("The model of where each named nucleus lies.")
        self.currentIndexChanged.connect(self._choose)
        viewer = unwrapped(viewer)
        watch(viewer)
        for layer in viewer.layers:
            self._offer(layer)
        viewer.layers.events.inserted.connect(self._on_inserted)

    @property
    def loader(self) -> Callable[[], "Atlas"]:
        """A function to call in a worker, which gives the chosen atlas."""
        return self._loaders[self._chosen]

    @property
    def is_default(self) -> bool:
        return self._chosen == 0

    @property
    def path(self) -> Path | None:
        """The file of the chosen atlas, unless it is built in or has none."""
        return self._paths.get(self._chosen)

    def choose_builtin(self, name: str) -> None:
        self.setCurrentIndex(list(BUILTIN_ATLASES).index(name))

    def choose_file(self, path: Path) -> None:
        self.setCurrentIndex(self._add(path.name, partial(_load, path), path))

    def _add(self, title: str, loader: Callable[[], "Atlas"], path: Path | None) -> int:
        row = len(self._loaders)
        self._paths[row] = path
        self._loaders.append(loader)
        self.blockSignals(True)
        self.insertItem(row, title)
        self.setCurrentIndex(self._chosen)
        self.blockSignals(False)
        self.setItemData(
            row, f"<p>{html.escape(str(path or title))}</p>", Qt.ItemDataRole.ToolTipRole
        )
        return row

    def _on_inserted(self, event: Any) -> None:
        self._offer(event.value)

    def _offer(self, layer: Layer) -> None:
        if BUILTIN_KEY in layer.metadata:
            if self._takes_opened:
                self.choose_builtin(layer.metadata[BUILTIN_KEY])
            return
        atlas = layer.metadata.get(ATLAS_KEY)
        if atlas is None or atlas in self._offered:
            return
        self._offered.append(atlas)
        if (path := source_of(layer).path) is None:  # the browser's drawing of one that is listed
            return
        metadata = layer.metadata  # the atlas browser puts a renamed atlas there
        row = self._add(layer.name, lambda: metadata[ATLAS_KEY], path)
        if self._takes_opened:  # whoever opens an atlas file means to use it
            self.setCurrentIndex(row)

    def _choose(self, row: int) -> None:
        if row < len(self._loaders):
            if row != self._chosen:
                self._chosen = row
                self.changed.emit()
            return
        self.setCurrentIndex(self._chosen)
        path, _ = QFileDialog.getOpenFileName(
            self, "Choose an atlas", filter="Atlases (*.atlas);;All files (*)"
        )
        if path:
            self.choose_file(Path(path))


def _builtin(name: str) -> "Atlas":
    return atlases.Atlas.builtin(name)


def _load(path: Path) -> "Atlas":
    return atlases.Atlas.load(path)
