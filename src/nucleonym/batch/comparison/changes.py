"""The words of the column `change`: what was found, or what stood in the way."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

LOST, GAINED, EXTRA, FEWER = "lost", "gained", "extra nuclei", "fewer nuclei"
FINDINGS = ("switched off", "switched on", "lower", "higher", LOST, GAINED, EXTRA, FEWER)
"""The changes of the rows that differ."""

UNCLEAR, TOO_FEW, DOUBTFUL = "no clear change", "too few worms", "name too doubtful"
OUT_OF_VIEW, SATURATED = "out of view", "saturated"
DEPTH, EXPOSURE, BLUR, NOISE = "depth", "exposure", "blur", "noise"
STRAY_LIGHT, FILE, DAY = "stray light", "file", "day"
STAGE, OTHER_STAGE = "stage", "not at this stage"


def first_that_holds(conditions: Mapping[str, ArrayLike], otherwise: ArrayLike) -> np.ndarray:
    """Return for each row the first word whose condition is true there."""
    holding = [np.asarray(condition, bool) for condition in conditions.values()]
    return np.select(holding, list(conditions), np.asarray(otherwise, object))
