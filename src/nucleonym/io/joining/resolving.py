"""Finding the files to read for whatever a caller gives as one input."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from nucleonym.errors import InputError, listed
from nucleonym.files import PathLike
from nucleonym.io.inputs import absolute, find_inputs, input_kind
from nucleonym.io.joining.by_name import join_by_names
from nucleonym.io.joining.by_request import join_files
from nucleonym.io.joining.file_set import FileSet

Files = PathLike | Sequence[PathLike] | Mapping[str, PathLike] | FileSet
"""One input: a path; paths whose names go together; or paths by channel name, and "masks"."""


def file_set(given: Files, *, separate: bool = False) -> FileSet:
    """Return the files of one input. With `separate`, a path brings no other channels."""
    if isinstance(given, FileSet):
        return given
    if isinstance(given, Mapping):
        return join_files(given)
    if isinstance(given, str | os.PathLike):
        path = Path(given).absolute()
        if separate:
            return FileSet(path)
        is_plain_folder = path.is_dir() and input_kind(path) == "other"
        sets = join_by_names(list(find_inputs([path])) if is_plain_folder else [path])
        return sets[0] if len(sets) == 1 and sets[0].parts else FileSet(path)
    notes: list[str] = []
    sets = join_by_names(list(map(absolute, given)), notes.append)
    if len(sets) != 1:
        unnamed = (
            f"The names of {listed([each.path.name for each in sets]) or 'no files'} do not say "
            "that they are one specimen. If they are, give each under its channel's name, as in "
            '{"DAPI": one, "GFP": other}.'
        )
        raise InputError(" ".join(notes) or unnamed)
    return sets[0]
