"""What the dock says of a recording."""

import numpy as np

from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.recordings.recording import Recording
from nucleonym.recordings.tracks import NO_TRACK
from nucleonym.specimen import time_text

DOCK = "Track a recording"


def summary(recording: Recording) -> str:
    """Return what was found, and the notes on how."""
    names, faults = recording.names, recording.tracks.faults
    found = (
        f"{len(names.names)} tracks, {np.count_nonzero(names.names != '')} of them named, through "
        f"{faults.count('')} of {len(faults)} volumes."
    )
    return " ".join([found, *recording.notes, *names.notes])


def fault(recording: Recording, volume: int) -> str:
    """Return why a volume has no tracks, or "" if it has."""
    reason = recording.tracks.faults[volume]
    return reason and f"This volume is not tracked: {reason}."


def track_title(recording: Recording, track: int) -> str:
    """Return a track's name, or else words such as "track 12"."""
    return "no track" if track == NO_TRACK else recording.names.names[track - 1] or f"track {track}"


def heading(state: RecordingState) -> str:
    if state.track == NO_TRACK:
        return "Press N to begin" if state.row is None else "No track"
    return state.recording.names.names[state.track - 1] or f"Track {state.track}"


def details(state: RecordingState) -> str:
    """Return a line on the selection in the present volume, and one on its name."""
    recording, track, row = state.recording, state.track, state.row
    tracks, names, seconds = recording.tracks, recording.names, recording.seconds
    when = f"t = {time_text(recording.volumes.times[state.volume])}"
    when += "" if seconds is None else f" ({seconds[state.volume]:.1f} s)"
    if reason := tracks.faults[state.volume]:
        here = f"not tracked, {reason}"
    elif row is not None:
        here = "confirmed" if row in tracks.pins else f"{_percent(tracks.confidence[row])} sure"
    else:
        here = "click a nucleus to see its trace" if track == NO_TRACK else "not found here"
    if track == NO_TRACK or not names.names[track - 1]:
        return f"{when}: {here}."
    sure = "yours" if track in names.pinned else f"{_percent(names.confidence[track - 1])} sure"
    return f"{when}: {here}.\nThe name of track {track} is {sure}."


def _percent(probability: float) -> str:
    """Return a percentage that is rounded down, so that no doubt shows as 100%."""
    return f"{int(100 * probability)}%"
