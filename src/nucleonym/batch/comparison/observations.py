"""What was seen of each cell in each worm. Every table here is of cells × worms."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from nucleonym.figures import is_sure


class Reporter(NamedTuple):
    """One channel other than the stain. Its tables are NaN where a cell was not measured."""

    level: pd.DataFrame
    """The level as measured, in the same compartment for all worms."""
    on: pd.DataFrame
    """1 where the cell is on, and 0 where it is off."""
    saturated: pd.DataFrame
    """1 where the detector saturated, so that the level is too low, and else 0."""
    stray: pd.DataFrame
    """How far the level may be off through the light of neighbours, the stain, granules or glow."""


class Stain(NamedTuple):
    """The nuclear stain, which shows how each nucleus was imaged. Without one, all is NaN."""

    level: pd.DataFrame
    """The level as measured; NaN where it is saturated."""
    depth_gain: pd.DataFrame
    """The factor that corrects a level of this nucleus for its depth."""
    contrast: pd.DataFrame
    """The share of the nucleus's light that its surroundings lack. Blur lowers it."""
    noise: pd.DataFrame
    """The threshold of noise and stray light, as a share of the level."""


@dataclass(frozen=True, eq=False)
class Observations:
    """All the observations that a comparison of groups may use."""

    confidence: pd.DataFrame
    """The probability that the name is on the right nucleus; NaN where no nucleus has it."""
    support: pd.DataFrame
    """The probability that the cell has any nucleus; NaN where it is out of view, or nearly."""
    missing: pd.DataFrame
    """1 where the cell is in view and has no nucleus, 0 where it has one, and else NaN."""
    unnamed: pd.DataFrame
    """How many nuclei without a name of the atlas have this cell as their nearest."""
    depth: pd.DataFrame
    """The z of the nucleus, in standard deviations from the mean of its worm."""
    stain: Stain
    reporters: Mapping[str, Reporter]
    along: pd.Series
    """Each cell's mean place along the body, from 0 at the head to 1 at the tail."""
    clearance: pd.Series
    """Each cell's mean distance to its nearest neighbours, against that of a typical cell."""
    neighbours: pd.DataFrame
    """For each cell, the names of the few that are nearest to it in the atlas."""
    sampling: pd.DataFrame
    """Axes × worms: the distance between voxels, in radii of the nuclei; NaN without an image."""
    rivals: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each cell, the names that it could be confused with."""

    @property
    def presence(self) -> pd.DataFrame:
        """The probability that the cell's nucleus has its name; NaN where it is out of view."""
        return self.confidence.fillna(0) * (1 - self.missing)

    def around(self, values: pd.Series) -> pd.DataFrame:
        """Return cells × neighbours: the value that each cell's neighbours have, or else NaN."""
        return self.neighbours.apply(lambda names: names.map(values))

    def sure(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table with only the values whose names are more likely right than wrong."""
        return table.where(is_sure(self.confidence))
