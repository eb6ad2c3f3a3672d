"""Writing masks and images as calibrated TIFF."""

from collections.abc import Iterator, Sequence
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.io.guards import shape_text
from nucleonym.masks import Masks
from nucleonym.nuclei import as_voxel_size
from nucleonym.specimen import MICRONS

_STRIP_VOXELS = 2**16
_IMAGEJ_TYPES = (np.uint8, np.uint16, np.float32)


def write_labels(
    labels: ArrayLike | Masks,
    path: PathLike,
    voxel_size: ArrayLike | None = None,
    unit: str = MICRONS,
) -> None:
    """Write (z, y, x) masks as a compressed TIFF, in a type wide enough for their ids.

    Pass `unit=""` if the voxel size gives only proportions.
    """
    masks = labels if isinstance(labels, Masks) else _encoded(np.asarray(labels))
    dtype = np.promote_types(np.min_scalar_type(max(masks.runs, default=0)), np.uint16)
    rows = int(np.clip(_STRIP_VOXELS // masks.shape[2], 1, masks.shape[1]))
    with atomic_path(path) as temporary:
        tifffile.imwrite(
            temporary,
            _strips(masks, dtype, rows),
            shape=masks.shape,
            dtype=dtype,
            imagej=dtype == np.uint16,  # the format has no wider whole numbers
            rowsperstrip=rows,
            compression="zlib",
            **_calibration(voxel_size, unit, axes="ZYX"),
        )


def write_image(
    channels: Sequence[np.ndarray],
    path: PathLike,
    voxel_size: ArrayLike | None = None,
    unit: str = MICRONS,
    names: Sequence[str] = (),
) -> None:
    """Write (z, y, x) channels as an ImageJ hyperstack; in float32, if it lacks their type."""
    stack = np.stack(channels, axis=1)
    named = {"Labels": list(names) * len(stack)} if any(names) else {}
    with atomic_path(path) as temporary:
        tifffile.imwrite(
            temporary,
            stack if stack.dtype in _IMAGEJ_TYPES else stack.astype(np.float32),
            imagej=True,
            **_calibration(voxel_size, unit, axes="ZCYX", mode="composite", **named),
        )


def _encoded(labels: np.ndarray) -> Masks:
    if labels.ndim != 3 or labels.dtype.kind not in "bui" or not labels.size or labels.min() < 0:
        raise InputError(
            f"Masks must be a 3D array of ids from 0 up, not {shape_text(labels.shape)} "
            f"of {labels.dtype}."
        )
    return Masks.from_array(labels)


def _strips(masks: Masks, dtype: np.dtype, rows: int) -> Iterator[bytes]:
    """Yield compressed TIFF strips of `rows` rows.

    Blank strips outside the masks' box are compressed only once.
    """
    depth, height, width = masks.shape
    zs, ys, xs = masks.box
    ys = slice(ys.start - ys.start % rows, min(ys.stop + -ys.stop % rows, height))
    occupied, strip = masks.cropped((zs, ys, xs)).to_array(), np.zeros((rows, width), dtype)

    def compressed(values: np.ndarray) -> bytes:
        return bytes(imagecodecs.zlibng_encode(values.tobytes(), level=2))

    blank = {count: compressed(strip[:count]) for count in (rows, height % rows or rows)}
    for z in range(depth):
        for top in range(0, height, rows):
            count = min(rows, height - top)
            if zs.start <= z < zs.stop and ys.start <= top < ys.stop:
                strip[:count, xs] = occupied[z - zs.start, top - ys.start :][:count]
                yield compressed(strip[:count])
            else:
                yield blank[count]


def _calibration(voxel_size: ArrayLike | None, unit: str, **metadata: Any) -> dict[str, Any]:
    """Return the options of `tifffile.imwrite` that store the voxel size and other metadata."""
    resolution = None
    if voxel_size is not None:
        z, y, x = as_voxel_size(voxel_size).tolist()
        # ImageJ's metadata are ASCII.
        metadata |= {"spacing": z, "unit": {MICRONS: "micron", "": "pixel"}.get(unit, unit)}
        resolution = (1 / x, 1 / y)
    options = {"photometric": "minisblack", "resolutionunit": "none"}
    return options | {"resolution": resolution, "metadata": metadata}
