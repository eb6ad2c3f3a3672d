"""Reading specimens whose names are known: tables, masks with a table, and corrected results."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from nucleonym import detection, io, review
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.review import NAMES_SUFFIX, PROJECT_SUFFIX
from nucleonym.review.files.baseline import read_baseline

_MASKS = r"[._-](labels?|masks?|seg)"
_ROLE = re.compile(rf"([._-](names|truth|manual)|{_MASKS})+$", re.IGNORECASE)
_MOST_FITTED = 200


@dataclass(frozen=True, eq=False)
class NamedSpecimen:
    """One specimen's true names."""

    title: str
    nuclei: Nuclei
    volume: Path | None = None
    """The image or masks to score, in whose voxels `nuclei` lie."""
    automatic: frozenset[str] = frozenset()
    """The names that nucleonym gave, and that nobody has confirmed."""

    @property
    def uncorrected(self) -> bool:
        """Whether it is a result in which no name was confirmed or changed."""
        return self.automatic >= set(self.nuclei.names) - {""}


def read_for_training(
    paths: Sequence[Path], voxel_size: ArrayLike | None = None, *, on_progress: Listener = ignore
) -> list[NamedSpecimen]:
    """Specimens from files and folders, with the shapes of their masks where they have any."""
    specimens = []
    for table, specimen in _each(_paired(paths, with_masks=True), voxel_size, on_progress):
        nuclei = specimen.nuclei
        # A project has measured its own masks, which may have been corrected since.
        if (specimen.volume or io.input_kind(table) == "link") and not _is_project(table):
            with io.naming_file(specimen.volume or table) as source:
                read = io.read_specimen(source, labels=True, voxel_size=voxel_size)
                if read.masks is not None:
                    measured = detection.measure_masks(read.masks, read.voxel_size)[1]
                    nuclei = _named_by_place(measured, nuclei)
        specimens.append(replace(specimen, nuclei=nuclei, volume=None))
    return specimens


def read_for_scoring(
    paths: Sequence[Path], voxel_size: ArrayLike | None = None, *, on_progress: Listener = ignore
) -> list[NamedSpecimen]:
    """Specimens from files and folders. An image or masks among `paths` goes with its table."""
    pairs = _paired(paths, with_masks=False)
    return [specimen for _, specimen in _each(pairs, voxel_size, on_progress)]


def _each(
    pairs: dict[Path, Path | None], voxel_size: ArrayLike | None, on_progress: Listener
) -> Iterator[tuple[Path, NamedSpecimen]]:
    uses = Counter(table.name for table in pairs)
    for done, (table, volume) in enumerate(pairs.items()):
        on_progress(Progress("Reading the specimens", done / len(pairs)))
        with io.reading(table):
            nuclei, automatic = _read_names(table, voxel_size)
            if (nuclei.names == "").all():
                raise InputError("None of its nuclei has a name.")
        title = table.name if uses[table.name] == 1 else str(table)
        title = title if volume is None else f"{volume.name} with {title}"
        yield table, NamedSpecimen(title, nuclei, volume, frozenset(automatic) - {""})


def _read_names(path: Path, voxel_size: ArrayLike | None) -> tuple[Nuclei, set[str]]:
    """The nuclei, and those of their names that are as nucleonym gave them."""
    if _is_project(path):
        now = review.load_project(path, image=False).now
        nuclei = now.dropping(now.rejected).nuclei
        return nuclei, set(nuclei.names[~nuclei.pinned])
    table = io.read_table(path, voxel_size=voxel_size)
    table.check_names()
    table.check_places()
    nuclei, rows = table.nuclei, table.sheet.rows
    stem, is_named_as_result, _ = path.name.rpartition(".names.")
    if is_named_as_result and (written := read_baseline(path.parent, stem)):
        given = set(written.now.names.items())
    elif "alternative_1" in rows[0]:
        # Away from its folder, a typed name shows only by being among its own alternatives.
        named = zip(nuclei.ids.tolist(), nuclei.names, table.row_numbers, strict=True)
        given = {(id, name) for id, name, row in named if rows[row - 1].count(name) < 2}
    else:
        return nuclei, set()
    free = nuclei.take(~nuclei.pinned)
    return nuclei, {
        name for _, name in given & set(zip(free.ids.tolist(), free.names, strict=True))
    }


