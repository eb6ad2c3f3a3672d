"""Units of length and of time, and voxel sizes in them."""

import math
from collections.abc import Sequence

import numpy as np

from nucleonym.specimen import MICRONS

_MICRONS_PER_UNIT = {
    **dict.fromkeys(["µm", "μm", "um", r"\u00b5m", "micron", "micrometer"], 1.0),
    **dict.fromkeys(["pm", "picometer"], 1e-6),
    **dict.fromkeys(["å", "angstrom"], 1e-4),
    **dict.fromkeys(["nm", "nanometer"], 1e-3),
    **dict.fromkeys(["mm", "millimeter"], 1e3),
    **dict.fromkeys(["cm", "centimeter"], 1e4),
    **dict.fromkeys(["m", "meter"], 1e6),
    "inch": 25_400.0,
}
_SECONDS_PER_UNIT = {
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600.0),
}


def seconds(amount: float | str | None, unit: str = "s") -> float | None:
    """Return a duration in seconds; None unless it is positive and in a known unit of time."""
    try:
        duration = float(amount or 0) * _SECONDS_PER_UNIT[unit.strip().lower()]
    except (KeyError, ValueError):
        return None
    return duration if 0 < duration < math.inf else None


def microns_per(unit: str) -> float | None:
    """Return the length of a unit in µm, or None if it is not a unit of length."""
    return _MICRONS_PER_UNIT.get(unit.strip().lower().removesuffix("s").replace("metre", "meter"))


def calibration(steps: Sequence[float | None], units: Sequence[str]) -> tuple[np.ndarray, str]:
    """Return a file's z, y, x steps in one unit, NaN where unknown, and that unit: "µm" or "".

    Writers put 1 for a step that they do not know, so a step with no unit counts only as part of
    proportions that are not all 1.
    """
    size = np.abs(np.array(steps, float))  # a stack may be recorded downwards
    size[~np.isfinite(size) | (size == 0)] = np.nan
    factors = np.array([microns_per(unit) for unit in units], float)
    if not np.isnan(factors).all():
        return size * factors, MICRONS
    return (np.full(3, np.nan) if (size == 1).all() else size), ""
