"""A folder with one file, or one set of files, for each time point."""

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nucleonym.errors import InputError, listed
from nucleonym.io.images.formats import IMAGE_SUFFIXES
from nucleonym.io.images.reading import is_recording
from nucleonym.io.inputs import find_inputs, input_kind
from nucleonym.io.joining.by_name import join_by_names
from nucleonym.io.joining.file_set import FileSet
from nucleonym.io.joining.time_tags import tagged_recordings, time_tag
from nucleonym.io.tables.reading import has_several_times
from nucleonym.io.text import natural_order
from nucleonym.specimen import Part

EXPORT_ENDINGS = (".tracks.csv", ".traces.csv", ".volumes.csv", ".tracks.nwb")
"""The endings of what tracking writes, which the search of a folder passes over."""

_NUMBERED_MASKS = re.compile(r"(?:man_)?(?:labels?|masks?|seg)[_ -]?t?(\d+)", re.IGNORECASE)


class VolumeFiles(NamedTuple):
    """The files of one recording in a folder."""

    volumes: list[FileSet]
    """The files of each time point, in order."""
    is_tagged: bool
    """Whether the names of the files say that they are time points."""
    notes: tuple[str, ...] = ()

    @property
    def stem(self) -> str:
        """What the names have in common besides their time tags, which may be nothing."""
        tag = time_tag(self.volumes[0].name)
        return tag[0] if tag and self.is_tagged else ""


class FolderContents(NamedTuple):
    """The inputs in a folder, by what they hold."""

    movies: list[FileSet]
    """The inputs that are whole recordings by themselves."""
    recordings: list[VolumeFiles]
    """The recordings that are made of one file for each time point."""
    others: list[FileSet]
    """The single stacks and tables that are part of no recording."""


def is_plain_folder(path: Path) -> bool:
    """Return whether this is a folder of files, and not one image of slices or in Zarr."""
    return path.is_dir() and input_kind(path) == "other"


def has_time_tags(folder: Path) -> bool:
    """Return whether this is a folder of images whose names count time points. It opens none."""
    with suppress(OSError):
        images = (path for path in folder.iterdir() if path.name.lower().endswith(IMAGE_SUFFIXES))
        return bool(tagged_recordings(map(FileSet, images))) and is_plain_folder(folder)
    return False


def folder_contents(folder: Path, *, separate: bool) -> FolderContents:
    """Return the recordings in a folder, without those in its subfolders.

    Single stacks or tables whose names have time tags make a recording for each name. If the folder
    has neither these nor a movie, its images make one in their natural order, or else its tables
    do.
    """
    found = find_inputs(
        [folder], skip=lambda path: path.name.lower().endswith(EXPORT_ENDINGS), recursive=False
    )
    paths = [path for path, kind in found.items() if kind in ("image", "table")]
    sets = list(map(FileSet, paths)) if separate else _with_numbered_masks(join_by_names(paths))
    groups = [group for group in tagged_recordings(sets) if not holds_recording(group[0].path)]
    # Tables beside the images of the same time points only describe those images.
    groups = [group for group in groups if found[group[0].path] == "image"] or groups
    grouped = {files for group in groups for files in group}
    movies = [files for files in sets if files not in grouped and holds_recording(files.path)]
    stills = [files for files in sets if files not in grouped and files not in movies]
    if groups or movies or len(stills) < 2:
        recordings = [_recording(group, True, _notes_on_gaps(group)) for group in groups]
        return FolderContents(movies, recordings, stills)
    volumes = [files for files in stills if found[files.path] == "image"] or stills
    volumes.sort(key=lambda files: natural_order(files.name))
    note = f"Its volumes are in the order of their names: {listed([v.name for v in volumes], 3)}."
    return FolderContents([], [_recording(volumes, False, (note,))] * (len(volumes) > 1), [])


def chosen_recording(folder: Path, scene: int | None, *, separate: bool) -> FileSet | VolumeFiles:
    """Return the one recording in a folder, or else the one that `scene` chooses."""
    movies, recordings, _ = folder_contents(folder, separate=separate)
    if scene in range(len(recordings)):
        return recordings[scene or 0]
    if len(movies) + len(recordings) == 1 and (movies or scene is None):
        return movies[0] if movies else recordings[0]
    if not movies and not recordings:
        raise InputError("The folder holds no time series, and fewer than two volumes.")
    ways = [files.path.name for files in movies]
    ways += [f"scene {n} ({each.stem or 'unnamed'})" for n, each in enumerate(recordings)]
    raise InputError(f"Choose one of the recordings in the folder: {listed(ways)}.")


def _recording(volumes: list[FileSet], is_tagged: bool, notes: tuple[str, ...]) -> VolumeFiles:
    """Return the recording of these volumes, with masks only if every one has them."""
    if len({any(part.holds_masks for part in files.parts) for files in volumes}) > 1:
        volumes = list(map(without_masks, volumes))
        notes += ("Only some of its volumes have masks, so none are used.",)
    return VolumeFiles(volumes, is_tagged, notes)


def without_masks(files: FileSet) -> FileSet:
    """Return the files of a volume less that of its masks."""
    return replace(files, parts=tuple(part for part in files.parts if not part.holds_masks))


def holds_recording(path: Path, scene: int | None = None) -> bool:
    """Return whether an image or a table has several time points."""
    with suppress(InputError):  # Damage is reported when it is read.
        is_table = input_kind(path) == "table"
        return has_several_times(path) if is_table else is_recording(path, scene or 0)
    return False


def _with_numbered_masks(sets: Sequence[FileSet]) -> list[FileSet]:
    """Join mask007.tif to t007.tif, as the Cell Tracking Challenge names them."""
    masks = {int(m[1]): files for files in sets if (m := _NUMBERED_MASKS.fullmatch(files.name))}
    others = [files for files in sets if not _NUMBERED_MASKS.fullmatch(files.name)]
    groups = tagged_recordings(others) if masks else []
    numbers = {f: tag[1] for group in groups[:1] for f in group if (tag := time_tag(f.name))}
    if len(groups) != 1 or sorted(numbers.values()) != sorted(masks):
        return list(sets)

    def joined(files: FileSet) -> FileSet:
        part = Part(masks[numbers[files]].path, holds_masks=True)
        return replace(files, parts=(*(files.parts or [Part(files.path)]), part))

    return [joined(files) if files in numbers else files for files in others]


def _notes_on_gaps(volumes: Sequence[FileSet]) -> tuple[str, ...]:
    numbers = [tag[1] for files in volumes if (tag := time_tag(files.name))]
    steps = [later - number for number, later in itertools.pairwise(numbers)]
    if min(steps) == max(steps):
        return ()
    before = volumes[steps.index(max(steps))].path.name
    return (f"Time points are missing after {before}. The times count the files that are there.",)
