"""The Atlas browser dock: an atlas's cells, what it says about itself, and its modes."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer
from napari.viewer import Viewer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QFormLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSlider,
    QTabWidget,
    QWidget,
)
from superqt import QLabeledDoubleSlider
from superqt.utils import qdebounced, signals_blocked

from nucleonym.batch import atlases
from nucleonym.gui.atlas_drawings import cell_under, drawing_of, show_drawing
from nucleonym.gui.atlas_layers import ATLAS_KEY, DRAWING_KEY, atlas_layers
from nucleonym.gui.docks.atlas_cells import CellList
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.viewer_hooks import remove_layers
from nucleonym.gui.widgets.choosers import AtlasChoice
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.progress import Listener

if TYPE_CHECKING:
    import pandas as pd

    from nucleonym.atlas import Atlas

    _Described = tuple[Atlas, dict[str, str], pd.DataFrame]

_MOST_SLIDERS = 8
_LABEL_WIDTH, _LABEL_HEIGHT, _MARK_SIZE = 0.07, 0.03, 0.014  # in lengths of the body
_CLICK_PIXELS = 4
_ON_TOP = "translucent_no_depth"


class AtlasBrowser(QWidget):
    """The dock that shows an atlas, finds and renames its cells, and bends it along its modes."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = unwrapped(napari_viewer)
        self._whole: _Described | None = None
        self._atlas: Atlas | None = None
        """The atlas that is shown: the whole one, or one stage of it."""
        self._layers: list[Layer] = []
        self._added: list[Layer] = []
        """The layers that the browser made itself, and removes when it shows another atlas."""
        self.sliders: list[QLabeledDoubleSlider] = []
        self.facts: dict[str, QLabel] = {}

        self.choice = AtlasChoice(self._viewer)
        self.stage, self.stage_label = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.stage.setToolTip("The minutes since the atlas's first stage.")
        self.stage.setTracking(False)
        self._stage_row = QWidget()
        column(self._stage_row, row(self.stage, self.stage_label, stretching=self.stage))
        self.show_button = QPushButton("Show in 3D")
        self.reset_button = QPushButton("Reset modes")
        self.cells = CellList(AtlasChoice(self._viewer, takes_opened=False))
        self.jobs = JobPanel(self.show_button, self.reset_button, self.cells.lend_button)
        self._page = QScrollArea()
        self._page.setWidgetResizable(True)
        self._page.setFrameShape(QScrollArea.Shape.NoFrame)
        # A drag sends more values than can be drawn; only the latest one matters.
        self._bend_soon = qdebounced(self._bend, timeout=10)

        self.tabs = QTabWidget()
        self.tabs.addTab(self.cells, "Cells")
        self.tabs.addTab(self._page, "Modes and description")
        buttons = row(self.show_button, self.reset_button)
        parts = self.choice, self._stage_row, buttons, self.jobs, self.tabs
        column(self, *parts, stretching=self.tabs).setContentsMargins(6, 6, 6, 6)

        self.choice.changed.connect(self._load)
        self.stage.valueChanged.connect(self._show_stage)
        self.stage.sliderMoved.connect(self._label_stage)
        self.show_button.clicked.connect(self._show)
        self.reset_button.clicked.connect(self._reset)
        self.cells.marked_changed.connect(self._bend_soon.throttle)
        self.cells.renaming.connect(self._rename)
        self.cells.lend_button.clicked.connect(self._borrow_names)
        callbacks, on_mouse = self._viewer.mouse_drag_callbacks, self._on_mouse
        callbacks.append(on_mouse)
        self.destroyed.connect(lambda: callbacks.remove(on_mouse))
        self._load()

    def _load(self) -> None:
        loader = self.choice.loader
        self._atlas, self.sliders, self.facts = None, [], {}
        self._page.setWidget(QWidget())
        self._stage_row.hide()
        self.cells.clear()
        self.jobs.start(lambda _: _described(loader()), self._open, "Opening the atlas")

    def _open(self, described: "_Described") -> None:
        self._whole = described
        if (course := described[0].development) is None:
            self._describe(described)
            return
        with signals_blocked(self.stage):
            self.stage.setRange(0, int(course.times[-1]))
            self.stage.setValue(int(course.times[-1] / 2))
        self._stage_row.show()
        self._show_stage(self.stage.value())

    def _show_stage(self, minutes: int) -> None:
        assert self._whole is not None
        whole, facts, _ = self._whole
        self._label_stage(minutes)
        self._atlas, self.sliders, self.facts = None, [], {}
        self.cells.clear()

        def work(_: Listener) -> "_Described":
            still = whole.at(minutes)
            return still, facts, atlases.cell_table(still)

        self.jobs.start(work, self._describe, "Opening the stage")

    def _label_stage(self, minutes: int) -> None:
        if self._whole and (course := self._whole[0].development):
            count = course.living(course.times[course.nearest_stage(minutes)]).sum()
            self.stage_label.setText(f"{count} cells, {minutes} minutes")

    def _rename(self, old: str, new: str) -> None:
        atlas = self._atlas
        self._rewrite(lambda path, _: atlases.rename_cells(path, {old: new}, atlas))

    def _borrow_names(self) -> None:
        load = self.cells.lender.loader
        self._rewrite(lambda path, tell: atlases.transfer_names(path, load(), on_progress=tell))

    def _rewrite(self, change: Callable[[Path, Listener], "Atlas"]) -> None:
        path, before = self.choice.path, self._atlas
        if path is None or before is None:
            self.jobs.warn("Only the cells of an atlas file can be renamed.")
            return

        def done(described: "_Described") -> None:
            atlas, facts, cells = described
            self._atlas = atlas
            self.cells.show_cells(cells, editable=True)
            self._show_facts(facts)
            for layer in self._viewer.layers:
                if (own := layer.metadata.get(ATLAS_KEY)) and np.array_equal(own.mean, atlas.mean):
                    layer.metadata[ATLAS_KEY], layer.features = atlas, {"name": list(atlas.names)}
            count = sum(old != new for old, new in zip(before.names, atlas.names, strict=False))
            self.jobs.say(
                f"Saved {count} new name{'s' * (count != 1)} in {path.name}. "
                "Specimens get them when they are next named."
            )
            self._bend_soon()

        self.jobs.start(lambda tell: _described(change(path, tell)), done, "Renaming")

    def _describe(self, described: "_Described") -> None:
        atlas, facts, cells = described
        self.cells.show_cells(
            cells, editable=self.choice.path is not None and self._stage_row.isHidden()
        )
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
        self._form = form
        self._show_facts(facts)
        self._page.setWidget(page)
        self._atlas = atlas
        if self._shown():
            self._show()

    def _show_facts(self, facts: dict[str, str]) -> None:
        for label in self.facts.values():
            self._form.removeRow(label)
        self.facts = {caption: plain_label(fact) for caption, fact in facts.items()}
        for caption, label in self.facts.items():
            self._form.addRow(caption, label)

    def _shown(self) -> list[Layer]:
        return [layer for layer in self._layers if layer in self._viewer.layers]

    def _centres(self, atlas: "Atlas") -> np.ndarray:
        return atlas.instance([slider.value() for slider in self.sliders])

    def _show(self) -> None:
        """Draw the atlas, with the layers that it already has if it was opened or loaded."""
        if (atlas := self._atlas) is not None:
            work = partial(_make_layers, atlas, drawing_of(self._viewer, atlas))
            self.jobs.start(work, self._add, "Drawing the atlas")

    def _add(self, layers: list[Layer]) -> Iterator[None]:
        remove_layers(self._viewer, [layer for layer in self._added if layer not in layers])
        self._added = [x for x in layers if x in self._added or x not in self._viewer.layers]
        self._layers = layers
        yield from show_drawing(self._viewer, layers)
        self.jobs.say("Click on a cell to find it in the list.")
        self._bend_soon()

    def _bend(self) -> None:
        if self._atlas is None:
            return
        if self.jobs.busy:
            self._bend_soon()
        elif self._shown():
            centres = self._centres(self._atlas)
            *surfaces, found, points = self._layers
            if not np.array_equal(points.data, centres):
                bent = atlas_layers(self._atlas, centres)
                for layer, (data, *_) in zip([*surfaces, points], bent, strict=True):
                    layer.data = data
            _mark(found, self._atlas, centres, self.cells.marked)
        elif self.cells.marked or any(slider.value() for slider in self.sliders):
            self._show()

    def _on_mouse(self, viewer: Viewer, event: Any) -> Iterator[None]:
        """Select the cell under a click in 3D. A drag turns the view, and selects nothing."""
        position, pressed = np.array(event.position[-3:]), np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        is_click = np.abs(event.pos - pressed).max() <= _CLICK_PIXELS
        if not is_click or self._atlas is None or self._viewer.dims.ndisplay != 3:
            return
        if (cell := cell_under(self._viewer, self._atlas, position)) is not None:
            self.tabs.setCurrentWidget(self.cells)
            self.cells.select(cell)

    def _reset(self) -> None:
        for slider in self.sliders:
            slider.setValue(0)


