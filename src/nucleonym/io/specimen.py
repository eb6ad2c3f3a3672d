"""Whatever one input holds: an image, masks, a table, or all three through a VANO link."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import reading, shape_text
from nucleonym.io.images.reading import IMAGE_SUFFIXES, masks_of, read_image, read_masks
from nucleonym.io.stack import Stack, nuclear_channel
from nucleonym.io.tables.reading import TABLE_SUFFIXES, Table, read_table
from nucleonym.io.vaa3d.link import read_link
from nucleonym.nuclei import as_voxel_size
from nucleonym.specimen import MICRONS, Source, Specimen


def read_specimen(
    path: PathLike,
    *,
    labels: bool = False,
    channel: int | None = None,
    voxel_size: ArrayLike | None = None,
    scene: int | None = None,
) -> Specimen:
    """Read an image, a table or a VANO link file.

    `labels` says that an image holds masks. `channel` and `scene` count from 0. `voxel_size`, in
    µm, replaces the file's own. Of a table's names only the pinned ones must be unique.
    """
    size = None if voxel_size is None else as_voxel_size(voxel_size)
    with reading(path) as file:
        suffix = file.suffix.lower()
        if suffix == ".ano":
            return _linked_specimen(file, channel, size)
        if suffix in TABLE_SUFFIXES:
            return _specimen(file, None, None, _checked_table(file, size), None, size)
        if suffix not in IMAGE_SUFFIXES and not file.is_dir():
            known = ", ".join((*IMAGE_SUFFIXES, *TABLE_SUFFIXES, ".ano"))
            raise InputError(
                f"This kind of file cannot be read. Use {known} or a folder of slices."
            )
        stack = read_image(file, scene=scene)
        if not labels:
            return _specimen(file, stack, None, None, channel, size, scene)
        size, unit = _calibrated(stack, size)
        source = Source(file.absolute(), scene, unit=unit)
        return Specimen(masks=masks_of(stack, channel), voxel_size=size, source=source)


def _linked_specimen(file: Path, channel: int | None, size: np.ndarray | None) -> Specimen:
    link = read_link(file)
    missing = tuple(part for part in link.files if not part.exists())
    # Without its table a worm would lose its pins; without its images it can still be named.
    if link.table in missing or missing == link.files:
        raise InputError(f"It names {missing[-1].name}, which is not there.")
    stack = read_image(link.image) if link.image and link.image not in missing else None
    masks = read_masks(link.masks) if link.masks and link.masks not in missing else None
    table = _checked_table(link.table, _calibrated(stack, size)[0]) if link.table else None
    image = stack.volume(channel) if stack else None
    if image is not None and masks is not None and image.shape != masks.shape:
        raise InputError(
            f"Its image is {shape_text(image.shape)} voxels, but its masks are "
            f"{shape_text(masks.shape)}."
        )
    if masks is not None and table is not None:
        if not table.has_ids:
            raise InputError("Its table needs a different, positive id for each nucleus's mask.")
        rejected = np.setdiff1d(list(table.rejected.values()), table.nuclei.ids)
        for plane in masks:
            plane[np.isin(plane, rejected)] = 0
    absent = " and ".join(path.name for path in missing)
    notes = (f"Named from what there is: {absent} could not be found.",) if absent else ()
    return _specimen(file, stack, masks, table, channel, size).replace(notes=notes)


def _specimen(
    file: Path,
    stack: Stack | None,
    masks: np.ndarray | None,
    table: Table | None,
    channel: int | None,
    size: np.ndarray | None,
    scene: int | None = None,
) -> Specimen:
    size, unit = _calibrated(stack, size)
    if stack is not None:
        channel = nuclear_channel(stack.channel_names) if channel is None else channel
        stack.volume(channel)  # refuses a channel that is not there
    return Specimen(
        channels=tuple(stack.channels) if stack else (),
        channel_names=stack.channel_names if stack else (),
        masks=masks,
        nuclei=table.nuclei if table else None,
        row_numbers=table.row_numbers if table else None,
        voxel_size=size,
        source=Source(file.absolute(), scene, channel if stack else None, unit=unit),
    )


def _calibrated(stack: Stack | None, given: np.ndarray | None) -> tuple[np.ndarray | None, str]:
    if given is not None:
        return given, MICRONS
    return (stack.voxel_size, stack.unit) if stack else (None, "")


def _checked_table(file: Path, voxel_size: np.ndarray | None) -> Table:
    table = read_table(file, voxel_size=voxel_size)
    table.check_names(pins_only=True)
    table.check_places()
    return table
