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
    """Return the red, green and blue channels: the user's, or else by name; None if unknown.

    Names that make the marker one of the colours are not believed.
    """
    if settings.colours is None or not specimen.channels:
        named = colours_by_name(specimen.channel_names)
        has_marker = len(specimen.channels) > len(COLOURS)
        return None if named and has_marker and specimen.source.channel in named else named
    if max(settings.colours) >= len(specimen.channels):
        raise InputError(
            f"There is no channel {max(settings.colours)} to take a colour from: "
            f"the image has {len(specimen.channels)}, counted from 0."
        )
    return settings.colours


def colours_note(colours: Sequence[int], reason: str) -> str:
    """Return the sentence that says which channels were taken as the colours, and why."""
    red, green, blue = colours
    return (
        f"Channels {red}, {green} and {blue}, counted from 0, were taken as red, green and blue, "
        f"{reason}."
    )


def measure_colours(nuclei: Nuclei, channels: Sequence[np.ndarray]) -> Nuclei:
    """Return the nuclei with the features red, green and blue, from three (z, y, x) channels."""
    if len(nuclei) < 2:
        return nuclei
    colours = dict(zip(COLOURS, core_levels(nuclei, channels).T.copy(), strict=True))
    return nuclei.replace(features={**nuclei.features, **colours})


def core_levels(nuclei: Nuclei, channels: Sequence[np.ndarray]) -> np.ndarray:
    """Return (n, channels) the mean in the core of two or more nuclei; NaN outside the image."""
    gaps = KDTree(nuclei.physical).query(nuclei.physical, 2)[0][:, 1]
    radii = np.nan_to_num(nuclei.radii, nan=_RADIUS_PER_SPACING * np.median(gaps))
    offsets = _CORE @ (radii[:, :, None] * nuclei.axes) / nuclei.voxel_size
    last = np.subtract(channels[0].shape, 1)
    voxels = np.rint(nuclei.centres[:, None] + offsets).astype(int).clip(0, last)
    inside = ((nuclei.centres > -1) & (nuclei.centres < last + 1)).all(axis=1)
    levels = [image[*voxels.T].mean(axis=0, dtype=float) for image in channels]
    return np.where(inside, levels, np.nan).T
