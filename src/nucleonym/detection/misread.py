"""Signs that a file misstates what it holds: its unit of length, or its channels."""

import numpy as np

from nucleonym.nuclei import Nuclei
from nucleonym.specimen import MICRONS, Specimen

_WIDTHS = 0.4, 60.0  # µm: narrower and wider than the nuclei of any usual tissue
_UNITS = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}  # in µm
_MOST_CHANNELS, _FEWEST_SLICES = 6, 4
_SAMPLED_PIXELS = 4_000
_FLICKER = 1.2  # the change of gain between slices that is not held against them
_LESS_ALIKE = 1.3  # a multiple of the squared difference of one channel's neighbouring slices


def unit_notes(nuclei: Nuclei, unit: str) -> tuple[str, ...]:
    """Return a note if the voxel size, taken as µm, gives the nuclei a size that none has."""
    widths = 2 * np.cbrt(nuclei.radii.prod(axis=1))
    if unit != MICRONS or not (widths > 0).any():
        return ()
    width, (least, most) = float(np.median(widths[widths > 0])), _WIDTHS
    if least < width < most:
        return ()
    stated = " × ".join(f"{step:.3g}" for step in nuclei.voxel_size)
    rounded = np.format_float_positional(width, precision=2, fractional=False, trim="-")
    advice = "Give the true one in µm."
    for meant, factor in reversed(_UNITS.items()):
        if least < factor * width < most:
            true = " ".join(f"{step:.3g}" for step in factor * nuclei.voxel_size)
            advice = f"If it was meant in {meant}, give it as {true}."
    return (
        f"Check the unit of the voxel size, on which volumes depend. At {stated} µm (z, y, x), a "
        f"typical nucleus is {rounded} µm wide. {advice}",
    )


def interleaving_notes(specimen: Specimen) -> tuple[str, ...]:
    """Return a note if the slices of a specimen's only channel are several channels in turn.

    In a true stack no slice is more like a later one than like its neighbour.
    """
    if len(specimen.channels) != 1 or specimen.masks is not None:
        return ()
    [image] = specimen.channels
    stride = int(np.sqrt(image[0].size / _SAMPLED_PIXELS)) + 1
    sample = np.nan_to_num(image[:, ::stride, ::stride].astype(float), posinf=0, neginf=0)
    lags = range(1, min(_MOST_CHANNELS, len(image) // _FEWEST_SLICES) + 1)
    differences: list[float] = []
    for count in lags:
        earlier, later = sample[:-count], sample[count:]
        gains = (later.mean(axis=(1, 2)) / (earlier.mean(axis=(1, 2)) + 1e-30)).clip(
            1 / _FLICKER, _FLICKER
        )
        differences.append(np.square(later - gains[:, None, None] * earlier).mean())
        is_least = count > 1 and min(differences[:-1]) > _LESS_ALIKE * differences[-1]
        if is_least and len(image) % count == 0:
            return (
                f"Its {len(image)} pages seem to be {count} channels in turn, which the file does "
                "not state. In Fiji, choose Image > Hyperstacks > Stack to Hyperstack, give "
                f"{count} channels and {len(image) // count} slices, and save it as a TIFF.",
            )
    return ()
