"""How bright each nucleus is in each channel, as a tidy table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nucleonym import measurement
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore
from nucleonym.specimen import Specimen

_DETAILS = (
    *("depth_corrected", "nuclear", "cytoplasm", "bleed", "granules", "saturated"),
    *("threshold", "marked"),
)
LEVELS = (
    *("mean", "total", "background", "spill", "corrected_mean", "corrected_total", "on"),
    *_DETAILS,
)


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
        on_progress: is called for each channel, and cancels by raising.

    Returns:
        One row per channel and nucleus: `id`, `voxels`, `channel`, `mean`, `total`, `background`
        (the median of the voxels near the nucleus that lie in no mask), `spill` (the light of its
        neighbours), `corrected_mean` (the level, with all such light taken off),
        `corrected_total`, `on` (1 or 0), and the other columns of a channel that the manual lists.
        A nucleus without a mask has NaN. Without channels there is one row per nucleus, with the
        first two columns.
    """
    masks, image = Masks.from_array(labels), Specimen(tuple(channels), tuple(channel_names or ()))
    bare = nuclei.replace(features={})
    return level_table(
        measurement.measure_channels(bare, masks, image, on_progress=on_progress).nuclei, masks
    )


def level_table(nuclei: Nuclei, masks: Masks | None) -> pd.DataFrame:
    """Return the table of `measure_nuclei`, from the intensities that the nuclei carry."""
    volumes = np.zeros(len(nuclei)) if masks is None else masks.volumes(nuclei.ids)
    voxels = np.where(volumes, volumes, np.nan)
    sizes, tables = {"id": nuclei.ids, "voxels": voxels}, []
    for name, own in measurement.intensities_of(nuclei).items():
        levels = [own.mean, own.mean * voxels, own.background, own.spill, own.level]
        levels += [own.level * voxels, own.on]
        # Float32 writes fewer digits.
        levels += [getattr(own, kind).astype(np.float32) for kind in _DETAILS]
        columns = dict(zip(LEVELS, levels, strict=True))
        tables.append(pd.DataFrame({**sizes, "channel": name, **columns}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(sizes)
