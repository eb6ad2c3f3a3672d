"""Unsaved corrections, kept on disk after each edit so that a crash loses none.

Each review or recording has a SQLite file of the same members as its saved form. An edit is one
transaction that writes only those that changed. The file is locked while its work is open, and the
lock ends with the process, so a file that can be read is one to recover.
"""

import json
import os
import sqlite3
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import platformdirs
from pydantic.dataclasses import dataclass

from nucleonym.archives import reading_archive
from nucleonym.errors import InputError

if TYPE_CHECKING:
    from nucleonym.review.model import Review
    from nucleonym.specimen import Source

PROJECT, RECORDING = "project", "recording"
"""The kinds of work that are autosaved."""

_ABOUT = "about.json"


class Work(Protocol):
    """A result that a user corrects and saves, such as a `Review`."""

    title: str
    path: Path | None
    """The file that the work was opened from or last saved to."""
    path_checksum: str
    """The checksum that the file had then."""

    @property
    def source(self) -> "Source": ...

    @property
    def unsaved(self) -> bool: ...


def autosave_folder() -> Path:
    """Return the folder `NUCLEONYM_AUTOSAVE`, or else one among the user's application data."""
    usual = platformdirs.user_state_path("nucleonym", appauthor=False) / "autosave"
    return Path(os.environ.get("NUCLEONYM_AUTOSAVE") or usual).absolute()


def _project_members(review: "Review", folder: Path) -> dict[str, bytes]:
    from nucleonym.review.files.members import to_members

    return to_members(review, folder)


class Autosave:
    """The autosave of one piece of work. Call `update` whenever the work has changed.

    `to_members(work, folder)` gives its saved form, which only `find_recoverable(kind)` offers.
    """

    def __init__(
        self,
        work: Work,
        kind: str = PROJECT,
        to_members: Callable[[Any, Path], dict[str, bytes]] = _project_members,
    ) -> None:
        self._work, self._kind, self._to_members = work, kind, to_members
        self._path = autosave_folder() / f"{uuid.uuid4().hex}.sqlite"
        self._database: sqlite3.Connection | None = None
        self._written: dict[str, bytes] = {}

    @property
    def holds_corrections(self) -> bool:
        return bool(self._written)

    def update(self) -> None:
        """Write what is unsaved. If that fails, the last good autosave stays whole."""
        work = self._work
        if not work.unsaved:
            self.discard()
            return
        about = {
            "kind": self._kind,
            "title": work.title,
            "fingerprint": work.source.fingerprint,
            "animal": work.source.animal,
            "project": work.path and str(work.path),
            "project_checksum": work.path_checksum,
            "time": datetime.now().isoformat(),
        }
        members = self._to_members(work, self._path.parent) | {_ABOUT: json.dumps(about).encode()}
        changed = [
            (name, part) for name, part in members.items() if self._written.get(name) != part
        ]
        gone = [(name,) for name in self._written.keys() - members.keys()]
        try:
            with self._open() as database:
                database.executemany("REPLACE INTO parts VALUES (?, ?)", changed)
                database.executemany("DELETE FROM parts WHERE name = ?", gone)
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"Autosave failed in {self._path.parent}: {getattr(error, 'strerror', error)}. "
                f"Save the {self._kind} somewhere else."
            ) from error
        self._written = members

    def close(self) -> None:
        """Close the autosave, and leave anything unsaved to be recovered."""
        if self._database is not None:
            self._database.close()
        self._database = None

    def discard(self) -> None:
        self.close()
        self._written = {}
        _remove(self._path)

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = _connect(self._path, create=True)
            # A commit then survives the death of the process without waiting for the disk.
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = NORMAL")
            database.execute("CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, part BLOB)")
            self._database = database
        return self._database


@dataclass(frozen=True)
class Recoverable:
    """Corrections that were never saved, and whose review or recording is no longer open."""

    path: Path
    title: str
    time: datetime
    project: Path | None
    project_checksum: str = ""
    fingerprint: str = ""
    """The fingerprint of the work's data, which the animals of one image share."""
    animal: int | None = None
    kind: str = PROJECT

    def members(self) -> dict[str, bytes]:
        """Return the saved form of the work as it last was."""
        try:
            with closing(_connect(self.path)) as database:
                return dict(database.execute("SELECT name, part FROM parts"))
        except sqlite3.Error as error:
            raise InputError(f"{self.path} could not be recovered: {error}.") from error

    def load(self, *, image: bool = True) -> "Review":
        """Return the review as it last was. Call `discard` once it is safe elsewhere."""
        from nucleonym.review.files.members import from_members
        from nucleonym.review.files.source_link import with_specimen

        members = self.members()
        with reading_archive(self.path, PROJECT):
            review = from_members(members, self.path.parent)
        review.path, review.saved_edit = self.project, None
        review.path_checksum = self.project_checksum
        return with_specimen(review) if image else review

    def discard(self) -> None:
        _remove(self.path)


def find_recoverable(kind: str = PROJECT) -> list[Recoverable]:
    """Return the autosaves of this kind of work that can be recovered, newest first."""
    found = []
    for path in autosave_folder().glob("*.sqlite"):
        with suppress(sqlite3.Error), closing(_connect(path)) as database:
            for (part,) in database.execute("SELECT part FROM parts WHERE name = ?", [_ABOUT]):
                found.append(Recoverable(path, **json.loads(part)))
    found = [recoverable for recoverable in found if recoverable.kind == kind]
    return sorted(found, key=lambda recoverable: recoverable.time, reverse=True)


def _connect(path: Path, create: bool = False) -> sqlite3.Connection:
    # The file is opened by path, since SQLite takes no URI of a network share.
    if not (create or path.exists()):
        raise sqlite3.OperationalError("it is no longer there")
    database = sqlite3.connect(path, timeout=0)
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    return database


def _remove(path: Path) -> None:
    for file in (path, path.with_name(f"{path.name}-wal")):
        with suppress(OSError):
            file.unlink()
