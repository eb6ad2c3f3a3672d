"""Rows of upright labels that do not overlap, with a leader line to each cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, linear_sum_assignment
from scipy.spatial.distance import cdist

from nucleonym.figures.page import FINDING_COLOUR, Page, Style

_LEADER_COLOUR = "#8c8c8c"  # shows on white paper and on a dark micrograph
_FAN, _LONGEST_LABEL, _LEADER_GAP = 2.0, 9.0, 0.4  # in lines of text


class Label(NamedTuple):
    """What is written beside a cell."""

    text: str
    style: Style = "label"


def spread(places: np.ndarray, gap: float, low: float, high: float) -> np.ndarray:
    """Return the nearest places, in the same order, that are `gap` apart and within the limits."""
    order = np.argsort(places, kind="stable")
    steps = gap * np.arange(len(places))
    moved = np.empty(len(places))
    if len(places):
        packed = isotonic_regression(places[order] - steps).x
        moved[order] = packed.clip(low, high - steps[-1]) + steps
    return moved


def row_capacity(page: Page, width: float) -> int:
    """Return how many upright labels fit side by side."""
    return int(width / page.line)


def row_height(page: Page, labels: Sequence[Label]) -> float:
    """Return the inches that a row of these labels takes with its leader lines; 0 for none."""
    if not labels:
        return 0.0
    longest = min(max(page.length(*label) for label in labels), _LONGEST_LABEL * page.line)
    return longest + (_FAN + 0.3) * page.line


def draw_row(
    page: Page,
    labels: Sequence[Label],
    points: np.ndarray,
    span: tuple[float, float],
    edge: float,
    *,
    upward: bool,
) -> None:
    """Write labels beyond the upper or lower `edge` of a picture, between the x of `span`.

    A leader runs straight from each of the (k, 2) points to the edge and fans out from there, so
    that no two cross.
    """
    sign, half = -1 if upward else 1, page.line / 2
    bend, end = edge + sign * 0.2 * page.line, edge + sign * _FAN * page.line
    exits = _exits(points, edge, _LEADER_GAP * page.line, span)
    places = spread(exits, page.line, span[0] + half, span[1] - half)
    leaders: dict[Style, list[list[tuple[float, float]]]] = {}
    for point, x, place, (text, style) in zip(points, exits, places, labels, strict=True):
        bends = (x, edge), (x, bend), (place, end - sign * 0.3 * page.line)
        leaders.setdefault(style, []).append([tuple(point), *bends, (place, end)])
        shown = page.fitted(text, _LONGEST_LABEL * page.line, style=style)
        start, side = end + sign * 0.15 * page.line, "bottom" if upward else "top"
        page.text(place, start, shown, style, rotation=90, ha="center", va=side)
    for style, lines in leaders.items():
        page.lines(lines, FINDING_COLOUR if style == "finding" else _LEADER_COLOUR, 0.3)


def _exits(points: np.ndarray, edge: float, gap: float, span: tuple[float, float]) -> np.ndarray:
    """Return the x at which each point's leader leaves the picture.

    They are `gap` apart, or else two cells that lie one above the other would share a line.
    """
    if np.allclose(points[:, 1], edge):
        return points[:, 0]
    exits = spread(points[:, 0], gap, *span)
    # The lines of the shortest pairing never cross.
    distances = cdist(points, np.column_stack([exits, np.full(len(exits), edge)]))
    return exits[linear_sum_assignment(distances)[1]]
