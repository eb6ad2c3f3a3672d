"""Reading specimens with the names that they have: tables, images, masks and results."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from nucleonym import detection, io, pipeline, review
from nucleonym.batch.atlases.pairing import each_specimen_once, pair_files
from nucleonym.batch.screens.inputs import is_project
from nucleonym.errors import InputError
from nucleonym.naming import animals_without_an_atlas
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.review.files.baseline import read_baseline
from nucleonym.settings import ReadingSettings

_MOST_FITTED = 200  # pairs of centres, for the scale between a table and its masks
_TABLES_PER_IMAGE = 100  # tables that take as long to read as one image


@dataclass(frozen=True, eq=False)
class NamedSpecimen:
    """One specimen's true names, if it has any."""

    title: str
    nuclei: Nuclei
    volume: Path | None = None
    """The image or masks to score, in whose voxels `nuclei` lie."""
    automatic: frozenset[str] = frozenset()
    """The names that nucleonym gave, and that nobody has confirmed."""

    @property
    def uncorrected(self) -> bool:
        """Whether the specimen is a result in which no name was confirmed or changed."""
        return bool(self.automatic) and self.automatic >= set(self.nuclei.names) - {""}


def read_for_training(
    paths: Sequence[Path],
    reading: ReadingSettings | None = None,
    *,
    on_progress: Listener = ignore,
) -> list[NamedSpecimen]:
    """Read specimens from files and folders, with the shapes of their masks if they have any.

    Nuclei are found in the images that have no table. Each scene and animal is a specimen.
    """
    reading = reading or ReadingSettings()
    pairs, alone = pair_files(paths, training=True)
    alone = alone if reading.separate or reading.labels else each_specimen_once(alone, pairs)
    share = len(pairs) / max(len(pairs) + _TABLES_PER_IMAGE * len(alone), 1)
    specimens = []
    listener = portion(on_progress, 0, share)
    for table, specimen in _each(pairs, reading.voxel_size, reading.columns, listener):
        nuclei = specimen.nuclei
        # A project has measured its own masks, which may have been corrected since.
        if (specimen.volume or io.input_kind(table) == "link") and not is_project(table):
            with io.naming_file(specimen.volume or table) as source:
                nuclei = _with_shapes(nuclei, source, reading)
        specimens.append(replace(specimen, nuclei=nuclei, volume=None))
    for done, (volume, title) in enumerate(zip(alone, titles_of(alone), strict=True)):
        fraction = share + (1 - share) * done / len(alone)
        step = Progress(f"Finding the nuclei in image {done + 1} of {len(alone)}", fraction)
        specimens += _segmented(volume, title, reading, partial(_repeat, on_progress, step))
    return [animal for specimen in specimens for animal in _animals(specimen)]


def read_for_scoring(
    paths: Sequence[Path],
    voxel_size: ArrayLike | None = None,
    *,
    columns: str = "",
    on_progress: Listener = ignore,
) -> list[NamedSpecimen]:
    """Read specimens from files and folders, for scoring.

    An image or masks among `paths` goes with its table.
    """
    specimens, pairs = [], pair_files(paths, training=False)[0]
    for table, specimen in _each(pairs, voxel_size, columns, on_progress):
        with io.reading(table):
            if (specimen.nuclei.names == "").all():
                raise InputError("None of its nuclei has a name.")
        specimens.append(specimen)
    return specimens


def _each(
    pairs: dict[Path, Path | None],
    voxel_size: ArrayLike | None,
    columns: str,
    on_progress: Listener,
) -> Iterator[tuple[Path, NamedSpecimen]]:
    for done, (table, title) in enumerate(zip(pairs, titles_of(pairs), strict=True)):
        on_progress(Progress("Reading the specimens", done / len(pairs)))
        with io.reading(table):
            animals = dict(_read_animals(table, voxel_size, columns))
        volume = pairs[table]
        title = title if volume is None else f"{volume.name} with {title}"
        for animal, (nuclei, automatic) in animals.items():
            own = f"{title}, {animal}" if len(animals) > 1 else title
            yield table, NamedSpecimen(own, nuclei, volume, frozenset(automatic) - {""})


