"""Quick tests of what a path holds, so that readers claim only their own files.

None of them raises.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.images.formats import (
    IMAGE_SUFFIXES,
    TIFF_SUFFIXES,
    UNREADABLE_SUFFIXES,
    VAA3D_SUFFIXES,
    is_zarr,
)
from nucleonym.io.images.slices import is_one_plane, slice_files
from nucleonym.io.nwb.contents import open_contents, text
from nucleonym.io.nwb.names import NWB_SUFFIX
from nucleonym.io.tables.columns import HEADER_SEARCH_ROWS, Layout, find_layout
from nucleonym.io.tables.reading import TABLE_SUFFIXES, detect_layout
from nucleonym.io.text import read_text
from nucleonym.io.vaa3d.link import read_link
from nucleonym.io.vaa3d.v3draw import MAGIC

_SLICES_PER_SPECIMEN = 4


def _false_on_error(test: Callable[[Path], bool]) -> Callable[[PathLike], bool]:
    @wraps(test)
    def guarded(path: PathLike) -> bool:
        try:
            return test(Path(path))
        except (InputError, OSError):
            return False

    return guarded


def is_ours(path: PathLike) -> bool:
    """Return whether this is a Vaa3D image, a VANO link or a table of centres, named or not."""
    return is_vaa3d_image(path) or holds_centres(path)


@_false_on_error
def is_vaa3d_image(file: Path) -> bool:
    """Return whether this is a Vaa3D image, unlike the .raw files of cameras and scanners."""
    if file.suffix.lower() not in VAA3D_SUFFIXES:
        return False
    with file.open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC


@_false_on_error
def is_vano_link(file: Path) -> bool:
    """Return whether a file links nuclei or masks, unlike Vaa3D's links to traced neurons."""
    if file.suffix.lower() != ".ano":
        return False
    link = read_link(file)
    return bool(link.table or link.masks)


@_false_on_error
def is_stack_folder(folder: Path) -> bool:
    """Return whether this folder is one stack, of slices or Zarr, and not a folder of specimens."""
    if is_zarr(folder):
        return True
    files = slice_files(folder)
    tiffs = [file for file in files if file.suffix.lower() in TIFF_SUFFIXES]
    numbered = sum(any(map(str.isdigit, file.stem)) for file in files)
    if numbered < 2 or not all(map(is_one_plane, tiffs[:: len(tiffs) // 3 + 1] + tiffs[-1:])):
        return False
    # Slices may have a table or a subfolder beside them, but specimens may also have pictures.
    others = [file for file in set(folder.iterdir()) - set(files) if not file.name.startswith(".")]
    tables = len(list(itertools.islice(filter(holds_centres, others), 2)))
    names = [file.name.lower() for file in others if file.suffix != ".npy"]  # cellpose's, by slice
    return (
        not any(name.endswith(IMAGE_SUFFIXES + UNREADABLE_SUFFIXES) for name in names)
        and len(files) > _SLICES_PER_SPECIMEN * (tables + sum(file.is_dir() for file in others))
        and tables < 2
    )


@_false_on_error
def holds_centres(file: Path) -> bool:
    """Return whether this is a table of centres, with or without names, or a link to one."""
    return is_vano_link(file) or bool(_layouts(file))


@_false_on_error
def is_nwb_with_nuclei(file: Path) -> bool:
    """Return whether this is an NWB file that lists nuclei, and so is its own table."""
    if file.suffix.lower() != NWB_SUFFIX:
        return False
    with open_contents(file) as contents:
        return contents.nuclei is not None


def exported_nwb_title(file: Path) -> str | None:
    """Return the title of the animal in an NWB file that nucleonym wrote; None for other files."""
    if file.suffix.lower() == NWB_SUFFIX:
        with suppress(InputError, OSError), open_contents(file) as contents:
            return (
                text(contents.root["general/subject/subject_id"][()])
                if contents.is_export
                else None
            )
    return None


def _layouts(file: Path) -> list[Layout]:
    if file.suffix.lower() not in TABLE_SUFFIXES or not file.is_file():
        return []
    if file.suffix.lower() == ".xlsx":
        from nucleonym.io.tables.workbook import read_sheets

        sheets = read_sheets(file, HEADER_SEARCH_ROWS)
        return [layout for sheet in sheets if (layout := find_layout(sheet.rows))]
    return [detect_layout(read_text(file), file)[1]]
