"""Filling in the templates of the report."""

import base64
import math
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd

from nucleonym import io
from nucleonym.atlas.cells import look_up, written_names
from nucleonym.batch.comparison import wording
from nucleonym.batch.comparison.findings import LEVEL, PRESENCE
from nucleonym.batch.summary.contents import Summary
from nucleonym.batch.summary.report import evidence, methods
from nucleonym.batch.summary.report.heat_map import COLOURS, MISSING_COLOUR, HeatMap
from nucleonym.batch.summary.report.overview import side_by_side
from nucleonym.figures import is_sure

_MOST_DRAWN = 4  # groups that are drawn beside the control, since each takes about a second
_LEAST_SHARE_ON = 0.25  # the share of a group's worms in which a cell is on, to be in the heat map


class _Map(NamedTuple):
    title: str
    caption: str
    heat_map: HeatMap
    is_open: bool
    differing: set[str]


def write_report(summary: Summary, path: Path) -> None:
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
    written = written_names(list(summary.gathered.cells["confidence"].index))
    environment.filters["written"] = lambda name: written.get(name, name)
    page = environment.get_template("report.html.jinja").stream(
        summary=summary,
        today=date.today(),
        failed=[worm for worm in summary.worms if worm.failure],
        worms=list(summary.named.values()),
        picture=lambda worm: (summary.folder / worm.picture_file).read_bytes(),
        comparisons=summary.comparisons,
        wording=wording,
        shown=evidence,
        methods=methods,
        side_by_side=side_by_side,
        most_drawn=_MOST_DRAWN,
        maps=_maps(summary),
        colours=COLOURS,
        missing_colour=MISSING_COLOUR,
    )
    page.dump(str(path), encoding="utf-8")


def _level(value: float, beside: float = 0) -> str:
    """Write a level to two digits of the larger of it and `beside`, so that noise reads as 0."""
    decimals = max(0, 1 - math.floor(math.log10(max(abs(value), abs(beside)) or 1)))
    return f"{value:z,.{decimals}f}"


def _maps(summary: Summary) -> Iterator[_Map]:
    gathered, groups = summary.gathered, summary.groups
    confidence, reporters = gathered.cells["confidence"], gathered.reporters
    blocks: dict[str, list[str]] = {name: [] for name in groups.names}
    for worm in sorted(confidence.columns, key=io.natural_order):
        blocks.setdefault(groups.of.get(worm, "No group" if groups.names else ""), []).append(worm)

    whom = "a group's worms" if groups.names else "the worms"

    def differing(channel: str | None) -> set[str]:
        found = (row for c in summary.comparisons for row in c.cells.query("differs").itertuples())
        wanted = {(LEVEL, channel), (PRESENCE, PRESENCE)}
        return {row.cell for row in found if (row.measure, row.channel) in wanted}

    for channel in sorted(gathered.channels, key=lambda channel: channel not in reporters):
        levels, on = (gathered.channels[channel][kind] for kind in ("corrected_mean", "on"))
        measured = levels.notna().any()
        own = {title: [w for w in worms if measured[w]] for title, worms in blocks.items()}
        shares = pd.concat([on[w].mean(axis=1) for w in blocks.values()], axis=1)
        shown = shares.max(axis=1) >= _LEAST_SHARE_ON
        caption = f"The {shown.sum()} cells that are on in at least a quarter of {whom}."
        if not shown.any():
            shown, caption = ~shown, "No cell is on in a quarter of the worms, so all are shown."
        heat_map = HeatMap.of(levels[shown], own, levels.where(is_sure(confidence)))
        yield _Map(
            f"Level of {channel}", caption, heat_map, channel in reporters, differing(channel)
        )
    if not confidence.empty:
        doubt = HeatMap.of(wrong := 1 - confidence, blocks, wrong, high=1.0)
        caption = "The chance that a name is wrong."
        yield _Map("Doubt", caption, doubt, not reporters, differing(None))
