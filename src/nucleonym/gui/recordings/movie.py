"""Finding the data that a saved recording was tracked on, and knowing that they are the same."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym import io
from nucleonym.errors import InputError, describe_failure
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.layer_input.origin import channel_layers
from nucleonym.gui.layer_input.recordings import has_time_axis, series_of
from nucleonym.gui.recording_layers import open_recording
from nucleonym.gui.recordings.timeline import has_time_first
from nucleonym.gui.review.viewer import is_result
from nucleonym.io.joining.file_set import placed_parts, stored_parts
from nucleonym.recordings.corrections import Corrections
from nucleonym.specimen import Source

OpenMovie = tuple[list[Layer], io.TimeSeries]
"""The layers of a recording that is open in the viewer, and their data."""


class Movie(NamedTuple):
    """The data that were tracked: layers that are open, layers to add, or why there are none."""

    layers: Sequence[Layer] = ()
    to_add: Sequence[LayerData] = ()
    problem: str = ""


def open_movies(viewer: ViewerModel) -> list[OpenMovie]:
    """Return the recordings in a viewer. Call it on the GUI thread; it loads no voxels."""
    movies: list[OpenMovie] = []
    for layer in viewer.layers:
        is_known = is_result(layer) or any(layer in layers for layers, _ in movies)
        if not is_known and has_time_axis(viewer, layer) and has_time_first(viewer, layer):
            with suppress(InputError):
                movies.append((channel_layers(viewer, layer), series_of(viewer, layer)))
    return movies


def layers_tracked(corrections: Corrections, candidates: Sequence[OpenMovie]) -> list[Layer]:
    """Return the layers of the one of the `candidates` that was tracked, if there is one."""
    for layers, series in candidates:
        with suppress(InputError, OSError):
            if _was_tracked(corrections, series):
                return layers
    return []


def find_movie(corrections: Corrections, candidates: Sequence[OpenMovie] = ()) -> Movie:
    """Return the one of the `candidates` that was tracked, or else the recording's own file."""
    if layers := layers_tracked(corrections, candidates):
        return Movie(layers)
    problem = "It was tracked from layers that are not open. Open them, and"
    try:
        if corrections.source.path is not None:
            return Movie(to_add=movie_layers(corrections, corrections.source))
    except (InputError, OSError) as error:
        problem = f"{describe_failure(error)} If the right one is elsewhere,"
    return Movie(problem=f"The movie is not shown. {problem} use More > Locate movie.")


def moved_to(source: Source, path: Path) -> Source:
    """Return the source of a recording whose first file, or one of whose volumes, is at `path`."""
    was_folder = source.path is not None and not source.path.suffix and not source.parts
    path = path.parent if was_folder and path.is_file() else path
    return source.replace(path=path, parts=placed_parts(stored_parts(source.parts), path))


def movie_layers(corrections: Corrections, source: Source) -> list[LayerData]:
    """Return the layers of a source. If its data are not those tracked, raise `InputError`."""
    assert source.path is not None
    files, stated = io.FileSet(source.path, source.parts), corrections.recording.settings.reading
    reading = stated.model_copy(update={"scene": source.scene, "columns": source.columns})
    with io.open_series(files, reading) as series:
        count, tracked = len(series), len(corrections.recording.volumes)
        if count != tracked:
            raise InputError(f"{source.path.name} has {count} volumes, and {tracked} were tracked.")
        if not _was_tracked(corrections, series):
            raise InputError(f"{source.path.name} holds other data than were tracked.")
    return open_recording(files, corrections.title, reading)


def _was_tracked(corrections: Corrections, series: io.TimeSeries) -> bool:
    is_as_long = len(series) == len(corrections.recording.volumes)
    return is_as_long and series.source.fingerprint == corrections.source.fingerprint
