"""Telling whether the files of an input have changed, without reading them if untouched."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel

from nucleonym.files import file_digest
from nucleonym.io import FileSet


class InputChecksum(BaseModel):
    """A checksum of the bytes of an input's files."""

    content: str
    stamp: str
    """A checksum of the files' sizes and times, which changes whenever one of them is touched."""
    size: int | None = None

    @classmethod
    def of(cls, files: FileSet, *known: InputChecksum | None) -> InputChecksum | None:
        """Return the checksum of an input, or None if it cannot be read.

        Files with the stamp of a `known` checksum are not read.
        """
        try:
            now = stamp(files)
            earlier = next((old for old in known if old and old.stamp == now), None)
            return earlier or cls(content=_content(files, now), stamp=now, size=input_size(files))
        except OSError:
            return None


def same_content(one: InputChecksum | None, other: InputChecksum | None) -> bool:
    return one is not None and other is not None and one.content == other.content


def checksum(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()


def stamp(files: FileSet) -> str:
    # On Windows the ctime is that of creation, so only the inode shows that two files were swapped.
    stats = map(Path.stat, files.files())
    times = ((s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats)
    return checksum([*times, *_roles(files)])


def input_size(files: FileSet) -> int | None:
    """Return the bytes of an input's files together; None if it cannot be read."""
    try:
        return sum(file.stat().st_size for file in files.files())
    except OSError:
        return None


@lru_cache(maxsize=4096)  # The scenes of a file share one reading.
def _content(files: FileSet, stamp: str) -> str:
    return checksum([*map(file_digest, files.files()), *_roles(files)])


def _roles(files: FileSet) -> list[tuple[str, bool]]:
    """Return each part's role, since the same files joined as other channels are another input."""
    return [(part.channel_name, part.holds_masks) for part in files.parts]
