"""The offer to recover corrections to a recording that were never saved."""

from typing import Any

from napari.components import ViewerModel

from nucleonym.gui.recordings.registry import ViewerRecording
from nucleonym.gui.review.recovery import AutosaveBanner
from nucleonym.review.files.autosave import RECORDING


class RecordingBanner(AutosaveBanner):
    """The banner that offers the autosaves of recordings."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer, RECORDING, ViewerRecording.of(viewer).changed)

    def _recover(self) -> None:
        from nucleonym.gui.recordings.movie import find_movie, open_movies
        from nucleonym.gui.recordings.showing import show_saved
        from nucleonym.recordings.corrections import Corrections

        autosave = self._offered[0]
        if not ViewerRecording.of(self._viewer).may_replace():
            return
        candidates = open_movies(self._viewer)

        def load(_: object) -> tuple[Any, Any]:
            corrections = Corrections.recover(autosave)
            return corrections, find_movie(corrections, candidates)

        def show(loaded: tuple[Any, Any]) -> None:
            if show_saved(self._viewer, *loaded).autosave.holds_corrections:
                autosave.discard()
            self._show_offer()

        self.jobs.start(load, show, "Recovering")
