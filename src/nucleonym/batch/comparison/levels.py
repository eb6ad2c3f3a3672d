"""Which cells and tissues have another level of a reporter. The worm is the replicate."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from nucleonym.batch.comparison import changes, misnaming, statistics
from nucleonym.batch.comparison.confounds import possible_shifts
from nucleonym.batch.comparison.design import FEWEST_WORMS, Design
from nucleonym.batch.comparison.imaging import Imaging
from nucleonym.batch.comparison.observations import Observations, Reporter
from nucleonym.batch.comparison.stages import could_follow_stage
from nucleonym.batch.comparison.statistics import FALSE_DISCOVERY_RATE, Contrast, Prior
from nucleonym.figures import is_sure

LEAST_FOLD_CHANGE = 1.5
NULL_FOLD_CHANGE = 1.1
"""The fold change that a difference is tested against, and must exceed."""
LEAST_FOLD_LEFT = 1.3
"""The change that must be left when all that imaging may have added is taken away."""

_CELLS_SHARE, _TISSUES_SHARE = 0.3, 0.1  # shares of the error rate, for all reporters together
_PSEUDO_LEVEL = 0.1  # a share of an expressing cell's level, added so that off has a logarithm
_LEAST_VARIANCE = 0.05**2
_BLURRED_SHARE = 0.15  # the share of the brightest neighbour's level that blur may bring in
_NOTABLE_SHIFT = np.log2(1.15)
_OFTEN_SATURATED, _OFTEN_ON = 0.1, 0.25  # shares of a group's worms


def compare_levels(
    observed: Observations, channel: str, design: Design, imaging: Imaging, tissues: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each cell, and one for the tested cells of each tissue."""
    reporter = Reporter(*(observed.sure(t)[design.worms] for t in observed.reporters[channel]))
    table = _described(reporter, design) | design.columns("share_missing", observed.missing)
    table = pd.DataFrame(table)
    fewest = np.minimum(*design.counts(observed.missing))
    # Leaving out cells that are hardly ever on is blind to the groups, and so biases no test.
    is_expressed = reporter.on.sum(axis=1) >= np.maximum(2, fewest / 4)
    untested = {
        **design.unseen(observed.missing),
        "mostly missing": np.maximum(*design.means(observed.missing)) >= 0.5,
        changes.TOO_FEW: np.minimum(*design.counts(reporter.level)) < FEWEST_WORMS,
        changes.DOUBTFUL: ~is_sure(np.minimum(*design.means(observed.confidence))),
        "not expressed": ~is_expressed,
    }
    tested = ~pd.concat(untested, axis=1).any(axis=1)
    cells = _Levels.of(Reporter(*(part[tested] for part in reporter)), observed, design, imaging)
    measured = observed.reporters[channel].level * observed.stain.depth_gain.fillna(1)
    misnamed = misnaming.could_move_light(observed, measured, design, LEAST_FOLD_CHANGE)
    share = 1 / len(observed.reporters)
    table = table.join(cells.tested(share * _CELLS_SHARE, misnamed[tested]))
    table["change"] = changes.first_that_holds(untested, table["change"])

    pooled = cells.pooled(tissues.where(table["change"] != changes.DOUBTFUL)[tested])
    by_tissue = pd.DataFrame(_described(pooled.reporter, design))
    return table, by_tissue.join(pooled.tested(share * _TISSUES_SHARE, misnamed=False))


def _described(reporter: Reporter, design: Design) -> dict[str, pd.Series]:
    return (
        design.count_columns(reporter.level)
        | design.columns("level", reporter.level)
        | design.columns("share_on", reporter.on)
        | design.columns("share_saturated", reporter.saturated)
    )


