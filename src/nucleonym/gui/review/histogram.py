"""A histogram of one channel's levels, with a threshold that can be dragged."""

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from qtpy.QtCore import Signal

from nucleonym.gui.widgets.plots import GREEN, ORANGE, Plot
from nucleonym.measurement import Intensities

_BINS = 48
_OFF = "#8a8f98"
_HEIGHT = 100
_LINEAR_SHARE = 0.02  # the share of the brightest level up to which the axis is always linear


class LevelHistogram(Plot):
    """A histogram of levels, in which nuclei that are on are green and the others grey.

    The axis is linear around zero and logarithmic beyond, so that noise and bright cells both show.
    A bar's height is the square root of its count, so that a few cells show beside hundreds.
    """

    dragged = Signal(float)
    """A signal that carries the level at which the user has let go of the threshold."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer, height=_HEIGHT)
        self._knee = 1.0
        self.setMouseEnabled(False, False)
        self.plotItem.setContentsMargins(4, 2, 4, 0)
        self.plotItem.hideAxis("left")
        self.all_bars, self.on_bars = (
            pg.BarGraphItem(x=[], height=[], width=1, brush=colour, pen=pg.mkPen(None))
            for colour in (_OFF, GREEN)
        )
        self.line = pg.InfiniteLine(
            movable=True, pen=pg.mkPen(ORANGE, width=2), hoverPen=pg.mkPen(ORANGE, width=4)
        )
        self.line.addMarker("<|>", position=0.9, size=9)
        self.selected = pg.ScatterPlotItem(symbol="t", size=9)
        for item in (self.all_bars, self.on_bars, self.selected, self.line):
            self.addItem(item)
        self.line.sigPositionChangeFinished.connect(self._let_go)

    def show_levels(
        self, values: Intensities, threshold: float, noise: float, selected: np.ndarray
    ) -> None:
        """Draw the levels, with a pointer at the `selected` rows.

        `noise` is the automatic threshold, around which the axis is linear.
        """
        known = np.isfinite(values.level)
        brightest = abs(values.level[known]).max(initial=0)
        self._knee = max(noise, _LINEAR_SHARE * brightest) or 1.0
        places, line = self.place_of(values.level), self.place_of(threshold)
        edges = np.histogram_bin_edges(np.append(places[known], [float(line), 0]), _BINS)
        width = edges[1] - edges[0]
        counts = np.histogram(places[known], edges)[0]
        on = np.histogram(places[known & (values.on == 1)], edges)[0]
        heights = np.sqrt(counts / max(counts.max(), 1))
        middles = edges[:-1] + width / 2
        self.all_bars.setOpts(x=middles, width=width, height=heights)
        self.on_bars.setOpts(x=middles, width=width, height=heights * on / counts.clip(1))
        pointed = places[selected & known]
        self.selected.setData(pointed, np.full(len(pointed), 1.1), brush=self.text_colour)
        low, high = edges[0] - width, edges[-1] + width
        self.line.setBounds((low, high))
        self.line.setValue(line)
        self.setRange(xRange=(low, high), yRange=(0, 1.2), padding=0.01)
        self.plotItem.getAxis("bottom").setTicks([self._ticks(low, high)])

    def place_of(self, level: np.ndarray | float) -> np.ndarray:
        """Return where levels lie on the axis."""
        return np.arcsinh(level / self._knee)

    def _ticks(self, low: float, high: float) -> list[tuple[float, str]]:
        decades = 10 ** (np.floor(np.log10(self._knee)) + np.arange(4))
        levels = np.outer(decades, [1, 3]).ravel()
        levels = levels[levels > self._knee / 2]
        ticks = ((float(self.place_of(each)), f"{each:g}") for each in (*-levels, 0, *levels))
        return [tick for tick in ticks if low <= tick[0] <= high]

    def _let_go(self) -> None:
        self.dragged.emit(float(f"{self._knee * np.sinh(self.line.value()):.3g}"))
