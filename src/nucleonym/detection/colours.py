"""The colour of each nucleus in a multicolour strain, such as NeuroPAL."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from nucleonym.detection.stain_names import colours_by_name
from nucleonym.errors import InputError
from nucleonym.nuclei import COLOURS, Nuclei
from nucleonym.settings import DetectionSettings
from nucleonym.specimen import Specimen

# Only the core of a nucleus is sampled, in radii, since its rim has its neighbours' light.
_CORE = 0.35 * (np.argwhere(np.ones((3, 3, 3))) - 1)
_RADIUS_PER_SPACING = 0.4


def colour_channels(specimen: Specimen, settings: DetectionSettings) -> Sequence[int] | None:
    """The red, green and blue channels: the user's, or else by their names; None if unknown."""
    if settings.colours is None or not specimen.channels:
        return colours_by_name(specimen.channel_names)
    if max(settings.colours) >= len(specimen.channels):
        raise InputError(
            f"There is no channel {max(settings.colours)} to take a colour from: "
            f"the image has {len(specimen.channels)}, counted from 0."
        )
    return settings.colours


def measure_colours(nuclei: Nuclei, channels: Sequence[np.ndarray]) -> Nuclei:
    """The nuclei with the features red, green and blue, from three (z, y, x) channels."""
    if len(nuclei) < 2:
        return nuclei
    gaps = KDTree(nuclei.physical).query(nuclei.physical, 2)[0][:, 1]
    radii = np.nan_to_num(nuclei.radii, nan=_RADIUS_PER_SPACING * np.median(gaps))
    offsets = _CORE @ (radii[:, :, None] * nuclei.axes) / nuclei.voxel_size
    last = np.subtract(channels[0].shape, 1)
    voxels = np.rint(nuclei.centres[:, None] + offsets).astype(int).clip(0, last)
    inside = ((nuclei.centres > -1) & (nuclei.centres < last + 1)).all(axis=1)
    colours = {
        colour: np.where(inside, image[*voxels.T].mean(axis=0, dtype=float), np.nan)
        for colour, image in zip(COLOURS, channels, strict=True)
    }
    return nuclei.replace(features={**nuclei.features, **colours})
