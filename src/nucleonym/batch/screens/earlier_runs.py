"""Recognising the scenes of earlier runs after their files were moved, renamed or replaced."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from nucleonym.batch.results.checksums import input_size, same_content
from nucleonym.batch.results.files import is_there, same_file
from nucleonym.batch.results.record import Record
from nucleonym.batch.screens.inputs import Scene
from nucleonym.batch.screens.jobs import Job


def locate(record: Record, folder: Path) -> Path:
    """Return where a scene's input is now, or else where it was."""
    present = list(filter(is_there, record.places(folder)))
    own = (path for path in present if len(present) == 1 or _holds_data(path, record))
    return next(own, present[0] if present else record.input)


def match_records(scenes: list[Scene], records: list[Record], folder: Path) -> dict[Scene, Record]:
    """Return the record of each scene that has one.

    Corrections follow their data to another file. Automatic results do so only if no input
    has taken the place of theirs.
    """
    matched: dict[Scene, Record] = {}
    by_place, size_of = defaultdict(list), cache(input_size)
    for scene in scenes:
        by_place[scene.place].append(scene)

    def in_place(record: Record) -> list[Scene]:
        places = (Scene(path, record.scene) for path in record.places(folder))
        return [s for at in places for s in by_place[at.place] if same_file(at.path, s.path)]

    def unchanged(record: Record) -> list[Scene]:
        return [scene for scene in in_place(record) if _holds_data(scene.path, record)]

    def moved(record: Record) -> list[Scene]:
        if not record.original or any(_holds_data(p, record) for p in record.places(folder)):
            return []
        free = [s for s in scenes if s not in matched and (s.number or 0) == (record.scene or 0)]
        likely = [scene for scene in free if scene.path.name == record.input.name]
        likely += [scene for scene in free if size_of(scene.path) == record.original.size]
        return next(([scene] for scene in likely if _holds_data(scene.path, record)), [])

    def moved_and_corrected(record: Record) -> list[Scene]:
        job = Job(record.input, record.scene, folder, record.name)
        is_corrected = any(worm.project for worm in record.worms) or job.edited_files(record)
        return moved(record) if is_corrected else []

    waiting = {record.name: record for record in records}
    for candidates in (unchanged, moved_and_corrected, in_place, moved):
        for record in list(waiting.values()) if len(matched) < len(scenes) else []:
            if free := [scene for scene in candidates(record) if scene not in matched]:
                matched[free[0]] = waiting.pop(record.name)
    return matched


def _holds_data(path: Path, record: Record) -> bool:
    return record.original is not None and same_content(record.original, record.checksum_of(path))
