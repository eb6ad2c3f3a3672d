"""Finding the worms among files and folders."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nucleonym import io
from nucleonym.batch.results.files import REPORT, STATE, SUMMARY
from nucleonym.batch.results.state import record_path
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.review.files.suffixes import NAMES_SUFFIX

RESULT_NAME = re.compile(r"(.+)\.(names\.(csv|apo|ano[a-z.]*)|labels\.tif|nucleonym)")
"""The names that the results of a worm have; the first group is its stem."""


def find_inputs(paths: Iterable[PathLike], output: Path) -> list[Path]:
    """Each worm once, as an absolute path, from files and from folders at any depth.

    A folder of slices is one worm, and so is a VANO link with the files that it names. Results
    are left out, unless they are named one by one and belong to another output folder.
    """
    given = [Path(path).parent.resolve() / Path(path).name for path in paths]
    named = {(path.parent, io.input_stem(path)) for path in given}
    wanted = [path for path in given if not _is_own_result(path, output, named)]
    inputs = list(io.find_inputs(wanted, skip=lambda p: _is_summary(p) or bool(_stem_of_result(p))))
    if not inputs:
        where = given[0] if len(given) == 1 else "the given paths"
        raise InputError(
            f"Found no image or table to name in {where}. Earlier results do not count as inputs."
        )
    return inputs


def _is_summary(path: Path) -> bool:
    return path.name in (SUMMARY, REPORT, STATE) and (path.parent / STATE).is_dir()


def _stem_of_result(path: Path) -> str | None:
    """The worm that this file is a result of, going by a screen's record or an exported table."""
    match = RESULT_NAME.fullmatch(path.name)
    if match is None:
        return None
    stem = match[1]
    with suppress(OSError), path.with_name(stem + NAMES_SUFFIX).open("rb") as table:
        if b"alternative_1" in table.readline(1000):
            return stem
    return stem if record_path(path.parent, stem).exists() else None


def _is_own_result(path: Path, output: Path, named: set[tuple[Path, str]]) -> bool:
    """Whether a file that was named is a result that a pattern such as *.tif has swept up."""
    if _is_summary(path) or _is_summary(path.parent):
        return True
    stem = _stem_of_result(path)
    return stem is not None and (path.parent == output or (path.parent, stem) in named)
