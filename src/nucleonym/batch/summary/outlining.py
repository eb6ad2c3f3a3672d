"""Drawing up the `Outline` of a summary."""

from pathlib import Path
from typing import Any

import pandas as pd

from nucleonym.batch.comparison import changes, wording
from nucleonym.batch.comparison.extra_nuclei import first_near
from nucleonym.batch.comparison.findings import EXTRA_NUCLEI, LEVEL, Comparison
from nucleonym.batch.results.outline import (
    OUTLINE,
    Conclusion,
    Finding,
    Outline,
    Subject,
    atlas_key,
)
from nucleonym.batch.summary.cell_labels import CellLabels, without_tag
from nucleonym.batch.summary.contents import Summary

_WORTH_A_LOOK = {*changes.FINDINGS, *wording.WITHHELD} - {changes.OUT_OF_VIEW}


def write_outline(
    summary: Summary, labels: CellLabels, called_off: dict[str, pd.DataFrame], staged: Path
) -> None:
    """Write the outline into a staging folder. `called_off` is as `against_blank` gives it."""
    worms, cells = list(summary.named.values()), list(summary.gathered.cells["missing"].index)
    names, own_names = {}, list(map(without_tag, cells))
    for key, worm in {atlas_key(worm): worm for worm in worms}.items():
        rows = zip(cells, own_names, labels.of(worm, own_names), strict=True)
        names[key] = {cell: name for cell, name, label in rows if label == cell}
    members = summary.groups.members(worms)
    outline = Outline(
        conclusions=list(map(_conclusion, summary.comparisons)),
        groups={group: sorted(worm.name for worm in own) for group, own in members.items()},
        reporters=summary.gathered.reporters,
        cells=cells,
        names=names,
        called_off={
            channel: {cell: list(row.index[row]) for cell, row in table.iterrows() if row.any()}
            for channel, table in called_off.items()
        },
    )
    (staged / OUTLINE).parent.mkdir(exist_ok=True)
    (staged / OUTLINE).write_text(outline.model_dump_json(), encoding="utf-8")


def _conclusion(comparison: Comparison) -> Conclusion:
    rows = comparison.cells[comparison.cells["change"].isin(_WORTH_A_LOOK)]
    rows = rows.assign(is_level=rows["measure"] == LEVEL, is_withheld=~rows["differs"])
    in_order = rows.sort_values(["is_withheld", "is_level", "p_value"], kind="stable")
    return Conclusion(
        group=comparison.design.group,
        headline=wording.headline(comparison),
        caveats=wording.caveats(comparison),
        findings=list(map(_finding, in_order.to_dict("records"))),
    )


def _finding(row: dict[str, Any]) -> Finding:
    is_extra = row["measure"] == EXTRA_NUCLEI
    cell = first_near(row["near"]) if is_extra else row["cell"]
    channel = row["channel"] if row["is_level"] else None
    subject = Subject(cell=cell, channel=channel, with_unnamed=is_extra, group=row["group"])
    return Finding(
        title=row["cell"],
        change=row["change"],
        differs=row["differs"],
        subject=subject if cell else None,
    )
