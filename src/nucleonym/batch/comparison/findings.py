"""The comparison of each group with the control, as tables."""

from dataclasses import dataclass

import pandas as pd

from nucleonym.atlas.cells import cell_columns
from nucleonym.batch.comparison import changes
from nucleonym.batch.comparison.design import Design
from nucleonym.batch.comparison.extra_nuclei import compare_extra_nuclei
from nucleonym.batch.comparison.imaging import Imaging
from nucleonym.batch.comparison.levels import compare_levels
from nucleonym.batch.comparison.observations import Observations
from nucleonym.batch.comparison.presence import compare_presence

LEVEL, PRESENCE, EXTRA_NUCLEI = "level", "presence", "extra nuclei"
"""The values of the column `measure`. Rows that are not of a level have the channel `presence`."""

_COLUMNS = (
    *("cell", "channel", "group", "control", "differs", "change", "worms", "control_worms"),
    *("level", "control_level", "share_on", "control_share_on"),
    *("share_missing", "control_share_missing"),
    *("log2_fold_change", "interval_low", "interval_high", "p_value", "fdr"),
    *("measure", "share_saturated", "control_share_saturated", "near"),
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """One group against the control."""

    design: Design
    observed: Observations
    imaging: Imaging
    cells: pd.DataFrame
    """This group's rows of comparison.csv."""
    tissues: pd.DataFrame
    """This group's rows of comparison_by_tissue.csv, with the tissue in the column `cell`."""


def compare(observed: Observations, design: Design) -> Comparison:
    """Compare the levels of every reporter, the presence of every cell, and the extra nuclei."""

    def joined(tables: list[tuple[str, str, pd.DataFrame]]) -> pd.DataFrame:
        parts = [
            table.assign(cell=table.index, channel=channel, measure=measure)
            for channel, measure, table in tables
        ]
        table = pd.concat(parts or [pd.DataFrame()], ignore_index=True).reindex(columns=_COLUMNS)
        differs = table["change"].isin(changes.FINDINGS)
        return table.assign(group=design.group, control=design.control, differs=differs)

    imaging, cells = Imaging.of(observed, design), observed.confidence.index
    tissues = pd.Series(cell_columns(cells, list(cells))["tissue"], cells).replace("", "all cells")
    by_cell, by_tissue = [], []
    for channel in observed.reporters:
        of_cells, of_tissues = compare_levels(observed, channel, design, imaging, tissues)
        by_cell.append((channel, LEVEL, of_cells))
        by_tissue.append((channel, LEVEL, of_tissues))
    by_cell.append((PRESENCE, PRESENCE, compare_presence(observed, design, imaging)))
    by_cell.append((PRESENCE, EXTRA_NUCLEI, compare_extra_nuclei(observed, design, imaging)))
    return Comparison(design, observed, imaging, joined(by_cell), joined(by_tissue))
