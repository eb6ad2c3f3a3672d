"""A recording as NWB, with its traces where the worm files on DANDI have theirs."""

from typing import Any

import numpy as np

from nucleonym import io
from nucleonym.atlas import Atlas
from nucleonym.atlas.specimens import name_key
from nucleonym.files import PathLike
from nucleonym.io.libraries import exchange_library
from nucleonym.io.nwb import writing
from nucleonym.recordings.recording import Recording
from nucleonym.settings import SubjectSettings

with exchange_library("writes NWB"):
    from hdmf.common import DynamicTable
    from pynwb import NWBFile, TimeSeries
    from pynwb.ophys import DfOverF, Fluorescence, ImageSegmentation, PlaneSegmentation

_MEANINGS = {
    "name": "The name of the cell; empty if the track has only its number, which is the id.",
    "name_confidence": "The probability that the name is right.",
    "t": "The time of the volume, as the input counts it.",
    "seconds": "The time of the volume in seconds.",
    "nuclei": "The number of nuclei that were found.",
    "tracked": "The number of those that belong to a track.",
    "track_confidence": "The mean probability that their tracks are right.",
    "fault": "Why the volume was not tracked; empty if it was.",
}
_NO_INTERVAL = "The time between volumes is unknown, so a step of 1 in t stands for a second."
_GAPS = "It is NaN where the nucleus was not found."


def write_nwb(recording: Recording, subject: SubjectSettings, path: PathLike) -> None:
    """Write the tracks with their names, centres and traces, and the faults of the volumes."""
    source, nuclei = recording.source, recording.volumes.nuclei
    method = ["nucleonym tracked the nuclei.", *recording.notes, *recording.names.notes]
    result = writing.NwbResult(
        title=io.input_stem(source.path) if source.path else "recording",
        table=recording.trace_table[["name", "name_confidence"]],
        meanings=_MEANINGS,
        method=" ".join(method),
        voxel_size=nuclei.voxel_size,
        unit=source.unit,
        masks=None,
        channels={},
    )
    notes = [_NO_INTERVAL] * (recording.interval is None)
    file = writing.new_file(result, _with_species(subject, recording), "tracked nuclei", *notes)
    module = file.create_processing_module("CalciumActivity", "Tracks of nuclei, and their traces.")
    module.add(segmentation := ImageSegmentation(name="CalciumSeriesSegmentation"))
    segmentation.add_plane_segmentation(tracks := _tracks(file, result, recording))

    def series(name: str, values: np.ndarray, unit: str, meaning: str) -> dict[str, Any]:
        data = writing.compressed(values.swapaxes(0, 1))
        about = {"name": name, "data": data, "unit": unit, "description": f"{meaning} {_GAPS}"}
        return about | _timing(recording)

    def add_traces(holder: Fluorescence | DfOverF, about: dict[str, Any]) -> None:
        module.add(holder)
        rows = tracks.create_roi_table_region("Every track.", list(range(len(tracks))))
        holder.create_roi_response_series(**about, rois=rows)

    roles = {recording.indicator: "SignalRawFluor", recording.marker: "ReferenceFluor"}
    for number, channel in enumerate(recording.channels):
        levels = recording.by_track(nuclei.features[channel])
        about = series("Level", levels, "grey levels", f"The level in the channel {channel}.")
        add_traces(Fluorescence(name=roles.get(channel, f"Channel{number}Fluor")), about)
    if recording.indicator:
        meaning = f"The {recording.activity_title}, corrected for bleaching."
        add_traces(DfOverF(name="SignalDFoF"), series("Activity", recording.activity, "1", meaning))
    meaning = "The x, y and z of each track's centre."
    centres = series("Centres", recording.centres[..., ::-1], "input coordinates", meaning)
    sure = recording.by_track(recording.tracks.confidence)
    confidence = series("TrackConfidence", sure, "1", "The probability that the track is right.")
    module.add([TimeSeries(**centres), TimeSeries(**confidence)])
    columns = writing.table_columns(recording.volume_table.dropna(axis=1, how="all"), _MEANINGS)
    module.add(DynamicTable(name="Volumes", description="A row for each volume.", columns=columns))
    writing.write_file(file, path)


def _with_species(subject: SubjectSettings, recording: Recording) -> SubjectSettings:
    """Return the subject as C. elegans if most names are of its neurons, unless the user said."""
    names = [name_key(name) for name in recording.names.names if name]
    neurons = set(map(name_key, Atlas.builtin("adult-head").names))
    if subject.species or 2 * len(neurons.intersection(names)) <= len(names):
        return subject
    return subject.model_copy(update={"species": "C. elegans"})


def _tracks(file: NWBFile, result: writing.NwbResult, recording: Recording) -> PlaneSegmentation:
    """Return the table of tracks. NWB needs a mask for each, so it has one voxel of one volume."""
    volume = recording.volume_table["tracked"].argmax()
    places = np.nan_to_num(recording.tracks.expected[volume]).round()
    origin = places.min(axis=0, initial=0)
    meaning = (
        f"The voxel of the track's centre at t = {recording.volumes.times[volume]}, "
        "counted from x, y, z = {:g}, {:g}, {:g}.".format(*origin[::-1])
    )
    about_plane = "The volume that was recorded. Its images are not in this file."
    return PlaneSegmentation(
        name="Tracks",
        description=f"A row for each track. {result.method}",
        id=np.arange(1, len(places) + 1),
        columns=writing.table_columns(result.table, result.meanings)
        + writing.voxel_columns(list((places - origin)[:, None]), meaning),
        imaging_plane=writing.imaging_plane(
            file, result, "CalciumImVol", about_plane, recording.channels
        ),
    )


def _timing(recording: Recording) -> dict[str, Any]:
    """Return a start and a rate for even steps, as NWB prefers, and otherwise each time."""
    seconds = recording.volumes.times * (recording.interval or 1.0)
    steps = np.diff(seconds)
    if len(steps) and np.allclose(steps, steps[0], atol=0):
        return {"starting_time": float(seconds[0]), "rate": float(1 / steps.mean())}
    return {"timestamps": seconds}
