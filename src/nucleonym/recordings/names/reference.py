"""The named nuclei of an animal, from whatever a user has of it."""

import os
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from nucleonym import io, pipeline
from nucleonym.atlas import Atlas
from nucleonym.errors import InputError, PoorFitError
from nucleonym.naming.annotation import Annotation
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore
from nucleonym.review import NAMES_SUFFIX, PROJECT_SUFFIX, Review, open_results
from nucleonym.settings import DetectionSettings, Settings
from nucleonym.specimen import Source, Specimen

DEFAULT_ATLAS = "adult-head"


class NamedAnimal(NamedTuple):
    """The n nuclei of one animal in a reference. Those without a name help to pair the others."""

    nuclei: Nuclei
    confidence: np.ndarray
    """(n,) the probability that each name is right."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Reference:
    """A reference that has been read and named, so that it can serve many recordings."""

    animals: tuple[NamedAnimal, ...]
    """Every animal in the reference. The one that fits a recording best names the tracks."""


ReferenceInput: TypeAlias = (
    io.Files | Specimen | pd.DataFrame | Nuclei | Annotation | Review | Reference
)


def read_reference(
    given: ReferenceInput,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    on_progress: Listener = ignore,
) -> Reference:
    """Return the names that a table or a result has, or else those that `atlas` gives.

    The atlas is by default the built-in head. Of `settings`, only the colours and the naming apply,
    since the rest describe the recording's files.

    Raises:
        InputError: the reference cannot be read, or is a result without names.
        PoorFitError: it has no names, and the atlas does not fit it.
    """
    if isinstance(given, Reference):
        return given
    if isinstance(given, str | os.PathLike) and _is_result(given):
        given = open_results(given, image=False)
    if isinstance(given, Review):
        given = given.annotation
    if isinstance(given, Annotation):
        if not given.nuclei.names.any():
            raise InputError("The reference has no names to give.")
        return Reference((_of_result(given),))
    specimen = _specimen_of(given)
    if specimen.nuclei is not None and specimen.nuclei.names.any():
        frame = given if isinstance(given, pd.DataFrame) else _cells_in_file(specimen.source)
        cells = frame.get("confidence", [])
        return Reference((_of_table(specimen.nuclei, specimen.voxel_size, list(cells)),))
    settings, atlas = settings or Settings(), atlas or Atlas.builtin(DEFAULT_ATLAS)
    own = Settings(
        detection=DetectionSettings(colours=settings.detection.colours), naming=settings.naming
    )
    try:
        results = pipeline.annotate(specimen, atlas, own, on_progress=on_progress)
    except PoorFitError as error:
        raise PoorFitError(f"The reference cannot be named. {error}") from error
    return Reference(tuple(map(_of_result, results)))


def _is_result(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith((PROJECT_SUFFIX, NAMES_SUFFIX))


def _specimen_of(given: io.Files | Specimen | pd.DataFrame | Nuclei) -> Specimen:
    if isinstance(given, Nuclei):
        return Specimen(nuclei=given)
    if not isinstance(given, pd.DataFrame):
        return pipeline.load(given)
    with io.open_series(given if "t" in given else given.assign(t=0)) as series:
        if len(series) > 1:
            raise InputError(f"The reference has {len(series)} time points. Give only one.")
        return series.specimen(0)


def _of_result(result: Annotation) -> NamedAnimal:
    return NamedAnimal(
        result.nuclei, result.confidence, tuple(filter(None, [result.handedness_note]))
    )


def _of_table(nuclei: Nuclei, voxel_size: np.ndarray | None, confidences: list) -> NamedAnimal:
    """Return a table's names, as sure as its column `confidence` says, and otherwise certain."""
    cells = pd.Series(confidences, dtype=str).str.replace(",", ".")
    stated = pd.to_numeric(cells, errors="coerce").reindex(range(len(nuclei))).fillna(1)
    confidence = np.where(nuclei.pinned | ~stated.between(0, 1).all(), 1.0, stated)
    size = nuclei.voxel_size if voxel_size is None else voxel_size
    return NamedAnimal(nuclei.replace(voxel_size=size), confidence)


def _cells_in_file(source: Source) -> pd.DataFrame:
    """Return each nucleus's cells by their titles. Reading drops the confidences of our exports."""
    if source.path is None or source.path.suffix.lower() not in io.TABLE_SUFFIXES:
        return pd.DataFrame()
    table = io.read_table(source.path, columns=source.columns)
    rows, header = table.sheet.rows, table.layout.header
    titles = [] if header is None else [title.strip().lower() for title in rows[header]]
    return pd.DataFrame(dict(zip(titles, rows[row - 1], strict=False)) for row in table.row_numbers)
