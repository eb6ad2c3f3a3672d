"""Recognising the scenes of earlier runs after their files were moved, renamed or replaced."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from nucleonym.batch.results.checksums import input_size, same_content
from nucleonym.batch.results.files import is_there, same_file
from nucleonym.batch.results.record import Record
from nucleonym.batch.screens.inputs import Scene
from nucleonym.batch.screens.jobs import Job
from nucleonym.io import FileSet


def locate(record: Record, folder: Path) -> FileSet:
    """Return where a scene's input is now, or else where it was."""
    present = list(map(record.files_at, filter(is_there, record.places(folder))))
    own = (files for files in present if len(present) == 1 or _holds_data(files, record))
    return next(own, present[0] if present else record.files_at(record.input))


def is_corrected(record: Record, folder: Path) -> bool:
    """Return whether a user has worked on any of a scene's worms."""
    job = Job(record.files_at(record.input), record.scene, folder, record.name)
    job.worms.update(worm.name for worm in record.worms)
    return any(worm.project for worm in record.worms) or bool(job.edited_files(record))


def match_records(scenes: list[Scene], records: list[Record], folder: Path) -> dict[Scene, Record]:
    """Return the record of each scene that has one.

    Corrections follow their data to another file. Automatic results do so only if no input
    has taken the place of theirs. A scene of several files may take the record of any one of
    them: the first in `records`.
    """
    matched: dict[Scene, Record] = {}
    by_place, size_of = defaultdict(list), cache(input_size)
    for scene in scenes:
        for place in scene.places:
            by_place[place].append(scene)

    def places(record: Record) -> list[FileSet]:
        return list(map(record.files_at, record.places(folder)))

    def in_place(record: Record) -> list[Scene]:
        # Masks that are given without their image must not take the place of its levels.
        images = (
            path
            for files in places(record)
            for path in [p.path for p in files.parts if not p.holds_masks] or [files.path]
        )
        return [
            scene
            for path in images
            for scene in by_place[Scene(FileSet(path), record.scene).places[0]]
            if any(same_file(path, own) for own in scene.files.paths)
        ]

    def unchanged(record: Record) -> list[Scene]:
        return [
            s for s in in_place(record) if any(_holds_data(f, record) for f in _ways(s, record))
        ]

    def moved(record: Record) -> list[Scene]:
        if not record.original or any(_holds_data(files, record) for files in places(record)):
            return []
        free = [s for s in scenes if s not in matched and (s.number or 0) == (record.scene or 0)]
        ways = [(scene, files) for scene in free for files in _ways(scene, record)]
        likely = [way for way in ways if way[1].path.name == record.input.name]
        likely += [way for way in ways if size_of(way[1]) == record.original.size]
        return next(([scene] for scene, files in likely if _holds_data(files, record)), [])

    def moved_and_corrected(record: Record) -> list[Scene]:
        return moved(record) if is_corrected(record, folder) else []

    waiting = {record.name: record for record in records}
    for candidates in (unchanged, moved_and_corrected, in_place, moved):
        for record in list(waiting.values()) if len(matched) < len(scenes) else []:
            if free := [scene for scene in candidates(record) if scene not in matched]:
                matched[free[0]] = waiting.pop(record.name)
    return matched


def _ways(scene: Scene, record: Record) -> list[FileSet]:
    """Return the files that a record may describe: a whole scene, or one before joining."""
    return [FileSet(part.path) for part in scene.files.parts if not record.parts] or [scene.files]


def _holds_data(files: FileSet, record: Record) -> bool:
    return record.original is not None and same_content(record.original, record.checksum_of(files))
