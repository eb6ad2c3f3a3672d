"""The comparison of a results folder's groups, as tables and in words."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from nucleonym.atlas.cells import cell_columns
from nucleonym.batch.summary.comparison import FEWEST_WORMS, compare_groups
from nucleonym.batch.summary.groups import Groups
from nucleonym.batch.summary.observations import Observations
from nucleonym.errors import listed

_MOST_NAMED = 20


@dataclass(frozen=True, eq=False)
class Findings:
    """What differs from the control."""

    control: str
    worms: dict[str, list[str]]
    """Of each group, the control's first."""
    observed: Observations
    cells: pd.DataFrame
    pooled: Observations
    tissues: pd.DataFrame
    """Like `cells`, whose column `cell` here holds the tissue."""

    @property
    def others(self) -> list[str]:
        return [group for group in self.worms if group != self.control]

    def headline(self, group: str) -> str:
        """One sentence on a group."""
        own, controls = len(self.worms[group]), len(self.worms[self.control])
        pair = f"{group} (n = {own}) against {self.control} (n = {controls})"
        if min(own, controls) < FEWEST_WORMS:
            return f"{pair}: too few worms to test. Each group needs at least {FEWEST_WORMS}."
        rows = self.cells[self.cells["group"] == group]
        counts = rows.loc[rows["differs"], "change"].value_counts()
        changes = [f"{n} cell{'s' * (n > 1)} {change}" for change, n in counts.items()]
        found = f"{pair}: {', '.join(changes) or 'no cell differs clearly'}."
        return " ".join([found, *self._not_compared(group)])

    def _not_compared(self, group: str) -> Iterator[str]:
        """Why finding no difference may say nothing of a reporter."""
        if not self.observed.levels:
            yield "Only presence was compared, since no levels were measured."
        for channel, levels in self.observed.levels.items():
            for name in (group, self.control):
                if (count := levels[self.worms[name]].notna().any().sum()) < FEWEST_WORMS:
                    yield f"{channel} was not compared: {name} has it in {count} worms."

    def untested(self, group: str) -> list[str]:
        """Sentences on the cells that look different, but for which the data are too thin."""
        rows = self.cells[(self.cells["group"] == group) & ~self.cells["differs"]]
        presence = self.observed.presence
        own, controls = (presence[self.worms[g]].mean(axis=1) for g in (group, self.control))
        gap = rows["cell"].map(controls - own)
        doubtful = rows[rows["change"] == "name too doubtful"]
        expressed = doubtful[["share_on", "control_share_on"]].max(axis=1) >= 0.5
        lost = self.cells.loc[(self.cells["group"] == group) & self.cells["differs"], "cell"]
        lists = {
            "Expressed, but named too doubtfully to be tested": doubtful.loc[expressed, "cell"],
            "Perhaps lost, since they are missing or doubtful far more often": rows.loc[
                (gap >= 0.4) & ~rows["cell"].isin(lost), "cell"
            ],
        }
        return [
            f"{title}: {listed(names, _MOST_NAMED)}."
            for title, cells in lists.items()
            if (names := list(cells.unique()))
        ]


def find_differences(observed: Observations, groups: Groups) -> tuple[Findings | None, list[str]]:
    """The findings, if two groups have results, and what to tell the user."""
    named = [worm for worm in observed.confidence.columns if worm in groups.of]
    members = {group: [w for w in named if groups.of[w] == group] for group in groups.names}
    notes = [f"No worm of {group} has results." for group, own in members.items() if not own]
    members = {group: own for group, own in members.items() if own}
    if groups.control not in members or len(members) < 2:
        nothing = ["Nothing was compared: that needs the control and one more group."]
        return None, notes + (nothing if groups.names else [])
    by_worm = pd.Series({worm: group for group, own in members.items() for worm in own})
    cells = observed.confidence.index
    tissues = pd.Series(cell_columns(cells, list(cells))["tissue"], cells)
    pooled = observed.pooled(tissues.replace("", "all cells"))
    by_cell, by_tissue = (compare_groups(o, by_worm, groups.control) for o in (observed, pooled))
    return Findings(groups.control, members, observed, by_cell, pooled, by_tissue), notes
