"""Finding the specimens among files and folders, and leaving out earlier results."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nucleonym import io
from nucleonym.batch.results.files import REPORT, STATE, SUMMARY, is_results_folder
from nucleonym.batch.results.migration import has_old_record
from nucleonym.batch.results.record import record_path
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.volume_folders import EXPORT_ENDINGS
from nucleonym.review.files.export import EXPORTERS
from nucleonym.review.files.suffixes import (
    COMMON_KEY_SUFFIX,
    NAMES_SUFFIX,
    PROJECT_SUFFIX,
    VIEW_SUFFIXES,
)

_ENDINGS = [
    *(re.escape(exporter.result_suffix) for exporter in EXPORTERS.values()),
    re.escape(COMMON_KEY_SUFFIX),
    r"\.(names\.ano[a-z.0-9]+|(straight\.)?labels\.tif|straight\.csv|nucleonym)",
]
RESULT_FILE = re.compile(rf"(?P<worm>(?P<specimen>.+?)(\.animal\d+)?)({'|'.join(_ENDINGS)})")


class Scene(NamedTuple):
    """One specimen: a file, several that are joined, or one image of a file that has several."""

    files: io.FileSet
    number: int | None = None
    title: str = ""
    """The title that tells this scene from the file's other scenes."""

    @property
    def path(self) -> Path:
        """The path of the scene's file, or of the first of its files."""
        return self.files.path

    @property
    def places(self) -> list[tuple[str, int]]:
        """Each file's path with the scene's number, in a form that is the same however spelled."""
        return [(io.folded(path), self.number or 0) for path in self.files.paths]

    @property
    def has_valid_path(self) -> bool:
        """Whether the scene's path is valid UTF-8, without which it cannot be stored."""
        paths = "".join(map(str, self.files.paths))
        return paths == paths.encode(errors="ignore").decode()


def find_inputs(paths: Iterable[PathLike], output: Path) -> list[Path]:
    """Return each input or project once, as an absolute path.

    Results are left out, unless they are named one by one and belong to another results folder.
    """
    given = list(map(io.absolute, paths))
    named = {(path.parent, io.input_stem(path)) for path in given}
    candidates = io.find_inputs(
        [path for path in given if not _is_swept_up(path, output, named)],
        skip=lambda path: _is_bookkeeping(path) or _is_result(path),
        other_suffixes=(PROJECT_SUFFIX,),
    )
    found = _without_nwb_exports(list(candidates), set(given))
    if not found:
        where = given[0] if len(given) == 1 else "the given paths"
        raise InputError(
            f"Found no image or table to name in {where}. Earlier results do not count as inputs."
        )
    return found


def scenes_of(files: io.FileSet, chosen: int | None, *, timed: bool = False) -> list[Scene]:
    """Return every 3D scene of an input, or every recording if `timed`, or the chosen one."""
    path = files.path
    with suppress(InputError):  # What cannot be read is reported when its turn comes.
        numbers = [number for number in io.stack_scenes(path, timed=timed) if number is not None]
        if numbers:
            names = [re.sub(r"[^\w-]+", "_", name).strip("_")[:40] for name in io.scene_names(path)]
            if len({names[n].casefold() for n in numbers} - {""}) < len(numbers):
                names = [f"scene{number}" for number in range(len(names))]
            if chosen is None or chosen in numbers:
                return [Scene(files, n, names[n]) for n in numbers if chosen in (None, n)]
    return [Scene(files, chosen)]


def is_project(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX


def has_record(path: Path) -> bool:
    """Return whether a batch's records list this file as one of a worm's."""
    if (match := RESULT_FILE.fullmatch(path.name)) is None:
        return False
    folder, scene = path.parent, match["specimen"]
    return record_path(folder, scene).exists() or has_old_record(folder, scene)


def _is_bookkeeping(path: Path) -> bool:
    return path.name in (SUMMARY, REPORT, STATE, ".review") and is_results_folder(path.parent)


def _is_result(path: Path) -> bool:
    """Return whether a batch or napari exported this file."""
    if has_record(path) or path.name.lower().endswith(VIEW_SUFFIXES + EXPORT_ENDINGS):
        return True
    if is_project(path) or (match := RESULT_FILE.fullmatch(path.name)) is None:
        return False
    # An export, or a copy made without the hidden files, is known by its columns.
    for ending in [NAMES_SUFFIX] + [".straight.csv"] * (".straight." in path.name):
        with suppress(OSError), path.with_name(match["worm"] + ending).open("rb") as table:
            return b"alternative_1" in table.readline(1000)
    return False


def _without_nwb_exports(found: list[Path], given: set[Path]) -> list[Path]:
    """Return the inputs less our NWB exports, which may have any name, unless there is no other.

    One that was given by name stays, unless its original was given too.
    """
    titles = {path: io.exported_nwb_title(path) for path in found}
    others = [path for path in found if titles[path] is None]
    originals = {(path.parent, io.folded(io.input_stem(path))) for path in others}

    def is_wanted(path: Path) -> bool:
        stems = (re.sub(r"\.animal\d+$", "", stem) for stem in (path.stem, titles[path] or ""))
        return path in given and originals.isdisjoint((path.parent, io.folded(s)) for s in stems)

    return [path for path in found if titles[path] is None or not others or is_wanted(path)]


def _is_swept_up(path: Path, output: Path, named: set[tuple[Path, str]]) -> bool:
    """Return whether a given file is a result that a pattern such as *.tif has caught."""
    if _is_bookkeeping(path) or _is_bookkeeping(path.parent):
        return True
    if path.name.lower().endswith(VIEW_SUFFIXES) and len(named) > 1:
        return True
    match = RESULT_FILE.fullmatch(path.name)
    if match is None or is_project(path) or not _is_result(path):
        return False
    return path.parent == output or (path.parent, match["specimen"]) in named
