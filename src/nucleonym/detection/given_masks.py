"""Masks from another segmenter: which of them are nuclei, and what is wrong with them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from nucleonym.detection.caps import find_caps
from nucleonym.detection.mask_checks import as_masks, is_binary, on_zero
from nucleonym.detection.measurement import as_volume, measure_runs
from nucleonym.detection.size import (
    check_voxel_size,
    implied_voxel_size,
    rounded_radii,
    voxel_size_notes,
)
from nucleonym.errors import InputError, listed
from nucleonym.masks import RunLengths, encode_runs
from nucleonym.nuclei import Nuclei, as_voxel_size

# Shares of a typical nucleus's volume: below the first a mask is a speck, and above the second a
# patch of a binary mask holds several nuclei.
_SPECK, _CLUMP = 0.03, 5
# The share of binary masks that may lie in clumps.
_CLUMPED = 0.05
# A mask is searched for separate pieces if its ellipsoid has this multiple of its own volume.
_SPREAD_OUT = 1.3
# Pieces of one id whose centres are more typical radii apart than this are separate objects.
_APART = 2
_SAMPLED_SLICES = 16
# This many masks may be far too large, as bodies or beads are.
_HUGE = 20


class MaskedNuclei(NamedTuple):
    """Masks with one id for each object."""

    labels: np.ndarray
    nuclei: Nuclei
    specks: np.ndarray
    """(n,) whether each mask is too small to be a nucleus, or is only a cap of one."""
    notes: tuple[str, ...]


def nuclei_in_masks(masks: ArrayLike, voxel_size: ArrayLike | None = None) -> MaskedNuclei:
    """Measure masks for naming. Ids are kept, except where one id marks separate objects.

    An unknown voxel size is estimated. Masks that cannot give one nucleus per id, and a voxel size
    that they contradict, are refused with that cause.
    """
    labels, notes = as_masks(on_zero(as_volume(masks, "The masks"))), []
    if binary := is_binary(labels):
        labels = ndimage.label(labels)[0]
        notes.append("The masks have only one value, so each connected patch got its own id.")
    _check_consistent_across_slices(labels)
    runs = encode_runs(labels)
    nuclei = measure_runs(runs, labels.shape)
    if binary:
        _check_unclumped(runs.volumes)
    elif (separated := _separated(labels, runs, nuclei)) is not None:
        labels, shared = separated
        runs = encode_runs(labels)
        nuclei = measure_runs(runs, labels.shape)
        notes.append(
            f"Some ids ({listed(shared, 5)}) each marked separate objects. The largest kept its "
            "id, and the others got new ones."
        )
    specks = runs.volumes < _SPECK * _typical(runs.volumes)
    if specks.any():
        notes.append(f"Masks too small to be nuclei were left unnamed: {specks.sum():,}.")
    if (caps := find_caps(labels, runs) & ~specks).any():
        notes.append(
            "Masks that are only the top or the bottom of another were left unnamed: "
            f"{listed(runs.ids[caps].tolist(), 5)}. Merge them to measure whole nuclei."
        )
        specks |= caps
    extents = np.linalg.norm(nuclei.radii[:, :, None] * nuclei.axes, axis=1)
    radii = rounded_radii(np.median(extents[~specks], axis=0), as_voxel_size(voxel_size))
    size = implied_voxel_size(radii) if voxel_size is None else as_voxel_size(voxel_size)
    check_voxel_size(radii, size, of_masks=True)
    notes += voxel_size_notes(radii, voxel_size)
    return MaskedNuclei(labels, measure_runs(runs, labels.shape, size), specks, tuple(notes))


def _typical(volumes: np.ndarray) -> float:
    """Return a median volume that neither many specks nor a few huge masks can move."""
    ordered = np.sort(volumes)
    weights = np.cumsum(ordered.clip(max=ordered[-min(_HUGE, len(ordered) // 2 + 1)]))
    return float(ordered[np.searchsorted(weights, weights[-1] / 2)])


def _check_consistent_across_slices(labels: np.ndarray) -> None:
    for axis in range(3):
        planes = np.moveaxis(labels, axis, 0)
        step = max(1, len(planes) // _SAMPLED_SLICES)
        before, after = planes[:-1:step], planes[1::step]
        overlap = (before != 0) & (after != 0)
        if np.count_nonzero(overlap & (before == after)) < np.count_nonzero(overlap) / 2:
            raise InputError(
                f"The masks are numbered afresh in each slice along {'zyx'[axis]}, so an id is not "
                "one nucleus. Link the slices into 3D objects first, with Link tubes in napari or "
                "`nucleonym tubes`, or name the image itself."
            )


def _check_unclumped(volumes: np.ndarray) -> None:
    # This median is not weighted by volume, since the clumps may hold most of the volume.
    single = np.median(volumes[volumes >= _SPECK * np.quantile(volumes, 0.75)])
    if volumes[volumes > _CLUMP * single].sum() > _CLUMPED * volumes.sum() or len(volumes) == 1:
        raise InputError(
            "The masks are binary, with one value for all nuclei, and nuclei that touch cannot be "
            "told apart. Name the image itself, or give masks with a number for each nucleus."
        )


def _separated(
    labels: np.ndarray, runs: RunLengths, nuclei: Nuclei
) -> tuple[np.ndarray, list[int]] | None:
    """Return masks in which distant pieces of one id have new ids, and the ids that had any."""
    volumes = runs.volumes
    suspects = np.flatnonzero(4 / 3 * np.pi * nuclei.radii.prod(axis=1) > _SPREAD_OUT * volumes)
    reach = _APART * np.cbrt(_typical(volumes) * 3 / (4 * np.pi))
    shared, moved = [], []
    for row in suspects:
        if pieces := _distant_pieces(runs.voxels(row), labels.shape, reach):
            shared.append(int(nuclei.ids[row]))
            moved += pieces
    if not moved:
        return None
    largest = int(nuclei.ids.max())
    room = np.min_scalar_type(largest + len(moved))
    labels = labels.astype(labels.dtype if np.can_cast(room, labels.dtype) else room, order="C")
    for id, voxels in enumerate(moved, largest + 1):
        labels.reshape(-1)[voxels] = id
    return labels, shared


def _distant_pieces(voxels: np.ndarray, shape: tuple[int, ...], reach: float) -> list[np.ndarray]:
    """Return the flat voxel indices of each object in one mask, other than the largest."""
    points = np.column_stack(np.unravel_index(voxels, shape))
    # Closing up the empty stretches between pieces keeps the box small.
    packed = []
    for column in points.T:
        used, ranks = np.unique(column, return_inverse=True)
        packed.append(np.append(0, np.diff(used).clip(max=2).cumsum())[ranks])
    box = np.zeros([column.max() + 1 for column in packed], bool)
    box[tuple(packed)] = True
    piece = ndimage.label(box, np.ones((3, 3, 3)))[0][tuple(packed)] - 1
    sizes = np.bincount(piece)
    centres = np.column_stack([np.bincount(piece, column) / sizes for column in points.T])
    objects, free = [], np.ones(len(sizes), bool)
    for first in np.argsort(-sizes, kind="stable"):
        if free[first]:
            together = free & (np.linalg.norm(centres - centres[first], axis=1) <= reach)
            objects.append(voxels[together[piece]])
            free &= ~together
    return objects[1:]
