"""What figures show: each cell's level in one worm or in groups of worms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from nucleonym import detection, measurement
from nucleonym.atlas import cells
from nucleonym.errors import InputError, listed
from nucleonym.measurement.notes import SATURATED_SHARE
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.channels import bright_calls, find_channel, number_columns
from nucleonym.specimen import Specimen

NO_CHANGE = "no clear change"
"""The `change` of a comparison's row in which nothing was found, and nothing was in the way."""

_STAIN_SHARE = 0.9  # a channel that is on in more of the nuclei is no reporter
_LEAST_SHARE = 1 / 3  # the share of a group's worms whose mean may stand for the group
_WHOLE = 0.9  # the share of the usual number of sure names that makes a worm whole
_MOST_CAUSES = 4
_TEST_COLUMNS = (
    *("cell", "channel", "group", "control", "differs", "change", "fdr"),
    *("measure", "log2_fold_change", "interval_low", "interval_high"),
)
_Confidences = TypeVar("_Confidences", pd.Series, pd.DataFrame)


def is_sure(confidence: _Confidences) -> _Confidences:
    """Return whether a name is more likely right than wrong.

    Only then does its level count in a mean.
    """
    return confidence > 0.5


def is_saturated(rows: pd.DataFrame) -> np.ndarray:
    """Return whether the level is saturated in each row of an `Expression`'s table."""
    return rows.reindex(columns=["saturated"])["saturated"].to_numpy(float) > SATURATED_SHARE


