"""Finding the worms among files and folders."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from nucleonym import io
from nucleonym.batch.ledger import REPORT, STATE, SUMMARY
from nucleonym.batch.records import natural_order, record_path
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io import slice_files
from nucleonym.review.files.suffixes import NAMES_SUFFIX

RESULT_NAME = re.compile(r"(.+)\.(names\.(csv|apo|ano[a-z.]*)|labels\.tif|nucleonym)")
"""The names that the results of a worm have; the first group is its stem."""

_LINK_SUFFIX = ".ano"
_INNER_SUFFIXES = re.compile(r"(\.ome|\.ano)+$", re.IGNORECASE)


def find_inputs(paths: Iterable[PathLike], output: Path) -> list[Path]:
    """Each worm once, as an absolute path, from files and from folders at any depth.

    A folder of slices is one worm, and so is a VANO link with the files that it names. Results
    are left out, unless they are named one by one and belong to another output folder.
    """
    given = [_absolute(Path(path)) for path in paths]
    named = {(path.parent, plain_stem(path)) for path in given}
    found: list[Path] = []
    for path in given:
        if path.is_dir():
            found += _walk(path, set())
        elif not _is_own_result(path, output, named):
            found.append(path)
    linked = {_absolute(part) for path in found for part in _linked_files(path)}
    inputs = [path for path in dict.fromkeys(found) if path not in linked]
    if not inputs:
        where = given[0] if len(given) == 1 else "the given paths"
        raise InputError(
            f"Found no image or table to name in {where}. Earlier results do not count as inputs."
        )
    return inputs


def files_of(source: Path) -> list[Path]:
    """Every file whose content an input's results depend on."""
    if source.suffix == ".zarr":
        return sorted(filter(Path.is_file, source.rglob("*")))
    if source.is_dir():
        return slice_files(source)
    return [source, *filter(Path.is_file, _linked_files(source))]


def plain_stem(source: Path) -> str:
    """The name without its suffixes: worm for worm.tif, worm.ome.tif and worm.ano.ano.txt."""
    is_plain_folder = source.suffix.lower() != ".zarr" and source.is_dir()
    return source.name if is_plain_folder else _INNER_SUFFIXES.sub("", source.stem)


def _absolute(path: Path) -> Path:
    """A link to a file keeps its own name, which is the one that the user knows the worm by."""
    if path.name in ("", ".."):
        return path.resolve()
    return path.parent.resolve() / path.name


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited or folder.name == STATE or _is_summary(folder):
        return
    visited.add(folder.resolve())
    if not os.access(folder, os.R_OK) or io.is_stack_folder(folder):
        yield folder  # One that cannot be listed fails as a worm does, and is not passed over.
        return
    for path in sorted(folder.resolve().iterdir(), key=lambda path: natural_order(path.name)):
        if _is_hidden(path):
            continue
        if path.is_dir():
            yield from _walk(path, visited)
        elif _is_worm(path) and _stem_of_result(path) is None:
            yield path


def _is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "~$"))  # The second is Excel's lock file.


def _is_worm(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".txt" and not path.name.lower().endswith(".ano.txt"):
        return io.is_nuclei_table(path)  # Most are notes.
    return suffix in (*io.IMAGE_SUFFIXES, *io.TABLE_SUFFIXES, _LINK_SUFFIX)


def _linked_files(path: Path) -> tuple[Path, ...]:
    with suppress(InputError):  # A damaged link is reported when its turn comes.
        return io.linked_files(path) if path.suffix.lower() == _LINK_SUFFIX else ()
    return ()


def _is_summary(path: Path) -> bool:
    return path.name in (SUMMARY, REPORT) and (path.parent / STATE).is_dir()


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
