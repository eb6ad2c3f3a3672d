"""Expression painted on a drawing of one worm, or of the atlas for each group."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.patches import Polygon

from nucleonym.figures.anatomy import VIEWS, Anatomy, atlas_anatomy, own_anatomy
from nucleonym.figures.choice import Choice
from nucleonym.figures.colours import full_scale, level_colours
from nucleonym.figures.expression import Expression
from nucleonym.figures.page import Page
from nucleonym.figures.views import MOST_PANELS, Panel, draw_panels

_DIAMETER, _RIM, _OUTLINE, _MARGIN = 0.84, 0.06, 0.75, 0.95  # in spacings between nuclei


def draw_body(page: Page, expression: Expression, choice: Choice) -> None:
    """Draw a panel for each group, on one colour scale. Cells that are on have a black rim."""
    annotation = expression.annotation
    body = own_anatomy(annotation) if expression.is_single else atlas_anatomy(annotation)
    levels, on = (expression.means(kind).reindex(body.places.index) for kind in ("level", "on"))
    colours = level_colours(expression.full_scale or full_scale(levels, on))
    limits = body.limits(_MARGIN)
    outlines = {view: body.outline(view, _OUTLINE) for view in VIEWS}
    placed = choice.among(body.places.index, page.notes)
    panels = []
    for group in list(expression.groups)[:MOST_PANELS]:
        is_on = on[group] >= 0.5
        places = body.places.loc[[name for name in placed if choice.is_given or is_on[name]]]
        paint = partial(_paint, body, outlines, levels[group], is_on, colours)
        panels.append(Panel(expression.title(group), limits, body.unit, places, choice, paint))

    if annotation.stage and not expression.is_single:
        page.notes.append(f"Drawn at {annotation.stage}. The lineage figure shows every stage.")
    if levels.isna().any(axis=None):
        page.legend.append("White: too few levels.")
    if not (choice.is_given or expression.is_measured):
        page.legend.append("Labelled: above Otsu's threshold.")
    if expression.is_single and annotation.handedness_note:
        page.notes.append(annotation.handedness_note)
    draw_panels(page, panels, len(expression.groups), "groups")
    page.keys((colours, expression.level_title))


def _paint(
    body: Anatomy,
    outlines: dict[str, np.ndarray],
    levels: pd.Series,
    is_on: pd.Series,
    colours: ScalarMappable,
    axes: Axes,
    view: str,
    zoom: float,
) -> None:
    """Draw the outline and the nuclei. The brightest come last, so that none hides them."""
    axes.add_artist(Polygon(outlines[view], facecolor="#f8f8f8", edgecolor="#555555", lw=0.4))
    order = np.argsort(levels.fillna(-np.inf).to_numpy(), kind="stable")
    nuclei = EllipseCollection(
        _DIAMETER * body.spacing,
        _DIAMETER * body.spacing,
        0,
        units="xy",
        offsets=body.places[["along", VIEWS[view]]].to_numpy()[order],
        offset_transform=axes.transData,
        facecolors=colours.to_rgba(levels.to_numpy()[order]),
        edgecolors=np.where(is_on.to_numpy()[order], "black", "#b0b0b0"),
        linewidths=min(0.25, _RIM * body.spacing * zoom),
        zorder=2,
    )
    axes.add_collection(nuclei, autolim=False)
