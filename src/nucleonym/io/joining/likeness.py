"""Noticing that stacks which are named as channels show different animals."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from nucleonym.detection.preparation import nuclear_area

_MOST_VOXELS, _FEWEST_SLICES = 1_000_000, 32
_NEAR, _FAR = 6, 10  # shifts, in the voxels of a shrunk stack
_ALIKE = 2.0
_SIMILAR_AREA = 0.6


def strangers(channels: Sequence[np.ndarray], size: np.ndarray | None) -> tuple[int, int] | None:
    """Return two channels that are both full of nuclei, in unrelated places; or else None.

    A reporter in few cells, or outside the nuclei, cannot be told from that of another animal.
    `size` is the z, y, x voxel size.
    """
    spectra = [fft.rfftn(_detail(channel)) for channel in channels]
    shape = _shrunk_shape(channels[0].shape)
    unrelated = [
        number
        for number, own in enumerate(spectra)
        if not any(_likeness(own, other, shape) > _ALIKE for other in spectra if other is not own)
    ]
    if len(channels) < 2 or not unrelated:
        return None
    areas = np.array([nuclear_area(channel, size) for channel in channels])
    full = np.flatnonzero(areas > _SIMILAR_AREA * areas.max()).tolist()
    pairs = ((min(a, b), max(a, b)) for a in full for b in full if a != b and a in unrelated)
    return next(pairs, None)


def _likeness(one: np.ndarray, other: np.ndarray, shape: tuple[int, ...]) -> float:
    """Return how much better two stacks, given as spectra, agree in place than when shifted far.

    It is about 1 for unrelated stacks. A small shift, as between two colours, counts as in place.
    """
    agreement = np.abs(fft.irfftn(one * other.conj(), shape))
    z, y, x = np.ix_(*(np.minimum(np.arange(n), np.arange(n, 0, -1)) for n in shape))
    shift = np.maximum(np.maximum(z, y), x)
    far = agreement[shift > _FAR].max(initial=0)
    return float(agreement[shift <= _NEAR].max() / far) if far else np.inf


def _detail(volume: np.ndarray) -> np.ndarray:
    """Return the stack shrunk, without its noise and without the outline that animals share."""
    (a, b, c), (z, y, x) = _factors(volume.shape), _shrunk_shape(volume.shape)
    blocks = volume[: z * a : a, : y * b, : x * c].reshape(z, y, b, x, c)
    small = np.nan_to_num(blocks.mean((2, 4), np.float32))
    return ndimage.gaussian_filter(small, (0, 1, 1)) - ndimage.gaussian_filter(small, (0, 2, 2))


def _factors(shape: Sequence[int]) -> tuple[int, ...]:
    factors = (1, 1, 1)
    while np.prod(np.floor_divide(shape, factors)) > _MOST_VOXELS and factors[1] < min(shape[1:]):
        step = factors[1] + 1
        factors = (max(1, min(step, shape[0] // _FEWEST_SLICES)), step, step)
    return factors


def _shrunk_shape(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(np.floor_divide(shape, _factors(shape)).tolist())
