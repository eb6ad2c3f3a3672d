"""Whether a difference between groups of embryos could follow from their stages alone."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from nucleonym.batch.comparison.design import FEWEST_WORMS, Design

SAME_STAGE = 3.0
"""The minutes by which an embryo may be younger or older than all of the other group."""

_SIGNIFICANT = 0.05
_LEAST_SHARE = 0.5  # the share of a difference that must be left at the same stage


def could_follow_stage(values: pd.DataFrame, design: Design) -> pd.Series:
    """Return whether each row's difference fails to show among embryos of the same stage.

    `values` are rows × worms. A level may switch on at any minute, so no trend is carried beyond
    the stages that both groups have. Within those, the group must still matter in a regression on
    the stage and the blocks. Animals without a stage give False.
    """
    if design.minutes is None:
        return pd.Series(False, values.index)
    columns = design.in_group, design.minutes, pd.get_dummies(design.blocks)
    causes = np.column_stack(columns).astype(float)
    rows = values[design.worms].to_numpy(float)
    return pd.Series([not _holds(row, causes) for row in rows], values.index, bool)


def _holds(values: np.ndarray, causes: np.ndarray) -> bool:
    """Test one row of (worms,) values. The (worms, k) causes are group, minutes and blocks."""
    known = np.isfinite(values) & np.isfinite(causes[:, 1])
    values, causes = values[known], causes[known]
    in_group, minutes = causes[:, 0] > 0, causes[:, 1]
    if in_group.all() or not in_group.any():
        return False
    first = max(minutes[in_group].min(), minutes[~in_group].min()) - SAME_STAGE
    last = min(minutes[in_group].max(), minutes[~in_group].max()) + SAME_STAGE
    shared = (minutes >= first) & (minutes <= last)
    if min((shared & in_group).sum(), (shared & ~in_group).sum()) < FEWEST_WORMS:
        return False
    plain = values[in_group].mean() - values[~in_group].mean()

    # By Frisch and Waugh: take the stage and the blocks out of both the values and the group.
    others, both = causes[shared, 1:], np.column_stack([values, in_group])[shared]
    fitted, _, rank, _ = np.linalg.lstsq(others, both)
    left, group = (both - others @ fitted).T
    freedom, leverage = shared.sum() - rank - 1, group @ group
    if freedom < 1 or leverage < 1e-9:
        return False
    difference = left @ group / leverage
    error = np.sqrt(np.sum((left - difference * group) ** 2) / freedom / leverage) + 1e-12
    is_large = difference * plain > _LEAST_SHARE * plain**2
    return bool(is_large and stdtr(freedom, -abs(difference) / error) <= _SIGNIFICANT)
