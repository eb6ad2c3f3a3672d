"""Whether one group has more nuclei than the atlas has names for, and where they lie."""

import numpy as np
import pandas as pd

from nucleonym.batch.comparison import changes, statistics
from nucleonym.batch.comparison.design import FEWEST_WORMS, Design
from nucleonym.batch.comparison.imaging import Imaging
from nucleonym.batch.comparison.observations import Observations
from nucleonym.batch.comparison.stages import could_follow_stage
from nucleonym.batch.comparison.statistics import FALSE_DISCOVERY_RATE, PRIOR_WORMS, Prior

WHOLE = "whole body"

_ERROR_SHARE = 0.1
_STRETCHES = 10
_LEAST_SURPLUS = 2.0  # nuclei per worm
_MOSTLY_IN_VIEW = 0.8
_MOST_NEAR = 5


def compare_extra_nuclei(observed: Observations, design: Design, imaging: Imaging) -> pd.DataFrame:
    """Return a row for the whole body, and one for each tenth of its length.

    The levels are the mean numbers of unnamed nuclei, beside the cells that both groups show.
    """
    # An embryo shows other cells at each stage, but the same place.
    in_view = observed.missing[design.worms].notna() | (design.minutes is not None)
    is_shared = np.minimum(*design.means(in_view)) >= _MOSTLY_IN_VIEW
    unnamed = observed.unnamed[design.worms].where(in_view)[is_shared]
    tenths = (observed.along[is_shared] * _STRETCHES).clip(0, _STRETCHES - 1).dropna().astype(int)
    parts = {WHOLE: unnamed.index}
    parts |= {_title(tenth): cells for tenth, cells in tenths.groupby(tenths).groups.items()}
    counts = pd.DataFrame({part: _count(unnamed.loc[cells]) for part, cells in parts.items()}).T
    surplus = np.subtract(*design.means(unnamed))
    table = pd.DataFrame(design.count_columns(counts) | design.columns("level", counts))

    # Counts of chance detections vary at least as a Poisson distribution does.
    tested = np.minimum(*design.counts(counts)) >= FEWEST_WORMS
    prior = Prior(counts[tested].mean(axis=1).clip(lower=1).to_numpy(), PRIOR_WORMS)
    contrasts = statistics.relabelled_contrasts(counts[tested], design, prior)
    nulls = contrasts.p_values(least=_LEAST_SURPLUS)
    table.loc[tested, "p_value"] = contrasts.p_values()[0]
    table.loc[tested, "fdr"] = statistics.false_discovery_rates(nulls[0], nulls, _ERROR_SHARE)
    is_clear = table["fdr"] <= FALSE_DISCOVERY_RATE
    way = np.sign(pd.Series(contrasts.difference[0], counts.index[tested])).reindex(counts.index)
    found = {
        changes.TOO_FEW: ~tested,
        changes.STAGE: is_clear & could_follow_stage(counts, design),
        # Blur counts either way: sharper images separate more nuclei, and coarser ones split some.
        changes.BLUR: is_clear & bool(imaging.blur),
        changes.NOISE: is_clear & (way == imaging.noise),
        changes.DAY: is_clear & design.is_confounded,
        changes.EXTRA: is_clear & (way > 0),
        changes.FEWER: is_clear,
    }
    near = [_nearest(way[part] * surplus[cells]) for part, cells in parts.items()]
    change = changes.first_that_holds(found, changes.UNCLEAR)
    return table.assign(change=change, near=np.where(is_clear, near, ""))


def first_near(near: str) -> str:
    """Return the cell with the most extra nuclei beside it, from a row's column `near`."""
    return near.partition(", ")[0]


def _title(tenth: int) -> str:
    return f"{100 * tenth // _STRETCHES} to {100 * (tenth + 1) // _STRETCHES}% of the length"


def _count(unnamed: pd.DataFrame) -> pd.Series:
    """Return each worm's total, or NaN if too few of these cells are in view in it."""
    return unnamed.sum().where(unnamed.notna().mean() >= _MOSTLY_IN_VIEW)


def _nearest(surplus: pd.Series) -> str:
    return ", ".join(map(str, surplus[surplus > 0].nlargest(_MOST_NEAR).index))
