"""Which cells differ between a group of worms and the control. The worm is the replicate."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import scipy  # which loads its slow stats only if there are groups

from nucleonym.batch.summary.observations import Observations
from nucleonym.figures import is_sure

PRESENCE = "presence"
"""The channel of the rows that ask whether a cell is there at all."""
FALSE_DISCOVERY_RATE = 0.05
LEAST_FOLD_CHANGE = 1.5  # exposure alone moves every level by tens of per cent
FEWEST_WORMS = 3

_NULL_FOLD_CHANGE = 1.1  # what is tested is that a change is larger than this
_UNCONFUSED = 0.85  # a name with this mean confidence in both groups is not confused
_MOST_PRESENCE_LOST = 0.3  # by the darker group, beyond which the cell may be gone and not off
_FEWEST_MISSING = 3
_PRESENCE_P_VALUE = 0.01  # a few true losses would otherwise let faint nuclei pass with them
_LEAST_SHARE_MISSING = 0.2  # dimmer images alone lose a nucleus now and then
_MOST_EXACT = 20  # worms in a group
_PSEUDO_LEVEL = 0.1  # of an expressing cell's; added so that off has a logarithm
_PRIOR_WORMS = 3  # weight of the typical variance in each cell's own
_LEAST_VARIANCE = 0.05**2
_COLUMNS = (
    *("cell", "channel", "group", "control", "differs", "change", "worms", "control_worms"),
    *("level", "control_level", "share_on", "control_share_on"),
    *("share_missing", "control_share_missing"),
    *("log2_fold_change", "interval_low", "interval_high", "p_value", "fdr"),
)


def compare_groups(observed: Observations, groups: pd.Series, control: str) -> pd.DataFrame:
    """One row per cell, channel and group other than the control; `groups` is by worm.

    Levels are compared by Welch's t-test on their logarithms, with variances that lean on those
    of the other cells, and presence by Mann and Whitney's test. The false discovery rate is
    Benjamini and Hochberg's, within each channel and group. `change` says what was found, or why
    not.
    """
    tables = []
    for group in groups[groups != control].unique():
        pair = groups.index[groups == group], groups.index[groups == control]
        by_channel = {name: _compare_levels(observed, name, pair) for name in observed.levels}
        for channel, table in (by_channel | {PRESENCE: _compare_presence(observed, pair)}).items():
            about = {"cell": table.index, "channel": channel, "group": group, "control": control}
            tables.append(pd.DataFrame(about, table.index).join(table))
    return pd.concat(tables, ignore_index=True).reindex(columns=_COLUMNS)


def _compare_levels(
    observed: Observations, channel: str, pair: tuple[pd.Index, pd.Index]
) -> pd.DataFrame:
    levels, on = observed.sure(observed.levels[channel]), observed.sure(observed.on[channel])
    table = pd.DataFrame(index=levels.index)
    for prefix, worms in zip(("", "control_"), pair, strict=True):
        table[f"{prefix}worms"] = levels[worms].count(axis=1)
        table[f"{prefix}level"] = levels[worms].mean(axis=1)
        table[f"{prefix}share_on"] = on[worms].mean(axis=1)
        table[f"{prefix}share_missing"] = observed.missing[worms].mean(axis=1)

    # Leaving out cells that are hardly ever on is blind to the groups, and so biases no test.
    both = pair[0].append(pair[1])
    expressed = (on[both] > 0).sum(axis=1) >= max(2, min(map(len, pair)) / 4)
    confidence = pd.concat([observed.confidence[worms].mean(axis=1) for worms in pair], axis=1)
    reasons = {
        "mostly missing": table[["share_missing", "control_share_missing"]].max(axis=1) >= 0.5,
        "too few worms": table[["worms", "control_worms"]].min(axis=1) < FEWEST_WORMS,
        "name too doubtful": ~is_sure(confidence.min(axis=1)),
        "not expressed": ~expressed,
    }
    tested = ~pd.concat(reasons, axis=1).any(axis=1)
    typical = levels[both].where(on[both] > 0).median(axis=1).median()
    logs = np.log2(levels[tested].clip(lower=0) + _PSEUDO_LEVEL * typical)
    table = table.join(_moderated_t_test(logs[pair[0]], logs[pair[1]]))
    table["fdr"] = _adjusted(table["p_value"])
    change = table["log2_fold_change"]
    stands_out = table["fdr"] <= FALSE_DISCOVERY_RATE
    stands_out &= change.abs() >= np.log2(LEAST_FOLD_CHANGE)
    misnamed = stands_out & _may_be_misnamed(observed, channel, pair)
    reasons["name too doubtful"] |= misnamed
    table["differs"] = stands_out & ~misnamed
    is_on, was_on = table["share_on"] >= 0.5, table["control_share_on"] >= 0.5
    findings = reasons | {
        "no clear change": ~table["differs"],
        "switched off": was_on & ~is_on & (change < 0),
        "switched on": is_on & ~was_on & (change > 0),
        "lower": change < 0,
    }
    return table.assign(change=np.select(list(findings.values()), list(findings), "higher"))


def _may_be_misnamed(
    observed: Observations, channel: str, pair: tuple[pd.Index, pd.Index]
) -> pd.Series:
    """Whether wrong names could explain a cell's change of level.

    They move light between cells that can be confused, or give a lost cell's name to a dark scrap.
    """

    def means(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        return table[pair[0]].mean(axis=1), table[pair[1]].mean(axis=1)

    level, control_level = means(observed.levels[channel])
    change = level - control_level
    is_large = change.abs() > np.maximum(level, control_level) * (1 - 1 / LEAST_FOLD_CHANGE)
    is_moved = _has_opposite_rival(change.where(is_large), change, observed.rivals)
    is_moved &= np.minimum(*means(observed.confidence)) < _UNCONFUSED
    presence, control_presence = means(observed.presence)
    return is_moved | (np.sign(change) * (presence - control_presence) > _MOST_PRESENCE_LOST)


def _has_opposite_rival(
    large: pd.Series, change: pd.Series, rivals: Mapping[str, Collection[str]]
) -> pd.Series:
    """Whether a rival's `large` change makes up for at least half of each cell's own."""
    others = large.dropna().to_dict()
    opposite = [
        max((-sign * others.get(rival, 0) for rival in rivals.get(cell, ())), default=0)
        for cell, sign in np.sign(change).items()
    ]
    return change.abs() / 2 < opposite


def _moderated_t_test(group: pd.DataFrame, control: pd.DataFrame) -> pd.DataFrame:
    """The difference of the means of each row, its 95% interval and its p-value."""
    errors, freedoms = [], []
    prior = max(pd.concat([group.var(axis=1), control.var(axis=1)]).median(), _LEAST_VARIANCE)
    for values in (group, control):
        count = values.count(axis=1)
        freedom = count - 1 + _PRIOR_WORMS
        errors.append(((count - 1) * values.var(axis=1) + _PRIOR_WORMS * prior) / freedom / count)
        freedoms.append(freedom)
    variance = errors[0] + errors[1]
    freedom = variance**2 / (errors[0] ** 2 / freedoms[0] + errors[1] ** 2 / freedoms[1])
    difference, error = group.mean(axis=1) - control.mean(axis=1), np.sqrt(variance)
    reach = scipy.stats.t.ppf(0.975, freedom) * error
    # McCarthy and Smyth's test against a threshold (TREAT)
    tails = ((difference.abs() + side * np.log2(_NULL_FOLD_CHANGE)) / error for side in (-1, 1))
    return pd.DataFrame(
        {
            "log2_fold_change": difference,
            "interval_low": difference - reach,
            "interval_high": difference + reach,
            "p_value": sum(scipy.stats.t.sf(tail, freedom) for tail in tails),
        }
    )


def _compare_presence(observed: Observations, pair: tuple[pd.Index, pd.Index]) -> pd.DataFrame:
    """A lost cell's name may go, with doubt, to a scrap. So the chances of presence are ranked."""
    table = pd.DataFrame(index=observed.missing.index)
    for prefix, worms in zip(("", "control_"), pair, strict=True):
        table[f"{prefix}worms"] = observed.missing[worms].count(axis=1)
        table[f"{prefix}share_missing"] = observed.missing[worms].mean(axis=1)
    fewest = table[["worms", "control_worms"]].min(axis=1)
    shares = table[["share_missing", "control_share_missing"]]
    gap = shares["share_missing"] - shares["control_share_missing"]

    # Leaving out cells that are seldom missing is blind to the groups, and so biases no test.
    often = observed.missing[pair[0].append(pair[1])].sum(axis=1) >= _FEWEST_MISSING
    table["p_value"] = np.nan
    for cell, chances in observed.presence[often & (fewest >= FEWEST_WORMS)].iterrows():
        own, others = (chances[worms].dropna() for worms in pair)
        method = "exact" if max(len(own), len(others)) <= _MOST_EXACT else "asymptotic"
        table.loc[cell, "p_value"] = scipy.stats.mannwhitneyu(own, others, method=method).pvalue
    table["fdr"] = _adjusted(table["p_value"])
    is_large = gap.abs() >= shares.min(axis=1).clip(lower=_LEAST_SHARE_MISSING)
    is_large &= (gap.abs() * fewest).round() >= _FEWEST_MISSING
    is_clear = (table["fdr"] <= FALSE_DISCOVERY_RATE) & (table["p_value"] <= _PRESENCE_P_VALUE)
    stands_out = is_clear & is_large
    # One nucleus may get one name in the control, and its rival in the other group.
    exchanged = stands_out & _has_opposite_rival(gap.where(is_large), gap, observed.rivals)
    exchanged &= (
        np.maximum(*(observed.presence[worms].mean(axis=1) for worms in pair)) < _UNCONFUSED
    )
    table["differs"] = stands_out & ~exchanged
    findings = {
        "name too doubtful": exchanged,
        "too few worms": (fewest < FEWEST_WORMS) | ((gap.abs() == 1) & ~table["differs"]),
        "no clear change": ~table["differs"],
        "lost": gap > 0,
    }
    return table.assign(change=np.select(list(findings.values()), list(findings), "gained"))


def _adjusted(p_values: pd.Series) -> pd.Series:
    tested = p_values.dropna()
    return pd.Series(scipy.stats.false_discovery_control(tested), tested.index, float)
