"""What the figures share: sizes, colours and labels."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from nucleonym.figures.expression import Expression

WIDTH = 7.2
"""In inches: a journal's two columns."""
SMALL, NORMAL = 5.5, 7.0
LINE = 1.15 * SMALL / 72
"""The inches that a line of small text takes."""
MOST_LABELS = int(WIDTH * 0.95 / LINE)
"""That fit side by side, upright."""
GREY, UNKNOWN = "#777777", "#ffffff"

# From grey, so that cells that are off still show the body's shape on white paper.
_COLOURS = np.vstack([np.linspace([0.86] * 3 + [1], colormaps["YlGnBu"](0.4), 64)[:-1],
                      colormaps["YlGnBu"](np.linspace(0.4, 1, 193))])  # fmt: skip


def plain(text: object) -> str:
    """Users' text, which matplotlib would take for a formula between dollar signs."""
    return str(text).replace("$", r"\$")


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), dpi=150, layout="constrained")


def level_colours(levels: ArrayLike) -> ScalarMappable:
    """Colours from zero to the brightest few."""
    positive = np.asarray(levels, float)[np.asarray(levels, float) > 0]
    top = np.quantile(positive, 0.995) if positive.size else 1.0
    return ScalarMappable(Normalize(0, top), ListedColormap(_COLOURS).with_extremes(bad=UNKNOWN))


def level_title(expression: Expression) -> str:
    return plain(expression.channels[0]) + " above background" * expression.is_measured


def group_title(expression: Expression, group: str) -> str:
    worms = expression.groups[group]
    if len(worms) == 1:
        return plain(group or worms[0])
    return f"{plain(group) or 'Mean'} ({len(worms)} worms)"


def add_colour_bar(
    figure: Figure, axes: Sequence[Axes], colours: ScalarMappable, title: str
) -> None:
    """A small one below the axes, whatever the figure's size."""
    width, height = figure.get_size_inches()
    bar = figure.colorbar(
        colours,
        ax=list(axes),
        location="bottom",
        shrink=1.6 / width,
        aspect=22,
        fraction=0.3 / height,
        pad=0.05 / height,
    )
    bar.set_label(title, fontsize=NORMAL)
    bar.ax.tick_params(labelsize=SMALL, length=2)


def spread(places: np.ndarray, gap: float, low: float, high: float) -> np.ndarray:
    """The nearest places, in the same order, that are a `gap` apart and within the limits."""
    order = np.argsort(places, kind="stable")
    steps = gap * np.arange(len(places))
    moved = np.empty(len(places))
    if len(places):
        packed = isotonic_regression(places[order] - steps).x
        moved[order] = packed.clip(low, high - steps[-1]) + steps
    return moved


def add_labels(
    axes: Axes, points: np.ndarray, texts: Sequence[str], baseline: float, upward: bool
) -> None:
    """Upright labels in a row above or below (k, 2) points, with a line to each.

    The axes' units must be inches.
    """
    low, high = axes.get_xlim()
    places = spread(points[:, 0], LINE, low + LINE / 2, high - LINE / 2)
    for (x, y), place, text in zip(points, places, texts, strict=True):
        knee = baseline + (-0.03 if upward else 0.03)
        axes.plot([x, place], [y, knee], color=GREY, linewidth=0.25, zorder=0)
        side = "bottom" if upward else "top"
        axes.text(place, baseline, plain(text), size=SMALL, rotation=90, ha="center", va=side)


def label_height(texts: Sequence[str]) -> float:
    """The inches that the longest of these takes, upright."""
    return 0.7 * SMALL / 72 * max(map(len, texts), default=0)
