"""Telling masks from grey levels, which their files do not, and checking them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError

_PLANES = 8
_SAMPLED_VOXELS, _MOST_COMPARED = 50_000, 4_000_000
# This share of the runs of one value along a row may be one pixel long.
_SINGLE_PIXELS = 0.4
# This share of the foreground must lie in the largest patch of its value in its slice.
_CONNECTED = 0.5


def holds_masks(volume: np.ndarray) -> bool:
    """Return whether a stack, slices first, holds masks: flat patches of whole numbers, on 0.

    They may be of any type, binary, or numbered afresh in each slice. An enlarged or posterised
    image is flat too, but each of its values recurs in many places. Few slices are read.
    """
    planes = list(_sample_planes(volume))
    if not planes:
        return False
    sample = np.stack(planes)
    if sample.dtype.kind not in "buif" or sample.min() < 0:
        return False
    if sample.dtype.kind == "f" and (sample != np.rint(sample)).any():
        return False
    rows = sample[:, :: 1 + sample.size // _MOST_COMPARED]
    middle = np.median(rows[:, ::4, ::4].astype(float))
    if middle != 0 and np.mean(rows == middle) > 0.5:  # a flat background, but not of 0
        return False
    before, here, after = rows[..., :-2], rows[..., 1:-1], rows[..., 2:]
    entered = (here != before) & (here != 0)
    if np.count_nonzero(entered & (here != after)) > _SINGLE_PIXELS * np.count_nonzero(entered):
        return False
    if is_binary(sample):
        return True
    connected = sum(map(_area_of_largest_patches, sample))
    return bool(connected >= _CONNECTED * np.count_nonzero(sample))


def on_zero(volume: np.ndarray) -> np.ndarray:
    """Return the stack with 0 in place of a value that fills most of it, such as 1 or -1."""
    step = max(1, round(np.cbrt(volume.size / _SAMPLED_VOXELS)))
    values, counts = np.unique(volume[::step, ::step, ::step], return_counts=True)
    ground = values[counts.argmax()]
    if counts.max() <= counts.sum() / 2 or ground == 0 or np.isnan(ground):
        return volume
    return volume != ground if len(values) == 2 else np.where(volume == ground, 0, volume)


def is_binary(masks: np.ndarray) -> bool:
    """Return whether every voxel of a stack is either 0 or one other value."""
    largest = masks.max()
    return all(((plane == 0) | (plane == largest)).all() for plane in masks)


def as_masks(masks: ArrayLike) -> np.ndarray:
    """Return masks of any shape as integers, or raise `InputError`.

    NaN, which marks no image, becomes 0.
    """
    values = np.asarray(masks)
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    if values.dtype.kind not in "uif":
        raise InputError(f"Masks must hold whole numbers, not {values.dtype}.")
    if values.dtype.kind == "f" and np.isnan(values.min(initial=0)):
        values = np.where(np.isnan(values), 0, values)
    least, most = values.min(initial=0).item(), values.max(initial=0).item()
    if least < 0 or most == np.inf:
        raise _not_an_id(least if least < 0 else most)
    if most >= 2**63:
        raise InputError(f"Mask ids must be below 2^63, but one is {most}.")
    if values.dtype.kind != "f":
        return values
    ids = values.astype(np.min_scalar_type(int(most)))
    if (fractional := ids != values).any():
        raise _not_an_id(values.flat[fractional.argmax()])
    return ids


def _not_an_id(value: float) -> InputError:
    return InputError(f"Masks must hold whole numbers from 0 up, and these hold {value:g}.")


def _sample_planes(volume: np.ndarray) -> Iterator[np.ndarray]:
    """Yield from each of a few slabs the slice nearest its middle that is not empty."""
    for slab in np.array_split(np.arange(len(volume)), min(_PLANES, len(volume))):
        for z in sorted(slab.tolist(), key=lambda z: abs(z - slab.mean())):
            plane = np.nan_to_num(np.asarray(volume[z]), copy=volume.dtype.kind == "f")
            if plane.any():
                yield plane
                break


def _area_of_largest_patches(plane: np.ndarray) -> int:
    from skimage.measure import label

    inside = plane != 0
    numbered = np.zeros(plane.shape, np.int64)
    numbered[inside] = np.unique(plane[inside], return_inverse=True)[1] + 1
    patches = label(numbered)[inside]
    largest = np.zeros(numbered.max() + 1, int)
    np.maximum.at(largest, numbered[inside], np.bincount(patches)[patches])
    return int(largest.sum())
