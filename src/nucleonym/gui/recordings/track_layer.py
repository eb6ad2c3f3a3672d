"""The Tracks layer, and the whole result that napari gets when it saves or copies our layers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari import layers

from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.id_colours import BY_ID, shade_of
from nucleonym.gui.recordings.timeline import Timeline
from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.gui.review.viewer import RESULT_KEY
from nucleonym.gui.review.whole_result import Contents, ResultLayer, as_features
from nucleonym.recordings.recording import Recording
from nucleonym.recordings.tracks import NO_TRACK

_TAIL = 3  # volumes; the longer tails of a crawling head would hide it
_MOST_POINTS = 8_000


class Tracks(ResultLayer, layers.Tracks):
    """The tracks of a recording. napari tells the kind of a layer by the name of its class."""


class TrackLayer:
    """A Tracks layer of the volumes around the present one, or of all in a short recording."""

    def __init__(self, state: RecordingState, timeline: Timeline, place: dict[str, Any]) -> None:
        self._state, self._timeline = state, timeline
        self._held = range(0)
        self.layer = Tracks(
            np.zeros((1, 5)),
            name=f"{state.corrections.title} tracks",
            tail_length=_TAIL,
            colormaps_dict={"shade": BY_ID},
            blending="translucent_no_depth",
            opacity=0.7,
            metadata={RESULT_KEY: True},
            **place,
        )
        self.update()

    def update(self) -> None:
        """Take the tracks from the recording again."""
        recording, layer = self._state.recording, self.layer
        volumes = recording.volumes
        spare = _MOST_POINTS * len(volumes) // len(volumes.nuclei)
        first, stop = self._needed()
        start = max(min(first - spare // 3, len(volumes) - spare), 0)  # Time mostly runs forward.
        self._held = held = range(start, min(max(start + spare, stop), len(volumes)))
        rows = np.arange(volumes.starts[held.start], volumes.starts[held.stop])
        data = _vertices(recording, self._timeline.steps, rows)
        data = data if len(data) else np.zeros((1, 5))  # napari cannot hold no track at all
        if not np.array_equal(data, layer.data):
            layer.color_by = "track_id"  # new data drop the features
            layer.data = data
            layer.features = {"shade": shade_of(data[:, 0])}
            layer.color_by = "shade"

    def follow_time(self) -> None:
        first, stop = self._needed()
        if self.layer.visible and (first < self._held.start or stop > self._held.stop):
            self.update()

    def _needed(self) -> tuple[int, int]:
        """Return the first volume that the tails reach, and the one after the last."""
        steps, volume, layer = self._timeline.steps, self._state.volume, self.layer
        first = np.searchsorted(steps, steps[volume] - layer.tail_length)
        return int(first), int(np.searchsorted(steps, steps[volume] + layer.head_length, "right"))


class WholeRecording(Contents):
    """The contents of a recording's layer, made from every volume.

    `place` gives our layers' placement.
    """

    def __init__(
        self, state: RecordingState, timeline: Timeline, place: Callable[[], dict[str, Any]]
    ) -> None:
        self.state, self._timeline, self._place = state, timeline, place

    def as_layer(self, name: str, kind: str) -> LayerData:
        recording, steps = self.state.recording, self._timeline.steps
        options = {"name": name, "metadata": {}} | self._place()
        if kind == "tracks":
            return _vertices(recording, steps, np.arange(len(recording.tracks.ids))), options, kind
        volumes = recording.volumes
        table = as_features(recording.table.drop(columns=list("zyx")))
        options |= {"features": table, "properties": table.to_dict("series")}
        options["size"] = self.state.radius / volumes.nuclei.voxel_size[-1]
        return np.column_stack([steps[volumes.volume_of], volumes.nuclei.centres]), options, kind


def _vertices(recording: Recording, steps: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return (n, 5) track, time, z, y and x of the rows that have a track, in napari's order."""
    ids, volumes = recording.tracks.ids, recording.volumes
    rows = rows[ids[rows] != NO_TRACK]
    rows = rows[np.argsort(ids[rows], kind="stable")]
    times = steps[volumes.volume_of[rows]]
    return np.column_stack([ids[rows], times, volumes.nuclei.centres[rows]])
