"""How bright each nucleus is in each channel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore

# Half the side of the box whose empty voxels give a nucleus's background, in its own radii.
_BOX_RADII = 2.5
# The box is sampled on a grid of at most this many steps a side.
_BOX_STEPS = 16


class Intensities(NamedTuple):
    """Of n nuclei; NaN for one without a mask. NaN voxels were not imaged, and do not count."""

    voxels: np.ndarray
    """(n,) the size of each mask."""
    means: np.ndarray
    """(channels, n) within each mask."""
    backgrounds: np.ndarray
    """(channels, n) the median of the voxels nearby that lie in no mask."""


def measure_intensities(
    nuclei: Nuclei,
    labels: np.ndarray,
    channels: Sequence[np.ndarray] | np.ndarray = (),
    *,
    on_progress: Listener = ignore,
) -> Intensities:
    """Measure the (z, y, x) masks that have the ids of `nuclei`, in each (z, y, x) channel."""
    inside = np.flatnonzero(labels != 0)
    rows = pd.Index(nuclei.ids).get_indexer(labels.ravel()[inside].astype(np.int64))
    inside, rows = inside[rows >= 0], rows[rows >= 0]
    voxels = np.bincount(rows, minlength=len(nuclei))
    boxes = _background_boxes(nuclei, voxels)
    means, backgrounds = np.full((2, len(channels), len(nuclei)), np.nan)
    for number, image in enumerate(channels):
        on_progress(Progress("Measuring intensities", number / len(channels)))
        if image.shape != labels.shape:
            raise InputError(f"The image has the shape {image.shape}, its masks {labels.shape}.")
        values = image.ravel()[inside]
        imaged = np.isfinite(values)
        counts = np.bincount(rows[imaged], minlength=len(nuclei))
        totals = np.bincount(rows[imaged], values[imaged], len(nuclei))
        np.divide(totals, counts, out=means[number], where=counts > 0)
        for row in np.flatnonzero(counts):
            around = image[boxes[row]][labels[boxes[row]] == 0]
            if len(around := around[np.isfinite(around)]):
                backgrounds[number, row] = np.median(around)
    return Intensities(np.where(voxels > 0, voxels, np.nan), means, backgrounds)


def _background_boxes(nuclei: Nuclei, voxels: np.ndarray) -> list[tuple[slice, ...]]:
    radius = np.cbrt(voxels * nuclei.voxel_size.prod() * 3 / (4 * np.pi))
    reach = np.ceil(_BOX_RADII * radius[:, None] / nuclei.voxel_size).astype(int)
    centres = np.rint(nuclei.centres).astype(int)
    starts, stops = np.maximum(centres - reach, 0), np.maximum(centres + reach + 1, 0)
    steps = 1 + 2 * reach // _BOX_STEPS
    return [tuple(map(slice, *box)) for box in zip(starts, stops, steps, strict=True)]
