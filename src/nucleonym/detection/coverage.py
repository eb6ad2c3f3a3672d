"""How many of an image's nuclei each channel lights, which tells the stain from the others.

A stain lights every nucleus. A reporter, a colour or an activity sensor lights only some of them.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from nucleonym.detection.patches import Patches

_MOST_TILES, _MOST_VOXELS = 16, 2_000_000
_BLOB = 0.4  # radii: the width of the filter that finds nuclei
_SAME_NUCLEI = 0.3  # the least correlation of two channels that show nuclei in the same places
_FAINTEST = 0.15  # the share of a bright nucleus's level below which a peak may be noise
_LEAST_STRUCTURE = 0.01  # a correlation
_FULLY_LIT = 0.3  # the share of a channel's upper quartile at which a nucleus is fully lit


def shares_lit(
    channels: Sequence[np.ndarray], nuclear: int, voxel_size: np.ndarray | None = None
) -> np.ndarray:
    """Return (channels,) the share of all the nuclei, in any channel, that each channel lights.

    `nuclear` is a channel that is known to show nuclei. One whose blobs lie elsewhere scores 0.
    """
    patches = Patches.of(channels[nuclear])
    tile = patches.cut(channels[nuclear], 1)
    count = int(np.clip(_MOST_VOXELS // tile.size, 1, _MOST_TILES))
    width = _BLOB * patches.radius / patches.binning
    depth = 0 if voxel_size is None else _BLOB * patches.radius * voxel_size[2] / voxel_size[0]
    blobs = np.array([_blobs(patches.cut(image, count), width, depth) for image in channels])
    flat = blobs.reshape(len(blobs), -1)
    norms = np.linalg.norm(flat, axis=1).clip(1e-30)
    are_nuclear = flat @ flat[nuclear] > _SAME_NUCLEI * norms * norms[nuclear]
    shares = np.zeros(len(channels))
    if not are_nuclear.any():
        return shares
    blobs = blobs[are_nuclear]
    scales = np.quantile(blobs.reshape(len(blobs), -1), 0.998, axis=1).clip(1e-30)
    together = np.einsum("c...,c->...", blobs, 1 / scales / len(scales))
    is_peak = together == ndimage.maximum_filter(together, (1, 3, 3, 3))
    levels = blobs[:, is_peak & (together > min(_FAINTEST, together.max() / 2))]
    if levels.size:
        enough = np.maximum(_FULLY_LIT * np.quantile(levels, 0.75, axis=1), _FAINTEST * scales / 2)
        shares[are_nuclear] = (levels / enough[:, None]).clip(0, 1).mean(axis=1)
    return shares


def is_noise(image: np.ndarray) -> bool:
    """Return whether the pixels of a (z, y, x) image are unrelated to those two columns on."""
    stride = int(np.sqrt(image.size / _MOST_VOXELS)) + 1
    rows = np.nan_to_num(image[::stride, ::stride].astype(np.float32), posinf=0, neginf=0)
    rows -= rows.mean(axis=2, keepdims=True)
    shared, own = (
        (rows[..., 2:] * rows[..., :-2]).sum(dtype=float),
        np.square(rows).sum(dtype=float),
    )
    return bool(shared <= _LEAST_STRUCTURE * own)


def _blobs(tiles: np.ndarray, width: float, depth: float) -> np.ndarray:
    """Return how much each voxel of (tiles, z, y, x) stands above its surroundings in its slice."""
    tiles = (tiles - np.median(tiles[..., ::4, ::4])) / (np.ptp(tiles) or 1)
    smooth = ndimage.gaussian_filter(tiles, (0, min(depth, 8), width, width), truncate=2.5)
    return smooth - ndimage.uniform_filter(smooth, (1, 1, *[2 * round(3 * width) + 1] * 2))
