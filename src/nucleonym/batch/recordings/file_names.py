"""Giving each recording the name that its files have in a results folder, in every run."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from nucleonym import io, recordings
from nucleonym.batch.recordings.jobs import RecordingRecord, read_records, record_path
from nucleonym.batch.results.files import is_there, same_file
from nucleonym.batch.screens.inputs import Scene
from nucleonym.batch.screens.worm_names import first_choice, with_free_names
from nucleonym.errors import InputError
from nucleonym.io.volume_folders import is_plain_folder
from nucleonym.recordings.files.suffixes import RECORDING_SUFFIX
from nucleonym.settings import ReadingSettings


def reserve_names(scenes: list[Scene], folder: Path, reading: ReadingSettings) -> dict[Scene, str]:
    """Return the name of each recording, and store its record. The folder's names must be locked.

    An input keeps the name that it had, also after a move. It never takes over another's files.
    """

    @cache
    def fingerprint(scene: Scene) -> str | None:
        own = reading.model_copy(update={"scene": scene.number})
        with suppress(InputError), io.open_series(scene.files, own) as series:
            return series.source.fingerprint
        return None

    def is_in_place(scene: Scene, record: RecordingRecord) -> bool:
        return _part(scene) == record.part and same_file(_input(record, folder), scene.path)

    def has_moved(scene: Scene, record: RecordingRecord) -> bool:
        return not is_there(_input(record, folder)) and fingerprint(scene) == record.fingerprint

    records, known = read_records(folder), dict[Scene, RecordingRecord]()
    waiting = list(records)
    for is_its in (is_in_place, has_moved):
        for scene in (scene for scene in scenes if scene not in known):
            if record := next((each for each in waiting if is_its(scene, each)), None):
                known[scene] = record
                waiting.remove(record)
    names = {scene: record.name for scene, record in known.items()}
    # An input that only ever failed, and has gone, holds on to no name.
    held = [r.name for r in waiting if r.written or is_there(_input(r, folder))]
    taken = set(map(io.folded, [*held, *names.values()]))
    for scene in (scene for scene in scenes if scene not in names):
        saved = folder / ((name := first_choice(scene)) + RECORDING_SUFFIX)
        if io.folded(name) not in taken and saved.exists():  # the recording was saved from napari
            with suppress(InputError):
                if recordings.files.open_recording(saved).source.fingerprint == fingerprint(scene):
                    names[scene] = name
                    taken.add(io.folded(name))
    taken.update(io.folded(path.stem) for path in folder.glob("*" + RECORDING_SUFFIX))
    names = with_free_names(scenes, names, taken)
    for scene, name in names.items():
        place = {"place": _place(scene.path, folder), "part": _part(scene)}
        old = known.get(scene)
        if old is None or old.model_dump(include=set(place)) != place:
            record = RecordingRecord(name=name, place="") if old is None else old
            record.model_copy(update=place).save(record_path(folder, name))
    return names


def _part(scene: Scene) -> str:
    """Return what tells a recording from the others of its input. A folder's may be renumbered."""
    return scene.files.stem if is_plain_folder(scene.path) else str(scene.number or 0)


def _place(path: Path, folder: Path) -> str:
    with suppress(ValueError):  # On another Windows drive there is no relative path.
        path = Path(os.path.relpath(path, folder))
    return path.as_posix().encode(errors="replace").decode()


def _input(record: RecordingRecord, folder: Path) -> Path:
    return Path(os.path.normpath(folder / record.place))
