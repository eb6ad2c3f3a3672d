"""Drawing the figure that the settings ask for, and saving it."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from nucleonym import fonts
from nucleonym.errors import InputError
from nucleonym.figures.body import draw_body
from nucleonym.figures.choice import Choice
from nucleonym.figures.dots import draw_dots
from nucleonym.figures.expression import Expression
from nucleonym.figures.heat_map import draw_heat_map
from nucleonym.figures.lineage import draw_lineage
from nucleonym.figures.micrograph import draw_micrographs
from nucleonym.figures.page import NOTES, Page
from nucleonym.figures.settings import FIGURE_SUFFIXES, FigureSettings
from nucleonym.files import PathLike, atomic_path
from nucleonym.naming.annotation import Annotation
from nucleonym.progress import Listener, ignore
from nucleonym.specimen import Specimen

_KINDS = {"worm": draw_body, "heat-map": draw_heat_map, "lineage": draw_lineage, "cell": draw_dots}
_CELLS_IN_A_COLUMN, _WORMS_IN_A_COLUMN = 4, 16
_PRINT_DPI = 400


def draw(
    results: Annotation | Expression,
    settings: FigureSettings | None = None,
    *,
    specimen: Specimen | None = None,
    findings: Sequence[str] | None = None,
    title: str = "",
    legend: str = "",
    on_progress: Listener = ignore,
) -> Figure:
    """Return a figure of one result, or of a screen's groups. No pyplot window is opened.

    A micrograph of one result shows `specimen`, the image that it was named in. Without that, the
    image is read again from its file.

    `findings` are the exact names of cells to emphasise, the most important first. In every group
    they get a bold, coloured label, and on the body a ring. They take the place of the expressing
    cells, even if there are none, and come before any that `settings.cells` names.

    `title` is written above the figure, and `legend` is added to the text under it.
    """
    settings = settings or FigureSettings()
    whole = Expression.of(results) if isinstance(results, Annotation) else results
    if specimen is not None and whole.is_single:
        whole = replace(whole, open_worm=lambda _: (whole.annotation, specimen))
    expression = whole.in_channel(settings.channel)
    findings = None if findings is None else list(findings)
    new_page = partial(_new_page, expression, settings, title, legend)
    if settings.kind == "micrograph":
        page = new_page(columns=2)
        draw_micrographs(page, expression, settings, findings, on_progress)
        return page.finish()
    if settings.worm:
        raise InputError("Only a micrograph shows chosen worms. For one worm, draw its own files.")
    choice = Choice.of(expression, settings.cells, findings)
    is_small = {
        "cell": len(choice.labels) <= _CELLS_IN_A_COLUMN,
        "heat-map": sum(map(len, expression.groups.values())) <= _WORMS_IN_A_COLUMN,
    }
    page = new_page(columns=1 if is_small.get(settings.kind) else 2)
    page.notes += choice.notes
    _KINDS[settings.kind](page, expression, choice)
    return page.finish()


def _new_page(
    expression: Expression, settings: FigureSettings, title: str, legend: str, columns: int
) -> Page:
    page = Page(settings, columns)
    page.legend.append(legend)
    if heading := page.fitted(title, page.width, 2, "title"):
        page.text(page.width / 2, 0, heading, "title", ha="center")
        page.top = page.height(heading, "title")
    if settings.kind != "cell":  # a cell plot gives each cell's own result
        page.notes += expression.caveats
    return page


def notes_of(figure: Figure) -> list[str]:
    """Return the sentences of a drawn figure's legend that say what it leaves out."""
    legends = (text for text in figure.texts if text.get_gid() == NOTES)
    return [note for text in legends for note in str(text.get_label()).splitlines()]


def save_figure(figure: Figure, path: PathLike, *, dpi: float = _PRINT_DPI) -> None:
    """Write SVG or PDF, with text that can be edited, or PNG, by default at 400 dpi."""
    suffix = Path(path).suffix.lower()
    if suffix not in FIGURE_SUFFIXES:
        raise InputError(f"A figure's name must end in one of {', '.join(FIGURE_SUFFIXES)}.")
    # matplotlib would embed any font as TrueType (type 42), which makes a faulty PDF of others.
    is_truetype = all(map(fonts.is_truetype, {text.get_fontproperties() for text in figure.texts}))
    editable = rc_context({"svg.fonttype": "none", "pdf.fonttype": 42 if is_truetype else 3})
    with atomic_path(path) as temporary, editable:
        figure.savefig(temporary, format=suffix[1:], dpi=dpi)


def to_png(figure: Figure, dpi: float) -> bytes:
    """Return a figure as the bytes of a PNG image, for the screen."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi)
    return file.getvalue()
