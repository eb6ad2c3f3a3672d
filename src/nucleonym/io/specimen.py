"""Whatever one input holds: an image, masks, a table, or several of these in linked files."""

from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.io.guards import naming_file, reading, shape_text
from nucleonym.io.image_sets import ImageSet, with_stack
from nucleonym.io.images.reading import read_image, read_masks
from nucleonym.io.joining.file_set import FileSet
from nucleonym.io.joining.resolving import Files, file_set
from nucleonym.io.nwb.contents import open_contents
from nucleonym.io.nwb.names import NWB_SUFFIX
from nucleonym.io.nwb.nuclei import NucleusTable, lie_in_stack, with_stated_colours
from nucleonym.io.tables import acetree
from nucleonym.io.tables.reading import TABLE_SUFFIXES, Table, read_table, read_with_batch_columns
from nucleonym.io.tables.times import TimedTable
from nucleonym.io.time_points import index_of_time
from nucleonym.io.vaa3d.link import read_link
from nucleonym.io.volume_folders import VolumeFiles, chosen_recording, is_plain_folder
from nucleonym.nuclei import as_voxel_size
from nucleonym.specimen import MICRONS, Source, Specimen
from nucleonym.stated_columns import StatedColumns


def read_specimen(
    path: Files,
    *,
    labels: bool = False,
    channel: int | None = None,
    voxel_size: ArrayLike | None = None,
    scene: int | None = None,
    time: float | None = None,
    columns: StatedColumns = "",
    separate: bool = False,
) -> Specimen:
    """Read an image, a table, a VANO link file, or channels and masks in separate files.

    An image brings the files beside it that are named as its other channels, unless `separate`.
    Files with other names are given by channel, as {"DAPI": one, "GFP": other, "masks": third}.

    `labels` says that an image holds masks, or that an OME-Zarr's are to be used.
    `channel` and `scene` count from 0. `voxel_size`, in
    µm, replaces the file's own. Of a table's names only the pinned ones must be unique.
    `columns` says which of its columns hold what, as for `read_nuclei`.
    `time` takes one time point of a recording: a table's own value, or else counted from 0.
    """
    files = file_set(path, separate=separate or labels)
    if time is not None and not files.parts and is_plain_folder(files.path):
        with naming_file(files.path):
            chosen = chosen_recording(files.path, scene, separate=separate or labels)
            if isinstance(chosen, VolumeFiles):  # That volume's files are its source.
                chosen = chosen.volumes[index_of_time(np.arange(len(chosen.volumes)), time)]
                scene = time = None
        files = chosen
    specimen = blank_specimen(files, scene, voxel_size)
    suffix, timed = "" if files.parts else files.path.suffix.lower(), time is not None
    with nullcontext() if files.parts else reading(files.path):
        if suffix == ".ano":
            return _with_link(specimen, files.path, channel)
        if suffix == NWB_SUFFIX and not timed:
            return _with_nwb(specimen, files.path, channel)
        if suffix in TABLE_SUFFIXES:
            specimen, table = with_table_units(specimen, files.path, columns, timed=timed)
            if time is not None:
                rows = TimedTable(table)
                table = rows.at(index := index_of_time(rows.times, time))
                specimen = at_time(specimen, rows.times[index])
            return _with_table(specimen, table)
        with closing(ImageSet(specimen, files, labels, channel, timed=timed)) as images:
            if time is None:
                return images.specimen(0)
            with naming_file(files.path):
                index = index_of_time(np.arange(images.metadata.time_count), time)
            return at_time(images.specimen(index), index)


def read_source(source: Source) -> Specimen:
    """Read again exactly the files, the scene and the time point that a result was made from."""
    assert source.path is not None
    files = FileSet(source.path, source.parts)
    return read_specimen(files, scene=source.scene, time=source.time, columns=source.columns)


def blank_specimen(files: FileSet, scene: int | None, voxel_size: ArrayLike | None) -> Specimen:
    """Return a specimen that holds nothing yet but its source and the user's voxel size in µm."""
    size = None if voxel_size is None else as_voxel_size(voxel_size)
    source = Source(files.path, scene, unit="" if size is None else MICRONS, parts=files.parts)
    return Specimen(voxel_size=size, source=source)


