"""How bright each nucleus is in each channel."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nucleonym import detection
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore

LEVELS = ("mean", "total", "background", "corrected_mean", "corrected_total")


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
    masks = Masks.from_array(labels)
    volumes = masks.volumes(nuclei.ids)
    voxels = np.where(volumes, volumes, np.nan)
    measured = detection.measure_intensities(nuclei, masks, channels, on_progress=on_progress)
    sizes, tables = {"id": nuclei.ids, "voxels": voxels}, []
    names = detection.channel_titles(channel_names, len(channels))
    for name, (mean, background, *_) in zip(names, measured, strict=True):
        corrected = mean - background
        levels = mean, mean * voxels, background, corrected, corrected * voxels
        columns = dict(zip(LEVELS, levels, strict=True))
        tables.append(pd.DataFrame({**sizes, "channel": name, **columns}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(sizes)
