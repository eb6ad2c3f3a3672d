"""The Atlas browser dock: what an atlas says about itself, and sliders for its modes."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Layer
from napari.viewer import Viewer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)
from superqt import QLabeledDoubleSlider
from superqt.utils import qdebounced

from nucleonym.gui.atlas_layers import atlas_layers
from nucleonym.gui.widgets.choosers import AtlasChoice
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.progress import Listener

if TYPE_CHECKING:
    from nucleonym.atlas import Atlas

_MOST_SLIDERS = 8


class AtlasBrowser(QWidget):
    """Shows an atlas, and bends it along the ways in which its specimens vary."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = inspect.unwrap(napari_viewer)
        self._atlas: Atlas | None = None
        self._layers: list[Layer] = []
        self.sliders: list[QLabeledDoubleSlider] = []
        self.facts: dict[str, QLabel] = {}

        self.choice = AtlasChoice(self._viewer)
        self.show_button = QPushButton("Show in 3D")
        self.reset_button = QPushButton("Reset modes")
        self.jobs = JobPanel(self.show_button, self.reset_button)
        self._page = QScrollArea()
        self._page.setWidgetResizable(True)
        self._page.setFrameShape(QScrollArea.Shape.NoFrame)
        # A drag sends more values than can be drawn; only the latest one matters.
        self._bend_soon = qdebounced(self._bend, timeout=10)

        buttons = QHBoxLayout()
        buttons.addWidget(self.show_button)
        buttons.addWidget(self.reset_button)
        column = QVBoxLayout(self)
        column.addWidget(self.choice)
        column.addLayout(buttons)
        column.addWidget(self.jobs)
        column.addWidget(self._page, stretch=1)

        self.choice.changed.connect(self._load)
        self.show_button.clicked.connect(self._show)
        self.reset_button.clicked.connect(self._reset)
        self._load()

    def _load(self) -> None:
        loader = self.choice.loader

        def work(_: Listener) -> tuple["Atlas", dict[str, str]]:
            from nucleonym.batch.atlases import describe_atlas

            atlas = loader()
            return atlas, describe_atlas(atlas)

        self._atlas, self.sliders, self.facts = None, [], {}
        self._page.setWidget(QWidget())
        self.jobs.start(work, lambda loaded: self._describe(*loaded), "Opening the atlas")

    def _describe(self, atlas: "Atlas", facts: dict[str, str]) -> None:
        page = QWidget()
        form = QFormLayout(page)
        form.setContentsMargins(0, 0, 4, 0)
        shares = np.square(atlas.modes).sum(axis=(1, 2))
        shares /= np.trace(atlas.position_covariances, axis1=1, axis2=2).sum()
        for number, limits in enumerate(atlas.mode_range[:_MOST_SLIDERS]):
            slider = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
            slider.setDecimals(1)
            slider.setRange(*limits)
            slider.setSingleStep(0.1)  # type: ignore[arg-type]  # superqt declares an int
            slider.setValue(0)
            slider.setToolTip("In standard deviations, within the range seen in training.")
            slider.valueChanged.connect(self._bend_soon.throttle)
            form.addRow(f"Mode {number + 1} ({shares[number]:.0%})", slider)
            self.sliders.append(slider)
        for caption, fact in facts.items():
            self.facts[caption] = label = plain_label(fact)
            form.addRow(caption, label)
        self._page.setWidget(page)
        self._atlas = atlas
        if self._shown():
            self._show()

    def _shown(self) -> list[Layer]:
        return [layer for layer in self._layers if layer in self._viewer.layers]

    def _centres(self, atlas: "Atlas") -> np.ndarray:
        return atlas.instance([slider.value() for slider in self.sliders])

    def _show(self) -> None:
        if (atlas := self._atlas) is not None:
            work = partial(_make_layers, atlas, self._centres(atlas))
            self.jobs.start(work, self._add, "Drawing the atlas")

    def _add(self, layers: list[Layer]) -> Iterator[None]:
        for layer in self._shown():
            self._viewer.layers.remove(layer)
        self._layers = layers
        self._viewer.dims.ndisplay = 3
        for layer in layers:
            yield
            self._viewer.add_layer(layer)
        self._viewer.reset_view()
        self._bend_soon()  # a slider may have moved meanwhile

    def _bend(self) -> None:
        if self._atlas is None:
            return
        if self.jobs.busy:
            self._bend_soon()
        elif self._shown():
            drawn = atlas_layers(self._atlas, self._centres(self._atlas))
            for layer, (data, _, _) in zip(self._layers, drawn, strict=True):
                layer.data = data
        elif any(slider.value() for slider in self.sliders):
            self._show()

    def _reset(self) -> None:
        for slider in self.sliders:
            slider.setValue(0)


def _make_layers(atlas: "Atlas", centres: np.ndarray, _: Listener) -> list[Layer]:
    return [Layer.create(*layer) for layer in atlas_layers(atlas, centres)]
