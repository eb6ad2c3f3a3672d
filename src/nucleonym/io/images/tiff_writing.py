"""Writing masks as TIFF."""

from typing import Any

import numpy as np
import tifffile
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.io.guards import shape_text
from nucleonym.nuclei import as_voxel_size
from nucleonym.specimen import MICRONS


def write_labels(
    labels: ArrayLike, path: PathLike, voxel_size: ArrayLike | None = None, unit: str = MICRONS
) -> None:
    """Write (z, y, x) masks as a compressed TIFF, in a type wide enough for their ids.

    Pass `unit=""` if the voxel size gives only proportions.
    """
    masks = np.asarray(labels)
    if masks.ndim != 3 or masks.dtype.kind not in "bui" or not masks.size or masks.min() < 0:
        raise InputError(
            f"Masks must be a 3D array of ids from 0 up, not {shape_text(masks.shape)} "
            f"of {masks.dtype}."
        )
    dtype = np.promote_types(np.min_scalar_type(int(masks.max())), np.uint16)
    metadata: dict[str, Any] = {"axes": "ZYX"}
    resolution = None
    if voxel_size is not None:
        z, y, x = as_voxel_size(voxel_size).tolist()
        # ImageJ's metadata are ASCII.
        metadata |= {"spacing": z, "unit": {MICRONS: "micron", "": "pixel"}.get(unit, unit)}
        resolution = (1 / x, 1 / y)
    with atomic_path(path) as temporary:
        tifffile.imwrite(
            temporary,
            masks.astype(dtype, copy=False),
            imagej=dtype == np.uint16,  # the format has no wider whole numbers
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            resolution=resolution,
            resolutionunit="none",
            metadata=metadata,
        )
