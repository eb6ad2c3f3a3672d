"""A recording to be brought up to date, and what a results folder remembers of it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from nucleonym import io
from nucleonym.batch.recordings.inputs import Input
from nucleonym.batch.recordings.settings import TrackingSettings
from nucleonym.batch.results.checksums import InputChecksum, checksum, input_size, stamp
from nucleonym.batch.results.files import STATE, WrittenFiles, locked
from nucleonym.files import file_digest
from nucleonym.recordings.files.suffixes import RECORDING_SUFFIX

_RECORD_SUFFIX = ".recording.json"
_MOST_BYTES_TO_CHECK = 2 * 10**9

Status = Literal["tracked", "corrected", "updated", "unchanged", "failed"]


class RecordingOutcome(NamedTuple):
    """What a run did with one recording."""

    name: str
    status: Status
    """The result of the run. A corrected or updated recording was only exported again."""
    message: str
    """The numbers of volumes, tracks and names, or else the file and the cause of a failure."""
    notes: tuple[str, ...] = ()


class RecordingRecord(WrittenFiles):
    """One recording. Its `written` files are its automatic result and its exports."""

    version: Literal[1] = 1
    name: str
    place: str
    """The path of the recording's input, relative to the results folder."""
    part: str = ""
    """Which of that input's recordings this is, if it has several."""
    fingerprint: str = ""
    """The fingerprint of the series that was tracked, by which it is found after a move."""
    last_read: InputChecksum | None = None
    recipe: str = ""
    """A checksum of the input, settings, reference and atlas of the automatic result."""
    exported: str = ""
    """A checksum of the stored recording and the settings that the exports were made from."""
    withheld: tuple[str, ...] = ()
    """The exports that were not written, since a user's file has their name."""
    message: str = ""
    notes: tuple[str, ...] = ()


def record_path(folder: Path, name: str) -> Path:
    """Return where a results folder keeps the record of a recording."""
    return folder / STATE / (name + _RECORD_SUFFIX)


def read_records(folder: Path) -> list[RecordingRecord]:
    """Return the record of every recording that any run has sent to this folder."""
    paths = sorted((folder / STATE).glob("*" + _RECORD_SUFFIX))
    return list(filter(None, map(RecordingRecord.read, paths)))


@dataclass(frozen=True)
class RecordingJob:
    """All that a worker, on any machine, needs in order to do one recording."""

    worker: ClassVar[str] = "nucleonym.batch.recordings.update"

    given: Input
    folder: Path
    name: str
    settings: TrackingSettings
    reference: Path | None
    atlas: str | None
    """The checksum of a shared atlas; None for the default."""
    reference_checksum: str = ""

    @property
    def input(self) -> Path:
        """The path of the recording's file or folder."""
        return self.given.scene.path

    @property
    def key(self) -> str:
        """A short text that stands for the name in hidden paths."""
        return checksum([self.name, RECORDING_SUFFIX])[:12]

    @property
    def file(self) -> Path:
        """The stored recording: the automatic result, until a user saves corrections over it."""
        return self.folder / (self.name + RECORDING_SUFFIX)

    def locked(self, on_wait: Callable[[], object]) -> AbstractContextManager:
        """Take turns with other runs that do this recording."""
        return locked(self.folder, self.key, on_wait)

    def record(self) -> RecordingRecord:
        """Return the stored record."""
        record = RecordingRecord.read(record_path(self.folder, self.name))
        return record or RecordingRecord(name=self.name, place=str(self.input))

    def recipe(self, data: InputChecksum) -> str:
        """Return a checksum of all that the automatic result depends on."""
        settings = self.settings.for_tracking().model_dump_json(exclude_defaults=True)
        return checksum([data.content, settings, self.reference_checksum, self.atlas])

    def exports(self, stored: Path) -> str:
        """Return a checksum of all that the exports of a stored recording depend on."""
        settings = self.settings.model_dump_json(include={"export", "subject"})
        return checksum([file_digest(stored), settings])

    def skip_if_done(self) -> RecordingOutcome | None:
        """Return the outcome if there is nothing to do, or else None. The lock must be held."""
        record = self.record()
        files = [self.folder / name for name in (self.file.name, *record.current, *record.withheld)]
        if not (record.current or record.withheld) or not all(map(Path.exists, files)):
            return None
        data = input_checksum(self.given.contents, record.last_read)
        is_outdated = data is None or record.recipe != self.recipe(data)
        is_corrected = record.is_users(self.folder, self.file.name)
        if record.exported != self.exports(self.file) or (is_outdated and not is_corrected):
            return None
        if data != record.last_read:  # the input was moved or touched
            record.model_copy(update={"last_read": data}).save(record_path(self.folder, self.name))
        return self.outcome("unchanged", record, is_outdated=is_outdated)

    def outcome(
        self, status: Status, record: RecordingRecord, *, is_outdated: bool
    ) -> RecordingOutcome:
        """Return what a record says. `is_outdated` says that it was tracked in another way."""
        notes = [*record.notes] * (status != "unchanged")
        notes += [
            f"{name} was edited. Delete it to have it made again." for name in record.withheld
        ]
        if is_outdated and record.recipe:
            notes.append(
                f"Its input, settings, reference or atlas have changed since it was corrected. To "
                f"track it anew, move {self.file.name} out of the results folder."
            )
        return RecordingOutcome(self.name, status, record.message, tuple(notes))

    def fail(self, message: str) -> list[RecordingOutcome]:
        """Return the outcome of a failure, which leaves any earlier files as they are."""
        earlier = ("Its files are those of an earlier run.",) * self.file.exists()
        return [RecordingOutcome(self.name, "failed", message, earlier)]


def input_checksum(files: io.FileSet, known: InputChecksum | None) -> InputChecksum | None:
    """Return the checksum of an input; None if it cannot be read.

    Reading a long movie once more would take minutes, so that counts as changed once it is touched.
    """
    if (input_size(files) or 0) > _MOST_BYTES_TO_CHECK:
        return InputChecksum(content=(now := stamp(files)), stamp=now)
    return InputChecksum.of(files, known)
