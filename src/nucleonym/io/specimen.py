"""Whatever one input holds: an image, masks, a table, or all three through a VANO link."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import reading, shape_text
from nucleonym.io.images.reading import left_out_scenes, masks_of, read_image, read_masks
from nucleonym.io.stack import Stack
from nucleonym.io.tables.reading import TABLE_SUFFIXES, Table, read_table, read_with_batch_columns
from nucleonym.io.vaa3d.link import read_link
from nucleonym.nuclei import as_voxel_size
from nucleonym.specimen import MICRONS, Source, Specimen, checked_channel
from nucleonym.stated_columns import StatedColumns


def read_specimen(
    path: PathLike,
    *,
    labels: bool = False,
    channel: int | None = None,
    voxel_size: ArrayLike | None = None,
    scene: int | None = None,
    columns: StatedColumns = "",
) -> Specimen:
    """Read an image, a table or a VANO link file.

    `labels` says that an image holds masks. `channel` and `scene` count from 0. `voxel_size`, in
    µm, replaces the file's own. Of a table's names only the pinned ones must be unique.
    `columns` says which of its columns hold what, as for `read_nuclei`.
    """
    size = None if voxel_size is None else as_voxel_size(voxel_size)
    with reading(path) as file:
        source = Source(file.absolute(), scene, unit="" if size is None else MICRONS)
        specimen = Specimen(voxel_size=size, source=source)
        if file.suffix.lower() == ".ano":
            return _with_link(specimen, file, channel)
        if file.suffix.lower() in TABLE_SUFFIXES:
            return _with_own_table(specimen, file, columns)
        stack = read_image(file, scene=scene)
        if scene is not None and (left_out := left_out_scenes(file, scene)):
            note = f"Scenes that are not one 3D stack are left out: {', '.join(left_out)}."
            specimen = specimen.replace(notes=(note,))
        specimen = _with_calibration(specimen, stack)
        if labels:
            return specimen.replace(masks=masks_of(stack, channel))
        return _with_image(specimen, stack, channel)


def _with_calibration(specimen: Specimen, stack: Stack) -> Specimen:
    specimen = specimen.replace(source=specimen.source.replace(z_reversed=stack.z_reversed))
    if specimen.voxel_size is not None:
        return specimen
    notes = specimen.notes
    if stack.voxel_size is None and stack.pixel_size is not None:
        notes += (
            f"The file gives pixels of {stack.pixel_size:g} µm but no z step, so its voxel size "
            "is unknown. Give it to have sizes in µm.",
        )
    source = specimen.source.replace(unit=stack.unit)
    return specimen.replace(voxel_size=stack.voxel_size, source=source, notes=notes)


def _with_image(specimen: Specimen, stack: Stack, channel: int | None) -> Specimen:
    specimen = specimen.replace(channels=tuple(stack.channels), channel_names=stack.channel_names)
    if channel is None and len(stack.channels) > 1:
        return specimen
    return specimen.with_channel(checked_channel(channel or 0, len(stack.channels)))


def _with_own_table(specimen: Specimen, file: Path, columns: StatedColumns) -> Specimen:
    """Return the specimen with the nuclei of a table that comes without an image."""
    table, used = read_with_batch_columns(file, specimen.voxel_size, columns)
    specimen = specimen.replace(source=specimen.source.replace(columns=used))
    if specimen.voxel_size is None and table.layout.is_in_microns:
        source = specimen.source.replace(unit=MICRONS)
        specimen = specimen.replace(voxel_size=table.nuclei.voxel_size, source=source)
    if columns and not used:
        note = "It has none of the columns that were given, and was read by its own titles."
        specimen = specimen.replace(notes=(note,))
    return _with_table(specimen, table)


def _with_table(specimen: Specimen, table: Table) -> Specimen:
    table.check_names(pins_only=True)
    table.check_places()
    return specimen.replace(nuclei=table.nuclei, row_numbers=table.row_numbers)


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
        specimen = _with_image(_with_calibration(specimen, stack), stack, channel)
    table = read_table(link.table, voxel_size=specimen.voxel_size) if link.table else None
    if link.masks and link.masks not in missing:
        specimen = specimen.replace(masks=_linked_masks(link.masks, specimen.image, table))
    return _with_table(specimen, table) if table else specimen


def _linked_masks(file: Path, image: np.ndarray | None, table: Table | None) -> np.ndarray:
    """The masks, without the segments that the table rejects."""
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
