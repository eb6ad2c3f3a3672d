"""The files that make one input."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nucleonym.io.inputs import input_files, input_stem
from nucleonym.specimen import Part


@dataclass(frozen=True)
class FileSet:
    """One input, to be read exactly as it is listed: a lone file, or several that are joined."""

    path: Path
    """The lone file, or the first of `parts`."""
    parts: tuple[Part, ...] = ()
    """The channels in their order, and then any masks; empty for a lone file."""
    stem: str = ""
    """What the names of the parts have in common, if that is known."""
    is_guessed: bool = False
    """Whether the parts were joined by name alone, so that their contents must still be checked."""

    @property
    def paths(self) -> list[Path]:
        """The path of each part, or that of the lone file."""
        return [part.path for part in self.parts] or [self.path]

    @property
    def name(self) -> str:
        """What to call the specimen: worm for worm.tif, or for worm_DAPI.tif with worm_GFP.tif."""
        return self.stem or input_stem(self.path)

    def files(self) -> list[Path]:
        """Return every file that reading this input depends on."""
        return [file for path in self.paths for file in input_files(path)]


class StoredPart(NamedTuple):
    """A `Part` in a form that holds on any system, and after all the parts have moved together."""

    place: str
    """The part's path, relative to the folder of the first part."""
    channel_name: str
    holds_masks: bool


def stored_parts(parts: Sequence[Part]) -> tuple[StoredPart, ...]:
    """Return the parts as projects and results folders store them."""

    def place(path: Path) -> str:
        try:
            return Path(os.path.relpath(path, parts[0].path.parent)).as_posix()
        except ValueError:  # On another Windows drive there is no relative path.
            return path.as_posix()

    return tuple(StoredPart(place(p.path), p.channel_name, p.holds_masks) for p in parts)


def placed_parts(stored: Sequence[StoredPart], first: Path) -> tuple[Part, ...]:
    """Return stored parts where they are now, given the path of the first."""
    return tuple(
        Part(Path(os.path.normpath(first.parent / part.place)), part.channel_name, part.holds_masks)
        for part in stored
    )
