"""How far each fault of imaging could have moved each cell's level between the groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy  # scipy loads its slow stats module only if there are groups

from nucleonym.batch.comparison import changes
from nucleonym.batch.comparison.design import Design
from nucleonym.batch.comparison.imaging import Imaging, clear_sign, worm_wide
from nucleonym.batch.comparison.observations import Observations
from nucleonym.batch.comparison.statistics import contrast

_FEWEST_FOR_TREND = 10
_FURTHER_FADING = 0.5  # the share of the stain's fading that too few cells may add to it unnoticed
_BRIGHTEST_SITTING = 2.0  # log2 of the most that settings may differ by, unseen in the stain


def possible_shifts(
    logs: pd.DataFrame, observed: Observations, design: Design, imaging: Imaging
) -> pd.DataFrame:
    """Return cells × causes: the log2 ratio between the groups that each cause may have given.

    `logs` are a reporter's log2 levels, corrected for depth as the stain suggests. The stain is
    no exact guide, so each cause may have given anything from none of its shift to all of it.
    """

    def difference(table: pd.DataFrame) -> pd.Series:
        known = table.loc[logs.index].where(logs.notna())
        return pd.Series(contrast(known, design).difference, logs.index).fillna(0)

    change, overall = difference(logs), np.nan_to_num(imaging.exposure)
    correction = difference(np.log2(observed.stain.depth_gain))
    if len(logs) < _FEWEST_FOR_TREND:
        depth = correction.where(change * correction > 0, -_FURTHER_FADING * correction)
    else:
        depth = _trend(change, correction)
        depth += _trend(change - depth, difference(observed.depth))
    dimming = changes.BLUR if imaging.blur * overall < 0 else changes.EXPOSURE
    shifts = {changes.DEPTH: depth, dimming: imaging.cell_exposure[logs.index]}
    if _is_confounded_with_sittings(worm_wide(logs), design):
        common = change.median() - overall
        shifts[design.sitting_kind] = np.clip(common, -_BRIGHTEST_SITTING, _BRIGHTEST_SITTING)
    return pd.DataFrame(shifts, logs.index)


def _is_confounded_with_sittings(levels: pd.Series, design: Design) -> bool:
    """Return whether worms share sessions, and no difference holds with those as replicates."""
    if design.block_kind == "file" or design.sittings.is_unique:
        return False
    worms = pd.DataFrame({"level": levels, "in_group": design.in_group, "block": design.blocks})
    sittings = worms.groupby([design.sittings, "in_group", "block"]).mean().reset_index()
    in_group, blocks = sittings["in_group"], sittings["block"]
    by_sitting = replace(design, in_group=in_group, blocks=blocks, minutes=None)
    return not clear_sign(sittings["level"], by_sitting, 1)


def _trend(change: pd.Series, cause: pd.Series) -> pd.Series:
    """Return the part of the cells' changes that goes with a cause, by Theil and Sen's slope."""
    slope = scipy.stats.theilslopes(change, cause).slope if cause.nunique() > 1 else 0.0
    return slope * cause
