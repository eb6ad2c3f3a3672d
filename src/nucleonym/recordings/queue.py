"""Where a correction of a recording would gain most."""

import numpy as np
import pandas as pd

from nucleonym.recordings.recording import Recording
from nucleonym.recordings.tracks import NO_TRACK

SURE = 0.9
"""The confidence from which a point or a name is left out of the queue."""


def least_sure_first(recording: Recording) -> pd.DataFrame:
    """Return a row for each unsure stretch of a track and each unsure name, by falling `gain`.

    A stretch is a track over consecutive volumes. The columns are:

    - `kind`: "track" or "name".
    - `track`: its number.
    - `first` and `last`: the volumes that it spans, counted from 0.
    - `row`: the point to look at, which is the least sure of a stretch and the surest of a name.
    - `confidence`: that of the point's track, or that of the name.
    - `gain`: how many points are expected to be wrong for this reason.
    """
    doubts = pd.concat([_stretches(recording), _names(recording)])
    return doubts.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def _stretches(recording: Recording) -> pd.DataFrame:
    tracks, volume_of = recording.tracks, recording.volumes.volume_of
    # A point that may wrongly lack a track counts toward the track that it would otherwise have.
    owners = np.where(tracks.ids == NO_TRACK, tracks.alternatives, tracks.ids)
    is_tracked = (np.array(tracks.faults) == "")[volume_of]
    rows = np.flatnonzero((tracks.confidence < SURE) & (owners != NO_TRACK) & is_tracked)
    rows = rows[np.argsort(owners[rows], kind="stable")]
    owners, volumes, confidence = owners[rows], volume_of[rows], tracks.confidence[rows]
    begins = (np.diff(owners, prepend=NO_TRACK) != 0) | (np.diff(volumes, prepend=0) > 1)
    starts = np.flatnonzero(begins)
    least_sure = np.lexsort((confidence, begins.cumsum()))[starts]
    columns = {
        "kind": "track",
        "track": owners[starts],
        "first": volumes[starts],
        "last": np.maximum.reduceat(volumes, starts),
        "row": rows[least_sure],
        "confidence": confidence[least_sure],
        "gain": np.add.reduceat(1 - confidence, starts),
    }
    return pd.DataFrame(columns)


def _names(recording: Recording) -> pd.DataFrame:
    names, tracks, volumes = recording.names, recording.tracks, recording.volumes
    of_points = recording.by_track(tracks.confidence)
    is_seen = np.isfinite(of_points)
    unsure = np.flatnonzero((names.confidence < SURE) & is_seen.any(axis=1))
    rows = recording.by_track(np.arange(len(tracks.ids)))
    columns = {
        "kind": "name",
        "track": unsure + 1,
        "first": is_seen[unsure].argmax(axis=1),
        "last": len(volumes) - 1 - is_seen[unsure, ::-1].argmax(axis=1),
        "row": rows[unsure, np.nanargmax(of_points[unsure], axis=1)].astype(int),
        "confidence": names.confidence[unsure],
        "gain": (1 - names.confidence[unsure]) * is_seen[unsure].sum(axis=1),
    }
    return pd.DataFrame(columns)
