"""Whatever one input holds: an image, masks, a table, or several of these in linked files."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.io.axes import NotAStackError
from nucleonym.io.guards import reading, shape_text
from nucleonym.io.images.reading import (
    labels_group,
    left_out_scenes,
    masks_of,
    read_image,
    read_masks,
)
from nucleonym.io.joining import merging
from nucleonym.io.joining.file_set import FileSet
from nucleonym.io.joining.resolving import Files, file_set
from nucleonym.io.nwb.contents import open_contents
from nucleonym.io.nwb.names import NWB_SUFFIX
from nucleonym.io.nwb.nuclei import NucleusTable, lie_in_stack, with_stated_colours
from nucleonym.io.stack import Stack
from nucleonym.io.tables.reading import TABLE_SUFFIXES, Table, read_table, read_with_batch_columns
from nucleonym.io.vaa3d.link import read_link
from nucleonym.nuclei import as_voxel_size
from nucleonym.specimen import MICRONS, Source, Specimen, checked_channel
from nucleonym.stated_columns import StatedColumns


def read_specimen(
    path: Files,
    *,
    labels: bool = False,
    channel: int | None = None,
    voxel_size: ArrayLike | None = None,
    scene: int | None = None,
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
    """
    size = None if voxel_size is None else as_voxel_size(voxel_size)
    files = file_set(path, separate=separate or labels)
    source = Source(files.path, scene, unit="" if size is None else MICRONS, parts=files.parts)
    specimen = Specimen(voxel_size=size, source=source)
    if files.parts:
        return _with_parts(specimen, files, channel)
    with reading(files.path) as file:
        if file.suffix.lower() == ".ano":
            return _with_link(specimen, file, channel)
        if file.suffix.lower() == NWB_SUFFIX:
            return _with_nwb(specimen, file, channel)
        if file.suffix.lower() in TABLE_SUFFIXES:
            return _with_own_table(specimen, file, columns)
        stack = read_image(file, scene=scene)
        if scene is not None and (left_out := left_out_scenes(file, scene)):
            note = f"Scenes that are not one 3D stack are left out: {', '.join(left_out)}."
            specimen = specimen.replace(notes=(note,))
        specimen = _with_calibration(specimen, stack)
        if labels and (group := labels_group(file, scene)):
            masks = read_masks(group)
            merging.check_same_size(stack.channels[0], masks, "Its image", f"labels/{group.name}")
            return _with_image(specimen, stack, channel).replace(masks=masks)
        if labels:
            return specimen.replace(masks=masks_of(stack, channel))
        return _with_image(specimen, stack, channel)


def read_source(source: Source) -> Specimen:
    """Read again exactly the files and the scene that a result was made from."""
    assert source.path is not None
    files = FileSet(source.path, source.parts)
    return read_specimen(files, scene=source.scene, columns=source.columns)


def _with_parts(blank: Specimen, files: FileSet, channel: int | None) -> Specimen:
    images: list[Specimen] = []
    titles, notes = [], []
    for part in (part for part in files.parts if not part.holds_masks):
        try:
            stack = read_image(part.path, scene=blank.source.scene)
        except InputError as error:
            if not (images and isinstance(error.__cause__, NotAStackError)):
                raise
            notes.append(f"{part.path.name} is not one 3D stack, and is left out.")
            continue
        image = _with_image(_with_calibration(blank, stack), stack, None)
        if part.channel_name:
            several = [f"{part.channel_name} {name}" for name in image.channel_names]
            names = several if len(several) > 1 else [part.channel_name]
            image = image.replace(channel_names=tuple(names))
        images.append(image)
        titles.append(part.path.name)
    specimen = merging.merge_channels(images, titles)
    if len(images) > 1:
        notes.insert(0, f"Its channels are {', '.join(titles)}.")
    if len(images) > 1 and files.is_guessed:
        advice = "If they are different animals, give --separate. If not, join them with --join."
        merging.check_same_animal(specimen, titles, advice)
    for part in (part for part in files.parts if part.holds_masks):
        masks = read_masks(part.path, scene=blank.source.scene)
        merging.check_same_size(specimen.channels[0], masks, titles[0], part.path.name)
        if files.is_guessed and not merging.outlines_nuclei(masks):
            notes.append(f"{part.path.name} does not hold masks of nuclei, and was not used.")
        else:
            specimen = specimen.replace(masks=masks)
            notes.append(f"Its masks are those of {part.path.name}.")
    return _with_chosen(specimen.replace(notes=(*specimen.notes, *notes)), channel)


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
    return _with_chosen(specimen.replace(notes=specimen.notes + stack.notes), channel)


def _with_chosen(specimen: Specimen, channel: int | None) -> Specimen:
    if channel is None and len(specimen.channels) > 1:
        return specimen
    return specimen.with_channel(checked_channel(channel or 0, len(specimen.channels)))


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


def _with_nwb(specimen: Specimen, file: Path, channel: int | None) -> Specimen:
    """Return the specimen with an NWB file's stack and its nuclei, or with the one that it has."""
    with open_contents(file) as contents:
        has_nuclei = contents.nuclei is not None
        if contents.has_image or not has_nuclei:
            stack = read_image(file, scene=specimen.source.scene)
            specimen = _with_image(_with_calibration(specimen, stack), stack, channel)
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
