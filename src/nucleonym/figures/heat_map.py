"""Cells × worms as a heat map, with cells by tissue and worms by group."""

from collections import Counter

import numpy as np

from nucleonym.atlas.cells import TISSUES, cell_columns
from nucleonym.figures import labels
from nucleonym.figures.choice import Choice
from nucleonym.figures.colours import full_scale, level_colours
from nucleonym.figures.expression import Expression, is_sure
from nucleonym.figures.page import FINDING_COLOUR, Page

_LONGEST_NAME, _TALLEST_ROW, _LEADER = 12.0, 1.2, 1.0  # in lines of text


def draw_heat_map(page: Page, expression: Expression, choice: Choice) -> None:
    """Draw the chosen cells, or all if none expresses. Names are written where they have room."""
    names = list(
        choice.labels if choice.labels or choice.is_given else expression.means("on").index
    )
    if not names:
        return
    tissue = dict(
        zip(names, cell_columns(names, expression.annotation.atlas.names)["tissue"], strict=True)
    )
    cells = sorted(names, key=lambda name: ((*TISSUES, "").index(tissue[name]), name))
    tissues, line = Counter(tissue[cell] for cell in cells), page.line
    longest = min(_LONGEST_NAME * line, page.width / 4)
    rows = [choice.labels.get(cell, labels.Label(expression.written(cell))) for cell in cells]
    left = min(max(page.length(*label) for label in rows), longest) + line / 3
    width = page.width - left - min(max(map(page.length, tissues)), longest) - 1.2 * _LEADER * line
    groups = dict(list(expression.groups.items())[: labels.row_capacity(page, width)])
    worms = [worm for members in groups.values() for worm in members]
    has_columns = len(worms) <= labels.row_capacity(page, width)
    columns = [page.fitted(worm, _LONGEST_NAME * line) for worm in worms] if has_columns else []
    below = max(map(page.length, columns), default=0) + line
    page.legend.append("White: no nucleus." + " Dot: doubtful name." * has_columns)

    _write_groups(page, {name: len(own) for name, own in groups.items()}, left, width)
    top = page.top
    height = max(min(len(cells) * _TALLEST_ROW * line, page.room - below), len(tissues) * line)
    table = expression.table[expression.table["cell"].isin(cells)]
    wide = table.pivot(index="cell", columns="worm", values=["level", "on", "confidence"])
    levels, on, confidence = (
        wide.reindex(index=cells, columns=[(kind, worm) for worm in worms]).astype(float)
        for kind in ("level", "on", "confidence")
    )
    axes = page.axes(left, top, width, height)
    colours = level_colours(expression.full_scale or full_scale(levels, on))
    axes.imshow(colours.to_rgba(levels.to_numpy()), aspect="auto", interpolation="none")
    if has_columns:
        doubtful = np.nonzero((confidence.notna() & ~is_sure(confidence)).to_numpy())
        axes.plot(
            *doubtful[::-1], ".", color=FINDING_COLOUR, markersize=1.5, scalex=False, scaley=False
        )
    for x, name in zip(_middles(left, width, [1] * len(worms)), columns, strict=False):
        page.text(x, top + height + line / 3, name, rotation=90, ha="center")
    if (most := int(height / line + 1e-9)) >= len(cells):
        for y, (text, style) in zip(_middles(top, height, [1] * len(cells)), rows, strict=True):
            shown = page.fitted(text, longest, style=style)
            page.text(left - line / 3, y, shown, style, ha="right", va="center")
    else:
        page.notes.append(f"The {len(cells)} cells are too many to name; {most} would fit.")
    _write_tissues(page, tissues, left + width, top, height, longest)
    xs = left + width * np.cumsum([0, *map(len, groups.values())]) / len(worms)
    ys = top + height * np.cumsum([0, *tissues.values()]) / len(cells)
    page.lines([[(x, ys[0]), (x, ys[-1])] for x in xs] + [[(xs[0], y), (xs[-1], y)] for y in ys])
    page.top += height + below
    page.note_first(len(groups), len(expression.groups), "groups")
    page.keys((colours, expression.level_title))


def _middles(start: float, length: float, sizes: list[int]) -> np.ndarray:
    """Return the middle of each part of a length that is divided in proportion to `sizes`."""
    return start + length * (np.cumsum(sizes) - np.divide(sizes, 2)) / sum(sizes)


def _write_groups(page: Page, sizes: dict[str, int], left: float, width: float) -> None:
    """Write each group's name above its columns: level if all have room, or else upright."""
    middles, share = _middles(left, width, list(sizes.values())), width / sum(sizes.values())
    names = [page.fitted(name, size * share - page.line / 2, 3) for name, size in sizes.items()]
    if all(shown.split() == name.split() for shown, name in zip(names, sizes, strict=True)):
        page.top += max(map(page.height, names)) + page.line / 4
        for x, name in zip(middles, names, strict=True):
            page.text(x, page.top - page.line / 4, name, ha="center", va="bottom")
        return
    row = [labels.Label(name) for name in sizes]
    page.top += labels.row_height(page, row)
    points = np.column_stack([middles, np.full(len(row), page.top)])
    labels.draw_row(page, row, points, (left, left + width), page.top, upward=True)


def _write_tissues(
    page: Page, sizes: Counter[str], left: float, top: float, height: float, longest: float
) -> None:
    middles, half = _middles(top, height, list(sizes.values())), page.line / 2
    places = labels.spread(middles, page.line, top + half, top + height - half)
    end = left + _LEADER * page.line
    for middle, y, name in zip(middles, places, sizes, strict=True):
        if name:
            page.lines([[(left, middle), (end, y)]], width=0.3)
            page.text(end + 0.2 * page.line, y, page.fitted(name, longest), va="center")
