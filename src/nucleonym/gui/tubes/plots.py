"""The plots of the paper's Figures 4 and 5, and the drift of each slice."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget

from nucleonym.gui.widgets.layouts import column
from nucleonym.gui.widgets.plots import BLUE, ORANGE, Plot
from nucleonym.tubes import Tubes
from nucleonym.tubes.spectrum import Spectrum

_GREY = "#8a8f98"
_CLICK_PIXELS = 10


class CyclePlots(QWidget):
    """Two plots: the walk's eigenvalues, and the tubes' cycles in one eigenvector."""

    picked = Signal(int)
    """Emitted with the id of the tube whose cycle was clicked."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.eigenvalues, self.embedding = Plot(viewer, height=120), Plot(viewer, height=120)
        self.caption = QLabel()
        self.caption.setWordWrap(True)
        self.vector: int | None = None
        self.outlines: dict[int, np.ndarray] = {}
        """Each tube's (points, eigenvectors) complex cycle, by id."""
        self._spectrum: Spectrum | None = None
        self._colours: dict[int, QColor] = {}
        self._selected: int | None = None
        plots = QVBoxLayout()
        for plot, title, stretch in (
            (self.eigenvalues, "Eigenvalues", 2),
            (self.embedding, "Cycles", 3),
        ):
            plot.setAspectLocked()
            plot.hideAxis("left")
            plot.hideAxis("bottom")
            plot.setTitle(title, size="9pt", color=_GREY)
            plots.addWidget(plot, stretch)
        self.eigenvalues.setToolTip(
            "In the complex plane. Click a blue one to see its eigenvector."
        )
        self.embedding.setToolTip("Each tube is a cycle: down the stack and up again. Click one.")
        self.eigenvalues.scene().sigMouseClicked.connect(self._pick_eigenvalue)
        self.embedding.scene().sigMouseClicked.connect(self._pick_cycle)
        column(self, plots, self.caption).setStretch(0, 1)

    def clear(self, caption: str) -> None:
        self._spectrum, self.vector, self.outlines = None, None, {}
        self.eigenvalues.clear()
        self.embedding.clear()
        self.caption.setText(caption)

    def show_tube(
        self, tubes: Tubes, spectrum: Spectrum, tube: int, colours: Callable[[Any], np.ndarray]
    ) -> None:
        """Show the eigenvector that suits `tube` best, or keep the one in which it was clicked."""
        inside = tubes.ids[spectrum.rows]
        cycle = spectrum.cycle(spectrum.rows[inside == tube])
        if cycle is None:
            self.clear(f"No cycles pass near tube {tube}.")
            return
        ids = np.unique(inside)
        if spectrum is not self._spectrum or tube != self._selected:
            self.vector = cycle.vector
        self._spectrum, self._selected = spectrum, tube
        self.outlines = {int(i): spectrum.outline(spectrum.rows[inside == i]) for i in ids}
        self._colours = {
            int(i): QColor.fromRgbF(*rgba)
            for i, rgba in zip(ids, colours(ids).tolist(), strict=True)
        }
        self._draw()

    def _draw(self) -> None:
        spectrum = self._spectrum
        assert spectrum is not None
        assert self.vector is not None
        chosen = spectrum.cyclic[[self.vector]]
        for plot in (self.eigenvalues, self.embedding):
            plot.clear()
            for angle in (0, 90):
                plot.addItem(pg.InfiniteLine(0, angle, pen=pg.mkPen(_GREY + "60")))
        circle = np.exp(1j * np.linspace(0, 2 * np.pi, 73))
        self.eigenvalues.plot(circle.real, circle.imag, pen=_GREY)
        for values, brush, size in (
            (spectrum.eigenvalues, _GREY, 2),
            (spectrum.cyclic, BLUE, 3),
            (chosen, ORANGE, 9),
        ):
            dots = pg.ScatterPlotItem(values.real, values.imag, pen=None, brush=brush, size=size)
            self.eigenvalues.addItem(dots)
        for tube in sorted(self.outlines, key=lambda tube: tube == self._selected):
            outline, colour = self.outlines[tube][:, self.vector], self._colours[tube]
            pen = pg.mkPen(colour, width=3 if tube == self._selected else 1)
            self.embedding.addItem(
                pg.PlotCurveItem(outline.real, outline.imag, pen=pen, antialias=True)
            )
            if tube == self._selected:
                corners = pg.ScatterPlotItem(
                    outline.real, outline.imag, brush=colour, pen="w", size=6
                )
                self.embedding.addItem(corners)
        self.embedding.autoRange()
        period = 2 * np.pi / np.angle(chosen[0])
        self.caption.setText(
            f"Tube {self._selected} is in bold. Eigenvalue {chosen[0].real:.2f} + "
            f"{chosen[0].imag:.2f}i: one turn in {period:.1f} steps."
        )

    def _pick_eigenvalue(self, event: Any) -> None:
        if self._spectrum is not None:
            place, _ = _clicked(self.eigenvalues, event)
            place = complex(place.real, abs(place.imag))  # a conjugate shows the same cycles
            self.vector = int(np.argmin(np.abs(self._spectrum.cyclic - place)))
            self._draw()

    def _pick_cycle(self, event: Any) -> None:
        place, reach = _clicked(self.embedding, event)
        distances = {
            tube: _distance(place, outline[:, self.vector])
            for tube, outline in self.outlines.items()
        }
        if distances and min(distances.values()) < reach:
            self._selected = min(distances, key=distances.__getitem__)
            self.picked.emit(self._selected)


class DriftPlot(QWidget):
    """Two plots of how far each slice has shifted and grown since the one before."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.shifts = Plot(viewer, "", "shift (px)", height=110)
        self.scales = Plot(viewer, "slice", "growth (%)", height=100)
        self.scales.setXLink(self.shifts)
        self.shifts.addLegend(offset=(-1, -1), colCount=2, labelTextColor=self.shifts.text_colour)
        self.setToolTip("How each slice lies against the one before. Linking allows for this.")
        column(self, self.shifts, self.scales).setSpacing(0)
        for plot in (self.shifts, self.scales):
            plot.getAxis("left").setWidth(46)
            plot.setLimits(minYRange=2)

    def show_tubes(self, tubes: Tubes) -> None:
        table = tubes.drift_table[1:]
        slices = table["slice"].to_numpy()
        for plot in (self.shifts, self.scales):
            plot.clear()
            plot.addLine(y=0, pen=pg.mkPen(_GREY, style=Qt.PenStyle.DotLine))
        curves = [
            (self.shifts, table.iloc[:, 1], BLUE),
            (self.shifts, table.iloc[:, 2], ORANGE),
            (self.scales, 100 * (table["scale"] - 1), _GREY),
        ]
        for plot, values, colour in curves:
            dots = {"symbol": "o", "symbolSize": 4, "symbolBrush": colour, "symbolPen": None}
            plot.plot(slices, values.to_numpy(), pen=colour, name=values.name[-1], **dots)


def _clicked(plot: Plot, event: Any) -> tuple[complex, float]:
    """Return where a click fell, and how far it may miss, in the plot's own units."""
    view = plot.getViewBox()
    point = view.mapSceneToView(event.scenePos())
    return complex(point.x(), point.y()), _CLICK_PIXELS * view.viewPixelSize()[0]


def _distance(place: complex, outline: np.ndarray) -> float:
    sides = np.diff(outline)
    along = ((place - outline[:-1]) * sides.conj()).real / (np.abs(sides) ** 2 + 1e-30)
    return float(np.abs(outline[:-1] + along.clip(0, 1) * sides - place).min())
