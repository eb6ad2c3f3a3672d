"""Joining the files whose names say that they are the channels and masks of one specimen."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nucleonym.errors import InputError, listed
from nucleonym.io.axes import NotAStackError
from nucleonym.io.images.formats import TIFF_SUFFIXES
from nucleonym.io.images.reading import sole_metadata
from nucleonym.io.inputs import MASKS_ENDING, input_kind, input_stem, is_mask_file
from nucleonym.io.joining.channel_tags import (
    ChannelTag,
    channel_name,
    channel_order,
    channel_tag,
    is_dna_dye,
)
from nucleonym.io.joining.file_set import FileSet
from nucleonym.io.stack import ImageMetadata
from nucleonym.io.text import folded
from nucleonym.specimen import Part

_MASKS_ROLE = re.compile(rf"(_cp)?{MASKS_ENDING}$", re.IGNORECASE)  # cellpose writes _cp_masks
_SAME_STEP = 0.01

_Notify = Callable[[str], object]


def join_by_names(
    paths: Sequence[Path], on_note: _Notify = lambda note: None, known: Iterable[FileSet] = ()
) -> list[FileSet]:
    """Return each specimen among these inputs once, in their order.

    An image brings its other channels from its folder, whether or not they are among `paths`. Masks
    join their image only if both are. `on_note` is told of files that were left apart although
    their names go together. `known` sets of channels are taken as they are.
    """
    folders = cache(_Folder)
    sets = {path: each for each in known for path in each.paths}
    for path in paths:
        if path not in sets:
            found = _with_channels(path, folders, on_note)
            sets |= dict.fromkeys(found.paths, found)
    return _with_masks(list(dict.fromkeys(sets[path] for path in paths)), on_note)


def image_stem(masks_stem: str) -> str:
    """Return the stem of the image that masks are named after: worm for worm_cp_masks."""
    return _MASKS_ROLE.sub("", masks_stem)


class _Folder:
    """The names in a folder, read once for all of its files."""

    def __init__(self, folder: Path) -> None:
        self.tagged: dict[tuple, dict[Path, ChannelTag]] = defaultdict(dict)
        """The files with a channel's tag, by the tag's key and their format."""
        self.stems: list[str] = []
        with suppress(OSError):
            for path in (path for path in folder.iterdir() if not path.name.startswith(".")):
                self.stems.append(folded(stem := input_stem(path)))
                if tag := channel_tag(stem):
                    self.tagged[tag.key, _format(path)][path] = tag


class _Header(NamedTuple):
    """The metadata of a file. A damaged file has none, and fails when it is read."""

    metadata: ImageMetadata | None = None
    is_stack: bool = True
    has_scenes: bool = False

    @classmethod
    def of(cls, file: Path) -> "_Header":
        try:
            metadata = sole_metadata(file)
            return cls(metadata, has_scenes=metadata is None)
        except InputError as error:
            return cls(is_stack=not isinstance(error.__cause__, NotAStackError))


def _with_channels(path: Path, folders: Callable[[Path], _Folder], on_note: _Notify) -> FileSet:
    alone, tag = FileSet(path), channel_tag(input_stem(path))
    if tag is None or input_kind(path) != "image" or is_mask_file(path):
        return alone
    folder, (_, before, after) = folders(path.parent), tag.key
    tags = folder.tagged[tag.key, _format(path)]
    # Only names this similar can cast doubt on the tag.
    ending = "" if channel_tag(after) else after
    neighbours = (s for s in folder.stems if s.endswith(ending) and s.startswith(before))
    order = channel_order(list(tags.values()), neighbours)
    if order is None or path not in tags or any(input_kind(file) != "image" for file in tags):
        return alone
    files = [list(tags)[index] for index in order]
    headers = {file: _Header.of(file) for file in files}
    stacks = {file: header for file, header in headers.items() if header.is_stack}
    if not stacks:
        return alone
    if obstacle := next(_obstacles(stacks, one_channel_each=True), ""):
        if path == files[0]:
            on_note(f"{listed([file.name for file in files])} were not joined: {obstacle}.")
        return alone
    parts = tuple(
        Part(file, channel_name(input_stem(file), stated.channel_names if stated else ()))
        for file, (stated, *_) in (stacks | headers).items()
    )
    return FileSet(
        parts[0].path, parts, tags[parts[0].path].rest or path.parent.name, is_guessed=True
    )


def _with_masks(sets: list[FileSet], on_note: _Notify) -> list[FileSet]:
    masks = [each.path for each in sets if is_mask_file(each.path)]
    named: dict[tuple[Path, str], list[FileSet]] = defaultdict(list)
    tagged: dict[tuple[Path, str], list[FileSet]] = defaultdict(list)
    for each in sets if masks else ():
        if input_kind(each.path) == "image" and not is_mask_file(each.path):
            # Masks that were made in a reporter's channel lack the nuclei that do not express.
            stains = [part.path for part in each.parts if is_dna_dye(part.channel_name)]
            stems = {each.name, *map(input_stem, stains or each.paths)}
            for stem in set(map(folded, stems)):
                named[each.path.parent, stem].append(each)
            if tag := channel_tag(input_stem(each.path)):  # a stain without other channels
                tagged[each.path.parent, folded(tag.rest)].append(each)
    offered: dict[FileSet, list[Path]] = defaultdict(list)
    for file in masks:
        place = file.parent, folded(image_stem(input_stem(file)) or file.parent.name)
        images = named[place] or tagged[place]
        if len(images) == 1:
            offered[images[0]].append(file)
        elif images:
            choices = " or ".join(image.path.name for image in images)
            on_note(f"{file.name} was not joined to an image, since that could be {choices}.")
    joined: dict[FileSet, FileSet | None] = {}
    for image, files in offered.items():
        obstacle = "it has several files of masks" if len(files) > 1 else ""
        headers = {file: _Header.of(file) for file in (image.path, files[0])}
        if obstacle := obstacle or next(_obstacles(headers), ""):
            on_note(f"{files[0].name} was not joined to {image.path.name}: {obstacle}.")
        else:
            parts = (*(image.parts or [Part(image.path)]), Part(files[0], holds_masks=True))
            joined[image] = replace(image, parts=parts, is_guessed=True)
            joined[FileSet(files[0])] = None
    return list(filter(None, (joined.get(each, each) for each in sets)))


def _obstacles(headers: dict[Path, _Header], *, one_channel_each: bool = False) -> Iterator[str]:
    """Yield each reason, found in their headers, why these files cannot be joined."""
    first: ImageMetadata | None = None
    for file, (metadata, is_stack, has_scenes) in headers.items():
        if has_scenes or not is_stack:
            yield f"{file.name} is not one 3D stack"
        if metadata is None:
            continue
        first = first or metadata
        if one_channel_each and "C" in metadata.axes:
            yield f"{file.name} has several channels"
        if metadata.volume_shape != first.volume_shape:
            yield "their sizes differ"
        if metadata.time_count != first.time_count:
            yield "their numbers of time points differ"
        sizes = [m.voxel_size for m in (first, metadata) if m.unit and m.voxel_size is not None]
        if len(sizes) == 2 and not np.allclose(sizes[0], sizes[1], rtol=_SAME_STEP):
            yield "their voxel sizes differ"


def _format(path: Path) -> str:
    """Return a file's format as a suffix, with all kinds of TIFF as .tif.

    MetaMorph saves the wavelengths without a z series as .tif beside the others' .stk.
    """
    suffix = path.name.removeprefix(input_stem(path)).lower()
    return ".tif" if suffix in TIFF_SUFFIXES else suffix
