"""Reading specimens whose names are known: tables, masks with a table, and corrected projects."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nucleonym import detection, io, review
from nucleonym.errors import InputError
from nucleonym.io.guards import naming_file, reading
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.review import NAMES_SUFFIX, PROJECT_SUFFIX

_MASKS = r"[._-](labels?|masks?|seg)"
_ROLE = re.compile(rf"(\.ome|\.ano|[._-](names|truth|manual)|{_MASKS})+$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class NamedSpecimen:
    """One specimen's true names."""

    title: str
    nuclei: Nuclei
    volume: Path | None = None
    """The image or masks to score, in whose voxels `nuclei` lie."""


def read_for_training(
    paths: Sequence[Path], voxel_size: ArrayLike | None = None, *, on_progress: Listener = ignore
) -> list[NamedSpecimen]:
    """Specimens from files and folders, with the shapes of their masks where they have any."""
    specimens = []
    for title, record, masks in _each(_paired(paths, masks_in_folders=True), on_progress):
        nuclei = _read_names(record, voxel_size)
        # A project has measured its own masks, which may have been corrected since.
        if (masks or record.suffix.lower() == ".ano") and record.suffix != PROJECT_SUFFIX:
            with naming_file(masks or record) as source:
                read = io.read_specimen(source, labels=True, voxel_size=voxel_size)
                if read.masks is not None:
                    nuclei = _named_masks(read.masks, read.voxel_size, nuclei)
        specimens.append(NamedSpecimen(title, nuclei))
    return specimens


def read_for_scoring(
    paths: Sequence[Path], voxel_size: ArrayLike | None = None, *, on_progress: Listener = ignore
) -> list[NamedSpecimen]:
    """Specimens from files and folders. An image or masks among `paths` goes with its table."""
    return [
        NamedSpecimen(title, _read_names(record, voxel_size), volume)
        for title, record, volume in _each(_paired(paths, masks_in_folders=False), on_progress)
    ]


def _each(
    pairs: dict[Path, Path | None], on_progress: Listener
) -> Iterator[tuple[str, Path, Path | None]]:
    uses = Counter(record.name for record in pairs)
    for done, (record, volume) in enumerate(pairs.items()):
        on_progress(Progress("Reading the specimens", done / len(pairs)))
        title = record.name if uses[record.name] == 1 else str(record)
        yield title if volume is None else f"{volume.name} with {title}", record, volume


def _read_names(record: Path, voxel_size: ArrayLike | None) -> Nuclei:
    with reading(record):
        if record.suffix == PROJECT_SUFFIX:
            now = review.load_project(record, image=False).now
            nuclei = now.dropping(now.rejected).nuclei
        else:
            nuclei = io.read_nuclei(record, voxel_size=voxel_size)
        if (nuclei.names == "").all():
            raise InputError("None of its nuclei has a name.")
    return nuclei


def _named_masks(masks: np.ndarray, voxel_size: np.ndarray | None, table: Nuclei) -> Nuclei:
    """The masks' ellipsoids with the table's names, by id or else by the mask under each centre."""
    labels, measured = detection.measure_masks(masks, voxel_size)
    ids = table.ids
    _, here, there = np.intersect1d(ids, measured.ids, return_indices=True)
    if 2 * len(here) < len(table) or not _alike(table.centres[here], measured.centres[there]):
        voxels = table.centres.round().astype(int)
        inside = ((voxels >= 0) & (voxels < labels.shape)).all(axis=1)
        ids = np.where(inside, labels[tuple(np.where(inside, voxels.T, 0))], 0)
    uses = Counter(ids.tolist())
    names = {i: name for i, name in zip(ids.tolist(), table.names, strict=True) if uses[i] == 1}
    found = np.array([names.get(i, "") for i in measured.ids.tolist()], object)
    if 2 * np.count_nonzero(found != "") < np.count_nonzero(table.names != ""):
        raise InputError("These are not masks of the nuclei in its table: ids and centres differ.")
    return measured.replace(names=found)


def _alike(centres: np.ndarray, others: np.ndarray) -> bool:
    """Whether they are the same points, though one set may be in voxels and the other in µm."""
    return all(np.corrcoef(a, b)[0, 1] > 0.9 for a, b in zip(centres.T, others.T, strict=True))


def _paired(paths: Sequence[Path], masks_in_folders: bool) -> dict[Path, Path | None]:
    """Each file of names, and the image or masks that goes with it."""
    files = [file for path in paths for file in _expanded(path, masks_in_folders)]
    files = list({file.resolve(): file for file in files}.values())
    links = (file for file in files if file.suffix.lower() == ".ano")
    linked = {part.resolve() for link in links for part in io.linked_files(link)}
    files = [file for file in files if file.resolve() not in linked]
    pairs: dict[Path, Path | None] = dict.fromkeys(
        _corrected(file) for file in files if not _is_volume(file)
    )
    volumes = list(filter(_is_volume, files))
    if len(volumes) == len(pairs) == 1:
        return dict.fromkeys(pairs, volumes[0])
    for volume in volumes:
        record = _record_of(volume, list(pairs))
        if (other := pairs.get(record)) is not None:
            raise InputError(
                f"{other.name} and {volume.name} both go with {record.name}. Give one."
            )
        pairs[record] = volume
    return pairs


def _expanded(path: Path, with_masks: bool) -> list[Path]:
    if not path.is_dir() or _is_volume(path):
        return [path]
    files = sorted(file for file in path.iterdir() if not file.name.startswith((".", "~$")))
    records = list(filter(_is_record, files))
    # Results that lie beside their inputs stand for them.
    results = [file for file in records if file.name.endswith((NAMES_SUFFIX, PROJECT_SUFFIX))]
    done = set(map(_stem, results))
    records = results + [file for file in records if _stem(file) not in done]
    if not records:
        raise InputError(f"{path} holds no tables of nuclei and no projects.")
    stems = set(map(_stem, records)) if with_masks else set()
    masks = [file for file in files if _is_volume(file) and re.search(f"(?i){_MASKS}", file.stem)]
    return records + [file for file in masks if _stem(file) in stems]


def _record_of(volume: Path, given: list[Path]) -> Path:
    """The table with the same stem: one that was given, or else one in the same folder."""
    with reading(volume):
        matches = [file for file in given if _stem(file) == _stem(volume)]
        if len(matches) != 1:
            near = matches or filter(_is_record, sorted(volume.parent.iterdir()))
            same = (f for f in near if f.parent == volume.parent and _stem(f) == _stem(volume))
            matches = list(dict.fromkeys(map(_corrected, same)))
        if not matches:
            raise InputError(f"It needs a table of its names, such as {_stem(volume)}.csv.")
        if len(matches) > 1:
            choices = " or ".join(file.name for file in matches)
            raise InputError(f"Its names could be in {choices}. Give the right one too.")
    return matches[0]


def _corrected(record: Path) -> Path:
    """The project in which automatic names were corrected, if there is one."""
    project = record.with_name(record.name.removesuffix(NAMES_SUFFIX) + PROJECT_SUFFIX)
    return project if record.name.endswith(NAMES_SUFFIX) and project.exists() else record


def _stem(file: Path) -> str:
    return _ROLE.sub("", file.stem)


def _is_volume(file: Path) -> bool:
    return file.suffix.lower() in io.IMAGE_SUFFIXES


def _is_record(file: Path) -> bool:
    if file.suffix.lower() == ".txt" and not file.name.lower().endswith(".ano.txt"):
        return io.is_nuclei_table(file)
    return file.suffix.lower() in (*io.TABLE_SUFFIXES, ".ano", PROJECT_SUFFIX)
