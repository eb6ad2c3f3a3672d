"""Panels that show bodies from the side and from above, with labels, a scale bar and the head."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from nucleonym.figures import labels
from nucleonym.figures.anatomy import VIEWS
from nucleonym.figures.choice import Choice
from nucleonym.figures.page import FINDING_COLOUR, Page
from nucleonym.fonts import POINTS_PER_INCH

MOST_PANELS = 60
"""More than fit on any page, so that the others need not be prepared."""

_FREE = 0.1  # the share of the body's depth that keeps a cell from being hidden by others
_FULL_MARKS = 0.4  # inches; in a lower view the marks shrink, so as not to hide their cells
# These sizes are in lines of text.
_NARROWEST, _TALLEST_VIEW, _GAP, _SCALE_BAR = 15.0, 11.0, 0.3, 1.6


@dataclass(frozen=True)
class Panel:
    """One body in both views."""

    title: str
    limits: pd.DataFrame
    """The least and the greatest of each anatomical axis."""
    unit: str
    places: pd.DataFrame
    """The anatomical axes of the cells to label, in the order of `choice`."""
    choice: Choice
    paint: Callable[[Axes, str, float], None]
    """A function that draws one of the `VIEWS` anatomically, given the points per unit."""
    head_end: float | None = None
    """The position along the body at which the head ends, if it gets a magnified inset."""

    @cached_property
    def size(self) -> dict[str, float]:
        """The extent along each anatomical axis."""
        return {str(axis): high - low for axis, (low, high) in self.limits.items()}


@dataclass(frozen=True)
class _View:
    """One picture of a panel, with the cells that its row of labels points to."""

    panel: Panel
    name: str
    zoom: float
    """Inches per unit."""
    labelled: list[str]

    @property
    def width(self) -> float:
        return self.zoom * self.panel.size["along"]

    @property
    def height(self) -> float:
        return self.zoom * self.panel.size[VIEWS[self.name]]

    @property
    def labels(self) -> list[labels.Label]:
        return [self.panel.choice.labels[name] for name in self.labelled]


def draw_panels(page: Page, panels: Sequence[Panel], total: int, what: str) -> None:
    """Draw as many panels as fit, at one scale. They are the first of `total` groups or worms."""
    page.legend.insert(0, "Anterior is left. From the side, dorsal is up; from above, right is up.")
    grid = page.grid(
        len(panels), _NARROWEST * page.line, lambda width: _Layout(page, panels, width).height
    )
    layout = _Layout(page, panels[: grid.shown], grid.width)
    for number in range(grid.shown):
        row, column = divmod(number, grid.across)
        layout.draw(number, column * grid.pitch, page.top + row * layout.height)
    page.top += -(-grid.shown // grid.across) * layout.height
    page.note_first(grid.shown, total, what)
    counts = [len(layout.labelled(number)) for number in range(grid.shown)]
    shown, panel = max(zip(counts, panels, strict=False), key=lambda p: len(p[1].places) - p[0])
    page.notes += panel.choice.shortfall(shown, len(panel.places))


class _Layout:
    """The sizes that panels of one width share, so that their views line up."""

    def __init__(self, page: Page, panels: Sequence[Panel], width: float) -> None:
        self._page, self._gutter = page, max(map(page.length, VIEWS)) + page.line / 2
        self._titles = [page.fitted(panel.title, width, 3, "title") for panel in panels]
        self._room = width - self._gutter
        # The head's cells are labelled in its inset as far as there is room.
        self._heads = self._pairs({n: _head_of(p) for n, p in enumerate(panels) if p.head_end})
        self._bodies = self._pairs(dict(enumerate(panels)), labelled=self._heads)
        self._title_height = max(page.height(title, "title") for title in self._titles)
        self._body_rows, self._head_rows = self._rows(self._bodies), self._rows(self._heads)
        self.height = self._title_height + self._body_rows[-1] + self._head_rows[-1]

    def labelled(self, number: int) -> list[str]:
        """Return the cells that have a label in one panel."""
        views = self._bodies[number] + self._heads.get(number, [])
        return [name for view in views for name in view.labelled]

    def draw(self, number: int, left: float, top: float) -> None:
        """Draw one panel from its top left corner."""
        page, body = self._page, self._bodies[number]
        page.text(left, top, self._titles[number], "title")
        top += self._title_height
        self._draw_pair(body, left, top + self._body_rows)
        if head := self._heads.get(number):
            self._draw_pair(head, left, top + self._body_rows[-1] + self._head_rows)
            x = left + self._gutter + body[0].zoom * head[0].panel.size["along"]
            ends = zip(top + self._body_rows, body, strict=False)
            page.lines([[(x, y), (x, y + view.height)] for y, view in ends], "white", 0.4, "dashed")

    def _draw_pair(self, views: list[_View], left: float, rows: np.ndarray) -> None:
        for view, y in zip(views, rows, strict=False):
            self._page.text(left, y + view.height / 2, view.name, va="center")
            _draw_view(self._page, view, left + self._gutter, y, self._room)
        _draw_scale_bar(self._page, views[0], left + self._gutter, rows[2])

    def _rows(self, pairs: Mapping[int, list[_View]]) -> np.ndarray:
        """Return where the side view, the view from above and the scale bar begin, and the end."""
        if not pairs:
            return np.zeros(4)
        page, by_view = self._page, list(zip(*pairs.values(), strict=True))
        side, above = (max(view.height for view in views) for views in by_view)
        upper, lower = (
            labels.row_height(page, [label for view in views for label in view.labels])
            for views in by_view
        )
        gap = _GAP * page.line
        return np.cumsum([upper + gap, side + gap, above + lower, _SCALE_BAR * page.line])

    def _pairs(
        self, panels: Mapping[int, Panel], labelled: Mapping[int, list[_View]] | None = None
    ) -> dict[int, list[_View]]:
        """Return both views of each panel, at the largest zoom that suits all of one unit."""
        zooms: dict[str, float] = {}
        for panel in panels.values():
            tallest = _TALLEST_VIEW * self._page.line / max(panel.size["up"], panel.size["right"])
            zooms[panel.unit] = min(
                self._room / panel.size["along"], tallest, zooms.get(panel.unit, np.inf)
            )
        pairs, most = {}, labels.row_capacity(self._page, self._room)
        for number, panel in panels.items():
            done = [name for view in (labelled or {}).get(number, []) for name in view.labelled]
            parts = _divide(panel, panel.places.drop(done), most)
            pairs[number] = [
                _View(panel, v, zooms[panel.unit], own) for v, own in zip(VIEWS, parts, strict=True)
            ]
        return pairs


def _divide(panel: Panel, places: pd.DataFrame, most: int) -> tuple[list[str], list[str]]:
    """Return the cells to label in each of the `VIEWS`, at most `most` in each.

    A cell goes to the view in which the other cells hide it less. If it is free in both, a dorsal
    cell goes to the upper view and a ventral one to the lower.
    """
    places, depth = places.iloc[: 2 * most], panel.size["up"]
    side, above = (
        KDTree(panel.places[["along", axis]])
        .query(places[["along", axis]], 2)[0][:, 1]
        .clip(max=_FREE * depth)
        for axis in VIEWS.values()
    )
    dorsal = (places["up"] - panel.limits["up"].mean()) / depth
    leaning = (side - above + _FREE**2 * depth * dorsal).sort_values()
    split = int(np.clip((leaning < 0).sum(), len(leaning) - most, most))
    return list(leaning.index[split:]), list(leaning.index[:split])


def _head_of(panel: Panel) -> Panel:
    limits = panel.limits.assign(along=[panel.limits["along"].min(), panel.head_end])
    return replace(
        panel, limits=limits, places=panel.places[panel.places["along"] < limits["along"].max()]
    )


def _draw_view(page: Page, view: _View, left: float, top: float, room: float) -> None:
    upward = view.name == "side"
    panel, vertical = view.panel, VIEWS[view.name]
    axes = page.axes(left, top, view.width, view.height)
    panel.paint(axes, view.name, POINTS_PER_INCH * view.zoom)
    axes.set(xlim=tuple(panel.limits["along"]), ylim=tuple(panel.limits[vertical]))
    corner = [panel.limits["along"].min(), panel.limits[vertical].max()]
    places = (panel.places[["along", vertical]] - corner) * [view.zoom, -view.zoom] + [left, top]
    points, edge = places.loc[view.labelled].to_numpy(), top if upward else top + view.height
    labels.draw_row(page, view.labels, points, (left, left + room), edge, upward=upward)
    mark = min(view.height / _FULL_MARKS, 1)
    page.circles(points, 1.1 * mark, "white", "black", 0.15 * mark)
    found = [name for name in places.index if panel.choice.labels[name].style == "finding"]
    page.circles(places.loc[found].to_numpy(), 5.5 * mark, "none", FINDING_COLOUR, 0.6 * mark)


def _draw_scale_bar(page: Page, view: _View, left: float, top: float) -> None:
    """Draw a bar of a round length below the right end of a view."""
    longest = view.panel.size["along"] / 4
    power = 10 ** np.floor(np.log10(longest))
    length = power * max(step for step in (1, 2, 5) if step * power <= longest)
    right, y = left + view.width, top + 0.7 * page.line
    start = right - length * view.zoom
    page.lines([[(start, y), (right, y)]], width=1.5)
    page.text(start - page.line / 3, y, f"{length:g} {view.panel.unit}", ha="right", va="center")
