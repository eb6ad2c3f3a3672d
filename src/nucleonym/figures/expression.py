"""What figures show: each cell's level in one worm or in groups of worms."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from nucleonym import detection, measurement
from nucleonym.atlas import cells
from nucleonym.errors import InputError
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.channels import bright_calls, find_channel, number_columns

_STAIN_SHARE = 0.9  # a channel that is on in more of the nuclei is no reporter
_LEAST_SHARE = 1 / 3  # of a group's worms, for their mean to stand for the group
_Confidences = TypeVar("_Confidences", pd.Series, pd.DataFrame)


def is_sure(confidence: _Confidences) -> _Confidences:
    """Whether a name is more likely right than wrong. Only then does its level count in a mean."""
    return confidence > 0.5


@dataclass(frozen=True, eq=False)
class Expression:
    """Levels of named cells."""

    table: pd.DataFrame
    """One row per worm, cell and channel: worm, group, cell, confidence, channel, level, on."""
    annotation: Annotation
    """Of any one of the worms. Several are drawn on its atlas, at its size."""
    is_measured: bool = True
    """Whether the channels are those of images. If not, they are the columns of tables."""

    @classmethod
    def of(cls, annotation: Annotation, title: str = "") -> Expression:
        """Of one result."""
        nuclei = annotation.nuclei
        measured = {name: (i.level, i.on) for name, i in measurement.intensities_of(nuclei).items()}
        channels = measured or {
            name: (values, bright_calls(values)) for name, values in number_columns(nuclei).items()
        }
        about = {"worm": title, "group": "", "cell": nuclei.names}
        rows = pd.DataFrame(about | {"confidence": annotation.confidence})
        tables = [rows.assign(channel=c, level=level, on=on) for c, (level, on) in channels.items()]
        table = pd.concat(
            tables or [rows.assign(channel="", level=np.nan, on=np.nan)], ignore_index=True
        )
        return cls(table[table["cell"] != ""], annotation, bool(measured))

    @cached_property
    def channels(self) -> list[str]:
        """Those that were measured, in the files' order."""
        return self.table.dropna(subset="level")["channel"].unique().tolist()

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The worms of each group."""
        worms = self.table.drop_duplicates("worm")
        return {str(g): rows["worm"].tolist() for g, rows in worms.groupby("group", sort=False)}

    def in_channel(self, channel: str | None = None) -> Expression:
        """Only the channel with this name or number; by default the first reporter."""
        if not self.channels:
            raise InputError(
                "There are no levels to draw. They come from images, or from columns of numbers "
                "in tables of centres."
            )
        name = self._first_reporter() if channel is None else find_channel(channel, self.channels)
        if name is None:
            raise InputError(f'There is no channel "{channel}", only {", ".join(self.channels)}.')
        return replace(self, table=self.table[self.table["channel"] == name])

    def _first_reporter(self) -> str:
        """Neither a stain nor a colour of NeuroPAL, if there is another."""
        shares = self.table.groupby("channel", observed=True)["on"].mean()
        colours = [self.channels[n] for n in detection.colours_by_name(self.channels) or ()]
        return min(self.channels, key=lambda name: (shares[name] > _STAIN_SHARE, name in colours))

    def means(self, column: str) -> pd.DataFrame:
        """Cells × groups, over the worms in which the name is sure. One worm is shown whole."""
        sure = self.table[is_sure(self.table["confidence"]) | self.is_single]
        values = sure.groupby(["cell", "group"], observed=True)[column]
        means, counts = (
            table.unstack().reindex(columns=list(self.groups))
            for table in (values.mean(), values.count())
        )
        return means.where(counts >= [len(worms) * _LEAST_SHARE for worms in self.groups.values()])

    def chosen_cells(self, query: str | None) -> list[str]:
        """Those that `query` names, or else those that are on in most worms of some group."""
        if query:
            names = dict.fromkeys([*self.annotation.atlas.names, *self.table["cell"].unique()])
            return cells.select_cells(query, list(names), cells.load_cell_sets())
        on = self.means("on").max(axis="columns")
        return on.index[on >= 0.5].tolist()

    @property
    def is_single(self) -> bool:
        """Whether there is only one worm."""
        return sum(map(len, self.groups.values())) == 1
