"""Writing a worm for VANO: its link file, table, image and masks."""

from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import naming_file, shape_text
from nucleonym.io.images.reading import read_image, read_masks
from nucleonym.io.tables.reading import Table, read_table
from nucleonym.io.tables.writing import table_of, vaa3d_text
from nucleonym.io.text import write_text
from nucleonym.io.vaa3d import drawing
from nucleonym.io.vaa3d.link import Link, read_link
from nucleonym.io.vaa3d.v3draw import write_v3draw
from nucleonym.nuclei import Nuclei

_MAX_ID = 2**16 - 1
_SUFFIXES = {"GRAYIMG": ".gray.raw", "MASKIMG": ".mask.raw", "ANOFILE": ".ano.txt"}


def write_vano(
    path: PathLike,
    nuclei: Nuclei,
    image: np.ndarray | None = None,
    masks: np.ndarray | None = None,
    source: Table | PathLike | None = None,
) -> None:
    """Write worm.ano and, beside it, worm.ano.ano.txt, worm.ano.gray.raw and worm.ano.mask.raw.

    `image` is (z, y, x) or (channels, z, y, x), and is written in 8 bits. `masks` is (z, y, x) with
    the nuclei's ids. `source` is the table or link file that the nuclei came from. Its other
    columns and its rejected rows and segments are kept, and its image and masks are used unless
    others are given. VANO needs all three files, so masks and an image that are lacking are drawn.
    """
    with naming_file(path) as file:
        if file.suffix.lower() != ".ano":
            raise InputError("The name of a VANO link file must end in .ano.")
        if not 0 < len(nuclei) <= _MAX_ID:
            raise InputError(f"VANO takes from 1 to {_MAX_ID:,} nuclei, not {len(nuclei):,}.")
        files = {key: Path(f"{file}{suffix}") for key, suffix in _SUFFIXES.items()}
        link, original = _opened(source)
        image = _image_to_write(image, link, files["GRAYIMG"])
        linked_masks = read_masks(link.masks) if link.masks and link.masks.exists() else None
        masks = linked_masks if masks is None else masks
        remarks: list[str] = []
        if masks is None:
            nuclei, masks, remarks = _with_drawn_masks(nuclei, image, original)
        masks = _as_vano_masks(masks, image)
        table = table_of(nuclei.replace(centres=nuclei.centres.round()), original, vaa3d=True)
        text = vaa3d_text(table, ".ano.txt")
        if original and linked_masks is not None:
            _restore_rejected(masks, linked_masks, original, table)

        # Every check has passed by now. The link comes last, so that it names only whole files.
        write_v3draw(drawing.draw_image(masks) if image is None else image, files["GRAYIMG"])
        write_v3draw(masks, files["MASKIMG"])
        write_text(text, files["ANOFILE"])
        lines = [f"{key}={part.name}\n" for key, part in files.items()]
        write_text("".join(lines + [f"# {remark}\n" for remark in remarks]), file)


def _image_to_write(image: np.ndarray | None, link: Link, target: Path) -> np.ndarray | None:
    """Return the image in 8 bits, without costing the source's own image any bits or channels."""
    if link.image and link.image.exists():
        replaced = target.exists() and target.samefile(link.image)
        if image is None or replaced:
            channels = read_image(link.image).channels
            if replaced and channels.dtype != np.uint8:
                raise InputError(f"{target.name} would be cut to 8 bits. Choose another name.")
            if image is None or any(np.array_equal(image, channel) for channel in channels):
                image = channels
    return None if image is None else drawing.as_8_bit(image)


def _with_drawn_masks(
    nuclei: Nuclei, image: np.ndarray | None, original: Table | None
) -> tuple[Nuclei, np.ndarray, list[str]]:
    """Return the nuclei as VANO can hold them, drawn masks, and remarks on what was changed."""
    ids, remarks = nuclei.ids.copy(), []
    unfit = (ids < 1) | (ids > _MAX_ID)
    taken = [*ids, *(original.rejected.values() if original else ())]
    ids[unfit] = np.setdiff1d(np.arange(1, len(taken) + 1), taken)[: unfit.sum()]
    for new, old in zip(ids[unfit], nuclei.ids[unfit], strict=True):
        remarks.append(f"Nucleus {new} had the id {old}, which a mask cannot have.")
    nuclei = nuclei.replace(ids=ids)
    if image is not None:
        drawing.check_in_voxels(nuclei, image.shape[-3:])
    elif not (original and original.layout.vaa3d):  # which counts voxels already
        scale, shift = drawing.grid_transform(nuclei)
        nuclei = nuclei.replace(
            centres=nuclei.centres * scale + shift, voxel_size=nuclei.voxel_size / scale
        )
        if scale != 1 or shift.any():
            by = ", ".join(f"{step:.0f}" for step in shift)
            remarks.append(f"Centres were multiplied by {scale:g}, then moved by {by} in z, y, x.")
    nuclei = nuclei.replace(centres=nuclei.centres.round())
    shape = drawing.enclosing_shape(nuclei) if image is None else image.shape[-3:]
    return nuclei, drawing.draw_masks(nuclei, shape), remarks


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