@dataclass(frozen=True, eq=False)
class _Levels:
    """The rows to test, which are cells or tissues."""

    design: Design
    reporter: Reporter
    corrected: pd.DataFrame
    """The levels, corrected for depth."""
    shifts: pd.DataFrame
    """Rows × causes: the log2 ratios between the groups that imaging may have given."""
    blurred_in: pd.Series
    """The level that a difference in blur may have brought into each row from its neighbours."""

    @classmethod
    def of(
        cls, reporter: Reporter, observed: Observations, design: Design, imaging: Imaging
    ) -> "_Levels":
        gains = observed.stain.depth_gain.reindex_like(reporter.level).fillna(1)
        brightest = observed.around(np.fmax(*design.means(reporter.level))).max(axis=1).fillna(0)
        blurred_in = _BLURRED_SHARE * abs(imaging.blur) * brightest[gains.index].clip(lower=0)
        levels = cls(design, reporter, reporter.level * gains, pd.DataFrame(), blurred_in)
        logs = levels._logs(levels.corrected, _PSEUDO_LEVEL / 10)
        return replace(levels, shifts=possible_shifts(logs, observed, design, imaging))

    def pooled(self, tissues: pd.Series) -> "_Levels":
        """Return the mean of each tissue. A cell that a worm lacks counts at its usual level."""

        def mean(table: pd.DataFrame) -> pd.DataFrame:
            usual = np.where(table.isna(), table.mean(axis=1).to_numpy()[:, None], table)
            filled = pd.DataFrame(usual, table.index, table.columns)
            is_seen = table.groupby(tissues).count() > 0
            return filled.groupby(tissues).mean().where(is_seen)

        level, on, saturated, stray = self.reporter
        reporter = Reporter(mean(level), on.groupby(tissues).max(), mean(saturated), mean(stray))
        blurred_in = self.blurred_in.groupby(tissues).mean()
        return _Levels(self.design, reporter, mean(self.corrected), mean(self.shifts), blurred_in)

    def tested(self, share: float, misnamed: pd.Series | bool) -> pd.DataFrame:
        """Test each row as it is, and again with all that imaging may have added taken away."""
        design, logs = self.design, self._logs(self.corrected)
        prior = Prior.of(logs, design, _LEAST_VARIANCE)
        plain = statistics.contrast(logs, design, prior)
        nulls = _p_values(statistics.relabelled_contrasts(logs, design, prior))
        lowest, highest = (self._if_imaging_went(way, prior) for way in (1, -1))
        way = np.sign(plain.difference)
        worst = Contrast(*np.where(way > 0, lowest, highest))
        follows_stage = could_follow_stage(logs, design).to_numpy()
        holds = (np.sign(worst.difference) == way) & ~follows_stage

        def stands_out(p_values: np.ndarray) -> np.ndarray:
            return statistics.false_discovery_rates(p_values, nulls, share) <= FALSE_DISCOVERY_RATE

        # The null fold change allows for small faults of imaging, so it is not added to theirs.
        left = worst.p_values(least=np.log2(LEAST_FOLD_LEFT))
        p_values = np.where(holds, np.maximum(nulls[0], left), 1)
        fdr = statistics.false_discovery_rates(p_values, nulls, share)
        (on, was_on), saturated = design.means(self.reporter.on), self._saturated()
        is_clear = (fdr <= FALSE_DISCOVERY_RATE) & (np.where(way > 0, on, was_on) >= _OFTEN_ON)
        # A level that was cut short is a lower bound, which can still show a rise.
        is_clear &= ~np.where(way > 0, saturated[1], saturated[0])
        at_first_sight = statistics.contrast(
            self._logs(self.reporter.level), design.unblocked, prior
        )
        seems_changed = stands_out(_p_values(at_first_sight)) | stands_out(nulls[0])
        cause = self._likeliest_cause(at_first_sight.difference, plain.difference)
        cause = np.where(follows_stage, changes.STAGE, cause)
        change = changes.first_that_holds(
            {
                changes.DOUBTFUL: is_clear & misnamed,
                changes.STRAY_LIGHT: is_clear & self._may_all_be_stray(),
                changes.DAY: is_clear & design.is_confounded,
                "switched off": is_clear & (way < 0) & (was_on >= 0.5) & (on < 0.5),
                "switched on": is_clear & (way > 0) & (on >= 0.5) & (was_on < 0.5),
                "lower": is_clear & (way < 0),
                "higher": is_clear,
                changes.SATURATED: np.logical_or(*saturated),
            },
            np.where(seems_changed, cause, changes.UNCLEAR),
        )
        tolerance, has_interval = np.log2(NULL_FOLD_CHANGE), ~np.logical_or(*saturated)
        p_values = np.maximum(plain.p_values(tolerance), worst.p_values())
        columns = {
            "change": change,
            "log2_fold_change": plain.difference,
            "interval_low": np.where(has_interval, lowest.interval()[0], np.nan),
            "interval_high": np.where(has_interval, highest.interval()[1], np.nan),
            "p_value": np.where(holds, p_values, 1),
            "fdr": fdr,
        }
        return pd.DataFrame(columns, logs.index)

    def _logs(self, levels: pd.DataFrame, pseudo_level: float = _PSEUDO_LEVEL) -> pd.DataFrame:
        typical = levels.where((self.reporter.on > 0) & (levels > 0)).median(axis=1).median()
        return np.log2(np.maximum(levels, 0) + pseudo_level * typical)

    def _saturated(self) -> list[np.ndarray]:
        shares = self.design.means(self.reporter.saturated)
        return [share.to_numpy() >= _OFTEN_SATURATED for share in shares]

    @cached_property
    def _stray_error(self) -> np.ndarray:
        """(rows,) the level by which the groups may differ through stray light alone."""
        stray = self._as_control(self.reporter.stray)
        difference = statistics.contrast(stray, self.design).beyond_chance()
        return np.abs(difference) + self.blurred_in.to_numpy()

    def _may_all_be_stray(self) -> pd.Series:
        """Return whether even the brighter group's level is no more than stray light can leave."""
        level, stray = (
            np.maximum(*self.design.means(self._as_control(table)))
            for table in (self.reporter.level, self.reporter.stray)
        )
        return level < stray

    def _as_control(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return levels as they would be if the group had been imaged as the control was."""
        return table / 2 ** self._in_group(self.shifts.sum(axis=1))

    def _in_group(self, values: pd.Series | np.ndarray) -> np.ndarray:
        """Return (rows, worms) each row's value in the group's worms, and 0 in the control's."""
        return np.outer(values, self.design.in_group)

    def _if_imaging_went(self, way: int, prior: Prior) -> Contrast:
        """Return the contrast that is left if imaging raised (1) or lowered (-1) the group most."""
        gain = 2 ** self._in_group(way * (way * self.shifts).clip(lower=0).sum(axis=1))
        undone = self.corrected / gain - self._in_group(way * self._stray_error)
        return statistics.contrast(self._logs(undone), self.design, prior)

    def _likeliest_cause(self, at_first_sight: np.ndarray, plain: np.ndarray) -> np.ndarray:
        """Return the fault of imaging that accounts for most of each row's seeming change."""
        measured = statistics.contrast(self._logs(self.reporter.level), self.design).difference
        way = np.sign(np.where(np.abs(at_first_sight) > np.abs(plain), at_first_sight, plain))
        shifts = self.shifts.copy()
        shifts[changes.DEPTH] += measured - plain
        if kind := self.design.block_kind:
            shifts[kind] = at_first_sight - measured
        shifts = shifts.mul(way, axis=0)
        dimmer = np.minimum(*self.design.means(2 ** self._logs(self.corrected)))
        shifts[changes.STRAY_LIGHT] = np.log2(1 + self._stray_error / dimmer)
        return shifts.assign(**{changes.UNCLEAR: _NOTABLE_SHIFT}).idxmax(axis=1).to_numpy()


def _p_values(contrast: Contrast) -> np.ndarray:
    return contrast.p_values(np.log2(NULL_FOLD_CHANGE), least=np.log2(LEAST_FOLD_CHANGE))
