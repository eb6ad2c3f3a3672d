"""The picture that opens the report: the control beside each other group."""

from collections.abc import Iterator

import pandas as pd

from nucleonym import figures
from nucleonym.batch.comparison.findings import LEVEL, Comparison
from nucleonym.batch.summary.contents import Summary

_DPI = 170
_MOST_REPORTERS = 2


def side_by_side(summary: Summary, comparison: Comparison) -> Iterator[tuple[str, bytes]]:
    """Yield a title and a PNG for the reporters that differ most, or else for the missing cells."""
    observed, design, rows = comparison.observed, comparison.design, comparison.cells
    found = rows[rows["differs"]]
    counts = found[found["measure"] == LEVEL]["channel"].value_counts()
    channels = sorted(observed.reporters, key=lambda channel: -counts.get(channel, 0))
    views = {
        channel: {"confidence": observed.confidence, **observed.reporters[channel]._asdict()}
        for channel in channels[:_MOST_REPORTERS]
        if observed.reporters[channel].level[design.worms].notna().any(axis=None)
    }
    lacking = {"confidence": observed.missing * 0 + 1, "level": observed.missing}
    for title, tables in (views or {"Share missing": lacking | {"on": observed.missing}}).items():
        if summary.example is None or observed.confidence.empty:
            return
        worms = design.pair[1].append(design.pair[0])
        parts = {kind: tables[kind][worms].unstack() for kind in ("confidence", "level", "on")}
        table = pd.DataFrame(parts).rename_axis(["worm", "cell"]).reset_index()
        groups = design.in_group.map({True: design.group, False: design.control})
        table = table.assign(group=table["worm"].map(groups), channel=title)
        expression = figures.Expression(table, summary.example, is_measured=bool(views))
        yield title, figures.to_png(figures.draw(expression, figures.FigureSettings()), _DPI)
