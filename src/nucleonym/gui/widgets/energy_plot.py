"""The live plots of a run, as in Figure 3 of Kainmueller et al. 2014."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from nucleonym.gui.widgets.layouts import column
from nucleonym.gui.widgets.plots import BLUE, GREEN, ORANGE, Plot
from nucleonym.progress import Iteration

_AXIS_WIDTH = 62
_MOST_TICKS = 8


class EnergyPlot(QWidget):
    """For each iteration: energy and lower bound, their gap, names changed, and any accuracy."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._energy_plot = Plot(viewer, y_label="Energy", height=92)
        self._energy_plot.setToolTip("How badly the names fit the atlas; lower is better.")
        # In the title, since a legend would lie on the curves.
        energy = f"<font color={BLUE}>● energy</font>"
        bound = f"<font color={ORANGE}>··· lower bound</font>"
        self._energy_plot.setTitle(f"By iteration: {energy} &nbsp; {bound}", size="8pt")
        pen = pg.mkPen(BLUE, width=2)
        self.energy = self._energy_plot.plot(
            pen=pen, symbol="o", symbolSize=5, symbolPen=None, symbolBrush=BLUE
        )
        dashes = pg.mkPen(ORANGE, width=2, style=Qt.PenStyle.DotLine)
        self.bound = self._energy_plot.plot(pen=dashes, connect="finite")
        self._energy_plot.setMaximumHeight(160)
        self._energy_plot.getAxis("bottom").setTicks([[]])
        self._energy_plot.getAxis("bottom").setHeight(8)  # room for the lowest energy's figure

        self.gap = _Bars(viewer, "Gap", ORANGE, "{:.1f}")
        self.gap.setToolTip(
            "The energy less its lower bound.\n"
            "No other matching in that iteration could be better by more than this."
        )
        self.changed = _Bars(viewer, "Names\nchanged", BLUE, "{:.0f}")
        self.changed.setToolTip("How many names went to another nucleus than the time before.")
        self.accuracy = _Bars(viewer, "% right", GREEN, "{:.1f}")
        self.accuracy.setToolTip("The share of the true names that each iteration gave.")

        self._plots = self._energy_plot, self.gap, self.changed, self.accuracy
        column(self, *self._plots).setSpacing(0)
        for plot in self._plots:
            plot.setMouseEnabled(x=False, y=False)
            plot.getAxis("left").setWidth(_AXIS_WIDTH)
        self.hide()

    def draw(self, history: Sequence[Iteration], accuracies: Sequence[float] = ()) -> None:
        """Show these iterations, or nothing if there are none."""
        turns = np.arange(1, len(history) + 1)
        self.energy.setData(turns, [turn.energy for turn in history])
        self.bound.setData(turns, [turn.bound for turn in history])
        self.gap.draw([max(turn.energy - turn.bound, 0) for turn in history])
        changes = [names_changed(a.positions, b.positions) for a, b in pairwise(history)]
        self.changed.draw([np.nan, *changes])
        self.accuracy.draw(100 * np.array(accuracies))
        self.accuracy.setVisible(len(accuracies) > 0)
        ticks = [(turn, str(turn)) for turn in turns[:: len(turns) // _MOST_TICKS + 1]]
        lowest = self.accuracy if len(accuracies) else self.changed
        for plot in self._plots:
            plot.setXRange(0.5, max(len(turns), 2) + 0.5, padding=0)
        for bars in (self.gap, self.changed, self.accuracy):
            bars.number_iterations(ticks if bars is lowest else [])
        self.setVisible(len(history) > 0)


def names_changed(before: np.ndarray, after: np.ndarray) -> int:
    """How many of the (names, 3) positions appeared, vanished, or moved to another nucleus.

    A move of less than half the way to the next name is to another hypothesis of one nucleus.
    """
    had, has = ~np.isnan(before[:, 0]), ~np.isnan(after[:, 0])
    moved = np.flatnonzero(had & has & (before != after).any(axis=1))
    gaps = np.linalg.norm(before[moved, None] - before, axis=2)
    reach = gaps.min(axis=1, where=gaps > 0, initial=np.inf) / 2
    return int((had != has).sum() + (np.linalg.norm(after - before, axis=1)[moved] > reach).sum())


class _Bars(Plot):
    """A low strip with a bar for each iteration, and its value written above it."""

    _HEIGHT, _AXIS_HEIGHT = 36, 18

    def __init__(self, viewer: ViewerModel, title: str, colour: str, format: str) -> None:
        super().__init__(viewer, height=self._HEIGHT)
        self._colour, self._format = colour, format
        self.labels: list[pg.TextItem] = []
        self.setYRange(0, 2.2, padding=0)
        self.getAxis("left").setTicks([[(1, title)]])
        self.getAxis("left").setStyle(tickLength=0, hideOverlappingLabels=False)
        self.getAxis("bottom").setStyle(tickLength=0)

    def draw(self, values: Sequence[float] | np.ndarray) -> None:
        """Those that are not finite are left blank."""
        self.plotItem.clear()
        turns = np.flatnonzero(np.isfinite(values))
        known = np.array(values, float)[turns]
        heights = known / max(known.max(initial=0), 1)
        self.labels = []
        if len(turns):
            bars = pg.BarGraphItem(x=turns + 1, height=heights, width=0.4, brush=self._colour)
            bars.setOpts(pen=pg.mkPen(None))
            self.addItem(bars)
        every = len(values) // _MOST_TICKS + 1  # counted from the last, which matters most
        for turn, value, height in np.column_stack([turns, known, heights])[::-every][::-1]:
            label = pg.TextItem(self._format.format(value), self._colour, anchor=(0.5, 0.85))
            label.setFont(self.small_font)
            label.setPos(turn + 1, height)
            self.addItem(label)
            self.labels.append(label)

    def number_iterations(self, ticks: list[tuple[int, str]]) -> None:
        axis = self.getAxis("bottom")
        axis.setTicks([ticks])
        axis.setStyle(showValues=bool(ticks))
        axis.setHeight(self._AXIS_HEIGHT if ticks else 1)
        self.setFixedHeight(self._HEIGHT + self._AXIS_HEIGHT * bool(ticks))
