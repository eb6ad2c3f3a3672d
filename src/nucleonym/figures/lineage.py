"""Expression on the lineage tree."""

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection

from nucleonym.atlas.cells import LineageNode, cell_columns, lineage_tree
from nucleonym.figures import labels
from nucleonym.figures.body import draw_body
from nucleonym.figures.choice import Choice
from nucleonym.figures.colours import full_scale, level_colours
from nucleonym.figures.expression import Expression
from nucleonym.figures.page import Page

_FOUNDERS = ("AB.al", "AB.ar", "AB.pl", "AB.pr", "MS", "E", "C", "D", "P4")
_NARROWEST, _TALLEST_TREE = 15.0, 15.0  # in lines of text

_Places = dict[LineageNode, tuple[float, float]]


def draw_lineage(page: Page, expression: Expression, choice: Choice) -> None:
    """Draw a tree for each group. A branch has the mean level of the cells that it leads to."""
    levels = expression.means("level")
    is_known = cell_columns(levels.index, expression.annotation.atlas.names)["standard_name"] != ""
    root = lineage_tree(levels.index[is_known])
    if not root.children:
        page.notes.append("None of these cells has a known lineage, so they are drawn in the body.")
        draw_body(page, expression, choice)
        return
    places = _layout(root)
    ends = {name: places[node] for node in places for name in node.names}
    placed = choice.among(ends, page.notes)
    colours = level_colours(expression.full_scale or full_scale(levels, expression.means("on")))
    groups = list(expression.groups)
    page.legend.append(f"{len(ends)} of {len(levels)} cells. Dashed: only the ancestor is known.")
    below = labels.row_height(page, [choice.labels[name] for name in placed]) + page.line

    def heights(width: float) -> tuple[float, float, float]:
        """Return the heights of a panel's title, its tree and its labels."""
        titles = (page.fitted(expression.title(group), width, 3, "title") for group in groups)
        title = max(page.height(text, "title") for text in titles)
        return title + 1.3 * page.line, min(_TALLEST_TREE * page.line, width / 3), below

    grid = page.grid(len(groups), _NARROWEST * page.line, lambda width: sum(heights(width)))
    above, tree, _ = heights(grid.width)
    shown = placed[: labels.row_capacity(page, grid.width)]
    for number, group in enumerate(groups[: grid.shown]):
        row, column = divmod(number, grid.across)
        left, top = column * grid.pitch, page.top + row * (above + tree + below)
        page.text(left, top, page.fitted(expression.title(group), grid.width, 3, "title"), "title")
        size, corner = np.array([grid.width, tree]), np.array([left, top + above])
        own = {node: tuple(corner + size * place) for node, place in places.items()}
        _draw_branches(page, own, levels[group], colours, min(grid.width / 8, 0.8))
        _write_founders(page, own, left, grid.width, top + above)
        points = corner + size * np.reshape([ends[name] for name in shown], (-1, 2))
        row_labels, span = [choice.labels[name] for name in shown], (left, left + grid.width)
        labels.draw_row(page, row_labels, points, span, top + above + tree, upward=False)
    page.top += -(-grid.shown // grid.across) * (above + tree + below)
    page.notes += choice.shortfall(len(shown), len(placed))
    page.note_first(grid.shown, len(groups), "groups")
    page.keys((colours, expression.level_title))


def _layout(root: LineageNode) -> _Places:
    """Return where each cell divides or ends, from 0 to 1 across and down; daughters first."""
    nodes = list(root.walk())
    leaves = [node for node, _ in nodes if not node.children]
    step = 1 / (max(depth for _, depth in nodes) + 1)
    across = np.linspace(0.01, 0.99, len(leaves))
    places = {leaf: (x, 1.0) for leaf, x in zip(leaves, across.tolist(), strict=True)}
    for node, depth in reversed(nodes):
        if node.children:
            daughters = [child for child in node.children if child.label] or node.children
            middle = np.mean([places[child][0] for child in daughters])
            places[node] = float(middle), step * depth
    return places


def _draw_branches(
    page: Page, places: _Places, levels: pd.Series, colours: ScalarMappable, thickness: float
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
    shades = colours.to_rgba(np.array(means))
    page.add(LineCollection(lines, colors=shades, linewidths=thickness, linestyles=dashes))


def _write_founders(page: Page, places: _Places, left: float, width: float, top: float) -> None:
    """Write the founders' names above their branches, but for those that would overlap."""
    founders = {n.label.replace(".", ""): x for n, (x, _) in places.items() if n.label in _FOUNDERS}
    free = left
    for name, x in sorted(founders.items(), key=lambda founder: founder[1]):
        length = page.length(name)
        if (start := min(max(x - length / 2, left), left + width - length)) >= free:
            page.text(start, top - 0.15 * page.line, name, va="bottom")
            free = start + length + page.line / 4
