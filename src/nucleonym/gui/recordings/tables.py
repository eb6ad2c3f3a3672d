"""The queue and the list of tracks, as tables whose rows lead to the canvas."""

import numpy as np
import pandas as pd

from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.gui.widgets.table_model import Column, Table
from nucleonym.specimen import time_text

_LISTED = 500
_PERCENT = "{:.0%}".format
_QUEUE = (
    Column("rank", "", str, "Its place in the queue"),
    Column("label", "Neuron", str, "The track's name, or else its number"),
    Column("kind", "Doubt", str, "Whether the track or its name is unsure"),
    Column("from", "From t", time_text, "Where the stretch begins"),
    Column("to", "To t", time_text, "Where it ends"),
    Column("confidence", "Sure", _PERCENT, "Of the least sure point, or of the name"),
    Column("gain", "Gain", "{:.1f}".format, "How many points are expected to be wrong"),
)
_TRACKS = (
    Column("track", "Track", str, "Its number"),
    Column("name", "Name", str, "Blank for a track that is only numbered"),
    Column("name_confidence", "Name\nsure", _PERCENT, "The probability that the name is right"),
    Column("seen", "Seen", _PERCENT, "The share of the volumes in which it was found"),
    Column("confidence", "Track\nsure", _PERCENT, "The mean confidence of its points"),
)


class _LeadingTable(Table):
    """A table that goes to the row which the user picks."""

    def __init__(self, state: RecordingState) -> None:
        super().__init__()
        self._state = state
        self.picked.connect(self._on_picked)

    def _on_picked(self, keys: list[int]) -> None:
        if keys:
            self._go(keys[-1])

    def _go(self, key: int) -> None:
        raise NotImplementedError


class QueueTable(_LeadingTable):
    """The head of the queue."""

    def refresh(self) -> None:
        recording, queue = self._state.recording, self._state.queue.head(_LISTED)
        times, labels = recording.volumes.times, np.array(recording.names.labels, object)
        shown = {"rank": np.arange(1, len(queue) + 1), "label": labels[queue["track"] - 1]}
        shown |= {"from": times[queue["first"]], "to": times[queue["last"]]}
        self.show_rows(queue.assign(**shown), _QUEUE)
        self.mark_selection()

    def mark_selection(self) -> None:
        state, rows = self._state, self.rows
        is_here = (rows["row"] == state.row) & ((rows["kind"] == "name") == state.asks_name)
        self.mark(rows.index[is_here].tolist())

    def _go(self, key: int) -> None:
        self._state.go_to_doubt(self.rows.loc[key])


class TrackTable(_LeadingTable):
    """A row for each track."""

    def refresh(self) -> None:
        recording = self._state.recording
        tracks, names, count = recording.tracks, recording.names, len(recording.tracks) + 1
        points = np.bincount(tracks.ids, minlength=count)[1:]
        sums = np.bincount(tracks.ids, tracks.confidence, count)[1:]
        is_named = names.names != ""
        columns = {
            "track": np.arange(1, count),
            "name": pd.Series(names.names, range(1, count), "string").where(is_named),
            "name_confidence": np.where(is_named, names.confidence, np.nan),
            "seen": points / len(recording.volumes),
            "confidence": sums / np.where(points, points, np.nan),
        }
        self.show_rows(pd.DataFrame(columns, index=range(1, count)), _TRACKS)
        self.mark_selection()

    def mark_selection(self) -> None:
        self.mark([self._state.track])

    def _go(self, key: int) -> None:
        self._state.go_to(self._state.volume, key)
