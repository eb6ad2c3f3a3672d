"""Whatever one input holds: an image, masks, a table, or all three through a VANO link."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import reading, shape_text
from nucleonym.io.images import IMAGE_SUFFIXES, masks_of, read_image, read_masks
from nucleonym.io.link import read_link
from nucleonym.io.stack import MICRONS, Stack
from nucleonym.io.table import TABLE_SUFFIXES, Table, read_table
from nucleonym.nuclei import Nuclei, as_voxel_size


@dataclass(frozen=True, eq=False)
class Specimen:
    """One specimen's data. What the input lacks is None."""

    stack: Stack | None = None
    """The image with all its channels."""
    image: np.ndarray | None = None
    """(z, y, x) its nuclear channel."""
    masks: np.ndarray | None = None
    """(z, y, x) ids, which are those of `nuclei`; rejected segments are erased."""
    table: Table | None = None
    voxel_size: np.ndarray | None = None
    unit: str = ""
    """ "µm", or "" if the voxel size is unknown or gives only proportions."""
    missing: tuple[Path, ...] = ()
    """The image or masks that a link file names, but that are not there."""

    @property
    def nuclei(self) -> Nuclei | None:
        return None if self.table is None else self.table.nuclei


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
            size, unit = _calibrated(None, size)
            return Specimen(table=_checked_table(file, size), voxel_size=size, unit=unit)
        if suffix not in IMAGE_SUFFIXES and not file.is_dir():
            known = ", ".join((*IMAGE_SUFFIXES, *TABLE_SUFFIXES, ".ano"))
            raise InputError(
                f"This kind of file cannot be read. Use {known} or a folder of slices."
            )
        stack = read_image(file, scene=scene)
        size, unit = _calibrated(stack, size)
        if labels:
            return Specimen(masks=masks_of(stack, channel), voxel_size=size, unit=unit)
        return Specimen(stack, stack.volume(channel), voxel_size=size, unit=unit)


def _linked_specimen(file: Path, channel: int | None, size: np.ndarray | None) -> Specimen:
    link = read_link(file)
    missing = tuple(part for part in link.files if not part.exists())
    # Without its table a worm would lose its pins; without its images it can still be named.
    if link.table in missing or missing == link.files:
        raise InputError(f"It names {missing[-1].name}, which is not there.")
    stack = read_image(link.image) if link.image and link.image not in missing else None
    masks = read_masks(link.masks) if link.masks and link.masks not in missing else None
    size, unit = _calibrated(stack, size)
    table = _checked_table(link.table, size) if link.table else None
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
    return Specimen(stack, image, masks, table, size, unit, missing)


def _calibrated(stack: Stack | None, given: np.ndarray | None) -> tuple[np.ndarray | None, str]:
    if given is not None:
        return given, MICRONS
    return (stack.voxel_size, stack.unit) if stack else (None, "")


def _checked_table(file: Path, voxel_size: np.ndarray | None) -> Table:
    table = read_table(file, voxel_size=voxel_size)
    table.check_names(pins_only=True)
    table.check_places()
    return table
