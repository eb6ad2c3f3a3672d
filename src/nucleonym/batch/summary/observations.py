"""What was seen of each cell in each worm."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pandas as pd

from nucleonym.figures import is_sure


@dataclass(frozen=True, eq=False)
class Observations:
    """Tables of cells × worms, all with the same rows and columns."""

    confidence: pd.DataFrame
    """NaN where no nucleus has the name."""
    missing: pd.DataFrame
    """1 where the cell should be in view and has no nucleus, 0 where it has one, or else NaN."""
    levels: Mapping[str, pd.DataFrame]
    """By channel."""
    on: Mapping[str, pd.DataFrame]
    """By channel: 1, 0 or NaN."""
    rivals: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each cell, the names that it could be confused with."""

    @property
    def presence(self) -> pd.DataFrame:
        """The chance that a cell has been found; NaN if it is out of view."""
        return self.confidence.fillna(0) * (1 - self.missing)

    def sure(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of cells × worms with only the values that count."""
        return table.where(is_sure(self.confidence))

    def pooled(self, tissues: pd.Series) -> "Observations":
        """The mean of each tissue's surely named cells in each worm."""

        def mean(table: pd.DataFrame) -> pd.DataFrame:
            return table.groupby(tissues, sort=False).mean()

        return Observations(
            mean(self.sure(self.confidence)),
            mean(self.missing),
            {channel: mean(self.sure(table)) for channel, table in self.levels.items()},
            {channel: mean(self.sure(table)) for channel, table in self.on.items()},
        )
