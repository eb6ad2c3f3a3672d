"""Scenes to be brought up to date: the state of each, what became of it, and their progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from nucleonym.batch.results.channel_choice import ChannelChoice
from nucleonym.batch.results.checksums import checksum, same_content
from nucleonym.batch.results.files import is_there, locked
from nucleonym.batch.results.record import Record, read_record, record_path
from nucleonym.batch.results.worms import EDITABLE_SUFFIXES, Worm, tables_among
from nucleonym.batch.screens.decision import State, decide
from nucleonym.batch.screens.inputs import is_project
from nucleonym.batch.settings import ScreenSettings
from nucleonym.files import file_digest
from nucleonym.io.joining.file_set import FileSet, stored_parts

_EXPORTS_VERSION = 1  # raising this makes every folder's exports again, and names nothing anew


@dataclass(frozen=True)
class Outcome:
    """What a run did with one worm, or with an input that failed."""

    status: Literal["named", "corrected", "updated", "unchanged", "failed"]
    """What became of the worm. Neither a "corrected" nor an "updated" worm was named anew.

    The summary took in the corrections of the first, and any other change of the second.
    """
    worm: Worm


@dataclass(frozen=True)
class Job:
    """All that a worker, on any machine, needs in order to do one scene of one input."""

    worker: ClassVar[str] = "nucleonym.batch.screens.update"

    files: FileSet
    scene: int | None
    folder: Path
    name: str
    settings: ScreenSettings | None = None
    atlas: str | None = None
    """The checksum of a shared atlas. It and `settings` are None if the input was not given."""
    worms: set[str] = field(default_factory=set)
    """The names under which the results folder may have files of this scene."""
    projects: tuple[Path, ...] = ()
    """The projects elsewhere that may be of this scene, the preferred one first."""
    priors: dict[str, float] | None = None
    """New `Record.priors`, if there are any."""
    channel_choice: ChannelChoice | None = None
    """A new `Record.channel_choice`, if there is one."""

    @property
    def input(self) -> Path:
        """The path of the scene's input, or of its first part."""
        return self.files.path

    @property
    def record_path(self) -> Path:
        return record_path(self.folder, self.name)

    @property
    def key(self) -> str:
        """A short stand-in for the name in hidden paths, which Windows limits to 260 characters."""
        return checksum([self.name])[:12]

    def locked(self, on_wait: Callable[[], object] = lambda: None) -> AbstractContextManager:
        return locked(self.folder, self.key, on_wait)

    def record(self, stored: Record | None = None) -> Record:
        """Return the stored record, with the present places and with what this job asks for."""
        new = Record(name=self.name, input=self.input, folder=self.folder)
        record = (stored or read_record(self.record_path) or new).model_copy()
        record.scene = record.scene if self.scene is None else self.scene
        record.priors = record.priors if self.priors is None else self.priors
        record.channel_choice = self.channel_choice or record.channel_choice
        if is_there(self.input):
            first = record.renamed_from or record.input.name
            is_same = first.casefold() in (path.name.casefold() for path in self.files.paths)
            record.renamed_from = "" if is_same else first
            record.input, record.folder = self.input, self.folder
            record.parts, record.is_guessed = stored_parts(self.files.parts), self.files.is_guessed
            if self.settings is not None:
                record.is_absorbed = False
                record.settings, record.atlas = self.settings, self.atlas
        return record

    def edited_files(self, record: Record) -> dict[str, list[Path]]:
        """Return the user's projects, tables and masks in the results folder, by worm."""
        names = sorted({*self.worms, *tables_among(record.written).values()})
        files = ((worm, worm + suffix) for worm in names for suffix in EDITABLE_SUFFIXES)
        edited: dict[str, list[Path]] = {}
        for worm, name in files:
            if record.is_users(self.folder, name):
                edited.setdefault(worm, []).append(self.folder / name)
        return edited

    def other_projects(self, record: Record) -> list[Path]:
        """Return the `projects`, and those that the exports follow, wherever they have gone."""
        followed = (w.project for w in record.worms if w.project and w.can_be_opened(self.folder))
        return list(dict.fromkeys([*self.projects, *filter(None, followed)]))

    def sources(self, record: Record, edited: dict[str, list[Path]]) -> str:
        """Return a checksum of what the exports depend on, other than the input."""
        asked = {"recipe", "settings", "atlas", "priors"}
        present = filter(is_there, self.other_projects(record))
        files = [(path.name, file_digest(path)) for own in edited.values() for path in own]
        files += [(str(path), file_digest(path)) for path in present]
        wanted = record.model_dump_json(include=asked, exclude_defaults=True)
        return checksum([_EXPORTS_VERSION, wanted, *files])

    def state(self, record: Record) -> State:
        """Compare the record with the files as they are now."""
        data, edited = record.checksum_of(self.files), self.edited_files(record)
        is_readable = data is not None and not is_project(self.input)
        is_followed = any(w.project and w.can_be_opened(self.folder) for w in record.worms)

        result: Literal["current", "outdated", "none"] = "none"
        if (self.folder / record.result_file).exists():
            asked = data and record.asked_recipe(data.content)
            result = "current" if asked == record.recipe else "outdated"

        tables = {*tables_among(record.written), *(worm.names_file for worm in record.worms)}
        needed = [*record.current, *tables] if self.settings else []
        is_deleted = not any((self.folder / name).exists() for name in tables)
        exports: Literal["current", "stale", "withdrawn"] = "stale"
        if record.is_outdated or (is_deleted and (record.current or not record.written)):
            exports = "withdrawn"
        elif (
            record.current
            and not record.failure
            and record.sources == self.sources(record, edited)
            and (data is None or same_content(data, record.last_read))
            and all((self.folder / name).exists() for name in needed)
        ):
            exports = "current"
        given: Literal["given", "unreadable"] = "given" if is_readable else "unreadable"
        is_corrected = bool(edited) or is_followed
        return State(given if self.settings else "not given", is_corrected, result, exports)

    def skip_if_done(self) -> list[Outcome] | None:
        """Return the job's worms if they need no work, or else None. The lock must be held."""
        record = self.record(stored := read_record(self.record_path))
        if decide(self.state(record)) != "skip":
            return None
        if self.settings is None:
            return []
        record.last_read = record.checksum_of(self.files) or record.last_read
        if record != stored:  # The input was moved or touched.
            record.save(self.record_path)
        rows = record.rows(self.folder)
        return [Outcome("failed" if row.failure else "unchanged", row) for row in rows]

    def fail(self, message: str, *, keep_worms: bool = False) -> list[Outcome]:
        """Store a failure. Worms that were to be named anew leave the summary, unless kept."""
        record = Record(name=self.name, input=self.input, folder=self.folder)
        # The disk may be the very cause, which `message` gives.
        with suppress(OSError, ValueError), self.locked():
            record = self.record()
            record.is_outdated = not keep_worms and decide(self.state(record)) == "name"
            record.failure = message
            record.save(self.record_path)
        return [Outcome("failed", record.failed_with(message))]
