"""Colours that tell numbered tracks apart."""

import numpy as np
from napari.utils.colormaps import Colormap

BY_ID = Colormap(
    ["#ff5a5a", "#ffb000", "#f5f540", "#4fdc4f", "#30e0e0", "#4f8cff", "#c070ff", "#ff70c8"],
    name="id",
)

_GOLDEN = (np.sqrt(5) - 1) / 2  # Steps of this size keep any run of ids far apart in hue.


def shade_of(ids: np.ndarray) -> np.ndarray:
    """Return the place of each id in `BY_ID`, from 0 to 1."""
    return ids * _GOLDEN % 1
