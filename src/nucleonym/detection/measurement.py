"""Centres and ellipsoids of given masks."""

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.detection.mask_checks import as_masks
from nucleonym.errors import InputError
from nucleonym.masks import RunLengths, encode_runs
from nucleonym.nuclei import Nuclei, as_voxel_size

MAX_VOXELS = 2**32
_MAX_MASKS = 200_000


def as_volume(array: ArrayLike, what: str) -> np.ndarray:
    """Return a 3D array of real numbers, or raise an `InputError` whose subject is `what`."""
    shape = np.shape(array)
    if len(shape) != 3 or min(shape) < 2:
        raise InputError(
            f"{what} must be one 3D stack (z, y, x) of several slices, with one channel and one "
            f"time point, but the shape is {shape}."
        )
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(f"{what} may have {MAX_VOXELS:,} voxels; crop or bin the shape {shape}.")
    volume = np.asarray(array)
    if volume.dtype.kind not in "buif":
        raise InputError(f"{what} must hold real numbers, not {volume.dtype}.")
    return volume


def measure_masks(
    masks: ArrayLike, voxel_size: ArrayLike | None = None
) -> tuple[np.ndarray, Nuclei]:
    """Return the masks as integers, and each id's centroid and the ellipsoid of equal moments."""
    labels = as_masks(as_volume(masks, "The masks"))
    return labels, measure_runs(encode_runs(labels), labels.shape, voxel_size)


def measure_runs(
    runs: RunLengths, shape: tuple[int, ...], voxel_size: ArrayLike | None = None
) -> Nuclei:
    """Return each mask's centroid and equal-moment ellipsoid, from runs in a stack of `shape`."""
    size = as_voxel_size(voxel_size)
    ids, bounds, starts, lengths = runs
    if not len(ids):
        raise InputError("The masks are empty: every voxel is 0.")
    if len(ids) > _MAX_MASKS:
        raise InputError(f"The masks hold {len(ids):,} ids, too many to be nuclei.")
    rows = np.repeat(np.arange(len(ids)), np.diff(bounds))
    middles = np.array(np.unravel_index(starts, shape), float)
    middles[2] += (lengths - 1) / 2
    volumes = runs.volumes

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, lengths * values) / volumes

    centres = np.stack([mean(column) for column in middles])
    offsets = middles - centres[:, rows]
    moments = np.array([[mean(a * b) for a in offsets] for b in offsets]).T
    # A run is a solid box, whose own variance is its side squared over 12.
    moments[:, [0, 1], [0, 1]] += 1 / 12
    moments[:, 2, 2] += mean(lengths**2) / 12
    variances, directions = np.linalg.eigh(moments * np.outer(size, size))
    return Nuclei.at(
        centres.T,
        ids=ids,
        radii=np.sqrt(5 * variances[:, ::-1]),
        axes=directions.swapaxes(1, 2)[:, ::-1],
        voxel_size=size,
    )
