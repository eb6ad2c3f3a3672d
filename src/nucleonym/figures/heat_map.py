"""Cells × worms as a heat map, with cells by tissue and worms by group."""

from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from nucleonym.atlas.cells import TISSUES, tissue
from nucleonym.figures import style
from nucleonym.figures.expression import Expression, is_sure

_MOST_LABELLED_WORMS = 60
_WIDEST_COLUMN, _WIDEST_MAP = 0.22, 5.6  # inches


def draw_heat_map(expression: Expression, cells: list[str]) -> Figure:
    """White is a cell without a nucleus, and a dot a doubtful name."""
    cells = sorted(cells, key=lambda name: TISSUES.index(tissue(name)))
    worms = [worm for members in expression.groups.values() for worm in members]
    rows = expression.table[expression.table["cell"].isin(cells)]
    levels, confidence = (
        rows.pivot(index="cell", columns="worm", values=column).reindex(index=cells, columns=worms)
        for column in ("level", "confidence")
    )
    is_labelled = len(worms) <= _MOST_LABELLED_WORMS
    below = style.label_height(worms) if is_labelled else 0.2
    width = min(len(worms) * _WIDEST_COLUMN, _WIDEST_MAP) + 1.6
    figure = style.new_figure(len(cells) * 1.2 * style.LINE + below + 1.2, max(width, 2.6))
    axes, colours = figure.subplots(), style.level_colours(levels)
    axes.imshow(colours.to_rgba(levels.to_numpy()), aspect="auto", interpolation="none")
    axes.set_yticks(range(len(cells)), map(style.plain, cells))
    if is_labelled:
        axes.set_xticks(range(len(worms)), map(style.plain, worms), rotation=90)
        doubtful = np.nonzero((confidence.notna() & ~is_sure(confidence)).to_numpy())
        axes.plot(*doubtful[::-1], ".", color="#d55e00", markersize=2)
    else:
        axes.set_xticks([])
    axes.tick_params(labelsize=style.SMALL, length=0)

    tissues = [(name, len(list(members))) for name, members in groupby(cells, tissue)]
    groups = [(name, len(members)) for name, members in expression.groups.items()]
    sides = axes.secondary_yaxis("right"), axes.secondary_xaxis("top")
    for runs, side, rule in zip(
        (tissues, groups), sides, (axes.axhline, axes.axvline), strict=True
    ):
        sizes = np.array([size for _, size in runs])
        ends = sizes.cumsum() - 0.5
        side.set_ticks(ends - sizes / 2, [style.plain(name) for name, _ in runs])
        side.tick_params(labelsize=style.NORMAL, length=0)
        for end in ends[:-1]:
            rule(end, color="black", linewidth=0.5)
    key = "White: no nucleus." + (" Dot: doubtful name." if is_labelled else "")
    axes.set_xlabel(key, size=style.SMALL, color=style.GREY)
    style.add_colour_bar(figure, [axes], colours, style.level_title(expression))
    return figure
