"""Saving and exporting a recording, and asking before anything could be lost."""

import re
from pathlib import Path

from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.dialogs import Button
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.recordings.files.exporting import EXPORTERS, export
from nucleonym.recordings.files.suffixes import RECORDING_SUFFIX
from nucleonym.review.files.project import SavedElsewhereError

_RECORDINGS = {RECORDING_SUFFIX: "Tracked recording"}
_ENDINGS = (
    RECORDING_SUFFIX,
    *(end for each in EXPORTERS.values() for end in (each.suffix, *each.other_suffixes)),
)


def save(state: RecordingState, anew: bool = False) -> Path | None:
    """Save the recording, and ask for a name if it has no file. Return that; None if cancelled."""
    path = None if anew else state.corrections.path
    path = path or _choose(state, "Save the recording", _RECORDINGS)
    return path and write(state, path)


def export_file(state: RecordingState) -> None:
    """Ask for a name and a format, and export the recording."""
    offered = [e for e in EXPORTERS.values() if state.recording.indicator or not e.needs_activity]
    if path := _choose(state, "Export", {each.suffix: each.title for each in offered}):
        write(state, path)


def write(state: RecordingState, path: Path, agreed: Path | None = None) -> Path | None:
    """Save or export, as the ending of `path` asks. Return the file; None if cancelled.

    The user is asked before any file is replaced, other than the one that they have `agreed` to.
    """
    corrections, recording = state.corrections, state.recording
    source = recording.source
    inputs = [file for file in (source.path, *(part.path for part in source.parts)) if file]
    if not dialogs.may_replace([path], inputs, path if path == corrections.path else agreed):
        return None
    if not path.name.lower().endswith(RECORDING_SUFFIX):
        wait_for(lambda _: export(recording, path), "Exporting")
        state.say(f"Exported {path.name} to {path.parent}.")
        return path
    try:
        wait_for(lambda _: corrections.save(path), "Saving")
    except SavedElsewhereError:
        if (answer := dialogs.ask_about_other_save(path)) != Button.Discard:
            return save(state, anew=True) if answer == Button.Save else None
        wait_for(lambda _: corrections.save(path, force=True), "Saving")
    state.saved.emit()
    state.say(f"Saved {path.name} to {path.parent}.")
    return path


def with_ending(path: Path, default: str, endings: tuple[str, ...] = _ENDINGS) -> Path:
    """Return the absolute path with its own ending, if that is one of these, or else `default`."""
    path = path.absolute()
    return path if path.name.lower().endswith(endings) else path.with_name(path.name + default)


def offer_to_save(state: RecordingState, may_cancel: bool = True) -> bool:
    """Ask about unsaved corrections until they are saved or given up. Return False if cancelled."""
    corrections = state.corrections
    return dialogs.offer_to_save(
        lambda: corrections.title if corrections.unsaved else "",
        lambda anew: save(state, anew),
        may_cancel,
    )


def _choose(state: RecordingState, title: str, formats: dict[str, str]) -> Path | None:
    corrections = state.corrections
    known = corrections.path or corrections.source.path
    folder = known.parent if known and known.parent.is_dir() else Path.home()
    stem = corrections.path.stem if corrections.path else corrections.title
    proposed = folder / re.sub(r'[\\/:*?"<>|]', "_", stem)
    chosen, default = dialogs.ask_for_new_file(title, proposed, formats)
    is_export = default != RECORDING_SUFFIX
    return chosen and with_ending(chosen, default, _ENDINGS if is_export else (default,))
