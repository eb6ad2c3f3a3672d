"""Expression on the lineage tree."""

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from nucleonym.atlas.cells import LineageNode, cell_columns, family_tree, lineage_tree
from nucleonym.atlas.development.model import Development
from nucleonym.figures import labels
from nucleonym.figures.body import draw_body
from nucleonym.figures.choice import Choice
from nucleonym.figures.colours import full_scale, level_colours
from nucleonym.figures.expression import Expression
from nucleonym.figures.page import Page

_FOUNDERS = ("ABal", "ABar", "ABpl", "ABpr", "MS", "E", "C", "D", "P4")
_NARROWEST, _TALLEST_TREE = 15.0, 15.0  # in lines of text
_UNSEEN_WIDTH = 0.4  # points
_LEAD = 0.05  # the share of the whole time for which the first cells are drawn before it starts

_Places = dict[LineageNode, tuple[float, float]]


def draw_lineage(page: Page, expression: Expression, choice: Choice) -> None:
    """Draw a tree for each group. A branch has the mean level of the cells that it leads to.

    Embryos of all stages share one tree, in which a branch is one cell's life and has its level.
    """
    levels, atlas = expression.means("level"), expression.annotation.atlas
    if course := atlas.development:
        root = family_tree(course.names, course.mothers, set(levels.index))
    else:
        root = lineage_tree(
            levels.index[cell_columns(levels.index, atlas.names)["standard_name"] != ""]
        )
    if not root.children:
        page.notes.append("None of these cells has a known lineage, so they are drawn in the body.")
        draw_body(page, expression, choice)
        return
    places, minutes = _in_time(_layout(root), course) if course else (_layout(root), {})
    ends = {name: places[node] for node in places for name in node.names}
    placed = choice.among(ends, page.notes)
    colours = level_colours(expression.full_scale or full_scale(levels, expression.means("on")))
    groups = list(expression.groups)
    dashed = "no embryo shows the cell" if course else "only the ancestor is known"
    page.legend.append(f"{len(ends)} of {len(levels)} cells. Dashed: {dashed}.")
    margin = max((page.length(text) + page.line / 2 for text in minutes), default=0)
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
        size, corner = np.array([grid.width - margin, tree]), np.array([left + margin, top + above])
        for text, share in minutes.items():
            page.text(left, top + above + share * tree, text, va="center")
        own = {node: tuple(corner + size * place) for node, place in places.items()}
        means = _own_levels(own, levels[group]) if course else _levels_below(own, levels[group])
        _draw_branches(page, own, means, colours, min(grid.width / 8, 0.8))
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


def _in_time(places: _Places, course: Development) -> tuple[_Places, dict[str, float]]:
    """Return the places with time running down, and how far down each of a few times lies."""
    ends = dict(zip(course.names, course.lives[:, 1].clip(max=course.times[-1]), strict=True))
    last = max(ends.get(node.label, 0) for node in places)
    first = min(ends.get(node.label, 0) for node in places) - _LEAD * last
    timed = {
        node: (x, (ends.get(node.label, first) - first) / (last - first))
        for node, (x, _) in places.items()
    }
    ticks = (tick for tick in MaxNLocator(4).tick_values(0, last) if tick <= last)
    return timed, {f"{tick:g} min": (tick - first) / (last - first) for tick in ticks}


def _levels_below(places: _Places, levels: pd.Series) -> dict[LineageNode, float]:
    """Return the mean level of the named cells that each node is or leads to."""
    below: dict[LineageNode, list[float]] = {}
    known = levels.dropna().to_dict()
    for node in places:
        own = [known[name] for name in node.names if name in known]
        below[node] = own + [level for child in node.children for level in below[child]]
    return {node: float(np.mean(values or [0.0])) for node, values in below.items()}


def _own_levels(places: _Places, levels: pd.Series) -> dict[LineageNode, float]:
    """Return the level of each node that has one."""
    known = levels.dropna().to_dict()
    return {node: known[node.label] for node in places if node.label in known}


def _draw_branches(
    page: Page,
    places: _Places,
    levels: dict[LineageNode, float],
    colours: ScalarMappable,
    thickness: float,
) -> None:
    """Draw the branch that leads to each node. One that has no label or no level is dashed."""
    pairs = [(node, child) for node in places for child in node.children]
    corners = ((*places[node], *places[child]) for node, child in pairs)
    lines = [[(x, y), (to_x, y), (to_x, to_y)] for x, y, to_x, to_y in corners]
    shades = colours.to_rgba(np.array([levels.get(child, 0.0) for _, child in pairs]))
    dashes = ["solid" if child.label and child in levels else "dashed" for _, child in pairs]
    widths = [thickness if child in levels else _UNSEEN_WIDTH for _, child in pairs]
    page.add(LineCollection(lines, colors=shades, linewidths=widths, linestyles=dashes))


def _write_founders(page: Page, places: _Places, left: float, width: float, top: float) -> None:
    """Write the founders' names above their branches, but for those that would overlap."""
    across = {node.label.replace(".", ""): x for node, (x, _) in places.items()}
    founders = {name: across[name] for name in _FOUNDERS if name in across}
    free = left
    for name, x in sorted(founders.items(), key=lambda founder: founder[1]):
        length = page.length(name)
        if (start := min(max(x - length / 2, left), left + width - length)) >= free:
            page.text(start, top - 0.15 * page.line, name, va="bottom")
            free = start + length + page.line / 4
