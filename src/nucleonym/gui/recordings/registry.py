"""The recording that is open in a viewer. It outlives the dock, and this loads nothing slow."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtCore import QObject, Signal

from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.viewer_hooks import watch
from nucleonym.gui.widgets.dialogs import CloseGuard

if TYPE_CHECKING:
    from nucleonym.gui.recordings.controller import RecordingController

_by_viewer: dict[int, ViewerRecording] = {}


class ViewerRecording(QObject):
    """The recording that is open in one viewer; get it with `ViewerRecording.of`.

    A viewer has one time slider, and so one recording.
    """

    changed = Signal()
    """A signal that another recording, or none, is open."""

    def __init__(self) -> None:
        super().__init__()
        self.current: RecordingController | None = None
        self.guard = CloseGuard(self, self.may_replace, self._discard_declined)
        self._declined: object = None
        """The recording as it was when the user last chose not to save it."""

    @staticmethod
    def of(viewer: ViewerModel) -> ViewerRecording:
        viewer = unwrapped(viewer)
        if id(viewer) not in _by_viewer:
            watch(viewer)
            _by_viewer[id(viewer)] = ViewerRecording()
            weakref.finalize(viewer, _by_viewer.pop, id(viewer))
        return _by_viewer[id(viewer)]

    def may_replace(self) -> bool:
        """Ask about unsaved corrections until they are saved or given up.

        Return False if cancelled.
        """
        self._declined = None
        if self.current is None or not self.current.state.corrections.unsaved:
            return True
        from nucleonym.gui.recordings.saving import offer_to_save

        if is_settled := offer_to_save(self.current.state):
            self._declined = self.current.state.recording
        return is_settled

    def take(self, controller: RecordingController | None) -> None:
        """Close the open recording. Corrections that were not given up stay in its autosave."""
        self._discard_declined()
        old, self.current = self.current, controller
        if old is not None:
            old.closed.disconnect(self._forget)
            old.close()
        if controller is not None:
            controller.closed.connect(self._forget)
        self.changed.emit()

    def _forget(self) -> None:
        self.current = None
        self.changed.emit()

    def _discard_declined(self) -> None:
        """Discard the autosave that the user gave up, once its recording is replaced."""
        if self.current is not None and self.current.state.recording is self._declined:
            self.current.discard_autosave()
        self._declined = None
