"""Single cells across groups, with a dot for each worm."""

import numpy as np
import pandas as pd
import scipy  # which loads its slow stats only for this figure
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nucleonym.errors import InputError
from nucleonym.figures import style
from nucleonym.figures.expression import Expression, is_sure

MOST_CELLS = 24
_FEWEST_FOR_INTERVAL = 3
_COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def draw_dots(expression: Expression, cells: list[str]) -> Figure:
    """A panel for each cell, with each group's mean and its 95% confidence interval."""
    if len(cells) > MOST_CELLS:
        raise InputError(f"That is {len(cells)} cells. Name at most {MOST_CELLS} for this figure.")
    width = 0.6 + 0.55 * len(expression.groups)
    across = int(np.clip(style.WIDTH // width, 1, len(cells)))
    down = -(-len(cells) // across)
    below = 0.7 * style.label_height(list(expression.groups))
    figure = style.new_figure(down * (1.7 + below) + 0.4, max(across * width + 0.3, 2.6))
    for number, cell in enumerate(cells, 1):
        axes = figure.add_subplot(down, across, number)
        rows = expression.table[expression.table["cell"] == cell].dropna(subset="level")
        _draw_groups(axes, expression, rows)
        axes.set_title(style.plain(cell), size=style.NORMAL)
    figure.supylabel(style.level_title(expression), size=style.NORMAL)
    key = "Mean and 95% interval. Open dots: doubtful names, left out."
    figure.supxlabel(key, size=style.SMALL, color=style.GREY)
    return figure


def _draw_groups(axes: Axes, expression: Expression, rows: pd.DataFrame) -> None:
    titles = []
    for place, (group, worms) in enumerate(expression.groups.items()):
        own, colour = rows[rows["group"] == group], _COLOURS[place % len(_COLOURS)]
        levels, sure = own["level"].to_numpy(), is_sure(own["confidence"]).to_numpy()
        jitter = 0.4 * (np.arange(len(own)) * 0.618 % 1) - 0.3
        faces = np.where(sure, colour, "none")
        axes.scatter(place + jitter, levels, 9, faces, edgecolors=colour, linewidths=0.5)
        if (count := np.count_nonzero(sure)) >= _FEWEST_FOR_INTERVAL:
            reach = scipy.stats.t.ppf(0.975, count - 1) * scipy.stats.sem(levels[sure])
            axes.errorbar(place + 0.25, levels[sure].mean(), reach, fmt="k_", linewidth=0.8)
        titles.append(f"{style.plain(group)}\n{len(own)} of {len(worms)} worms".strip())
    axes.axhline(0, color=style.GREY, linewidth=0.4, zorder=0)
    axes.set_xticks(range(len(titles)), titles, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.6, len(titles) - 0.4)
    axes.tick_params(labelsize=style.SMALL, length=2)
    axes.spines[["top", "right"]].set_visible(False)
