"""The voxel size and channel that MetaMorph writes into its STK and TIFF files."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from nucleonym.specimen import MICRONS


def describe(tiff: tifffile.TiffFile) -> tuple[list[float], list[str], list[str]]:
    """Return a stack's z, y, x steps, their units, and the name of its channel."""
    if stated := tiff.stk_metadata:
        unit = str(stated.get("CalibrationUnits", "")) * bool(stated.get("SpatialCalibration"))
        pixel = [stated.get(f"{axis}Calibration", np.nan) for axis in "YX"]
        z_step, names = np.median(stated.get("ZDistance", np.nan)), []
    else:
        first, last = _plane(tiff, 0), _plane(tiff, len(tiff.pages) - 1)
        is_calibrated = first.get("spatial-calibration-state") == "on"
        unit = str(first.get("spatial-calibration-units", "")) * is_calibrated
        pixel = [first.get(f"spatial-calibration-{axis}", np.nan) for axis in "yx"]
        depth = float(last.get("z-position", "nan")) - float(first.get("z-position", "nan"))
        z_step, names = depth / max(len(tiff.pages) - 1, 1), [first.get("_IllumSetting_", "")]
    return [abs(float(z_step)), *map(float, pixel)], [MICRONS, unit, unit], names


def _plane(tiff: tifffile.TiffFile, number: int) -> dict[str, Any]:
    """Return the properties of one plane; tifffile gives only those of the first."""
    root = ElementTree.fromstring(tiff.pages[number].aspage().description or "<MetaData/>")
    return {prop.get("id", ""): prop.get("value", "") for prop in root.iterfind("PlaneInfo/*")}
