"""Whether wrong names could explain a difference."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from nucleonym.batch.comparison.design import Design
from nucleonym.batch.comparison.observations import Observations

_UNCONFUSED = 0.85  # a name with this mean confidence in both groups is not confused
# The loss of presence beyond which a darker cell may be gone, and not off.
_MOST_PRESENCE_LOST = 0.3


def could_move_light(
    observed: Observations, levels: pd.DataFrame, design: Design, least_ratio: float
) -> pd.Series:
    """Return whether wrong names could explain each cell's change of level.

    Wrong names move light between cells that can be confused, or give a lost cell's name to a dark
    scrap.
    """
    level, control_level = design.means(levels)
    change = level - control_level
    is_large = change.abs() > np.maximum(level, control_level) * (1 - 1 / least_ratio)
    is_moved = _has_opposite_rival(change.where(is_large), change, observed.rivals)
    is_moved &= np.minimum(*design.means(observed.confidence)) < _UNCONFUSED
    presence, control_presence = design.means(observed.presence)
    return is_moved | (np.sign(change) * (presence - control_presence) > _MOST_PRESENCE_LOST)


def could_exchange_names(
    observed: Observations, gap: pd.Series, is_large: pd.Series, design: Design
) -> pd.Series:
    """Return whether one nucleus may have each name in one group, and a rival's in the other.

    `gap` is the difference in the share of worms that lack the cell.
    """
    is_exchanged = _has_opposite_rival(gap.where(is_large), gap, observed.rivals)
    return is_exchanged & (np.maximum(*design.means(observed.presence)) < _UNCONFUSED)


def _has_opposite_rival(
    large: pd.Series, change: pd.Series, rivals: Mapping[str, Collection[str]]
) -> pd.Series:
    """Return whether a rival's `large` change makes up for at least half of each cell's own."""
    others = large.dropna().to_dict()
    opposite = [
        max((-sign * others.get(rival, 0) for rival in rivals.get(cell, ())), default=0)
        for cell, sign in np.sign(change).items()
    ]
    return change.abs() / 2 < opposite