def at_time(specimen: Specimen, time: float) -> Specimen:
    """Return the specimen with a source that says which time point of a recording it is."""
    return specimen.replace(source=specimen.source.replace(time=float(time), fingerprint=""))


def with_table_units(
    specimen: Specimen, file: Path, columns: StatedColumns, *, timed: bool
) -> tuple[Specimen, Table]:
    """Read a table that comes without an image, and return the specimen with its voxel size."""
    if specimen.voxel_size is None:
        specimen = specimen.replace(voxel_size=acetree.voxel_proportions(file))
    table, used = read_with_batch_columns(file, specimen.voxel_size, columns, timed=timed)
    specimen = specimen.replace(source=specimen.source.replace(columns=used))
    if specimen.voxel_size is None and table.layout.is_in_microns:
        source = specimen.source.replace(unit=MICRONS)
        specimen = specimen.replace(voxel_size=table.nuclei.voxel_size, source=source)
    if columns and not used:
        note = "It has none of the columns that were given, and was read by its own titles."
        specimen = specimen.replace(notes=(note,))
    return specimen, table


def _with_table(specimen: Specimen, table: Table) -> Specimen:
    table.check_names(pins_only=True)
    table.check_places()
    return specimen.replace(nuclei=table.nuclei, row_numbers=table.row_numbers)


def _with_nwb(specimen: Specimen, file: Path, channel: int | None) -> Specimen:
    """Return the specimen with an NWB file's stack and its nuclei, or with the one that it has."""
    with open_contents(file) as contents:
        has_nuclei = contents.nuclei is not None
        if contents.has_image or not has_nuclei:
            stack = read_image(file, scene=specimen.source.scene)
            specimen = with_stack(specimen, stack, channel)
        elif specimen.voxel_size is None:
            size, unit = contents.calibration
            specimen = specimen.replace(voxel_size=size, source=specimen.source.replace(unit=unit))
        if not has_nuclei:
            return specimen
        table, listed = read_table(file, voxel_size=specimen.voxel_size), NucleusTable(contents)
        shape = specimen.channels[0].shape if specimen.channels else None
        if shape and not lie_in_stack(table.nuclei, shape):
            note = "The nuclei that the file lists do not lie in its stack, and were not used."
            return specimen.replace(notes=(*specimen.notes, note))
        if listed.has_masks:
            return _with_table(specimen.replace(masks=listed.masks(shape)), table)
    return with_stated_colours(_with_table(specimen, table))


def _with_link(specimen: Specimen, file: Path, channel: int | None) -> Specimen:
    link = read_link(file)
    missing = tuple(part for part in link.files if not part.exists())
    # Without its table a worm would lose its pins; without its images it can still be named.
    if link.table in missing or missing == link.files:
        raise InputError(f"It names {missing[-1].name}, which is not there.")
    notes = []
    if absent := " and ".join(path.name for path in missing):
        notes.append(f"Named from what there is: {absent} could not be found.")
    if unused := " and ".join(path.name for path in link.other_tables):
        notes.append(f"The link also names {unused}, which is not used.")
    specimen = specimen.replace(notes=tuple(notes))
    if link.image and link.image not in missing:
        stack = read_image(link.image)
        specimen = with_stack(specimen, stack, channel)
    table = read_table(link.table, voxel_size=specimen.voxel_size) if link.table else None
    if link.masks and link.masks not in missing:
        specimen = specimen.replace(masks=_linked_masks(link.masks, specimen.image, table))
    return _with_table(specimen, table) if table else specimen


def _linked_masks(file: Path, image: np.ndarray | None, table: Table | None) -> np.ndarray:
    """Return the masks of a link file, without the segments that its table rejects."""
    masks = read_masks(file)
    if image is not None and image.shape != masks.shape:
        raise InputError(
            f"Its image is {shape_text(image.shape)} voxels, but its masks are "
            f"{shape_text(masks.shape)}."
        )
    if table is not None:
        if not table.has_ids or 0 in table.nuclei.ids:
            raise InputError("Its table needs a different, positive id for each nucleus's mask.")
        rejected = np.setdiff1d(list(table.rejected.values()), table.nuclei.ids)
        for plane in masks:
            plane[np.isin(plane, rejected)] = 0
    return masks
