"""Drawing the figure that the settings ask for, and saving it."""

import io
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from nucleonym.errors import InputError
from nucleonym.figures.body import draw_body
from nucleonym.figures.dots import draw_dots
from nucleonym.figures.expression import Expression
from nucleonym.figures.heat_map import draw_heat_map
from nucleonym.figures.lineage import draw_lineage
from nucleonym.figures.settings import FIGURE_SUFFIXES, FigureSettings
from nucleonym.files import PathLike, atomic_path
from nucleonym.naming.annotation import Annotation

MOST_GROUPS = 24
_KINDS = {"heat-map": draw_heat_map, "lineage": draw_lineage, "cell": draw_dots}
_PRINT_DPI = 400


def draw(results: Annotation | Expression, settings: FigureSettings | None = None) -> Figure:
    """A figure of one result, or of the groups of a screen. It belongs to no pyplot window."""
    settings = settings or FigureSettings()
    whole = Expression.of(results) if isinstance(results, Annotation) else results
    expression = whole.in_channel(settings.channel)
    if len(expression.groups) > MOST_GROUPS:
        raise InputError(f"A figure holds at most {MOST_GROUPS} groups, not {len(whole.groups)}.")
    cells = expression.chosen_cells(settings.cells)
    if not cells and settings.kind in ("heat-map", "cell"):
        raise InputError(f"No cell expresses {expression.channels[0]}. Name the cells to show.")
    if settings.kind == "worm":
        return draw_body(expression, cells, only_where_on=not settings.cells)
    return _KINDS[settings.kind](expression, cells)


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write SVG or PDF, with text that can be edited, or PNG at 400 dpi."""
    suffix = Path(path).suffix.lower()
    if suffix not in FIGURE_SUFFIXES:
        raise InputError(f"A figure's name must end in one of {', '.join(FIGURE_SUFFIXES)}.")
    editable = rc_context({"svg.fonttype": "none", "pdf.fonttype": 42})
    with atomic_path(path) as temporary, editable:
        figure.savefig(temporary, format=suffix[1:], dpi=_PRINT_DPI)


def to_png(figure: Figure, dpi: float) -> bytes:
    """A picture for the screen."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi)
    return file.getvalue()
