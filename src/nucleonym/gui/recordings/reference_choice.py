"""The choice of what gives a recording its names."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points
from qtpy.QtWidgets import QFileDialog

from nucleonym.gui.atlas_layers import ATLAS_KEY
from nucleonym.gui.layer_input.joining import Joining
from nucleonym.gui.layer_input.origin import COMPOSITE_KEY, channel_layers
from nucleonym.gui.layer_input.recordings import has_time_axis
from nucleonym.gui.layer_input.specimens import specimen_loader
from nucleonym.gui.review.registry import ViewerReviews, review_of
from nucleonym.gui.widgets.choosers import LayerChoice
from nucleonym.settings import ReadingSettings


class ReferenceChoice(LayerChoice):
    """The choice of no reference, a layer or a file. A layer under review gives its corrections."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.path: Path | None = None
        """The file that was last chosen, whose entry comes after the layers."""
        super().__init__(viewer, self._is_still, none="none")
        self.setToolTip("The same animal as a colour stack, a table of names or a project.")
        self.activated.connect(self._ask_for_file)

    @property
    def loader(self) -> Callable[[], Any]:
        """A function to call in a worker, which gives what `track` takes as its reference."""
        path = self.path if self.currentData() else None
        if (layer := self.layer) is None:
            return lambda: path
        if (review := review_of(self._viewer, layer)) is not None:
            frozen = review.frozen()
            return lambda: frozen
        return specimen_loader(self._viewer, layer, ReadingSettings(), Joining((), False, ()))

    @property
    def shown_layers(self) -> list[Layer]:
        """The layers of the chosen reference, which would lie over the movie."""
        if (layer := self.layer) is None:
            return []
        reviews = ViewerReviews.of(self._viewer).on_layer(layer)
        return [*channel_layers(self._viewer, layer), *(x for own in reviews for x in own.layers)]

    def choose_file(self, path: Path) -> None:
        self.path = path
        self.refresh()
        self.setCurrentIndex(self.findData(True))

    def refresh(self) -> None:
        had_file = bool(self.currentData())
        super().refresh()
        if self.path is not None:
            self.addItem(self.path.name, True)
        self.addItem("From a file…")
        self._layers += [None, None]
        if had_file:
            self.setCurrentIndex(self.findData(True))

    def _ask_for_file(self, index: int) -> None:
        if index == self.count() - 1:
            self.setCurrentIndex(max(self.findData(True), 0))
            path, _ = QFileDialog.getOpenFileName(self, "Choose a reference")
            if path:
                self.choose_file(Path(path))

    def _is_still(self, layer: Layer) -> bool:
        is_drawn = {ATLAS_KEY, COMPOSITE_KEY} & layer.metadata.keys()
        is_data = isinstance(layer, Image | Labels | Points) and layer.ndim >= 3 and not is_drawn
        return is_data and not has_time_axis(self._viewer, layer, timed=False)
