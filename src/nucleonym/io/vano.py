"""Writing a worm for VANO: its link file, table, image and masks."""

import os
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import naming_file, shape_text
from nucleonym.io.images.reading import read_masks
from nucleonym.io.tables.reading import Table, read_table
from nucleonym.io.tables.writing import table_of, vaa3d_text
from nucleonym.io.text import write_text
from nucleonym.io.vaa3d.link import Link, read_link
from nucleonym.io.vaa3d.v3draw import as_vaa3d_type, write_v3draw
from nucleonym.nuclei import Nuclei

_MAX_ID = 2**16 - 1


def write_vano(
    path: PathLike,
    nuclei: Nuclei,
    image: np.ndarray | None = None,
    masks: np.ndarray | None = None,
    source: Table | PathLike | None = None,
) -> None:
    """Write worm.ano and, beside it, worm.ano.ano.txt, worm.ano.gray.raw and worm.ano.mask.raw.

    `image` is (z, y, x) or (channels, z, y, x), and `masks` is (z, y, x) with the nuclei's ids.
    `source` is the table or link file that the nuclei came from. Its other columns and its
    rejected rows and segments are kept, and its image and masks are linked unless others are given.
    """
    with naming_file(path) as file:
        if file.suffix.lower() != ".ano":
            raise InputError("The name of a VANO link file must end in .ano.")
        link, original = _opened(source)
        if image is not None or masks is not None:  # VANO's centres are whole voxels
            nuclei = nuclei.replace(centres=nuclei.centres.round())
        table = table_of(nuclei, original, vaa3d=True)
        text = vaa3d_text(table, ".ano.txt")
        if image is not None:
            image = as_vaa3d_type(image)
        if masks is not None:
            masks = _as_vano_masks(masks, image)
            if original and link.masks and link.masks.exists():
                _restore_rejected(masks, read_masks(link.masks), original, table)

        # All that can be refused has been. The link comes last, so that it names only whole files.
        files = {"GRAYIMG": link.image, "MASKIMG": link.masks}
        for key, voxels, suffix in (("GRAYIMG", image, "gray"), ("MASKIMG", masks, "mask")):
            if voxels is not None:
                files[key] = raw = Path(f"{file}.{suffix}.raw")
                write_v3draw(voxels, raw)
        files["ANOFILE"] = listing = Path(f"{file}.ano.txt")
        write_text(text, listing)
        lines = [f"{key}={_seen_from(file.parent, part)}\n" for key, part in files.items() if part]
        write_text("".join(lines), file)


def _opened(source: Table | PathLike | None) -> tuple[Link, Table | None]:
    if source is None or isinstance(source, Table):
        return Link(), source
    link = read_link(source) if Path(source).suffix.lower() == ".ano" else Link(table=Path(source))
    return link, read_table(link.table) if link.table else None


def _as_vano_masks(masks: np.ndarray, image: np.ndarray | None) -> np.ndarray:
    if masks.ndim != 3 or (image is not None and image.shape[-3:] != masks.shape):
        raise InputError(f"Masks of {shape_text(masks.shape)} voxels do not fit the image.")
    if masks.dtype.kind not in "ui" or masks.min() < 0 or masks.max() > _MAX_ID:
        raise InputError(f"VANO masks can hold only whole ids from 0 to {_MAX_ID:,}.")
    return masks.astype(np.uint16)


def _restore_rejected(masks: np.ndarray, old: np.ndarray, before: Table, after: Table) -> None:
    """Paint the segments of rejected rows back in, where no nucleus has taken their place."""
    if old.shape != masks.shape:
        return
    new_ids = np.zeros(_MAX_ID + 2, np.uint16)  # the last entry is for ids that are too large
    for row, id_ in after.rejected.items():
        old_id = before.rejected.get(row, id_)
        if min(old_id, id_) > 0 and max(old_id, id_) <= _MAX_ID and id_ not in after.nuclei.ids:
            new_ids[old_id] = id_
    for plane, old_plane in zip(masks, old, strict=True):
        np.copyto(plane, new_ids.take(old_plane.astype(np.intp), mode="clip"), where=plane == 0)


def _seen_from(folder: Path, file: Path) -> str:
    try:
        return Path(os.path.relpath(file, folder)).as_posix()
    except ValueError:  # on another drive
        return file.absolute().as_posix()
