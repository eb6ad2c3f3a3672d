"""The straightened image of one worm of each group, with its expressing cells labelled."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Rectangle

from nucleonym.errors import InputError
from nucleonym.figures.anatomy import Anatomy, to_anatomy
from nucleonym.figures.choice import Choice
from nucleonym.figures.expression import Expression
from nucleonym.figures.page import Page
from nucleonym.figures.projections import (
    Projection,
    channel_shift,
    channel_titles,
    own_specimen,
    project,
)
from nucleonym.figures.settings import FigureSettings
from nucleonym.figures.views import Panel, draw_panels
from nucleonym.naming.annotation import Annotation
from nucleonym.progress import Listener, Progress

_REPORTER_COLOUR, _STAIN_COLOUR = "#00ff00", "#a000a0"  # a pair for colour-blind readers too
_MOST_WORMS = 12  # each one's image is read whole
_MARGIN = 1.6  # in spacings beyond the outermost nuclei
_HEAD = 0.36  # the share of the body's length at which an L1's pharynx ends
_BLACK, _BRIGHTEST = 0.05, 0.9995  # quantiles of a projection
_HEADROOM = 4  # above the typical pixel, so that a dark reporter's noise stays dark


class _Worm(NamedTuple):
    title: str
    annotation: Annotation
    body: Anatomy
    views: dict[str, Projection]
    stain: str
    choice: Choice


def draw_micrographs(
    page: Page,
    expression: Expression,
    settings: FigureSettings,
    findings: Sequence[str] | None,
    on_progress: Listener,
) -> None:
    """Draw the chosen worms, or a typical one of each group, all on one intensity scale."""
    names = _named_worms(expression, settings.worm) if settings.worm else expression.typical_worms()
    worms: list[_Worm] = []
    for name in names[:_MOST_WORMS]:
        on_progress(Progress(f"Straightening {name}", len(worms) / len(names)))
        worms.append(_read(expression, name, settings.cells, findings))
    reporter = expression.channels[0]
    stained = [worm for worm in worms if worm.stain != reporter]
    pixels = [_pixels(worm, reporter) for worm in worms]
    signal = _scale(pixels, _REPORTER_COLOUR, _HEADROOM) if stained else _scale(pixels, "white")
    stain = _scale([_pixels(worm, worm.stain) for worm in stained or worms], _STAIN_COLOUR)

    page.legend.append("Maximum projections of the straightened image, in grey levels.")
    if expression.annotation.atlas.body.has_midline:
        page.legend.append("What lies outside the body is black.")
    if len(worms) > 1:
        page.legend.append("All worms are on one linear scale.")
    if not (settings.worm or expression.is_single):
        page.legend.append("Each is the worm nearest to its group's median levels.")
    panels = []
    for worm in worms:
        page.notes += [*worm.choice.notes, *filter(None, [worm.annotation.handedness_note])]
        placed = worm.body.places.loc[worm.choice.among(worm.body.places.index, page.notes)]
        paint = partial(_paint, worm.views, {worm.stain: stain, reporter: signal})
        limits, head_end = worm.body.limits(_MARGIN), _head_end(worm.annotation, worm.body)
        panels.append(
            Panel(worm.title, limits, worm.body.unit, placed, worm.choice, paint, head_end)
        )
    if any(any(channel_shift(worm.annotation, reporter)) for worm in worms):
        page.legend.append(f"The shift of {reporter} against the stain is corrected.")
    if any(panel.head_end is not None for panel in panels):
        page.legend.append("The head, up to the dashed line, is magnified below.")
    draw_panels(page, panels, len(names), "worms")
    stains = ", ".join(dict.fromkeys(worm.stain for worm in stained))
    page.keys((signal, reporter), *([(stain, stains)] if stained else []))


def _named_worms(expression: Expression, text: str) -> list[str]:
    known = [worm for worms in expression.groups.values() for worm in worms]
    names = [text] if text in known else list(filter(None, map(str.strip, text.split(","))))
    for name in names or [text]:
        if name not in known:
            [close] = get_close_matches(name, known, 1, 0)
            hint = f" Is it {close}?" if close else ""
            raise InputError(f'There is no worm "{name}" with {expression.channels[0]}.{hint}')
    return list(dict.fromkeys(names))


def _read(
    expression: Expression, name: str, query: str | None, findings: Sequence[str] | None
) -> _Worm:
    annotation, given = expression.image_of(name)
    specimen, reporter = own_specimen(annotation, given), expression.channels[0]
    stain = channel_titles(specimen)[specimen.source.channel or 0]
    body, views = project(annotation, specimen, dict.fromkeys([stain, reporter]))
    group = next(group for group, worms in expression.groups.items() if name in worms)
    title = ": ".join(filter(None, [group, name]))
    if reporter == stain and not (query or findings):
        choice = Choice({}, False, [f"{stain} shows all nuclei, so none is labelled unless named."])
    else:
        choice = Choice.of(_own_levels(expression, name, annotation), query, findings)
    return _Worm(title, annotation, body, views, stain, choice)


def _own_levels(expression: Expression, name: str, annotation: Annotation) -> Expression:
    """Return one worm's levels. A cell that its screen calls off, as a blank may, is off."""
    own, rows = Expression.of(annotation, name).in_channel(expression.channels[0]), expression.table
    is_off = own.table["cell"].isin(rows["cell"][(rows["worm"] == name) & (rows["on"] == 0)])
    return replace(own, table=own.table.assign(on=own.table["on"].mask(is_off, 0)))


def _pixels(worm: _Worm, channel: str) -> np.ndarray:
    pixels = np.concatenate([view.channels[channel].ravel() for view in worm.views.values()])
    return pixels[np.isfinite(pixels)]


def _scale(pixels: list[np.ndarray], colour: str, headroom: float = 1) -> ScalarMappable:
    """Return a linear scale from the darkest worm's background to the brightest worm's nuclei."""
    black, typical, bright = np.array([np.quantile(p, [_BLACK, 0.5, _BRIGHTEST]) for p in pixels]).T
    low = black.min()
    high = max(bright.max(), low + headroom * (typical.max() - low))
    ramp = LinearSegmentedColormap.from_list("", ["black", colour]).with_extremes(bad="black")
    return ScalarMappable(Normalize(low, high if high > low else low + 1), ramp)


def _head_end(annotation: Annotation, body: Anatomy) -> float | None:
    """Return where the head ends along a body, unless it is out of view or most of the view."""
    if not annotation.atlas.body.has_midline:
        return None
    whole = (annotation.posture.from_input(annotation.expected) @ to_anatomy(annotation))[:, 0]
    end, in_view = whole.min() + _HEAD * np.ptp(whole), body.hull["along"]
    return end if 0.1 < (end - in_view.min()) / np.ptp(in_view) < 0.6 else None


def _paint(
    views: dict[str, Projection], scales: dict[str, ScalarMappable], axes: Axes, view: str, _: float
) -> None:
    channels, extent = views[view]
    colours = sum(scale.to_rgba(channels[title])[..., :3] for title, scale in scales.items())
    axes.add_artist(
        Rectangle((0, 0), 1, 1, color="black", lw=0, transform=axes.transAxes, zorder=-1)
    )
    axes.imshow(np.clip(colours, 0, 1), extent=extent, aspect="auto")
