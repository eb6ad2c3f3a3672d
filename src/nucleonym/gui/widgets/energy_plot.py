"""The live plots of a run, as in Figure 3 of Kainmueller et al. 2014."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QVBoxLayout, QWidget

from nucleonym.gui.widgets.plots import BLUE, GREEN, ORANGE, Plot
from nucleonym.progress import Iteration

_AXIS_WIDTH = 56
_MOST_TICKS = 8


class EnergyPlot(QWidget):
    """Energy and lower bound per iteration and, when true names are known, accuracy under them."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._energy_plot = Plot(viewer, y_label="Energy", height=130)
        self._energy_plot.setToolTip(
            "How badly the names fit the atlas; lower is better.\n"
            "Where the energy meets the bound, no matching in that iteration could fit better."
        )
        self._energy_plot.addLegend(offset=(-1, 1), verSpacing=-8)
        self._accuracy_plot = Plot(viewer, y_label="% right", height=100)
        self.energy = _curve(self._energy_plot, BLUE, "energy")
        dashes = pg.mkPen(ORANGE, width=2, style=Qt.PenStyle.DotLine)
        self.bound = self._energy_plot.plot(pen=dashes, name="lower bound", connect="finite")
        self.accuracy = _curve(self._accuracy_plot, GREEN, "accuracy")
        self._energy_plot.follow_theme()

        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        for plot in (self._energy_plot, self._accuracy_plot):
            plot.setMouseEnabled(x=False, y=False)
            plot.setMaximumHeight(2 * plot.sizeHint().height())
            plot.getAxis("left").setWidth(_AXIS_WIDTH)
            column.addWidget(plot)
        self.hide()

    def draw(self, history: Sequence[Iteration], accuracies: Sequence[float] = ()) -> None:
        """Show these iterations, or nothing if there are none."""
        turns = np.arange(1, len(history) + 1)
        self.energy.setData(turns, [turn.energy for turn in history])
        self.bound.setData(turns, [turn.bound for turn in history])
        self.accuracy.setData(turns[: len(accuracies)], 100 * np.array(accuracies))
        ticks = [(turn, str(turn)) for turn in turns[:: len(turns) // _MOST_TICKS + 1]]
        lowest = self._accuracy_plot if len(accuracies) else self._energy_plot
        for plot in (self._energy_plot, self._accuracy_plot):
            plot.setXRange(1, max(len(turns), 2))
            axis = plot.getAxis("bottom")
            axis.setTicks([ticks])
            axis.setStyle(showValues=plot is lowest)
            axis.setLabel("Iteration" if plot is lowest else "")
        self._accuracy_plot.setVisible(lowest is self._accuracy_plot)
        self.setVisible(len(history) > 0)


def _curve(plot: Plot, colour: str, name: str) -> pg.PlotDataItem:
    pen = pg.mkPen(colour, width=2)
    return plot.plot(
        pen=pen, name=name, symbol="o", symbolSize=5, symbolPen=None, symbolBrush=colour
    )
