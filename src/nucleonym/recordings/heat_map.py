"""Neurons × time as a heat map, with a name for each row."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nucleonym import io
from nucleonym.figures import FigureSettings, is_sure
from nucleonym.figures.colours import level_colours
from nucleonym.figures.page import FINDING_COLOUR, Page
from nucleonym.recordings.recording import Recording

DPI = 200
"""The resolution of the PNG. The page is so tall that a printer's would take 800 MB to draw."""

_LONGEST_NAME, _TALLEST_ROW = 12.0, 1.2  # in lines of text
_LEAST_SCALE = 0.5  # the least activity for the darkest colour, so that mere noise stays pale
_MOST_COLUMNS = 1200  # each then has a pixel
_SETTINGS = FigureSettings(max_height=1000)


def draw_heat_map(recording: Recording, settings: FigureSettings = _SETTINGS) -> Figure:
    """Return the activity of every track: those with names in their order, and then the rest."""
    page, names = Page(settings), recording.names
    line, longest = page.line, _LONGEST_NAME * page.line
    rows = sorted(
        range(len(names.names)),
        key=lambda k: (not names.names[k], io.natural_order(names.names[k])),
    )
    doubtful = ~np.asarray(is_sure(names.confidence))
    labels = [
        page.fitted(label, longest) + "?" * int(doubt)
        for label, doubt in zip(names.labels, doubtful, strict=True)
    ]
    times = recording.volumes.times * (recording.interval or 1.0)
    is_marked = np.array(recording.tracks.faults) != ""
    page.legend.append("White: not found or not recorded.")
    page.legend += ["?: doubtful name."] * int(doubtful.any())
    page.legend += ["Ticks above: volumes that were not tracked."] * int(is_marked.any())

    left, top = max(map(page.length, labels), default=0) + line / 3, line / 2
    width, height = page.width - left, min(len(rows) * _TALLEST_ROW * line, page.room - 3 * line)
    picture, start, stop = _over_time(recording.activity[rows], times)
    known = picture[np.isfinite(picture)]
    colours = level_colours(max(np.quantile(known, 0.995) if known.size else 0, _LEAST_SCALE))
    axes = page.axes(left, top, width, height)
    # Floats would be enlarged to the page's pixels as floats, which takes over a gigabyte.
    axes.imshow(colours.to_rgba(picture, bytes=True), aspect="auto", interpolation="none")
    marks = left + width * (times[is_marked] - start) / (stop - start)
    page.lines([[(x, 0), (x, 0.8 * top)] for x in marks], FINDING_COLOUR)
    if (most := int(height / line + 1e-9)) >= len(rows):
        for y, row in zip(
            top + height * (np.arange(len(rows)) + 0.5) / len(rows), rows, strict=True
        ):
            page.text(left - line / 3, y, labels[row], ha="right", va="center")
    else:
        page.notes.append(f"The {len(rows)} tracks are too many to name; {most} would fit.")
    page.ruler(left, top + height, width, start, stop)
    unit = "t" if recording.interval is None else "Time (s)"
    page.text(left + width / 2, top + height + 1.4 * line, unit, ha="center")
    page.top = top + height + 2.4 * line
    page.keys((colours, f"Activity: {recording.activity_title}"))
    return page.finish()


def _over_time(values: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return (K, T) values as means in columns of even duration, and the times of the two edges.

    A column is NaN where the times skip it, or its volumes have no value.
    """
    step = np.median(np.diff(times)) if len(times) > 1 else 1.0
    start, stop = times[0] - step / 2, times[-1] + step / 2
    count = min(round((stop - start) / step), _MOST_COLUMNS)
    columns = ((times - start) / (stop - start) * count).astype(int)
    means = pd.DataFrame(values.T).groupby(columns).mean()
    return means.reindex(range(count)).to_numpy().T, start, stop
