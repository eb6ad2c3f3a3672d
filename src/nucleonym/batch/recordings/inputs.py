"""Finding the recordings among files and folders."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from nucleonym import io
from nucleonym.batch.results.files import REPORT, SUMMARY, is_results_folder
from nucleonym.batch.screens.inputs import Scene, scenes_of
from nucleonym.errors import InputError, listed
from nucleonym.files import PathLike
from nucleonym.io.joining.time_tags import tagged_recordings
from nucleonym.io.volume_folders import (
    EXPORT_ENDINGS,
    VolumeFiles,
    folder_contents,
    is_plain_folder,
)
from nucleonym.settings import ReadingSettings
from nucleonym.specimen import Part


class Input(NamedTuple):
    """One recording: a movie, one scene of a file, a table, or some volumes in a folder."""

    scene: Scene
    contents: io.FileSet
    """The files that are read for the recording. In a folder, they are those of its own volumes."""


def find_recordings(
    paths: Iterable[PathLike], reading: ReadingSettings, on_note: Callable[[str], object]
) -> list[Input]:
    """Return each recording once. A file that is given by name counts whatever it holds."""
    given = list(dict.fromkeys(map(io.absolute, paths)))
    separate = reading.separate or reading.labels
    contents = cache(partial(folder_contents, separate=separate))
    folders = list(filter(is_plain_folder, given))
    files = [path for path in given if path not in folders]
    # A pattern such as *.csv also catches the exports of an earlier run.
    files = [path for path in files if not _is_export(path)] or files
    found = list(io.find_inputs(files))
    sets = list(map(io.FileSet, found)) if separate else io.join_by_names(found, on_note)
    inputs: list[Input] = []
    for group in tagged_recordings(sets):
        folder = group[0].path.parent
        recordings = contents(folder).recordings
        for number, recording in enumerate(recordings):
            if group[0].path in (path for each in recording.volumes for path in each.paths):
                inputs.append(_of_volumes(folder, recording, number))
                sets = [each for each in sets if each not in set(group)]
                if len(group) < len(recording.volumes):
                    on_note(f"All {len(recording.volumes)} volumes in {folder} are tracked.")

    def search(folder: Path, visited: set[Path]) -> Iterator[Input]:
        movies, recordings, others = contents(folder)
        if stills := [each.path.name for each in others if io.input_kind(each.path) == "image"]:
            on_note(f"Not taken for recordings in {folder}: {listed(stills, 3)}.")
        below = [each for sub in _subfolders(folder, visited) for each in search(sub, visited)]
        yield from (each for files in movies for each in _of_files(files, reading.scene))
        for number, recording in enumerate(recordings):
            if recording.is_tagged or (folder in folders and not below):
                yield _of_volumes(folder, recording, number)
            else:
                on_note(f"The stills in {folder} are left out. If they are a recording, give it.")
        yield from below

    inputs += [each for files in sets for each in _of_files(files, reading.scene)]
    inputs += [each for folder in folders for each in search(folder, {folder.resolve()})]
    if not inputs:
        where = given[0] if len(given) == 1 else "the given paths"
        raise InputError(f"Found no time series, volumes or table with a time column in {where}.")
    return list({(each.scene.path, each.scene.number): each for each in inputs}.values())


def _of_files(files: io.FileSet, chosen: int | None) -> list[Input]:
    return [Input(scene, files) for scene in scenes_of(files, chosen, timed=True)]


def _of_volumes(folder: Path, recording: VolumeFiles, number: int) -> Input:
    parts = tuple(part for each in recording.volumes for part in each.parts or [Part(each.path)])
    scene = Scene(io.FileSet(folder, stem=recording.stem), number)
    return Input(scene, io.FileSet(parts[0].path, parts))


def _is_export(path: Path) -> bool:
    return path.name.lower().endswith(EXPORT_ENDINGS) and is_results_folder(path.parent)


def _subfolders(folder: Path, visited: set[Path]) -> Iterator[Path]:
    own = (SUMMARY, REPORT) if is_results_folder(folder) else ()
    with suppress(OSError):
        for path in sorted(folder.iterdir(), key=lambda path: io.natural_order(path.name)):
            is_wanted = not (path.name.startswith(".") or path.name in own)
            if is_wanted and is_plain_folder(path) and path.resolve() not in visited:
                visited.add(path.resolve())
                yield path
