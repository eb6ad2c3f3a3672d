"""The live plots of a run, as in Figure 3 of Kainmueller et al. 2014."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from nucleonym.gui.widgets.layouts import column
from nucleonym.gui.widgets.plots import BLUE, GREEN, ORANGE, Plot
from nucleonym.progress import Step

_AXIS_WIDTH = 58
# Along the horizontal axis, a turn of the loop or a round of sampling is 1 wide.
_POSE_WIDTH, _RESULT_GAP, _LEAST_WIDTH = 2.5, 1.4, 7.0
_LEAST_RANGE = 0.05  # of the energy, so that a change too small to matter looks small


class EnergyPlot(QWidget):
    """Plots each step of a naming: its energy, the solver's gap, names changed and any accuracy."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._energy_plot = Plot(viewer, height=110)
        self._energy_plot.setToolTip(
            "How badly the names fit the atlas after each step, all on one scale.\n"
            "The pose is found first. Then names are matched to nuclei, and rivals are sampled."
        )
        pen = pg.mkPen(BLUE, width=2)
        self.energy = self._energy_plot.plot(
            pen=pen, symbol="o", symbolSize=5, symbolPen=None, symbolBrush=BLUE
        )
        dashes = pg.mkPen(ORANGE, width=2, style=Qt.PenStyle.DotLine)
        self.bound = self._energy_plot.plot(pen=dashes, connect="finite")
        self._energy_plot.setMaximumHeight(160)
        self._energy_plot.getAxis("left").setStyle(maxTickLevel=0)
        self._energy_plot.getAxis("bottom").setStyle(tickLength=0, hideOverlappingLabels=False)

        self.gap = _Bars(viewer, "Gap", ORANGE, "{:.1f}")
        self.gap.setToolTip(
            "The solver's energy less its lower bound.\n"
            "No other matching in that turn could be better by more than this."
        )
        self.changed = _Bars(viewer, "Names\nchanged", BLUE, "{:.0f}")
        self.changed.setToolTip("How many names went to another nucleus than in the step before.")
        self.accuracy = _Bars(viewer, "% right", GREEN, "{:.1f}")
        self.accuracy.setToolTip(
            "The share of the true names that each step gave.\n"
            "The last bar is the result as it stands, with your corrections."
        )

        self._plots = self._energy_plot, self.gap, self.changed, self.accuracy
        column(self, *self._plots).setSpacing(0)
        for plot in self._plots:
            plot.setMouseEnabled(x=False, y=False)
            plot.getAxis("left").setWidth(_AXIS_WIDTH)
        self.hide()

    def draw(self, steps: Sequence[Step], accuracies: Sequence[float] = ()) -> None:
        """Show these steps, or nothing if there are none.

        `accuracies` has a share for each step, and may have one more for the result.
        """
        self.setVisible(len(steps) > 0)
        if not steps:
            return
        phases: list[str] = [step.phase for step in steps]
        of_pose = phases.count("pose")
        widths = np.array([_POSE_WIDTH / of_pose if phase == "pose" else 1 for phase in phases])
        places = np.cumsum(widths) - widths / 2
        ticks = [(places[np.equal(phases, phase)].mean(), phase) for phase, _ in groupby(phases)]
        self._draw_energies(places, steps)
        self.gap.draw(places, widths, np.array([step.gap for step in steps], float).clip(0))
        changes = [names_changed(a.positions, b.positions) for a, b in pairwise(steps)]
        self.changed.draw(places, widths, [np.nan, *changes])
        if len(accuracies) > len(steps):
            places, widths = np.append(places, places[-1] + _RESULT_GAP), np.append(widths, 1)
            ticks.append((places[-1], "result"))
        self.accuracy.setVisible(len(accuracies) > 0)
        if len(accuracies):
            self.accuracy.draw(places, widths, 100 * np.array(accuracies))
        self._energy_plot.getAxis("bottom").setTicks([ticks])
        for plot in self._plots:
            plot.setXRange(-0.4, max(places[-1] + 0.7, _LEAST_WIDTH), padding=0)

    def _draw_energies(self, places: np.ndarray, steps: Sequence[Step]) -> None:
        values = np.array([(step.energy, step.bound) for step in steps], float)
        self.energy.setData(places, values[:, 0])
        self.bound.setData(places, values[:, 1])
        low, high = np.nanmin(values), np.nanmax(values)
        self._energy_plot.setYRange(low, max(high, low + _LEAST_RANGE * abs(low)), padding=0.1)
        # In the title, since a legend would lie on the curves.
        title = f"<font color={BLUE}>● Energy (lower is better)</font>"
        if np.isfinite(values[:, 1]).any():
            title += f" &nbsp; <font color={ORANGE}>··· bound</font>"
        self._energy_plot.setTitle(title, size="8pt")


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
    """A low strip with a bar for each step, and its value written above it where there is room."""

    _HEIGHT = 34

    def __init__(self, viewer: ViewerModel, title: str, colour: str, format: str) -> None:
        super().__init__(viewer, height=self._HEIGHT)
        self._colour, self._format = colour, format
        self.labels: list[pg.TextItem] = []
        self.setYRange(0, 2.2, padding=0)
        self.setFixedHeight(self._HEIGHT)
        self.getAxis("left").setTicks([[(1, title)]])
        self.getAxis("left").setStyle(tickLength=0, hideOverlappingLabels=False)
        self.getAxis("bottom").setTicks([[]])
        self.getAxis("bottom").setHeight(1)

    def draw(
        self, places: np.ndarray, widths: np.ndarray, values: Sequence[float] | np.ndarray
    ) -> None:
        """Draw a bar at each place whose value is finite."""
        self.plotItem.clear()
        places, widths, known = np.array([places, widths, values])[:, np.isfinite(values)]
        heights = known / max(known.max(initial=0), 1)
        self.labels, free_until = [], np.inf
        if len(known):
            bars = pg.BarGraphItem(x=places, height=heights, width=0.6 * widths, brush=self._colour)
            bars.setOpts(pen=pg.mkPen(None))
            self.addItem(bars)
        # From the last, which matters most.
        for place, value, height in np.column_stack([places, known, heights])[::-1]:
            if place <= free_until:
                label = pg.TextItem(self._format.format(value), self._colour, anchor=(0.5, 0.85))
                label.setFont(self.small_font)
                label.setPos(place, height)
                self.addItem(label)
                self.labels.insert(0, label)
                free_until = place - 0.99
