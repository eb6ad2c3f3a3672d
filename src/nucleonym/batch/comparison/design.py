"""Which worms are compared with which: two groups, and the days and files that they come in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from nucleonym.batch.comparison import changes

FEWEST_WORMS = 3
_RELABELLINGS = 2000
_MOSTLY = 2 / 3


@dataclass(frozen=True, eq=False)
class Design:
    """A group and its control. Each series has a row for every worm that is compared."""

    group: str
    control: str
    in_group: pd.Series
    """Whether the worm is of the group, and not of the control."""
    blocks: pd.Series
    """The block of each worm. Worms are compared only within a block."""
    sittings: pd.Series
    """The imaging session of each worm: its file, or its day if days cannot be blocks."""
    block_kind: str = ""
    """What the blocks are: "day", "file", or "" if there is only one."""
    is_confounded: bool = False
    """Whether the groups are of different days, so that no difference can be told from the day."""
    sitting_kind: str = "file"
    left_out: tuple[str, ...] = ()
    """The worms whose block has none of the other group."""
    minutes: pd.Series | None = None
    """The stage of each embryo; None for animals that have no stage."""

    @classmethod
    def of(cls, group: str, control: str, worms: pd.DataFrame) -> "Design":
        """Lay out the comparison. `worms` has the columns group, day, file and perhaps minutes."""
        design = cls._in_blocks(group, control, worms[worms["group"].isin([group, control])])
        minutes = worms.reindex(design.worms, columns=["minutes"])["minutes"].astype(float)
        return replace(design, minutes=minutes if minutes.notna().any() else None)

    @classmethod
    def _in_blocks(cls, group: str, control: str, worms: pd.DataFrame) -> "Design":
        in_group = worms["group"] == group

        def mixed(*columns: str) -> tuple[pd.Series, pd.Series]:
            blocks = worms.groupby(list(columns)).ngroup()
            return blocks, in_group.groupby(blocks).transform("nunique") == 2

        def is_enough(kept: pd.Series) -> bool:
            return min((kept & in_group).sum(), (kept & ~in_group).sum()) >= FEWEST_WORMS

        kind, (blocks, kept) = "file", mixed("day", "file")
        if kept.mean() < _MOSTLY or not is_enough(kept):
            kind, (blocks, kept) = "day", mixed("day")
        if not is_enough(kept) and worms["day"].groupby(in_group).nunique().min() >= FEWEST_WORMS:
            return cls(group, control, in_group, 0 * blocks, worms["day"], sitting_kind="day")
        if blocks.nunique() == 1 or not is_enough(kept):
            is_confounded = blocks.nunique() > 1
            return cls(group, control, in_group, 0 * blocks, worms["file"], "", is_confounded)
        parts = in_group[kept], blocks[kept], worms["file"][kept]
        return cls(group, control, *parts, kind, left_out=tuple(worms.index[~kept]))

    @property
    def worms(self) -> pd.Index:
        return self.in_group.index

    @cached_property
    def pair(self) -> tuple[pd.Index, pd.Index]:
        """The worms of the group, and those of the control."""
        return self.worms[self.in_group], self.worms[~self.in_group]

    @cached_property
    def labellings(self) -> np.ndarray:
        """(labellings, worms) distinct ways to deal the worms of each block to the two groups.

        The first labelling is the true one. The others show what the worms would give by chance.
        """
        rng, true = np.random.default_rng(0), self.in_group.to_numpy()
        dealt = np.tile(true, (_RELABELLINGS, 1))
        for columns in self.blocks.groupby(self.blocks).indices.values():
            dealt[1:, columns] = rng.permuted(dealt[1:, columns], axis=1)
        # Exchanging the two groups whole gives the same test.
        firsts = np.unique(np.packbits(dealt == dealt[:, :1], axis=1), axis=0, return_index=True)[1]
        return dealt[np.sort(firsts)]

    @property
    def unblocked(self) -> "Design":
        """A copy of the design that ignores the blocks."""
        return replace(self, blocks=0 * self.blocks, block_kind="")

    def means(self, table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        """Return the mean of each row of a table of cells × worms, in the group and the control."""
        return table[self.pair[0]].mean(axis=1), table[self.pair[1]].mean(axis=1)

    def counts(self, table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        """Return how many values each row has, in the group and in the control."""
        return table[self.pair[0]].count(axis=1), table[self.pair[1]].count(axis=1)

    def count_columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """Return the `counts` under the titles that they have in comparison.csv."""
        return dict(zip(("worms", "control_worms"), self.counts(table), strict=True))

    def columns(self, title: str, table: pd.DataFrame) -> dict[str, pd.Series]:
        """Return the `means` under the titles that they have in comparison.csv."""
        return dict(zip((title, f"control_{title}"), self.means(table), strict=True))

    def unseen(self, missing: pd.DataFrame) -> dict[str, pd.Series]:
        """Return, by their word in `change`, the cells that too few worms of a group show."""
        word = changes.OUT_OF_VIEW if self.minutes is None else changes.OTHER_STAGE
        is_enough = min(map(len, self.pair)) >= FEWEST_WORMS
        return {word: (np.minimum(*self.counts(missing)) < FEWEST_WORMS) & is_enough}
