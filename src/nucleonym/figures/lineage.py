"""Expression on the lineage tree."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from nucleonym.atlas.cells import LineageNode, lineage_tree
from nucleonym.errors import InputError
from nucleonym.figures import style
from nucleonym.figures.expression import Expression

_FOUNDERS = ("AB.al", "AB.ar", "AB.pl", "AB.pr", "AB", "MS", "E", "C", "D", "P4")
_TREE_HEIGHT, _LEADER = 1.9, 0.3  # inches


def draw_lineage(expression: Expression, labelled: list[str]) -> Figure:
    """A panel for each group. A branch has the mean level of the cells that it leads to."""
    levels = expression.means("level")
    root = lineage_tree(levels.index)
    if not root.children:
        raise InputError("None of these cells has a known lineage.")
    places = _layout(root)
    ends = {name: places[node] for node in places for name in node.names}
    placed = [name for name in labelled if name in ends]
    brightness = levels.max(axis="columns")
    shown = brightness[placed].sort_values().index[-style.MOST_LABELS :].tolist()
    bottom = -_TREE_HEIGHT - _LEADER - style.label_height(shown)
    colours = style.level_colours(levels)

    figure = style.new_figure(levels.shape[1] * (0.45 - bottom) + 0.8)
    panels = figure.subplots(levels.shape[1], squeeze=False)[:, 0]
    for axes, group in zip(panels, levels, strict=True):
        axes.set(xlim=(0, 7), ylim=(bottom, 0.15))
        axes.set_axis_off()
        axes.set_title(style.group_title(expression, group), size=style.NORMAL, loc="left")
        _draw_branches(axes, places, levels[group], colours)
        points = np.reshape([ends[name] for name in shown], (-1, 2))
        style.add_labels(axes, points, shown, -_TREE_HEIGHT - _LEADER, upward=False)
    legend = f"{len(ends)} of {len(levels)} cells. Dashed: only the ancestor is known."
    if len(shown) < len(placed):
        legend += f" The brightest {len(shown)} are labelled."
    if len(placed) < len(labelled):
        legend += (
            f" {len(labelled) - len(placed)} of the {len(labelled)} to label have no place here."
        )
    panels[-1].text(0, bottom - 0.1, legend, size=style.SMALL, color=style.GREY)
    style.add_colour_bar(figure, panels.tolist(), colours, style.level_title(expression))
    return figure


def _layout(root: LineageNode) -> dict[LineageNode, tuple[float, float]]:
    """In inches, where each cell divides or ends. Daughters come before their mothers."""
    nodes = list(root.walk())
    leaves = [node for node, _ in nodes if not node.children]
    step = _TREE_HEIGHT / (max(depth for _, depth in nodes) + 1)
    across = np.linspace(0.1, 6.9, len(leaves))
    places = {leaf: (x, -_TREE_HEIGHT) for leaf, x in zip(leaves, across.tolist(), strict=True)}
    for node, depth in reversed(nodes):
        if node.children:
            daughters = [child for child in node.children if child.label] or node.children
            middle = np.mean([places[child][0] for child in daughters])
            places[node] = float(middle), -step * depth
    return places


def _draw_branches(
    axes: Axes,
    places: dict[LineageNode, tuple[float, float]],
    levels: pd.Series,
    colours: ScalarMappable,
) -> None:
    below: dict[LineageNode, list[float]] = {}
    known = levels.dropna().to_dict()
    lines, means, dashes = [], [], []
    for node, (x, y) in places.items():
        own = [known[name] for name in node.names if name in known]
        below[node] = own + [level for child in node.children for level in below[child]]
        for child in node.children:
            child_x, child_y = places[child]
            lines.append([(x, y), (child_x, y), (child_x, child_y)])
            means.append(np.mean(below[child] or [0.0]))
            dashes.append("solid" if child.label else "dashed")
            if child.label in _FOUNDERS:
                title = child.label.replace(".", "")
                axes.text(child_x, y + 0.02, title, size=style.SMALL, ha="right", va="bottom")
    branches = LineCollection(
        lines, colors=colours.to_rgba(np.array(means)), linewidths=0.8, linestyles=dashes
    )
    axes.add_collection(branches, autolim=False)
