"""What the layers and the dock share of one recording, beyond its corrections."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from qtpy.QtCore import Signal

from nucleonym.atlas.alignment import spacing
from nucleonym.gui.review.speaker import Speaker
from nucleonym.recordings.corrections import Corrections
from nucleonym.recordings.queue import least_sure_first
from nucleonym.recordings.recording import Recording
from nucleonym.recordings.tracks import NO_TRACK

_RADIUS = 0.35  # a share of the distance between neighbours, for nuclei that have no size


class RecordingState(Speaker):
    """The present volume, the selection, the queue and the last message.

    The selection is a track, which stays selected as time moves, or else a point without one.
    """

    changed = Signal()
    """A signal that the recording was corrected."""
    moved = Signal()
    """A signal that there is another `volume`, or another selection."""
    wanted_in_view = Signal(int)
    """A signal that carries a volume in which the viewer should show the selection."""
    saved = Signal()
    dock_command = Signal(str)
    """A signal that carries a command which only the dock can carry out."""

    def __init__(self, corrections: Corrections) -> None:
        super().__init__()
        self.corrections = corrections
        self.volume, self.track = 0, NO_TRACK
        self.asks_name = False
        """Whether the queue has selected the track for its name, which Confirm then acts on."""
        self.tool: Literal["place", "join"] | None = None
        """The command that waits for a click on a nucleus."""
        self.follows = True
        """Whether the view keeps to the selected track as time moves."""
        self.kinds: tuple[str, ...] = ("track", "name")
        """The kinds of doubt that the queue lists."""
        self.radius = _typical_radius(self.recording)
        """The physical radius of a typical nucleus."""
        self._row: int | None = None
        self._doubts: tuple[Recording, pd.DataFrame] | None = None

    @property
    def recording(self) -> Recording:
        return self.corrections.recording

    @property
    def row(self) -> int | None:
        """The selected point in the present volume; None if the selection has none there."""
        rows = self.recording.volumes.rows(self.volume)
        if self.track == NO_TRACK:
            return self._row if self._row in range(rows.start, rows.stop) else None
        found = np.flatnonzero(self.recording.tracks.ids[rows] == self.track)
        return int(rows.start + found[0]) if len(found) else None

    @property
    def place(self) -> np.ndarray | None:
        """The z, y, x of the selected point, or else where the selected track is expected."""
        if (row := self.row) is not None:
            return self.recording.volumes.nuclei.centres[row]
        if self.track == NO_TRACK:
            return None
        expected = self.recording.tracks.expected[self.volume, self.track - 1]
        return expected if np.isfinite(expected).all() else None

    @property
    def queue(self) -> pd.DataFrame:
        """The rows of `least_sure_first`, with the chosen `kinds` one after the other.

        Names come last, since a user can seldom check them without another image.
        """
        if self._doubts is None or self._doubts[0] is not self.recording:
            self._doubts = self.recording, least_sure_first(self.recording)
        doubts = self._doubts[1]
        return pd.concat([doubts[doubts["kind"] == kind] for kind in self.kinds])

    def select(self, track: int = NO_TRACK, row: int | None = None) -> None:
        """Select a point with its track, or else a track, or nothing."""
        self._set(track, row)
        self.moved.emit()

    def go_to(self, volume: int, track: int = NO_TRACK, row: int | None = None) -> None:
        """Select, and bring the selection into view in this volume."""
        self._set(track, row)
        self.wanted_in_view.emit(int(volume))

    def go_to_point(self, row: int) -> None:
        self.go_to(self.recording.volumes.volume_of[row], row=row)

    def go_to_doubt(self, doubt: Any) -> None:
        """Show the point of a row of the `queue`."""
        self._set(NO_TRACK, int(doubt["row"]))
        self.asks_name = doubt["kind"] == "name"
        self.wanted_in_view.emit(int(self.recording.volumes.volume_of[doubt["row"]]))

    def follow_edit(self) -> None:
        """Keep the selection valid, since undo may remove a track or give a point one."""
        if self.track > len(self.recording.tracks):
            self._set(NO_TRACK, None)
        elif self.track == NO_TRACK:
            self._set(NO_TRACK, self._row)
        self.changed.emit()

    def _set(self, track: int, row: int | None) -> None:
        self.track = int(track if row is None else self.recording.tracks.ids[row])
        self._row, self.asks_name, self.tool = row, False, None


def _typical_radius(recording: Recording) -> float:
    radii = np.cbrt(recording.volumes.nuclei.radii.prod(axis=1))
    if (radii > 0).any():
        return float(np.median(radii[radii > 0]))
    return _RADIUS * spacing(recording.tracks.shape)
