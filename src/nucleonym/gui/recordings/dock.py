"""The dock with one button from a recording to named traces."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QSize
from qtpy.QtWidgets import QCheckBox, QPushButton, QWidget

from nucleonym import recordings
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.joining import is_masks_layer
from nucleonym.gui.layer_input.origin import channel_layers
from nucleonym.gui.layer_input.recordings import has_time_axis, series_of
from nucleonym.gui.making_room import make_room_for_files
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.recordings.recovery import RecordingBanner
from nucleonym.gui.recordings.reference_choice import ReferenceChoice
from nucleonym.gui.recordings.registry import ViewerRecording
from nucleonym.gui.recordings.timeline import with_time_first
from nucleonym.gui.review.viewer import is_result
from nucleonym.gui.widgets.choosers import AtlasChoice, NarrowComboBox
from nucleonym.gui.widgets.forms import AUTOMATIC, SettingsForm
from nucleonym.gui.widgets.input_form import InputForm
from nucleonym.gui.widgets.jobs import MAIN_BUTTON_STYLE, JobPanel
from nucleonym.gui.widgets.layouts import COMPACT_STYLE, ScrollingDock, column, row
from nucleonym.progress import Listener
from nucleonym.settings import ReadingSettings, RecordingSettings

if TYPE_CHECKING:
    from nucleonym.gui.recordings.panel import RecordingPanel
    from nucleonym.recordings import Corrections, TrackNames

_WANTED = "a movie, its masks or a table with a time column"


class RecordingDock(ScrollingDock):
    """The dock that tracks a recording: the input and one button, and below them the result."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer = unwrapped(napari_viewer)
        self._registry = ViewerRecording.of(viewer)
        self.panel: RecordingPanel | None = None
        self.input = InputForm(viewer, self._is_input)
        self.input.channels.setToolTip("The channel with the marker that shows every nucleus.")
        self.indicator, self.reference = NarrowComboBox(), ReferenceChoice(viewer)
        self.indicator.setToolTip("The channel that shows activity, such as GCaMP.")
        self.atlas = AtlasChoice(viewer)
        self.atlas.setToolTip("Names a reference that has no names, or else the tracks.")
        if self.atlas.is_default:
            self.atlas.choose_builtin("adult-head")
        chosen = [*ReadingSettings.model_fields, "indicator"]
        self.settings = SettingsForm(RecordingSettings, exclude=chosen)
        self.input.add_row("Indicator", self.indicator)
        self.input.add_row("Reference", self.reference)
        self.input.add_row("Atlas", self.atlas)
        self.input.add_more_settings(self.settings)
        self.button = QPushButton("Track")
        self.button.setStyleSheet(MAIN_BUTTON_STYLE)
        self.name_button = QPushButton("Only name again")
        self.name_button.setToolTip(
            "Name the tracks from this reference or atlas, and keep your corrections."
        )
        self.shows_input = QCheckBox("Show input")
        self.banner, form, self._result = RecordingBanner(viewer), QWidget(), QWidget()
        column(form, self.input, row(self.button, self.name_button, stretching=self.button))
        self._result.setStyleSheet(COMPACT_STYLE)
        self._column = column(self._result)
        self.jobs = JobPanel(form, self._result, self.banner)
        parts = self.banner, self.shows_input, form, self.jobs, self._result
        self.lay_out(*parts, stretching=self._result)

        self.shows_input.setChecked(True)
        self.shows_input.toggled.connect(form.setVisible)
        self.button.clicked.connect(self.run)
        self.name_button.clicked.connect(self.name_again)
        self.input.described.connect(self._offer_indicators)
        self.input.changed.connect(self._on_input_changed)
        make_room_for_files(viewer)
        self._registry.changed.connect(self._show_current)
        self._offer_indicators()
        self._show_current()

    def sizeHint(self) -> QSize:
        return QSize(390, 700)

    def run(self) -> None:
        """Track the chosen layer, as the button does."""
        with self.jobs.reporting():
            viewer, layer = self._viewer, self.input.layers.require(_WANTED)
            entered = self.input.reading.model_dump() | {"labels": is_masks_layer(layer)}
            settings = self.settings.value_over(
                entered | {"indicator": self.indicator.currentData()}
            )
            joined, data = self.input.joined.layers, layer.data
            series = series_of(viewer, layer, settings.reading, joined)
            load_reference, load_atlas = self.reference.loader, self.atlas.loader
            covering, title = self.reference.shown_layers, layer.name.partition(": ")[0]
            tracked = list(dict.fromkeys([layer, *channel_layers(viewer, layer), *joined]))

            def work(on_progress: Listener) -> Corrections:
                import nucleonym.gui.recordings.panel  # noqa: F401  (slow to import)

                reference, atlas = load_reference(), load_atlas()
                recording = recordings.track(
                    series, reference, atlas, settings, on_progress=on_progress
                )
                return recordings.Corrections(recording, title)

            def show(corrections: Corrections) -> None:
                from nucleonym.gui.recordings.showing import show_recording

                if layer not in viewer.layers or layer.data is not data:
                    raise InputError(f"{title} was deleted or changed, so its tracks were dropped.")
                _hide(covering)
                own = [each for each in tracked if each in viewer.layers]
                show_recording(viewer, corrections, with_time_first(viewer, own, series, title))

            if self._registry.may_replace():
                self.jobs.start(work, show, "Tracking")

    def name_again(self) -> None:
        """Name the open recording from the chosen reference or atlas. The user's names stay."""
        with self.jobs.reporting():
            assert self._registry.current is not None
            corrections, settings = self._registry.current.state.corrections, self.settings.value
            load_reference, load_atlas = self.reference.loader, self.atlas.loader
            recording, covering = corrections.recording, self.reference.shown_layers

            def work(on_progress: Listener) -> TrackNames:
                reference, atlas = load_reference(), load_atlas()
                return recordings.name_tracks(
                    recording, reference, atlas, settings, on_progress=on_progress
                )

            def show(names: TrackNames) -> None:
                if corrections.recording is not recording:
                    raise InputError("The recording was corrected meanwhile. Name it again.")
                _hide(covering)
                corrections.take_names(names)
                self.shows_input.setChecked(False)

            self.jobs.start(work, show, "Naming")

    def _is_input(self, layer: Layer) -> bool:
        return not is_result(layer) and has_time_axis(self._viewer, layer)

    def _offer_indicators(self) -> None:
        names = self.input.channel_names
        self.indicator.clear()
        self.indicator.addItem(AUTOMATIC)
        for number, name in enumerate(names):
            self.indicator.addItem(name, number)
        self.input.show_row(self.indicator, len(names) > 1)

    def _on_input_changed(self) -> None:
        self.shows_input.setChecked(True)

    def _show_current(self) -> None:
        if self.panel is not None:
            self.panel.hide()
            self.panel.deleteLater()
            self.panel = None
        if (controller := self._registry.current) is not None:
            from nucleonym.gui.recordings.panel import RecordingPanel

            self.panel = RecordingPanel(controller)
            self._column.addWidget(self.panel, stretch=1)
        self.name_button.setVisible(controller is not None)
        self.shows_input.setVisible(controller is not None)
        self.shows_input.setChecked(controller is None)


def _hide(layers: list[Layer]) -> None:
    for layer in layers:
        layer.visible = False
