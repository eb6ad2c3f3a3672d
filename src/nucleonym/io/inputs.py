"""Finding the inputs among files and folders."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.images.formats import IMAGE_SUFFIXES, UNREADABLE_SUFFIXES
from nucleonym.io.images.reading import image_files
from nucleonym.io.recognition import holds_centres, is_stack_folder
from nucleonym.io.tables import acetree
from nucleonym.io.tables.reading import TABLE_SUFFIXES
from nucleonym.io.text import folded, natural_order
from nucleonym.io.vaa3d.link import linked_files
from nucleonym.specimen import Source, time_text

InputKind = Literal["image", "table", "link", "unreadable", "other"]
"""The kinds of input. "unreadable" is an image in a format that has no reader."""

_HIDDEN = (".", "~$", "$RECYCLE.BIN", "SYSTEM VOLUME INFORMATION")  # ~$ marks Excel's lock files
_SET_SUFFIXES = (".ome", ".nd")  # Such a file stands for its set.
_THUMBNAIL = re.compile(r"_[wst]\d.*_thumb.*\.tif$", re.IGNORECASE)  # as MetaMorph names them
_INNER_SUFFIXES = re.compile(r"(\.ome|\.ano|\.companion|\.nii)+$", re.IGNORECASE)
MASKS_ENDING = r"(^|[._ -])(labels?|masks?|seg)"
"""The pattern with which the stem of a file of masks ends."""


def find_inputs(
    paths: Iterable[PathLike],
    *,
    skip: Callable[[Path], bool] = lambda path: False,
    other_suffixes: tuple[str, ...] = (),
    recursive: bool = True,
) -> dict[Path, InputKind]:
    """Return each input once, as an absolute path with its kind.

    A folder of slices is one input. So are a Zarr, the files of an OME or MetaMorph set, and a VANO
    link with the files that it names. A file that is given by name counts whatever it is.

    Args:
        paths: files, and folders to search.
        skip: whether to leave out a file or subfolder that the search meets.
        other_suffixes: the suffixes of further files to find, which get the kind "other".
        recursive: whether to search subfolders.
    """
    visited: set[Path] = set()

    def search(folder: Path) -> Iterator[tuple[Path, InputKind]]:
        if folder.resolve() in visited:
            return
        visited.add(folder.resolve())
        for path in sorted(folder.resolve().iterdir(), key=lambda path: natural_order(path.name)):
            if path.name.upper().startswith(_HIDDEN) or _is_accessory(path) or skip(path):
                continue
            if (kind := input_kind(path)) == "other" and path.is_dir():
                yield from search(path) if recursive else ()
            elif kind != "other" or path.name.lower().endswith(other_suffixes):
                yield path, kind

    found: dict[Path, InputKind] = {}
    given = list(map(absolute, paths))
    for path in given:
        if _is_accessory(path) and path.with_suffix("") in given:
            continue
        kind = input_kind(path)
        found.update(search(path) if kind == "other" and path.is_dir() else {path: kind})
    inputs: dict[tuple[str, int], Path] = {}
    parts: set[tuple[str, int]] = set()
    for path in sorted(found, key=lambda path: path.suffix.lower() not in _SET_SUFFIXES):
        if (identity := _identity(path)) not in parts and identity not in inputs:
            inputs[identity] = path
            parts.update(map(_identity, input_files(path)[1:] if path.is_file() else ()))
    kept = {path for identity, path in inputs.items() if identity not in parts}
    return {path: kind for path, kind in found.items() if path in kept}


def input_kind(path: PathLike) -> InputKind:
    """Return what a file or folder holds, going by its name wherever that is enough."""
    path = Path(path)
    name = path.name.lower()
    if path.is_dir():
        try:
            os.scandir(path).close()  # on Windows, os.access knows nothing of permissions
        except OSError:
            return "unreadable"
        return (
            "image" if is_stack_folder(path) else "unreadable" if name.endswith(".n5") else "other"
        )
    if name.endswith(".txt") and not name.endswith(".ano.txt"):
        return "table" if holds_centres(path) else "other"  # most are notes
    kinds: dict[InputKind, tuple[str, ...]] = {
        "image": IMAGE_SUFFIXES,
        "table": TABLE_SUFFIXES,
        "link": (".ano",),
        "unreadable": UNREADABLE_SUFFIXES,
    }
    return next((kind for kind, suffixes in kinds.items() if name.endswith(suffixes)), "other")


def input_files(path: Path) -> list[Path]:
    """Return every file that reading an input depends on."""
    with suppress(InputError):  # damage is reported when the input is read
        if path.suffix.lower() == ".ano":
            return [path, *filter(Path.is_file, linked_files(path))]
    return image_files(path) + acetree.companion_files(path)


def input_stem(path: Path) -> str:
    """Return a name without its suffixes: worm for worm.tif, worm.ome.tif and worm.ano.ano.txt."""
    is_plain_folder = path.suffix.lower() != ".zarr" and path.is_dir()
    return path.name if is_plain_folder else _INNER_SUFFIXES.sub("", path.stem)


def source_stem(source: Source) -> str:
    """Return the stem of a source's file, with any time point: movie_t7. An array's is ""."""
    if source.path is None:
        return ""
    return input_stem(source.path) + ("" if source.time is None else f"_t{time_text(source.time)}")


def is_mask_file(path: Path) -> bool:
    """Return whether an image's name ends in labels, masks or seg, as worm_masks.tif does.

    Masks under any other name are known once they are read, by their flat patches.
    """
    is_named_so = re.search(f"{MASKS_ENDING}$", input_stem(path), re.IGNORECASE) is not None
    return is_named_so and input_kind(path) == "image"


def _is_accessory(path: Path) -> bool:
    """Return whether a path is an Olympus file's folder of planes, or a stack's thumbnail."""
    holds_planes = path.name.lower().endswith(".oif.files") and path.with_suffix("").is_file()
    return holds_planes or _THUMBNAIL.search(path.name) is not None


def _identity(path: Path) -> tuple[str, int]:
    """Return a key that all spellings of one file share, also on drives that ignore case."""
    return folded(str(absolute(path))), path.stat().st_ino if path.exists() else 0


def absolute(given: PathLike) -> Path:
    """Return an absolute path. A symbolic link to a file keeps the name that the user knows."""
    path = Path(given)
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
