"""The dock that links a layer's segments into tubes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, get_args

from napari import Viewer
from napari.layers import Image, Labels, Layer, Points
from qtpy.QtWidgets import QCheckBox, QPushButton, QVBoxLayout, QWidget

from nucleonym import tubes as linking
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.placement import add_on
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.gui.widgets.input_form import InputForm
from nucleonym.gui.widgets.jobs import ACCENT, JobPanel
from nucleonym.progress import Listener
from nucleonym.specimen import Source
from nucleonym.tubes.settings import Polarity, TubeSettings

if TYPE_CHECKING:
    from nucleonym.gui.tubes.layers import TubeLayers
    from nucleonym.gui.tubes.panel import TubePanel

_RESULT_KEY = "nucleonym tubes"
_METHODS = {
    "assignment (adaptive)": "assignment",
    "spectral (the paper's)": "spectral",
    "none: keep saved ids": None,
}


class TubesDock(QWidget):
    """A dock with the input form and the Link button, and the latest result below them."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = unwrapped(napari_viewer)
        self.result: TubePanel | None = None
        self._is_given_up = False
        """Whether the user chose not to save, in the last attempt to close the window."""
        self.form = InputForm(self._viewer, _is_input, joins=False)
        self.form.channels.setToolTip("The channel with the tubes.")
        self.form.sizes["voxel_size"].tooltip = "z, y, x in µm, if the layer lacks it."
        self.axis, self.dots, self.method = NarrowComboBox(), NarrowComboBox(), NarrowComboBox()
        self.axis.addItems(list("zyx"))
        self.axis.setToolTip("The axis that the tubes run along.")
        self.dots.addItems(get_args(Polarity))
        self.dots.setToolTip("Whether the tubes' cross-sections are bright or dark in the image.")
        self.method.addItems(list(_METHODS))
        self.settings = SettingsForm(TubeSettings, exclude=("method",))
        self.form.add_row("Stack axis", self.axis)
        self.form.add_row("Dots", self.dots)
        self.form.add_row("Method", self.method)
        self.form.add_settings(self.settings)
        self.inputs = QCheckBox("Show input and method")
        self.inputs.setChecked(True)
        self.inputs.toggled.connect(self.form.setVisible)
        self.button = QPushButton("Link tubes")
        self.button.setStyleSheet(f"QPushButton:enabled {{ background: {ACCENT}; color: white; }}")
        self._guard = dialogs.CloseGuard(self, self._may_close, self._discard_autosave)
        self.job = JobPanel(self.form, self.button)

        self._column = QVBoxLayout(self)
        for widget in (self.inputs, self.form, self.button, self.job):
            self._column.addWidget(widget)
        self.inputs.hide()
        self._column.addStretch()
        self.button.clicked.connect(self.link)
        self.form.changed.connect(self._show_what_applies)
        self.form.changed.connect(lambda: self.inputs.setChecked(True))
        self.method.currentIndexChanged.connect(self._show_what_applies)
        self.job.busy_changed.connect(self._hold_result)
        self._viewer.layers.events.removed.connect(self._on_removed)
        self._show_what_applies()

    def link(self) -> None:
        """Link the chosen layer, and show its tubes."""
        with self.job.reporting():
            layer, load = self.form.value("masks, points or an image")
            method, name = _METHODS[self.method.currentText()], layer.name
            points = isinstance(layer, Points)
            if method is None and points:
                raise InputError("Only masks can be opened as saved tubes.")
            options: dict[str, Any] = self.settings.value.model_dump() | {"method": method}
            options["dots"] = self.dots.currentText() if isinstance(layer, Image) else None
            frame: dict[str, Any] = {"axis": self.axis.currentIndex()}

            def work(on_progress: Listener) -> tuple["TubeLayers", Source, tuple[str, ...]]:
                specimen = load()
                data = specimen.image if specimen.masks is None else specimen.masks
                if points and specimen.nuclei is not None:
                    data = specimen.nuclei.centres
                assert data is not None
                frame["voxel_size"] = specimen.voxel_size
                if method is None:
                    tubes = linking.measure_tubes(data, on_progress=on_progress, **frame)
                else:
                    tubes = linking.link_tubes(data, on_progress=on_progress, **frame, **options)
                from nucleonym.gui.tubes import panel  # slow to import

                return panel.TubeLayers(tubes, name), specimen.source, specimen.notes

            def show(
                layers: "TubeLayers", source: Source, notes: tuple[str, ...]
            ) -> Iterator[None]:
                from nucleonym.gui.tubes.panel import TubePanel

                if layer not in self._viewer.layers:
                    raise InputError(f"The layer {name} was deleted, so its tubes were dropped.")
                self._remove_result()
                for each in layers.all:
                    each.metadata[_RESULT_KEY] = True
                    add_on(self._viewer, layer, each)
                    yield
                self._viewer.layers.selection.active = layers.main
                layer.visible = isinstance(layer, Image)
                self._slice_along(frame["axis"])
                self.result = TubePanel(self._viewer, layers, self.job, source.unit, source.path)
                # napari appends a stretch of its own, which must not take the table's room.
                self._column.insertWidget(self._column.indexOf(self.job) + 1, self.result, 100)
                self._make_room(True)
                self._guard.watch(self)
                hint = "Click a tube to select it."
                if self.result.autosave.earlier is not None:
                    hint = "Recover brings back your unsaved corrections to this stack."
                self.job.say(" ".join([layers.tubes.summary, *notes, hint]))

            self.job.start(work, lambda linked: show(*linked), "Linking")

    def _may_close(self) -> bool:
        self._is_given_up = False
        if self.result is None or not self.result.edits.unsaved:
            return True
        discard, cancel = dialogs.Button.Discard, dialogs.Button.Cancel
        question = "Your corrections to the tubes are not saved. Close without them?"
        self._is_given_up = dialogs.ask(question, discard | cancel, cancel) == discard
        return self._is_given_up

    def _discard_autosave(self) -> None:
        if self.result is not None and self._is_given_up:
            self.result.autosave.discard()

    def _remove_result(self) -> None:
        """Remove the last result. If it was corrected, its masks stay as a plain, hidden layer."""
        old, self.result = self.result, None
        if old is None:
            return
        old.close_result()
        for layer in old.layers.all:
            if layer not in self._viewer.layers:
                continue
            if layer is old.layers.main and old.edits.history.can_undo:
                del layer.metadata[_RESULT_KEY]
                layer.name, layer.visible = f"{layer.name} (corrected)", False
            else:
                self._viewer.layers.remove(layer)

    def _slice_along(self, axis: int) -> None:
        dims = self._viewer.dims
        space = range(dims.ndim - 3, dims.ndim)
        if dims.order[-3] != space[axis]:
            dims.order = (*range(space[0]), space[axis], *(a for a in space if a != space[axis]))

    def _on_removed(self, event: Any) -> None:
        if self.result is not None and event.value is self.result.layers.main:
            old, self.result = self.result, None
            self.job.say("")
            if old.edits.unsaved:
                old.offer_to_save()
            old.close_result()
            self._make_room(False)

    def _make_room(self, for_result: bool) -> None:
        self.inputs.setVisible(for_result)
        self.inputs.setChecked(not for_result)

    def _hold_result(self, busy: bool) -> None:
        if self.result is not None:
            self.result.setEnabled(not busy)

    def _show_what_applies(self) -> None:
        method = _METHODS[self.method.currentText()]
        raw, spectral = isinstance(self.form.layers.layer, Image), method == "spectral"
        applies = {"dot_radius": raw, "radius": spectral, "sigma": spectral}
        self.form.show_row(self.dots, raw and bool(method))
        for row in self.settings:
            self.form.show_row(row.native, bool(method) and applies.get(row.name, True))


def _is_input(layer: Layer) -> bool:
    return isinstance(layer, Image | Labels | Points) and _RESULT_KEY not in layer.metadata