@dataclass(frozen=True, eq=False)
class Expression:
    """Levels of named cells."""

    table: pd.DataFrame
    """One row per worm, cell and channel: worm, group, cell, confidence, channel, level, on.

    It may also have `saturated`, the share of the cell's voxels at the detector's ceiling.
    """
    annotation: Annotation
    """The result of any one of the worms. Several worms are drawn on its atlas, at its size."""
    is_measured: bool = True
    """Whether the channels come from images. If not, they are the columns of tables."""
    comparison: pd.DataFrame | None = None
    """The rows of a screen's comparison.csv, from which cell plots take their tests."""
    open_worm: Callable[[str], tuple[Annotation, Specimen | None]] | None = None
    """A function that returns a worm's result and image from its name, for micrographs."""
    is_depth_corrected: bool = False
    """Whether the levels are corrected for depth, as the levels in a comparison are."""
    full_scale: float | None = None
    """The level that gets the darkest colour, so that several figures can share one scale."""

    @classmethod
    def of(cls, annotation: Annotation, title: str = "") -> Expression:
        """Return the levels of one result, whose worm is called `title`."""
        nuclei = annotation.nuclei
        measured = {
            name: {"level": values.level, "on": values.on, "saturated": values.saturated}
            for name, values in measurement.intensities_of(nuclei).items()
        }
        channels = measured or {
            name: {"level": values, "on": bright_calls(values)}
            for name, values in number_columns(nuclei).items()
        }
        about = {"worm": title, "group": "", "cell": nuclei.names}
        rows = pd.DataFrame(about | {"confidence": annotation.confidence})
        tables = [rows.assign(channel=name, **columns) for name, columns in channels.items()]
        table = pd.concat(
            tables or [rows.assign(channel="", level=np.nan, on=np.nan)], ignore_index=True
        )
        return cls(table[table["cell"] != ""], annotation, bool(measured))

    @cached_property
    def channels(self) -> list[str]:
        """The names of the channels that were measured, in the files' order."""
        return self.table.dropna(subset="level")["channel"].unique().tolist()

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The worms of each group."""
        worms = self.table.drop_duplicates("worm")
        return {str(g): rows["worm"].tolist() for g, rows in worms.groupby("group", sort=False)}

    def in_channel(self, channel: str | None = None) -> Expression:
        """Return a copy with one channel, by name or number; by default the first reporter."""
        if not self.channels:
            raise InputError(
                "There are no levels to draw. They come from images, or from columns of numbers "
                "in tables of centres."
            )
        name = self._first_reporter() if channel is None else find_channel(channel, self.channels)
        if name is None:
            raise InputError(f'There is no channel "{channel}", only {", ".join(self.channels)}.')
        rows = self.table[self.table["channel"] == name]
        return replace(self, table=rows.assign(level=rows["level"].mask(np.isinf(rows["level"]))))

    def _first_reporter(self) -> str:
        """Return a copy with one channel, by name or number; by default the first reporter."""
        shares = self.table.groupby("channel", observed=True)["on"].mean()
        colours = [self.channels[n] for n in detection.colours_by_name(self.channels) or ()]
        stains = [name for name, channel in self.annotation.channels.items() if channel.is_stain]
        return min(
            self.channels,
            key=lambda name: (shares[name] > _STAIN_SHARE, name in stains, name in colours),
        )

    def means(self, column: str) -> pd.DataFrame:
        """Return the mean "level" or "on" as cells × groups, over the worms where the name is sure.

        A single worm is shown whole. An embryo counts only for the cells that it has.
        """
        return self._means[column]

    @cached_property
    def _means(self) -> dict[str, pd.DataFrame]:
        sure = self.table[is_sure(self.table["confidence"]) | self.is_single]
        values = sure.groupby(["cell", "group"], observed=True)[["level", "on"]]
        means, counts = values.mean(), values.count()

        def wide(values: pd.Series) -> pd.DataFrame:
            return values.astype(float).unstack().reindex(columns=list(self.groups))

        worms = np.array([len(own) for own in self.groups.values()])
        if self.annotation.stage:
            named = self.table.groupby(["cell", "group"], observed=True).size()
            worms = wide(named.reindex(means.index)).to_numpy()
        return {
            kind: wide(means[kind]).where(wide(counts[kind]) >= _LEAST_SHARE * worms)
            for kind in ("level", "on")
        }

    def written(self, name: str) -> str:
        """Return a cell's name as figures write it, such as AMsoL for AMSOL."""
        return cells.written_names(self.annotation.atlas.names).get(name, name)

    def selection(self, query: str | None) -> cells.Selection:
        """Return the cells that `query` names, or else those on in most worms of some group."""
        if query:
            names = dict.fromkeys([*self.annotation.atlas.names, *self.table["cell"].unique()])
            chosen = cells.cell_selection(query, list(names), cells.load_cell_sets())
            shown = set(self.table["cell"] if self.annotation.stage else names)
            # Most descendants of an embryo's cell belong to other stages.
            return chosen._replace(names=[n for n in chosen.names if n in shown] or chosen.names)
        on = self.means("on").max(axis="columns")
        return cells.Selection(on.index[on >= 0.5].tolist(), [])

    def chosen_cells(self, query: str | None) -> list[str]:
        """Return the names of the `selection`."""
        return self.selection(query).names

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The rows of `comparison` on the first channel's levels, indexed by cell and group."""
        rows = pd.DataFrame() if self.comparison is None else self.comparison
        rows = rows.reindex(columns=list(_TEST_COLUMNS))
        is_own = (rows["measure"] == "level") & (rows["channel"] == self.channels[0])
        rows = rows[is_own].drop_duplicates(["cell", "group"])
        return rows.astype({"differs": bool}).set_index(["cell", "group"])

    @property
    def caveats(self) -> list[str]:
        """A sentence on the cells whose tests are withheld, since a picture may show a change."""
        tested = self.tests.dropna(subset="fdr").reset_index()
        withheld = tested[~tested["differs"] & (tested["change"] != NO_CHANGE)]
        counts = withheld.value_counts(["group", "change"]).to_dict()
        parts = [
            f"{count} cell{'s' * (count > 1)} of {group} ({cause})"
            for (group, cause), count in counts.items()
        ]
        sentence = f"Not findings, since something is in the way: {listed(parts, _MOST_CAUSES)}."
        return [sentence] * bool(parts)

    def typical_worms(self) -> list[str]:
        """Return the worm of each group whose levels lie nearest to the group's medians.

        Only whole worms compete: those with nearly as many sure names as is usual in the group.
        """
        typical = []
        for _, rows in self.table.groupby("group", sort=False, observed=True):
            levels = rows.pivot(index="cell", columns="worm", values="level")
            distances = levels.sub(levels.median(axis="columns"), axis="index").abs().mean()
            sure = is_sure(rows["confidence"]).groupby(rows["worm"], observed=True).sum()
            typical.append(str(distances[sure >= _WHOLE * sure.median()].fillna(np.inf).idxmin()))
        return typical

    def image_of(self, worm: str) -> tuple[Annotation, Specimen | None]:
        """Return a worm's result, and its image if that is at hand."""
        if self.open_worm is not None:
            return self.open_worm(worm)
        if not self.is_single:
            raise InputError("A micrograph needs one result, or the levels of a results folder.")
        return self.annotation, None

    def title(self, group: str) -> str:
        """Return a group's name with its number of worms, or the name of a single worm."""
        worms = self.groups[group]
        count = f"{len(worms)} {'embryos' if self.annotation.stage else 'worms'}"
        return group or worms[0] if len(worms) == 1 else f"{group or 'Mean'} ({count})"

    @property
    def level_title(self) -> str:
        """The title for the first channel's levels, on an axis or a colour bar."""
        title = self.channels[0] + " above background" * self.is_measured
        return title + ", corrected for depth" * self.is_depth_corrected

    @property
    def is_single(self) -> bool:
        """Whether there is only one worm."""
        return sum(map(len, self.groups.values())) == 1
