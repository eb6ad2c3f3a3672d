"""Finding the tables and projects among files, and the image or masks that go with each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.review import NAMES_SUFFIX, PROJECT_SUFFIX

_ROLE = re.compile(rf"([._-](names|truth|manual)|{io.MASKS_ENDING})+$", re.IGNORECASE)
_DERIVED = re.compile(
    r"\.((straight(\.labels)?|common-labels)\.(tif|csv)|png)$"
)  # views of a result
_ANIMAL = re.compile(r"\.animal\d+$")

_ByStem = defaultdict[str, list[Path]]


def pair_files(
    paths: Sequence[Path], *, training: bool
) -> tuple[dict[Path, Path | None], list[Path]]:
    """Return each table or project with its image or masks, and the images that have no table."""
    found = _find([file for path in paths for file in _expanded(path, training)])
    volumes, alone = [file for file in found if found[file]], []
    pairs: dict[Path, Path | None] = {_corrected(file): None for file in found if not found[file]}
    if len(volumes) == len(pairs) == 1:
        return dict.fromkeys(pairs, volumes[0]), []
    masked = {(file.parent, _stem(file)) for file in volumes if io.is_mask_file(file)}
    given, of_animals = _by_stem(pairs), _ByStem(list)
    for stem in filter(_ANIMAL.search, given):
        of_animals[_ANIMAL.sub("", stem)] += given[stem]
    beside = cache(lambda folder: _by_stem(f for f, image in _find([folder]).items() if not image))
    for volume in volumes:
        if training and not io.is_mask_file(volume) and (volume.parent, _stem(volume)) in masked:
            continue
        if animals := of_animals[_stem(volume)]:
            pairs |= dict.fromkeys(animals, None if training else volume)
        elif (table := _table_of(volume, given, beside)) is None:
            if not training:
                raise InputError(f"{volume}: It needs a table of its names, {_stem(volume)}.csv.")
            alone.append(volume)
        elif (other := pairs.get(table)) is not None:
            raise InputError(f"{other.name} and {volume.name} both go with {table.name}. Give one.")
        else:
            pairs[table] = volume
    return pairs, alone


def each_specimen_once(images: Sequence[Path], used: Iterable[Path]) -> list[Path]:
    """Return one file of each specimen whose channels are among `images`.

    A specimen is left out if its masks are among them, or its table is among `used`.
    """
    taken = {(file.parent, _stem(file)) for file in (*used, *filter(io.is_mask_file, images))}
    once = []
    for image in images:
        files = io.file_set(image)
        stems = {(image.parent, stem) for stem in (files.name, *map(_stem, files.paths))}
        if not (files.parts and stems & taken):
            once.append(image)
            taken |= stems if files.parts else set()
    return once


def _by_stem(files: Iterable[Path]) -> _ByStem:
    groups = defaultdict(list)
    for file in files:
        groups[_stem(file)].append(file)
    return groups


def _find(paths: Sequence[Path]) -> dict[Path, bool]:
    """Return each input among these files and folders, with whether it is an image or masks."""
    found = io.find_inputs(paths, other_suffixes=(PROJECT_SUFFIX,), recursive=False)
    return {
        file: kind in ("image", "unreadable") and not io.is_nwb_with_nuclei(file)
        for file, kind in found.items()
    }


def _expanded(path: Path, training: bool) -> list[Path]:
    """Return a folder's tables and projects; for training also its masks and its other images."""
    if not path.is_dir() or io.input_kind(path) != "other":
        return [path]
    found = _find([path])
    tables = [file for file in found if not found[file]]
    # Results that lie beside their inputs stand for them.
    results = [file for file in tables if file.name.endswith((NAMES_SUFFIX, PROJECT_SUFFIX))]
    done, stems = set(map(_stem, results)), set(map(_stem, tables))
    tables = results + [file for file in tables if _stem(file) not in done]
    # The results of an image with several animals or scenes have longer stems than it.
    stems |= {stem[: gap.start()] for stem in done for gap in re.finditer("[._ -]", stem)}
    volumes = [f for f in found if found[f] and (io.is_mask_file(f) or _stem(f) not in stems)]
    files = [file for file in tables + volumes * training if not _DERIVED.search(file.name)]
    if not files:
        kinds = "images, tables" if training else "tables"
        raise InputError(f"{path} holds no {kinds} of nuclei and no projects.")
    return files


def _table_of(volume: Path, given: _ByStem, beside: Callable[[Path], _ByStem]) -> Path | None:
    """Return the table with an image's stem: one that was given, or else one in its folder."""
    with io.reading(volume):
        matches = given[_stem(volume)]
        if len(matches) != 1:
            near = matches or beside(volume.parent)[_stem(volume)]
            matches = list(dict.fromkeys(_corrected(f) for f in near if f.parent == volume.parent))
        if len(matches) > 1:
            choices = " or ".join(file.name for file in matches)
            raise InputError(f"Its names could be in {choices}. Give the right one too.")
    return matches[0] if matches else None


def _corrected(table: Path) -> Path:
    """Return the project in which a table's automatic names were corrected, or else the table."""
    project = table.with_name(table.name.removesuffix(NAMES_SUFFIX) + PROJECT_SUFFIX)
    return project if table.name.endswith(NAMES_SUFFIX) and project.exists() else table


def _stem(file: Path) -> str:
    return _ROLE.sub("", io.input_stem(file))
