"""The colours of levels, which colour-blind readers can tell apart."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from numpy.typing import ArrayLike

_HEADROOM = 5  # above the noise, where no cell is on

# The ramp starts from grey, so that cells that are off still show the body's shape on white paper.
_RAMP = np.vstack([np.linspace([0.86] * 3 + [1], colormaps["YlGnBu"](0.4), 64)[:-1],
                   colormaps["YlGnBu"](np.linspace(0.4, 1, 193))])  # fmt: skip


def level_colours(top: float) -> ScalarMappable:
    """Return colours for the levels from zero to `top`. Unknown levels are white."""
    return ScalarMappable(Normalize(0, top), ListedColormap(_RAMP).with_extremes(bad="white"))


def full_scale(levels: ArrayLike, on: ArrayLike) -> float:
    """Return the level for the darkest colour, which is among the brightest that are on.

    `on` is the share of calls behind each level. If none is on, all levels come out pale.
    """
    values = np.asarray(levels, float)
    known = np.isfinite(values)
    expressing = values[known & (np.asarray(on, float) >= 0.5)]
    noise = _HEADROOM * values[known].max(initial=0)
    top = np.quantile(expressing, 0.98) if expressing.size else noise
    return float(top) if top > 0 else 1.0
