"""The pictures that open the report: the control beside another group, with what differs."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from nucleonym import figures
from nucleonym.batch.comparison.findings import EXTRA_NUCLEI, LEVEL, PRESENCE, Comparison
from nucleonym.batch.summary.contents import Summary

_DPI = 200
_MOST_REPORTERS = 2


class _Picture(NamedTuple):
    """What one picture shows. The tables are of cells × worms."""

    title: str
    level: pd.DataFrame
    on: pd.DataFrame
    confidence: pd.DataFrame
    """The confidence of each name. A level counts only where the name is sure."""
    findings: list[str]
    is_reporter: bool = False
    legend: str = "Ringed: the cells that differ."


def side_by_side(summary: Summary, comparison: Comparison) -> Iterator[tuple[str, bytes]]:
    """Yield a title and a PNG for the reporters that differ most, and for lost and extra nuclei.

    Only findings are labelled. A title has the same colour scale in all comparisons of a report.
    """
    design = comparison.design
    if summary.example is None or comparison.observed.confidence.empty:
        return
    worms = design.pair[1].append(design.pair[0])
    groups = design.in_group.map({True: design.group, False: design.control})
    for picture in sorted(_pictures(comparison), key=lambda picture: not picture.findings):
        tables = {"level": picture.level, "on": picture.on, "confidence": picture.confidence}
        table = pd.DataFrame({kind: each[worms].unstack() for kind, each in tables.items()})
        table = table.rename_axis(["worm", "cell"]).reset_index()
        expression = figures.Expression(
            table.assign(group=table["worm"].map(groups), channel=picture.title),
            summary.example,
            is_measured=picture.is_reporter,
            comparison=comparison.cells if picture.is_reporter else None,
            is_depth_corrected=picture.is_reporter and _has_depth_gains(comparison),
            full_scale=_full_scale(picture, summary.groups.of),
        )
        legend = picture.legend if picture.findings else ""
        settings = None
        if summary.example.stage:  # No one body has the cells of all stages.
            settings, legend = (
                figures.FigureSettings(kind="lineage"),
                legend.replace("Ringed", "Labelled"),
            )
        figure = figures.draw(
            expression, settings, findings=picture.findings, title=picture.title, legend=legend
        )
        yield picture.title, figures.to_png(figure, _DPI)


def _pictures(comparison: Comparison) -> Iterator[_Picture]:
    observed, rows = comparison.observed, comparison.cells
    found = rows[rows["differs"]].sort_values("fdr", kind="stable")
    of_levels, of_presence, of_extra = (
        found[found["measure"] == measure] for measure in (LEVEL, PRESENCE, EXTRA_NUCLEI)
    )
    differing = {
        channel: of_levels["cell"][of_levels["channel"] == channel].tolist()
        for channel, reporter in observed.reporters.items()
        if reporter.level[comparison.design.worms].notna().any(axis=None)
    }
    for channel in sorted(differing, key=lambda name: -len(differing[name]))[:_MOST_REPORTERS]:
        reporter = observed.reporters[channel]
        level = reporter.level * observed.stain.depth_gain.fillna(1)
        yield _Picture(channel, level, reporter.on, observed.confidence, differing[channel], True)

    missing, in_view = observed.missing, observed.missing.notna().astype("f4")
    is_seen = in_view[comparison.design.worms].any(axis=None)
    if len(of_presence) or (is_seen and not (differing or len(of_extra))):
        title = "Share of worms that lack the cell"
        yield _Picture(title, missing, missing, in_view, of_presence["cell"].tolist())
    if len(of_extra):
        near = dict.fromkeys(cell for text in of_extra["near"] for cell in text.split(", ") if cell)
        title, unnamed = "Unnamed nuclei beside the cell, per worm", observed.unnamed
        legend = "Ringed: the cells beside which the numbers differ most."
        yield _Picture(title, unnamed, unnamed.clip(upper=1), in_view, list(near), legend=legend)


def _has_depth_gains(comparison: Comparison) -> bool:
    return bool(comparison.observed.stain.depth_gain.notna().any(axis=None))


def _full_scale(picture: _Picture, groups: dict[str, str]) -> float:
    """Return the level that gets the darkest colour: that of all groups, or else one nucleus."""
    if not picture.is_reporter:
        return 1.0
    is_sure = figures.is_sure(picture.confidence)
    levels, on = (t.where(is_sure).T.groupby(groups).mean() for t in (picture.level, picture.on))
    return figures.full_scale(levels, on)