def _repeat(listener: Listener, step: Progress, _: Progress) -> None:
    listener(step)


def titles_of(files: Collection[Path]) -> list[str]:
    """Return each file's name, or its whole path if another file has that name."""
    uses = Counter(file.name for file in files)
    return [file.name if uses[file.name] == 1 else str(file) for file in files]


def _with_shapes(table: Nuclei, source: Path, reading: ReadingSettings) -> Nuclei:
    """Return a table's nuclei with the shapes of its masks, or of its image if it lists few."""
    if io.input_kind(source) == "link" or io.is_mask_file(source):
        reading = reading.model_copy(update={"labels": True})
    specimen = pipeline.load(source, reading)
    if specimen.masks is not None:
        measured = detection.measure_masks(specimen.masks, specimen.voxel_size)[1]
        return _named_by_place(measured, table)
    if specimen.nuclei is not None:
        return table
    found = pipeline.segment(specimen).nuclei
    if 2 * len(table) > len(found):
        return table.replace(voxel_size=found.voxel_size)
    return _named_by_place(found, table)


def _segmented(
    volume: Path, title: str, reading: ReadingSettings, on_progress: Listener
) -> Iterator[NamedSpecimen]:
    with io.naming_file(volume):
        scenes = io.stack_scenes(volume, reading.scene)
        for scene in scenes:
            changes = {"scene": scene, "labels": reading.labels or io.is_mask_file(volume)}
            specimen = pipeline.load(volume, reading.model_copy(update=changes))
            own = f"{title}, scene {scene}" if len(scenes) > 1 else title
            try:
                yield NamedSpecimen(own, pipeline.segment(specimen, on_progress=on_progress).nuclei)
            except InputError as cause:  # the specimen is left out, like any that does not fit
                yield NamedSpecimen(f"{own} ({cause})", Nuclei.at(np.empty((0, 3))))


def _animals(specimen: NamedSpecimen) -> list[NamedSpecimen]:
    """Return the bodies that lie apart in a specimen without names, less any debris."""
    if (specimen.nuclei.names != "").any():
        return [specimen]
    found = list(map(specimen.nuclei.take, animals_without_an_atlas(specimen.nuclei.physical)))
    if len(found) == 1:
        return [replace(specimen, nuclei=found[0])]
    return [NamedSpecimen(f"{specimen.title}, animal {n}", own) for n, own in enumerate(found, 1)]


def _read_animals(
    path: Path, voxel_size: ArrayLike | None, columns: str
) -> Iterator[tuple[str, tuple[Nuclei, set[str]]]]:
    """Yield each animal's title, its nuclei, and the names that are as nucleonym gave them."""
    if is_project(path):
        now = review.load_project(path, image=False).now
        nuclei = now.dropping(now.rejected).nuclei
        yield "", (nuclei, set(nuclei.names[~nuclei.pinned]))
        return
    table, _ = io.read_with_batch_columns(path, voxel_size, columns)
    if io.is_nwb_with_nuclei(path):  # the file's stack gives the voxel size and the colours
        table = replace(
            table, nuclei=io.read_specimen(path, voxel_size=voxel_size).nuclei or table.nuclei
        )
    title = next((t for t in table.nuclei.features if t.casefold() in ("animal", "worm")), "")
    values = table.nuclei.features.get(title, np.zeros(len(table.nuclei)))
    animals = np.array([f"{value:g}" if isinstance(value, float) else value for value in values])
    for animal in dict.fromkeys(animals):
        rows = animals == animal
        own = replace(table, nuclei=table.nuclei.take(rows), row_numbers=table.row_numbers[rows])
        yield f"{title} {animal}", _with_automatic(own)


def _with_automatic(table: io.Table) -> tuple[Nuclei, set[str]]:
    table.check_names()
    table.check_places()
    path, nuclei, rows = table.path, table.nuclei, table.sheet.rows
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
    """Return the masks' ellipsoids, each with the name of the one table row that lies on it.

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
    if 0 < np.count_nonzero(table.names != "") >= 2 * np.count_nonzero(names != ""):
        raise InputError("These are not masks of the nuclei in its table: ids and centres differ.")
    return masks.replace(names=names)
