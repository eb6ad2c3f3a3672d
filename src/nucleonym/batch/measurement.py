"""How bright each nucleus is in each channel."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore

LEVELS = ("mean", "total", "background", "corrected_mean", "corrected_total")

# Half the side of the box whose empty voxels give a nucleus's background, in its own radii.
_BOX_RADII = 2.5
# The box is sampled on a grid of at most this many steps a side.
_BOX_STEPS = 16


def measure_nuclei(
    nuclei: Nuclei,
    labels: np.ndarray,
    channels: Sequence[np.ndarray] | np.ndarray = (),
    channel_names: Sequence[str] | None = None,
    *,
    on_progress: Listener = ignore,
) -> pd.DataFrame:
    """Measure every nucleus in every channel.

    Args:
        nuclei: the nuclei, whose ids are the values in `labels`.
        labels: (z, y, x) masks.
        channels: (channels, z, y, x) images, in any grey levels.
        channel_names: what to call them; by default "channel 0", "channel 1" and so on.
        on_progress: hears of each channel, and cancels by raising.

    Returns:
        One row per channel and nucleus: `id`, `voxels`, `channel`, `mean`, `total`, `background`
        (the median of the voxels near the nucleus that lie in no mask), `corrected_mean` (the
        mean less the background) and `corrected_total`. A nucleus without a mask has NaN. Without
        channels there is one row per nucleus, with the first two columns.
    """
    inside = np.flatnonzero(labels != 0)
    rows = pd.Index(nuclei.ids).get_indexer(labels.ravel()[inside].astype(np.int64))
    inside, rows = inside[rows >= 0], rows[rows >= 0]
    voxels = np.bincount(rows, minlength=len(nuclei)).astype(float)
    boxes = _background_boxes(nuclei, voxels)
    voxels[voxels == 0] = np.nan
    sizes = {"id": nuclei.ids, "voxels": voxels}

    tables = []
    names = _distinct_names(channel_names, len(channels))
    for number, (name, image) in enumerate(zip(names, channels, strict=True)):
        on_progress(Progress(f"Measuring {name}", number / len(names)))
        if image.shape != labels.shape:
            raise InputError(f"The image has the shape {image.shape}, its masks {labels.shape}.")
        mean = np.bincount(rows, image.ravel()[inside], len(nuclei)) / voxels
        background = np.where(np.isnan(voxels), np.nan, _backgrounds(image, labels, boxes))
        corrected = mean - background
        levels = zip(
            LEVELS, (mean, mean * voxels, background, corrected, corrected * voxels), strict=True
        )
        tables.append(pd.DataFrame({**sizes, "channel": name, **dict(levels)}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(sizes)


def _background_boxes(nuclei: Nuclei, voxels: np.ndarray) -> list[tuple[slice, ...]]:
    radius = np.cbrt(voxels * nuclei.voxel_size.prod() * 3 / (4 * np.pi))
    reach = np.ceil(_BOX_RADII * radius[:, None] / nuclei.voxel_size).astype(int)
    centres = np.rint(nuclei.centres).astype(int)
    starts, stops = np.maximum(centres - reach, 0), np.maximum(centres + reach + 1, 0)
    steps = 1 + 2 * reach // _BOX_STEPS
    return [tuple(map(slice, *box)) for box in zip(starts, stops, steps, strict=True)]


def _backgrounds(image: np.ndarray, labels: np.ndarray, boxes: list[tuple[slice, ...]]) -> list:
    around = (image[box][labels[box] == 0] for box in boxes)
    return [float(np.median(levels)) if len(levels) else np.nan for levels in around]


def _distinct_names(names: Sequence[str] | None, count: int) -> list[str]:
    given = [name.strip() for name in names or [""] * count]
    return [
        name if name and given.count(name) == 1 else f"{name or 'channel'} {number}"
        for number, name in enumerate(given)
    ]
