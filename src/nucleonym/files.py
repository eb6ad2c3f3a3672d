"""Writing files whole or not at all, and never over something that must be kept."""

import hashlib
import os
import re
import socket
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from nucleonym.errors import InputError, OutputError

PathLike = str | os.PathLike[str]

_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_PARTIAL = re.compile(r"\.[0-9a-f]{32}(-(?P<host>\w{8})-(?P<process>\d+))?\.part(\.[^.]*)?")
_ABANDONED_SECONDS = 3600
_RETRIES = 5


class InTheWayError(InputError):
    """An error raised when writing would replace `paths`.

    An interface may ask the user, and then write all the same.
    """

    paths: tuple[Path, ...] = ()


def check_replaceable(
    paths: Iterable[Path],
    objection: Callable[[Path], str] = lambda path: "exists",
    *,
    inputs: Iterable[Path] = (),
    advice: str = "Choose another name.",
) -> None:
    """Refuse to write over what must be kept. Call it with all of a job's files, before the first.

    Args:
        paths: the files that are about to be written.
        objection: says why an existing file must stay, as in "is not an atlas", or "" if it may go.
        inputs: the files that the result was made from.
        advice: ends the message of an `InTheWayError`.

    Raises:
        InTheWayError: there is an objection to some of the files.
        InputError: one is a folder or an input, which not even the user's consent replaces.
    """
    existing, inputs = list(filter(Path.exists, paths)), list(filter(Path.exists, inputs))
    for path in existing:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Choose another name.")
        if any(map(path.samefile, inputs)):
            raise InputError(f"{path}: The result would replace this input. Choose another name.")
    if objections := {path: reason for path in existing if (reason := objection(path))}:
        path, reason = next(iter(objections.items()))
        error = InTheWayError(f"{path} {reason}. {advice}")
        error.paths = tuple(objections)
        raise error


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` only once it is whole."""
    target = Path(path).resolve()
    _remove_abandoned(target.parent)
    temporary = target.with_name(f".{uuid.uuid4().hex}-{_HOST}-{os.getpid()}.part{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        replace_file(temporary, target)
    except OutputError:
        raise
    except OSError as error:
        raise OutputError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def replace_file(new: Path, target: Path) -> None:
    """Move `new` onto `target`, which Windows refuses while another program has that open."""
    try:
        for _ in range(_RETRIES):  # A virus scanner or an indexer holds a file only for a moment.
            with suppress(PermissionError):
                new.replace(target)
                return
            time.sleep(0.1)
        new.replace(target)
    except OSError as error:
        locked = isinstance(error, PermissionError) and target.is_file()
        advice = f"It is locked or read-only. Close {target.name} if it is open, and try again"
        raise OutputError(error.errno, advice if locked else error.strerror, str(target)) from error


def file_digest(path: Path) -> str:
    """Return the SHA-256 checksum of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=64)  # once per folder, since a screen's has thousands of files
def _remove_abandoned(folder: Path) -> None:
    """Delete the partial files of writers that were killed."""
    with suppress(OSError):
        for path in folder.glob(".*.part*"):
            if (name := _PARTIAL.fullmatch(path.name)) is None:
                continue
            import psutil

            died = name["host"] == _HOST and not psutil.pid_exists(int(name["process"]))
            if died or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()
