"""The one path from a time series to its named traces. Every interface takes it."""

from dataclasses import replace
from typing import Any

from nucleonym import io
from nucleonym.atlas import Atlas
from nucleonym.files import PathLike
from nucleonym.progress import Listener, ignore, portion
from nucleonym.recordings.finding import find_volumes
from nucleonym.recordings.names import ReferenceInput, name_tracks, read_reference
from nucleonym.recordings.recording import Recording, TrackNames
from nucleonym.recordings.tracking import link
from nucleonym.settings import Settings


def track(
    source: Any,
    reference: ReferenceInput | None = None,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    cache: PathLike | None = None,
    on_progress: Listener = ignore,
) -> Recording:
    """Follow every nucleus of one animal through time, measure its trace, and name it.

    Args:
        source: a time series of images or masks, a folder of volumes, a table or DataFrame with a
            time column, an array with time first, or an `io.TimeSeries`.
        reference: the same animal as a colour stack, a table, a project or an `Annotation`. Its
            names go to the tracks. Without it, any names in `source` do.
        atlas: names a reference that has no names, or else the tracks by their positions. It is
            the built-in adult head by default. Tracks that get no name are only numbered.
        settings: the options of every stage. `RecordingSettings` can also choose the
            indicator's channel.
        cache: a folder that keeps the nuclei of each volume, so that a stopped run resumes.
        on_progress: is called with a `Progress` at each step, and cancels by raising.

    Raises:
        InputError: the source or the reference cannot be used.
        PoorFitError: the volumes do not show the same nuclei, or the reference cannot be named.
    """
    settings = settings or Settings()
    with io.open_series(source, settings.reading) as series:
        origin = series.source
        if reference is not None:  # first, so that a bad one is refused before the long work
            naming = portion(on_progress, 0, 0.05)
            reference = read_reference(reference, atlas, settings, on_progress=naming)
        finding = portion(on_progress, 0.05, 0.7)
        found = find_volumes(series, settings, cache=cache, on_progress=finding)
    tracks = link(found.volumes, on_progress=portion(on_progress, 0.7, 0.98))
    recording = Recording(
        **found._replace(notes=series.notes + found.notes)._asdict(),
        tracks=tracks,
        names=TrackNames.blank(len(tracks)),
        interval=series.interval,
        source=origin,
        settings=settings,
    )
    names = name_tracks(recording, reference, atlas, on_progress=portion(on_progress, 0.98, 1))
    return replace(recording, names=names)
