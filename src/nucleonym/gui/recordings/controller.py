"""One recording in one viewer: what connects its corrections to the layers, keys and mouse."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.notifications import show_info
from qtpy.QtCore import QObject, QTimer, Signal
from superqt.utils import qdebounced

from nucleonym.errors import InputError
from nucleonym.gui import camera
from nucleonym.gui.layer_input.placement import TRANSFORMS
from nucleonym.gui.recordings import saving
from nucleonym.gui.recordings.commands import BINDINGS, Commands
from nucleonym.gui.recordings.name_layer import NameLayer
from nucleonym.gui.recordings.timeline import Timeline
from nucleonym.gui.recordings.track_layer import TrackLayer, WholeRecording
from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.gui.recordings.wording import DOCK
from nucleonym.gui.review.keys import Binding, bind_keys
from nucleonym.gui.review.mouse import is_click, is_for_napari
from nucleonym.gui.review.name_layer import RESTING_MILLISECONDS, view_events
from nucleonym.gui.review.viewer import open_dock
from nucleonym.gui.viewer_hooks import remove_layers
from nucleonym.recordings.corrections import Corrections

_OTHER_DATA = "The layer {} has other data now, so the tracks are hidden. Track it again."
_DRAWING_MILLISECONDS = 50
_FOLLOWED = 0.4  # the view follows a selection that is this share of the canvas from its middle


class RecordingController(QObject):
    """The controller that keeps the layers and the autosave in step with a recording.

    `sources` are the layers of the data that were tracked. Ours lie on the first of them.
    """

    closed = Signal()

    def __init__(
        self, viewer: ViewerModel, corrections: Corrections, sources: Sequence[Layer]
    ) -> None:
        super().__init__()
        self.viewer, self.state, self.sources = viewer, RecordingState(corrections), list(sources)
        self.autosave, self.commands = corrections.autosave(), Commands(self.state)
        source = next(iter(sources), None)
        self._timeline = timeline = Timeline(corrections.recording, source)
        self._place = timeline.placement(source)
        self.names = NameLayer(viewer, self.state, timeline, self._place)
        self.tracks = TrackLayer(self.state, timeline, self._place)
        self.layers = self.tracks.layer, self.names.layer
        for layer in self.layers:
            layer.contents = WholeRecording(self.state, timeline, lambda: self._place)
            bind_keys(layer, {"viewer"}, self._on_key, BINDINGS)
        self._update_at_rest = qdebounced(self.names.update, RESTING_MILLISECONDS, parent=self)
        # The first autosave of a long recording takes half a second, so the edit is drawn before.
        self._keep_safe_soon = qdebounced(self._keep_safe, _DRAWING_MILLISECONDS, parent=self)
        self._connections: list[tuple[Any, Any]] = []
        self._is_moving = False

    def start(self) -> None:
        """Add the layers, and begin to follow the viewer and the corrections."""
        viewer, state = self.viewer, self.state
        for layer in self.layers:
            viewer.add_layer(layer)
        at_once, at_rest = view_events(viewer, self.names.layer)
        own = self.tracks.layer.events
        self._connections = [
            *((event, self._on_view_changed) for event in at_once),
            *((event, self._on_view_changed) for event in (own.visible, own.tail_length)),
            (own.head_length, self._on_view_changed),
            *((event, self._on_camera_moved) for event in at_rest),
            (viewer.layers.events, self._on_layer_event),
            (state.corrections.changed, self._on_edited),
            (state.moved, self._on_selected),
            (state.wanted_in_view, self._bring_into_view),
            (state.saved, self._keep_safe),
        ]
        for event, slot in self._connections:
            event.connect(slot)
        viewer.mouse_drag_callbacks.append(self._on_mouse)
        self._keep_safe()
        self._on_view_changed()

    def close(self) -> None:
        """Remove the layers, and leave any unsaved corrections in the autosave."""
        self._keep_safe_soon.flush(restart_timer=False)
        self._stop()
        remove_layers(self.viewer, reversed(self.layers))

    def lay_on(self, sources: Sequence[Layer]) -> None:
        """Put our layers over those of the data that were tracked."""
        self.sources, layers = list(sources), self.viewer.layers
        self._place = self._timeline.placement(sources[0])
        for layer in self.layers:
            for name, value in self._place.items():
                setattr(layer, name, value)
            if layer in layers and layers.index(layer) < max(map(layers.index, sources)):
                layers.move(layers.index(layer), len(layers))

    def discard_autosave(self) -> None:
        """Give up the unsaved corrections, just before the recording closes."""
        self._keep_safe_soon.cancel()
        self.autosave.discard()

    def activate(self) -> None:
        """Make the layer of names the active one, which has the keys."""
        self.viewer.layers.selection.active = self.names.layer

    def _stop(self) -> None:
        for event, slot in self._connections:
            event.disconnect(slot)
        self.viewer.mouse_drag_callbacks.remove(self._on_mouse)
        self._update_at_rest.cancel()
        self.names.stop()
        self.autosave.close()
        for layer in self.layers:
            bind_keys(layer, {"viewer"}, None, BINDINGS)

    def _keep_safe(self) -> None:
        self._keep_safe_soon.cancel()
        try:
            self.autosave.update()
            self.state.autosave_error = ""
        except InputError as error:
            self.state.autosave_error = str(error)
            self.state.say("")

    def _on_edited(self) -> None:
        state, edit = self.state, self.state.corrections.last_edit
        state.follow_edit()
        self.tracks.update()
        self.names.update()
        state.say("" if edit is None else edit.description)
        self._keep_safe_soon()

    def _on_view_changed(self) -> None:
        if self._is_moving:
            return
        state, volume = self.state, self._timeline.volume_shown(self.viewer.dims, self.names.layer)
        if volume == state.volume:
            self._on_selected()
        else:
            state.volume = volume
            self._look_at_selection(state.follows)
            state.moved.emit()

    def _on_selected(self) -> None:
        self._update_at_rest.cancel()
        self.tracks.follow_time()
        self.names.update()

    def _on_camera_moved(self) -> None:
        self._update_at_rest()

    def _bring_into_view(self, volume: int) -> None:
        self.state.volume, self._is_moving = volume, True
        self._timeline.show(self.viewer.dims, self.names.layer, volume)
        self._look_at_selection(True)
        self.activate()
        self.state.moved.emit()

    def _look_at_selection(self, is_wanted: bool) -> None:
        """Go to the selection's slice. The camera moves only if it is near the edge or beyond."""
        viewer, layer, place = self.viewer, self.names.layer, self.state.place
        self._is_moving = True
        try:
            if is_wanted and place is not None:
                camera.slice_through(viewer, layer, place)
                pixels = camera.on_screen(viewer, layer, place)
                if (np.abs(pixels) > _FOLLOWED * np.array(viewer.canvas.size)).any():
                    camera.centre_on(viewer, layer, place)
        finally:
            self._is_moving = False

    def _on_key(self, binding: Binding) -> None:
        open_dock(self.viewer, name=DOCK)
        self.commands.run(binding)

    def _on_mouse(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        """Handle a click on the canvas.

        Drags, and clicks with a layer's tool, are left to napari.
        """
        if is_for_napari(viewer, event):
            return
        gives = bool(event.modifiers)
        position = event.position
        if (yield from is_click(event)) and self.names.layer.visible:
            if (row := self.names.row_under(position)) is not None:
                self.activate()
            self.commands.click(row, gives)

    def _on_layer_event(self, event: Any) -> None:
        """Follow changes to the layers, whose events the list of layers passes on."""
        moved = [layer for layer in self.sources if layer in event.sources]
        if event.type in TRANSFORMS and moved and moved[0] is self.sources[0]:
            self.lay_on(self.sources)
        elif event.type == "data" and moved:
            for layer in self.layers:
                layer.visible = False
            self.state.say(_OTHER_DATA.format(moved[0].name), warning=True)
        elif event.type == "removed" and event.value in self.sources:
            self.sources.remove(event.value)
        elif event.type == "removed" and event.value is self.names.layer:
            self._after_deletion()

    def _after_deletion(self) -> None:
        """Close the recording after its layer was deleted, and keep its autosave."""
        self._keep_safe_soon.flush(restart_timer=False)
        if self.state.autosave_error:
            saving.offer_to_save(self.state, may_cancel=False)
        elif self.autosave.holds_corrections:
            show_info(f"The unsaved corrections are kept. {DOCK} offers to recover them.")
        self._stop()
        self.closed.emit()
        # napari may be in the middle of removing several.
        QTimer.singleShot(0, lambda: remove_layers(self.viewer, self.layers))