def _described(atlas: "Atlas") -> "_Described":
    return atlas, atlases.describe_atlas(atlas), atlases.cell_table(atlas)


def _make_layers(atlas: "Atlas", drawn: list[Layer], _: Listener) -> list[Layer]:
    """Return an atlas's layers, with one for the marked cells before the last.

    Those that are `drawn` already are used again, unless the user has deleted some.
    """
    fresh, length = atlas_layers(atlas), np.ptp(atlas.mean[:, 2])
    *surfaces, points = drawn if len(drawn) == len(fresh) else [Layer.create(*x) for x in fresh]
    found = {
        "name": f"{points.name}: selected",
        "ndim": 3,
        "features": {key: np.array([], object) for key in ("name", "label")},
        "text": {
            "string": "{label}",
            "color": "white",
            "size": 8,
            "translation": (0, -_LABEL_HEIGHT * length, 0),
            "blending": _ON_TOP,
        },
        "size": _MARK_SIZE * length,
        "face_color": "white",
        "border_color": "black",
        "blending": _ON_TOP,
        "metadata": {ATLAS_KEY: None, DRAWING_KEY: None},
    }
    return [*surfaces, Layer.create(None, found, "points"), points]


def _mark(layer: Any, atlas: "Atlas", centres: np.ndarray, cells: list[int]) -> None:
    """Mark these cells in a layer, and label as many as fit side by side along the body."""
    cells = sorted(cells, key=lambda cell: centres[cell, 2])
    names, free_from = np.array(atlas.names, object)[cells], -np.inf
    labels = np.full(len(cells), "", object)
    for index, place in enumerate(centres[cells, 2]):
        if place >= free_from:
            labels[index], free_from = names[index], place + _LABEL_WIDTH * np.ptp(centres[:, 2])
    layer.data, layer.features = centres[cells], {"name": names, "label": labels}
