"""napari's File > Save, for the layers of results."""

from pathlib import Path

import npe2

from nucleonym.errors import InputError
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.recordings.files.suffixes import RECORDING_SUFFIX, TRACKS_SUFFIX
from nucleonym.review.files.suffixes import NAMES_SUFFIX, PROJECT_SUFFIX


def write_project(path: str, layers: list[LayerData]) -> list[str]:
    """Save the layers' result for napari, as a project or as the name's ending asks."""
    return _write(Path(path), layers, PROJECT_SUFFIX)


def write_export(path: str, layers: list[LayerData]) -> list[str]:
    """Export the layers' result for napari, as a table with masks or as the name's ending asks."""
    return _write(Path(path), layers, NAMES_SUFFIX)


def write_recording(path: str, layers: list[LayerData]) -> list[str]:
    """Save the layers' recording for napari, or export it as the name's ending asks."""
    return _write(Path(path), layers, PROJECT_SUFFIX)


def _write(path: Path, layers: list[LayerData], suffix: str) -> list[str]:
    try:
        written = _write_recording(path, layers, suffix)
        return _write_results(path, layers, suffix) if written is None else written
    except InputError as error:  # napari takes any ValueError to mean that there is no writer
        raise OSError(str(error)) from error


def _write_recording(path: Path, layers: list[LayerData], suffix: str) -> list[str] | None:
    """Return the file that the layers' recording was written to; None if they show none."""
    from nucleonym.gui.recordings import saving
    from nucleonym.gui.recordings.track_layer import WholeRecording

    if not (shown := WholeRecording.behind(layers)):
        return None
    # The user may have chosen the writer of a review, whose ending napari then adds.
    own = path.with_name(path.name.removesuffix(suffix))
    default = RECORDING_SUFFIX if suffix == PROJECT_SUFFIX else TRACKS_SUFFIX
    written = saving.write(shown[0].state, saving.with_ending(own, default), path.absolute())
    return [] if written is None else [str(written)]


def _write_results(path: Path, layers: list[LayerData], suffix: str) -> list[str]:
    from nucleonym.gui.review import saving
    from nucleonym.gui.review.whole_result import WholeResult

    states = list(dict.fromkeys(each.state for each in WholeResult.behind(layers)))
    if not states:
        # An ending such as .names.csv brings here what napari would have written as a .csv.
        if path.suffix.lower() in (".csv", ".tif", ".png"):
            return npe2.write(str(path), list(layers), plugin_name="napari")  # type: ignore[arg-type]
        raise InputError("Only the layers of a nucleonym result can be saved as this type of file.")
    field = states[0].field() if len(states) > 1 else [states[0].review]
    if any(state.review not in field for state in states):
        raise InputError("These results are of different images. Select the layers of one.")
    written = saving.write(
        states[0], field, saving.with_ending(path, suffix), agreed=path.absolute()
    )
    return list(map(str, written))