def _named_by_place(masks: Nuclei, table: Nuclei) -> Nuclei:
    """The masks' ellipsoids, each with the name of the one row of the table that lies on it.

    Ids are not trusted, since other programs renumber masks. They only tell how to scale centres
    that are in another unit.
    """
    placements = [table.centres, table.centres / masks.voxel_size]
    _, rows, partners = np.intersect1d(table.ids, masks.ids, return_indices=True)
    if len(rows) > 2:
        from scipy.stats import siegelslopes  # slow to import

        some = slice(None, None, len(rows) // _MOST_FITTED + 1)
        axes = zip(masks.centres[partners[some]].T, table.centres[rows[some]].T, strict=True)
        slopes, intercepts = np.transpose([tuple(siegelslopes(*axis)) for axis in axes])
        placements.append(np.nan_to_num(table.centres * slopes + intercepts))

    def names_at(centres: np.ndarray) -> np.ndarray:
        distances, nearest = KDTree(masks.physical).query(centres * masks.voxel_size)
        inside = distances <= masks.radii[nearest, 1]
        inside &= np.bincount(nearest[inside], minlength=len(masks))[nearest] == 1
        names = np.full(len(masks), "", object)
        names[nearest[inside]] = table.names[inside]
        return names

    names = max(map(names_at, placements), key=lambda names: np.count_nonzero(names != ""))
    if 2 * np.count_nonzero(names != "") <= np.count_nonzero(table.names != ""):
        raise InputError("These are not masks of the nuclei in its table: ids and centres differ.")
    return masks.replace(names=names)


def _paired(paths: Sequence[Path], with_masks: bool) -> dict[Path, Path | None]:
    """Each table or project, and the image or masks that goes with it."""
    found = _find([file for path in paths for file in _expanded(path, with_masks)])
    volumes = [file for file in found if found[file]]
    pairs: dict[Path, Path | None] = {_corrected(file): None for file in found if not found[file]}
    if len(volumes) == len(pairs) == 1:
        return dict.fromkeys(pairs, volumes[0])
    for volume in volumes:
        table = _table_of(volume, list(pairs))
        if (other := pairs.get(table)) is not None:
            raise InputError(f"{other.name} and {volume.name} both go with {table.name}. Give one.")
        pairs[table] = volume
    return pairs


def _find(paths: Sequence[Path]) -> dict[Path, bool]:
    """Whether each input among these files and folders is an image or masks."""
    found = io.find_inputs(paths, other_suffixes=(PROJECT_SUFFIX,), recursive=False)
    return {file: kind in ("image", "unreadable") for file, kind in found.items()}


def _expanded(path: Path, with_masks: bool) -> list[Path]:
    """A folder's tables and projects, and the masks of these."""
    if not path.is_dir() or io.input_kind(path) != "other":
        return [path]
    found = _find([path])
    tables = [file for file in found if not found[file]]
    if not tables:
        raise InputError(f"{path} holds no tables of nuclei and no projects.")
    # Results that lie beside their inputs stand for them.
    results = [file for file in tables if file.name.endswith((NAMES_SUFFIX, PROJECT_SUFFIX))]
    done, stems = set(map(_stem, results)), set(map(_stem, tables))
    tables = results + [file for file in tables if _stem(file) not in done]
    masks = [file for file in found if found[file] and re.search(f"(?i){_MASKS}", file.stem)]
    return tables + [file for file in masks if with_masks and _stem(file) in stems]


def _table_of(volume: Path, given: list[Path]) -> Path:
    """The table with the same stem: one that was given, or else one in the same folder."""
    with io.reading(volume):
        matches = [file for file in given if _stem(file) == _stem(volume)]
        if len(matches) != 1:
            near = matches or [f for f, image in _find([volume.parent]).items() if not image]
            same = (f for f in near if f.parent == volume.parent and _stem(f) == _stem(volume))
            matches = list(dict.fromkeys(map(_corrected, same)))
        if not matches:
            raise InputError(f"It needs a table of its names, such as {_stem(volume)}.csv.")
        if len(matches) > 1:
            choices = " or ".join(file.name for file in matches)
            raise InputError(f"Its names could be in {choices}. Give the right one too.")
    return matches[0]


def _corrected(table: Path) -> Path:
    """The project in which automatic names were corrected, if there is one."""
    project = table.with_name(table.name.removesuffix(NAMES_SUFFIX) + PROJECT_SUFFIX)
    return project if table.name.endswith(NAMES_SUFFIX) and project.exists() else table


def _stem(file: Path) -> str:
    return _ROLE.sub("", io.input_stem(file))


def _is_project(file: Path) -> bool:
    return file.suffix.lower() == PROJECT_SUFFIX
