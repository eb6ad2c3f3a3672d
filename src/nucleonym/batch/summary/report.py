"""The one page that shows what a batch found, and how it went."""

import base64
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd

from nucleonym import io
from nucleonym.atlas.cells import look_up
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary import comparison
from nucleonym.batch.summary.findings import Findings
from nucleonym.batch.summary.gathering import Gathered
from nucleonym.batch.summary.groups import Groups
from nucleonym.batch.summary.heat_map import COLOURS, MISSING_COLOUR, HeatMap

_MOST_DIFFERENCES = 150
_MOST_DOTS = 40
_LEAST_SHARE_ON = 0.25  # of a group's worms, for a cell to be in a reporter's heat map


class _Map(NamedTuple):
    title: str
    caption: str
    heat_map: HeatMap
    is_open: bool
    differing: set[str]


def write_report(
    path: Path,
    folder: Path,
    worms: list[Worm],
    groups: Groups,
    gathered: Gathered,
    findings: Findings | None,
    notes: list[str],
) -> None:
    """Write a page that needs no other file. Pictures are read one at a time, as it is written."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["level"] = _level
    environment.filters["fold"] = lambda log2: f"{2**log2:.2g}" if log2 < 6 else f"{2**log2:.0f}"
    environment.filters["facts"] = look_up
    page = environment.get_template("report.html.jinja").stream(
        title=folder.name,
        failed=[worm for worm in worms if worm.failure],
        worms=[worm for worm in worms if not worm.failure],
        picture=lambda worm: (folder / worm.picture_file).read_bytes(),
        groups=groups,
        notes=notes,
        findings=findings,
        differences=_differences,
        most_differences=_MOST_DIFFERENCES,
        comparison=comparison,
        maps=_maps(gathered, groups, findings),
        colours=COLOURS,
        missing_colour=MISSING_COLOUR,
    )
    page.dump(str(path), encoding="utf-8")


def _level(value: float, beside: float = 0) -> str:
    """To two digits of the larger of the two, so that noise around zero reads as 0."""
    decimals = max(0, 1 - math.floor(math.log10(max(abs(value), abs(beside)) or 1)))
    return f"{value:z,.{decimals}f}"


def _differences(findings: Findings, group: str, *, by_tissue: bool) -> list[dict]:
    """The rows that differ, lost cells first and then the surest, each with its worms' levels."""
    table = findings.tissues if by_tissue else findings.cells
    observed = findings.pooled if by_tissue else findings.observed
    table = table[(table["group"] == group) & table["differs"]]
    table = table.assign(has_level=table["channel"] != comparison.PRESENCE)
    rows = table.sort_values(["has_level", "fdr"], kind="stable").to_dict("records")
    sure = {channel: observed.sure(levels) for channel, levels in observed.levels.items()}
    for row in (row for row in rows[:_MOST_DIFFERENCES] if row["has_level"]):
        levels = sure[row["channel"]].loc[row["cell"]]
        row["dots"] = _dots([levels[findings.worms[name]] for name in (findings.control, group)])
    return rows


def _dots(groups: list[pd.Series]) -> list[list[float]]:
    """Each worm's level from 0 to 100; for a large group, evenly spaced quantiles."""
    values = [levels.dropna().clip(lower=0).to_numpy() for levels in groups]
    values = [np.quantile(own, np.linspace(0, 1, min(len(own), _MOST_DOTS))) for own in values]
    highest = max(own.max() for own in values)
    return [(100 * own / highest).round().tolist() for own in values]


def _maps(gathered: Gathered, groups: Groups, findings: Findings | None) -> Iterator[_Map]:
    observed, reporters = gathered.observed, gathered.reporters
    blocks: dict[str, list[str]] = {name: [] for name in groups.names}
    for worm in sorted(observed.confidence.columns, key=io.natural_order):
        blocks.setdefault(groups.of.get(worm, "No group" if groups.names else ""), []).append(worm)

    whom = "a group's worms" if groups.names else "the worms"

    def differing(channel: str) -> set[str]:
        if findings is None:
            return set()
        rows = findings.cells[findings.cells["channel"].isin([channel, comparison.PRESENCE])]
        return set(rows.loc[rows["differs"], "cell"])

    for channel in sorted(observed.levels, key=lambda channel: channel not in reporters):
        levels, marked = observed.levels[channel], differing(channel)
        measured = levels.notna().any()
        own = {title: [w for w in worms if measured[w]] for title, worms in blocks.items()}
        shares = pd.concat([observed.on[channel][w].mean(axis=1) for w in blocks.values()], axis=1)
        shown = shares.max(axis=1) >= _LEAST_SHARE_ON
        caption = f"The {shown.sum()} cells that are on in at least a quarter of {whom}."
        if not shown.any():
            shown, caption = ~shown, "No cell is on in a quarter of the worms, so all are shown."
        heat_map = HeatMap.of(levels[shown], own, observed.sure(levels))
        yield _Map(f"Level of {channel}", caption, heat_map, channel in reporters, marked)
    if not observed.confidence.empty:
        doubt = HeatMap.of(wrong := 1 - observed.confidence, blocks, wrong, high=1.0)
        caption = "The chance that a name is wrong."
        yield _Map("Doubt", caption, doubt, not reporters, differing(comparison.PRESENCE))
