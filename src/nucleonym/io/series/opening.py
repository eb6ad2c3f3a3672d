"""Opening a recording, whatever holds it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.guards import naming_file
from nucleonym.io.image_sets import ImageSet
from nucleonym.io.joining.file_set import FileSet
from nucleonym.io.joining.resolving import file_set
from nucleonym.io.series.time_series import TimeSeries, readable_samples
from nucleonym.io.specimen import blank_specimen, read_specimen, with_table_units
from nucleonym.io.tables.reading import TABLE_SUFFIXES, Table, table_of_columns
from nucleonym.io.tables.times import TimedTable
from nucleonym.io.volume_folders import (
    VolumeFiles,
    chosen_recording,
    is_plain_folder,
    without_masks,
)
from nucleonym.settings import ReadingSettings
from nucleonym.specimen import MICRONS, Source, Specimen


@contextmanager
def open_series(source: Any, reading: ReadingSettings | None = None) -> Iterator[TimeSeries]:
    """Open a recording, whose volumes can then be read one at a time and in any order.

    Args:
        source: a time series of images or masks; its channels and masks in separate files, as for
            `read_specimen`; a folder of volumes; a table or a DataFrame with a time column; an
            array with time first; the `Source` of an earlier result; or a `TimeSeries`.
        reading: how to read it. Its `time` is not used. In a folder with several recordings,
            `scene` chooses one.
    """
    with ExitStack() as resources:
        yield _series_of(source, reading or ReadingSettings(), resources)


def _series_of(given: Any, reading: ReadingSettings, resources: ExitStack) -> TimeSeries:
    if isinstance(given, TimeSeries):
        return given
    if hasattr(given, "columns") and hasattr(given, "dtypes"):
        return _of_frame(given, reading)
    if hasattr(given, "shape"):
        return TimeSeries.of_arrays(
            () if reading.labels else given,
            masks=given if reading.labels else None,
            voxel_size=reading.voxel_size,
            channel=reading.channel,
        )
    if isinstance(given, Source):
        assert given.path is not None
        reading = reading.model_copy(update={"scene": given.scene, "columns": given.columns})
        given = FileSet(given.path, given.parts)
    separate = reading.separate or reading.labels
    is_folder = isinstance(given, str | os.PathLike) and is_plain_folder(Path(given))
    files = file_set(given, separate=separate or is_folder)
    if not files.parts and is_plain_folder(files.path):
        with naming_file(files.path):
            chosen = chosen_recording(files.path, reading.scene, separate=separate)
        if isinstance(chosen, VolumeFiles):
            return _of_volumes(chosen, Source(files.path, reading.scene), reading)
        files = chosen
    blank = blank_specimen(files, reading.scene, reading.voxel_size)
    if files.path.suffix.lower() in TABLE_SUFFIXES:
        return _of_table(*with_table_units(blank, files.path, reading.columns, timed=True))
    images = ImageSet(blank, files, reading.labels, reading.channel, timed=True)
    resources.enter_context(closing(images))
    return TimeSeries(
        images.specimen, np.arange(images.metadata.time_count), images.metadata.interval
    )


def _of_volumes(files: VolumeFiles, source: Source, reading: ReadingSettings) -> TimeSeries:
    options = reading.model_dump(include={"labels", "channel", "voxel_size", "columns"})
    # Whether the files of a time point go together is judged once, for all time points.
    count = len(files.volumes)
    sample = next(readable_samples(lambda n: read_specimen(files.volumes[n], **options), count))

    def read(index: int) -> Specimen:
        volume = replace(files.volumes[index], is_guessed=False)
        volume = without_masks(volume) if sample.masks is None else volume
        specimen = read_specimen(volume, **options)
        if _kind(specimen) != _kind(sample):
            assert sample.source.path is not None
            raise InputError(
                f"{volume.path.name} has {_kind(specimen)} and {sample.source.path.name} has "
                f"{_kind(sample)}, so they cannot be one recording."
            )
        return specimen.replace(notes=sample.notes)

    return TimeSeries(read, np.arange(count), source=source, notes=files.notes)


def _kind(specimen: Specimen) -> str:
    count = len(specimen.channels)
    parts = [f"{count} channel{'s' * (count > 1)}"] * bool(count)
    return " with ".join(parts + ["masks"] * (specimen.masks is not None)) or "centres"


def _of_frame(frame: Any, reading: ReadingSettings) -> TimeSeries:
    cells = frame.astype(object).where(frame.notna(), "")
    columns = {str(title): column.tolist() for title, column in cells.items()}
    table = table_of_columns(columns, reading.voxel_size, reading.columns)
    if reading.voxel_size is None and not table.layout.is_in_microns:
        return _of_table(Specimen(), table)
    return _of_table(
        Specimen(voxel_size=table.nuclei.voxel_size, source=Source(unit=MICRONS)), table
    )


def _of_table(blank: Specimen, table: Table) -> TimeSeries:
    rows = TimedTable(table)

    def read(index: int) -> Specimen:
        part = rows.at(index)
        return blank.replace(nuclei=part.nuclei, row_numbers=part.row_numbers)

    return TimeSeries(read, rows.times, table.interval)
