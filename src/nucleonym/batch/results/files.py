"""Knowing which files a batch wrote, so that it replaces those and never a user's work."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import locket
from pydantic import BaseModel

from nucleonym.errors import InputError, OutputError
from nucleonym.files import PathLike, atomic_path, file_digest, replace_file

REPORT = "report.html"
SUMMARY = "summary"
STATE = ".batch"
"""The folder, inside the results folder, in which a batch keeps what only it reads."""

_NO_LOCKS = "no-locks"
_POLL_SECONDS = 0.25


def is_results_folder(path: PathLike) -> bool:
    """Return whether a batch has written its results here."""
    return Path(path, STATE).is_dir()


def make_results_folder(folder: Path, inputs: list[Path]) -> None:
    """Make a results folder, unless its files could replace or spoil one of the inputs."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the results need a folder.")
    for path in inputs:
        if path.parent == folder / SUMMARY or path == folder / REPORT:
            raise InputError(f"The summary could replace {path}. Choose another output folder.")
        if path == folder or path in folder.parents:
            raise InputError(f"{path} is one image. Choose another folder for its results.")
    (folder / STATE).mkdir(parents=True, exist_ok=True)


def is_there(path: Path) -> bool:
    """Return whether a path exists. Unlike `Path.exists`, this never raises for a lost drive."""
    return os.access(path, os.F_OK)


def same_file(one: Path, other: Path) -> bool:
    return one == other or (is_there(one) and is_there(other) and one.samefile(other))


class WrittenFiles(BaseModel):
    """A group of files that are written together, with a checksum of each."""

    written: dict[str, list[str]] = {}
    """For each path in the results folder, every content that may be there and is not a user's."""
    current: list[str] = []
    """The paths of the latest writing, or none if that was interrupted."""

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Read the stored group.

        Return None if it is missing or damaged: its files are then a user's.
        """
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def save(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    def is_users(self, folder: Path, name: str) -> bool:
        """Return whether there is a file here that someone else wrote or has edited."""
        path = folder / name
        if path.is_symlink() or path.is_dir():
            return True
        return path.exists() and file_digest(path) not in self.written.get(name, [])

    def publish(
        self, staged: Path, folder: Path, path: Path, obsolete: Sequence[str] = (), **fields: Any
    ) -> None:
        """Move the staged files into `folder`, delete obsolete ones, and save with new `fields`.

        If one file cannot be replaced, none is. After a kill, `written` is still true.
        """
        digests = {name: file_digest(staged / name) for name in staged_names(staged)}
        either = {name: [*self.written.get(name, []), digest] for name, digest in digests.items()}
        self.model_copy(update={"written": self.written | either, "current": []}).save(path)
        changed: dict[str, Path | None] = {
            name: staged / name
            for name, digest in digests.items()
            if not (folder / name).is_file() or file_digest(folder / name) != digest
        }
        try:
            _replace_all(folder, changed | dict.fromkeys(obsolete), staged / "backup")
        except OSError:
            self.save(path)
            raise
        written = {name: known for name, known in self.written.items() if name not in obsolete}
        written |= {name: [digest] for name, digest in digests.items()}
        self.model_copy(update=fields | {"written": written, "current": list(digests)}).save(path)


def _replace_all(folder: Path, new_files: dict[str, Path | None], backups: Path) -> None:
    """Replace each file, or delete it if there is no new one. On a failure, put all back."""
    done: dict[Path, Path] = {}
    backups.mkdir()
    try:
        for name, new in new_files.items():
            target, backup = folder / name, backups / str(len(done))
            target.parent.mkdir(exist_ok=True)
            if target.is_file():
                shutil.copy2(target, backup)
            if new is None:
                _delete(target)
            else:
                replace_file(new, target)
            done[target] = backup
    except OSError:
        for target, backup in done.items():
            if backup.exists():
                replace_file(backup, target)
            else:
                target.unlink(missing_ok=True)
        raise


def _delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except PermissionError as error:
        advice = f"It is out of date, and locked. Close {path.name} if it is open, and try again"
        raise OutputError(error.errno, advice, str(path)) from error


def leave_to_a_worker() -> None:
    """Give up waiting for a lock, with an OSError."""
    raise BlockingIOError


@contextmanager
def locked(folder: Path, key: str, on_wait: Callable[[], object]) -> Iterator[None]:
    """Take turns with other runs. The system frees the lock of a run that is killed."""
    if (folder / _NO_LOCKS).exists():
        yield
        return
    lock = locket.lock_file(folder / STATE / f"{key}.lock", timeout=_POLL_SECONDS)
    while True:
        try:
            lock.acquire()
            break
        except locket.LockError:
            on_wait()
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP):
                raise
            raise InputError(
                f"{folder} is on storage without file locks, which keep runs apart. If only one "
                f"run at a time will use it, put an empty file named {_NO_LOCKS} in it and run "
                "again. Otherwise choose a folder on another disk."
            ) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def staging(folder: Path, key: str) -> Iterator[Path]:
    """Yield an empty stand-in for the results folder, for whoever has locked `key`."""
    staged = folder / STATE / f"staging-{key}"
    shutil.rmtree(staged, ignore_errors=True)  # what a killed run left
    try:
        (staged / STATE).mkdir(parents=True)
        yield staged
    except OSError as error:
        path = Path(error.filename or staged)
        if not (error.strerror and path.is_relative_to(staged)):
            raise
        name = path.relative_to(staged)
        shown = folder if name.as_posix().startswith(".") else folder / name
        raise OutputError(error.errno, error.strerror, str(shown)) from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def staged_names(staged: Path) -> list[str]:
    files = (path for path in staged.rglob("*") if path.is_file())
    return sorted(path.relative_to(staged).as_posix() for path in files)
