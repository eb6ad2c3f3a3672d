"""Single cells across groups, with a dot for each worm and the result of the comparison."""

from collections.abc import Hashable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy  # scipy loads its slow stats module only when this figure needs it
from matplotlib.axes import Axes

from nucleonym.figures.choice import Choice
from nucleonym.figures.expression import NO_CHANGE, Expression, is_saturated, is_sure
from nucleonym.figures.page import Page

MOST_CELLS = 24
_FEWEST_FOR_INTERVAL = 3
_COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_FEWEST_SHOWN = 3  # the number of the brightest cells that are shown if none expresses
# These sizes are in lines of text.
_TITLE, _RULER, _PLOT, _LONGEST_RESULT, _LONGEST_NAME = 1.3, 2.0, 6.5, 15.0, 9.0


def draw_dots(page: Page, expression: Expression, choice: Choice) -> None:
    """Draw a panel for each cell, with a row for each group. Findings come first."""
    line, cells = page.line, _in_order(page, expression, choice)
    if not cells:
        return
    table = expression.table[expression.table["cell"].isin(cells[:MOST_CELLS])]
    table = table.dropna(subset="level")
    _explain(page, expression, table)
    names = {
        g: page.fitted(g, min(_LONGEST_NAME * line, page.width / 4), 2) for g in expression.groups
    }
    results = _results(page, expression, table, cells[:MOST_CELLS])
    gutter = max(map(page.length, names.values())) + line / 2
    beside = max(map(page.length, results.values())) + 1.5 * line
    row_height = max(2 * line, *map(page.height, results.values())) + 0.3 * line
    axis_title = page.fitted(expression.level_title, page.width, 2, "title")
    room, frame = page.room, (_TITLE + _RULER) * line  # the axis's title takes the key's place
    groups = list(expression.groups)[: max(int((room - frame) / row_height), 1)]
    height = row_height * len(groups)
    across = int(np.clip((page.width - gutter) // (_PLOT * line + beside), 1, len(cells)))
    shown = cells[: min(MOST_CELLS, across * max(int(room // (height + frame)), 1))]
    pitch = (page.width - gutter) / across

    for number, cell in enumerate(shown):
        row, column = divmod(number, across)
        left, top = gutter + column * pitch, page.top + row * (height + frame) + _TITLE * line
        title = choice.labels[cell].text if cell in choice.labels else expression.written(cell)
        page.text(
            left, top - _TITLE * line, page.fitted(title, pitch - line, style="title"), "title"
        )
        axes, rows = page.axes(left, top, pitch - beside, height), table[table["cell"] == cell]
        for place, group in enumerate(groups):
            _draw_group(axes, rows[rows["group"] == group], place)
            y = top + (place + 0.5) * row_height
            page.text(left + pitch - beside + line / 2, y, results[cell, group], va="center")
            if column == 0:
                page.text(gutter - line / 2, y, names[group], ha="right", va="center")
        axes.axvline(0, color="#999999", linewidth=0.4, zorder=0)
        axes.set(xlim=_limits(axes), ylim=(len(groups) - 0.5, -0.5))
        page.ruler(left, top + height, pitch - beside, *axes.get_xlim())
    page.top += -(-len(shown) // across) * (height + frame)
    page.text(page.width / 2, page.top, axis_title, "title", ha="center")
    page.top += page.height(axis_title, "title") + line / 2
    if len(shown) < len(cells):
        first = "findings first, then the brightest" if len(expression.tests) else "the brightest"
        page.notes.append(f"{len(shown)} of {len(cells)} cells are shown: {first}.")
    page.note_first(len(groups), len(expression.groups), "groups")


def _explain(page: Page, expression: Expression, table: pd.DataFrame) -> None:
    page.legend.append(
        "Dots: worms; open ones have a doubtful name and do not count. Bars: mean and 95% interval."
    )
    if is_saturated(table).any():
        page.legend.append("Triangles: saturated, so the level is at least this and has no bar.")
    if len(tests := expression.tests):
        page.legend.append(
            f"Right: a moderated t-test of log levels against {tests['control'].iloc[0]}, its "
            "false discovery rate (FDR), and the fold change with its 95% interval. Off counts as "
            "a small level, so a switch is larger than its fold change."
        )
    elif len(expression.groups) > 1:
        page.notes.append("These groups were not compared in this channel.")


def _in_order(page: Page, expression: Expression, choice: Choice) -> list[str]:
    """Return the chosen cells, with those that differ first; or the brightest if none express."""
    tests = expression.tests
    differing = list(tests[tests["differs"]].sort_values("fdr", kind="stable").index.unique("cell"))
    if choice.is_given:
        first = [name for name, label in choice.labels.items() if label.style == "finding"]
        differing = first + [name for name in differing if name in choice.labels]
    elif not (differing or choice.labels):
        page.notes.append("The brightest are shown.")
        levels = expression.table.groupby("cell", observed=True)["level"].mean()
        return list(levels.nlargest(_FEWEST_SHOWN).index)
    return list(dict.fromkeys([*differing, *choice.labels]))


def _results(
    page: Page, expression: Expression, table: pd.DataFrame, cells: list[str]
) -> dict[tuple[str, str], str]:
    """Return the text beside each row, by its cell and group."""
    counts = table[is_sure(table["confidence"])].value_counts(["cell", "group"]).to_dict()
    tests = expression.tests[expression.tests.index.isin(cells, "cell")].to_dict("index")
    room = min(_LONGEST_RESULT * page.line, page.width / 2)
    return {
        row: "\n".join(
            page.fitted(line, room, 3) for line in _result(counts.get(row, 0), tests.get(row))
        )
        for row in product(cells, expression.groups)
    }


def _draw_group(axes: Axes, rows: pd.DataFrame, place: int) -> None:
    levels, sure = rows["level"].to_numpy(float), is_sure(rows["confidence"]).to_numpy()
    jitter, colour = 0.4 * (np.arange(len(rows)) * 0.618 % 1) - 0.3, _COLOURS[place % len(_COLOURS)]
    area = np.clip(200 / max(len(rows), 1), 0.5, 7)
    faces, saturated = np.where(sure, colour, "none"), is_saturated(rows)
    for marker, own in ("o", ~saturated), (">", saturated):
        if own.any():
            style: dict[str, Any] = {"marker": marker, "edgecolors": colour, "linewidths": 0.4}
            axes.scatter(levels[own], place + jitter[own], area, faces[own], **style)
    if (count := np.count_nonzero(sure)) >= _FEWEST_FOR_INTERVAL and not saturated[sure].any():
        reach = scipy.stats.t.ppf(0.975, count - 1) * scipy.stats.sem(levels[sure])
        mean = levels[sure].mean()
        axes.errorbar(mean, place + 0.3, xerr=reach, fmt="k|", linewidth=0.7, markersize=3.5)


def _limits(axes: Axes) -> tuple[float, float]:
    low, high = np.clip(axes.dataLim.intervalx, [-np.inf, 0], [0, np.inf])
    margin = 0.06 * (high - low) or 1.0
    return low - margin, high + margin


def _result(count: int, test: Mapping[Hashable, Any] | None) -> list[str]:
    """Return the lines beside a group's row. A reason stands in place of a withheld finding."""
    worms = f"n = {count}"
    if test is None:
        return [worms]
    if not (test["differs"] or test["change"] == NO_CHANGE):
        verdict = "not tested" if pd.isna(test["fdr"]) else "withheld"
        return [f"{verdict}: {test['change']}", worms]
    fold, low, high = (
        2.0 ** test[key] for key in ("log2_fold_change", "interval_low", "interval_high")
    )
    rate = f", FDR {test['fdr']:.2g}" if pd.notna(test["fdr"]) else ""
    interval = f" ({_number(low)}\N{EN DASH}{_number(high)})" if pd.notna([low, high]).all() else ""
    if test["differs"] and not interval:  # A level was saturated.
        interval = " or beyond"
    size = f"×{_number(fold)}{interval}, " if pd.notna(fold) else ""
    return [test["change"] + rate, size + worms]


def _number(value: float) -> str:
    return f"{value:#.2g}" if value < 9.95 else f"{value:.0f}"
