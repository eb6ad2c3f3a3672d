"""A figure of fixed width that is filled from the top, with text that is measured first."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, Bbox
from numpy.typing import ArrayLike

from nucleonym import fonts
from nucleonym.errors import InputError
from nucleonym.figures.settings import COLUMN_WIDTHS, FigureSettings

Style = Literal["label", "title", "finding"]

FINDING_COLOUR = "#d55e00"
NOTES = "notes"
"""The `gid` of the legend, whose label holds the page's notes."""

_MM_PER_INCH = 25.4
_MARGIN = 0.03  # inches
_TITLE_SIZE, _LINE_HEIGHT = 7 / 6, 1.3  # in font sizes
_SLACK = 1.07  # Text that is fitted to a screen's pixels is a little longer.
_FEWEST_LINES_ACROSS = 16
_KEY_LINES = 3.2
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f]")  # which SVG files may not hold
_LATE_NOTES = 260  # characters that are kept free for the notes on what did not fit


class Grid(NamedTuple):
    """How panels of one size are laid out."""

    across: int
    shown: int
    """The number of panels that fit."""
    width: float
    """The width of a panel in inches."""
    pitch: float
    """The inches from the left edge of one panel to that of the next."""


class Page:
    """A figure being laid out. Positions are in inches from the top left, within the margins."""

    def __init__(self, settings: FigureSettings, columns: int = 2) -> None:
        millimetres = settings.width or COLUMN_WIDTHS[settings.columns or columns]
        self.width = millimetres / _MM_PER_INCH - 2 * _MARGIN
        self.line = _LINE_HEIGHT * settings.font_size / fonts.POINTS_PER_INCH
        """The height of a line of labels."""
        self.top = 0.0
        """Where the free part of the page begins."""
        self.legend: list[str] = []
        """Sentences that explain the figure."""
        self.notes: list[str] = []
        """Sentences on what the figure leaves out. They end the legend."""
        if self.width < _FEWEST_LINES_ACROSS * self.line:
            size = settings.font_size
            raise InputError(f"Text of {size:g} pt is too large for a width of {millimetres:g} mm.")
        self._family, self._size = fonts.installed_family(settings.font), settings.font_size
        self._max_height = settings.max_height / _MM_PER_INCH - 2 * _MARGIN
        self._figure, self._to_figure = Figure(dpi=150), Affine2D()
        self._figure.set_layout_engine("none")  # whatever the user's matplotlib prefers
        self._transform = self._to_figure + self._figure.transFigure
        self._boxes: dict[Axes, Bbox] = {}

    @property
    def room(self) -> float:
        """The height that is still free, above a colour key and the legend."""
        legend = self.length(" ".join([*self.legend, *self.notes]) + "n" * _LATE_NOTES)
        lines = _KEY_LINES + 1 + np.ceil(1.1 * legend / self.width)
        return float(self._max_height - self.top - lines * self.line)

    def grid(self, count: int, narrowest: float, height: Callable[[float], float]) -> Grid:
        """Return the widest panels of which all fit, or else the layout that holds the most.

        `height` gives a panel's height from its width.
        """
        gap, grids = 1.5 * self.line, []
        for across in range(1, max(int((self.width + gap) // (narrowest + gap)), 1) + 1):
            pitch = (self.width + gap) / across
            fitting = across * max(int(self.room // height(pitch - gap)), 1)
            grids.append(Grid(across, min(count, fitting), pitch - gap, pitch))
            if fitting >= count:
                break
        return max(grids, key=lambda grid: grid.shown)

    def length(self, text: str, style: Style = "label") -> float:
        """Return the length of a text's longest line."""
        font = self._font(text, style)
        return _SLACK * max(fonts.text_length(line, font) for line in text.split("\n"))

    def height(self, text: str, style: Style = "label") -> float:
        """Return the height of a text's lines."""
        return (text.count("\n") + 1) * self.line * (_TITLE_SIZE if style == "title" else 1)

    def fitted(self, text: str, room: float, most_lines: int = 1, style: Style = "label") -> str:
        """Return a text broken into lines no longer than `room`, less its middle if need be."""
        text = shown = " ".join(text.split())
        kept = len(text)
        while len(lines := self._wrapped(shown, room, style)) > most_lines and kept:
            kept = int(0.95 * kept)
            shown = f"{text[: kept // 2]}…{text[len(text) - (kept + 1) // 2 :]}"
        return "\n".join(lines)

    def text(self, x: float, y: float, text: str, style: Style = "label", **options: Any) -> Text:
        """Write a text, by default from its top left corner. Dollar signs start no formula."""
        text = _CONTROL_CHARACTERS.sub("", text)
        if not fonts.can_draw(text, self._family):
            self.notes.append("No installed font has all the characters of the names.")
        colour = FINDING_COLOUR if style == "finding" else "black"
        usual: dict[str, Any] = {"va": "top", "color": colour, "parse_math": False, "usetex": False}
        font = self._font(text, style)
        return self._figure.text(
            x, y, text, fontproperties=font, transform=self._transform, **(usual | options)
        )

    def add(self, artist: Artist) -> None:
        """Add an artist whose coordinates are places on the page."""
        artist.set_transform(self._transform)
        self._figure.add_artist(artist)

    def lines(
        self,
        lines: Sequence[ArrayLike],
        colour: str = "black",
        width: float = 0.5,
        dashes: str = "solid",
    ) -> None:
        """Draw polylines of (k, 2) places, `width` points wide."""
        self.add(
            LineCollection(
                lines, colors=colour, linewidths=width, linestyles=dashes, capstyle="butt"
            )
        )

    def circles(self, places: np.ndarray, size: float, fill: str, rim: str, width: float) -> None:
        """Draw a circle of `size` points at each of (k, 2) places, with a rim `width` wide."""
        x, y = places.T
        self.add(Line2D(x, y, ls="", marker="o", ms=size, mfc=fill, mec=rim, mew=width, zorder=3))

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        """Return new axes without a frame or ticks."""
        axes = self._figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        self._boxes[axes] = Bbox.from_bounds(left, top + height, width, -height)
        return axes

    def ruler(self, left: float, y: float, width: float, low: float, high: float) -> None:
        """Draw an axis from `low` to `high`, with as many numbers below it as have room."""
        for ticks in _tick_choices(low, high):
            texts = [f"{tick + 0:g}" for tick in ticks]
            places = left + width * (ticks - low) / (high - low)
            if (np.diff(places) > 1.6 * max(map(self.length, texts), default=0)).all():
                break
        end = y + 0.25 * self.line
        self.lines([[(left, y), (left + width, y)], *([(x, y), (x, end)] for x in places)])
        for x, text in zip(places, texts, strict=True):
            half = self.length(text) / 2
            middle = np.clip(x, left + half - self.line / 2, left + width - half + self.line / 2)
            self.text(middle, end + 0.1 * self.line, text, ha="center")

    def keys(self, *keys: tuple[ScalarMappable, str]) -> None:
        """Add a row of colour bars, each with its title."""
        pitch = min(self.width / len(keys), 30 * self.line)
        titles = [self.fitted(title, pitch - 2 * self.line, 2) for _, title in keys]
        top, width = (
            self.top + max(map(self.height, titles)),
            min(pitch - 2 * self.line, 12 * self.line),
        )
        for number, ((colours, _), title) in enumerate(zip(keys, titles, strict=True)):
            left, height = number * pitch + self.line / 2, 0.6 * self.line
            self.text(left, top - 0.1 * self.line, title, va="bottom")
            ramp = colours.get_cmap()(np.linspace(0, 1, 256)[None])
            self.axes(left, top, width, height).imshow(ramp, aspect="auto")
            self.ruler(left, top + height, width, *colours.get_clim())
        self.top = top + (_KEY_LINES - 1) * self.line

    def note_first(self, shown: int, total: int, what: str) -> None:
        """Say so if only the first of some groups or worms are shown."""
        if shown < total:
            self.notes.append(f"The first {shown} of {total} {what} are shown.")

    def finish(self) -> Figure:
        """Write the legend, and return the figure, cut to the height that was filled."""
        notes = list(dict.fromkeys(self.notes))
        legend = "\n".join(self._wrapped(" ".join([*self.legend, *notes]), self.width, "label"))
        self.text(0, self.top, legend, color="#444444", gid=NOTES, label="\n".join(notes))
        width, height = self.width + 2 * _MARGIN, self.top + self.height(legend) + 2 * _MARGIN
        self._figure.set_size_inches(width, height)
        self._to_figure.translate(_MARGIN, _MARGIN).scale(1 / width, -1 / height).translate(0, 1)
        for axes, box in self._boxes.items():
            axes.set_position(box.transformed(self._to_figure))
        return self._figure

    def _font(self, text: str, style: Style) -> FontProperties:
        size = self._size * (_TITLE_SIZE if style == "title" else 1)
        return fonts.font_for(text, self._family, size, bold=style != "label")

    def _wrapped(self, text: str, room: float, style: Style) -> list[str]:
        """Break a text between words, and within those that are longer than a line."""
        font, lines = self._font(text, style), [""]

        def fits(line: str) -> bool:
            return _SLACK * fonts.text_length(line, font) <= room + 1e-9

        for word in text.split():
            if fits(longer := f"{lines[-1]} {word}".lstrip()):
                lines[-1] = longer
                continue
            lines += [""] * bool(lines[-1])
            for character in word:
                lines += [""] * bool(lines[-1] and not fits(lines[-1] + character))
                lines[-1] += character
        return lines


def _tick_choices(low: float, high: float) -> Iterator[np.ndarray]:
    """Yield ever fewer round numbers between two limits, but never fewer than two."""

    def within(bins: int) -> np.ndarray:
        ticks = np.asarray(MaxNLocator(bins, steps=[1, 2, 5]).tick_values(low, high))
        return ticks[(ticks >= low) & (ticks <= high)]

    yield from map(within, (4, 3))
    finest = within(10)
    farthest = finest[np.abs(finest).argmax()]
    yield np.sort([0, farthest]) if low <= 0 <= high else finest[[0, -1]]
