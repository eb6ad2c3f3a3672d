"""The trace of the selected track, and the heat map of all. A click on either moves the view."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from qtpy.QtCore import Qt

from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.gui.review.wording import shortened
from nucleonym.gui.widgets.plots import BLUE, GREEN, ORANGE, Plot
from nucleonym.recordings.queue import SURE
from nucleonym.recordings.recording import Recording
from nucleonym.recordings.tracks import NO_TRACK
from nucleonym.specimen import time_text

_AXIS_PIXELS, _NAME_PIXELS, _TIME_PIXELS = 52, 12, 50
_MARKED = "#e8500a70"
_SHOWN_RANGE = (0.01, 0.99)  # quantiles of the values, so that one flash does not darken the map
_LONGEST_LABEL = 7


def quantities(recording: Recording) -> dict[str, Callable[[Recording], np.ndarray]]:
    """Return, under its title, what gives each (K, T) quantity that can be plotted."""
    activity = {"Activity": lambda now: now.activity} if recording.indicator else {}
    levels = {
        f"Level of {channel}": lambda now, c=channel: now.by_track(now.volumes.nuclei.features[c])
        for channel in recording.channels
    }
    return activity | levels | {"Confidence": lambda now: now.by_track(now.tracks.confidence)}


class _TimePlot(Plot):
    """A plot over the volumes, with a cursor at the present one and bars on the marked ones."""

    def __init__(self, viewer: ViewerModel, state: RecordingState, height: int) -> None:
        super().__init__(viewer, height=height)
        self._state, count = state, len(state.recording.volumes)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plotItem.getAxis("left").setWidth(_AXIS_PIXELS)
        self.cursor_line = pg.InfiniteLine(pen=pg.mkPen(GREEN, width=2))
        self.marked = np.flatnonzero(state.recording.tracks.faults)
        self._bars = pg.BarGraphItem(x=self.marked, width=1, height=1, brush=_MARKED, pen=_MARKED)
        for item in (self._bars, self.cursor_line):
            item.setZValue(1)
            self.addItem(item, ignoreBounds=True)
        self.box = box = self.plotItem.getViewBox()
        box.setLimits(xMin=-0.5, xMax=count - 0.5, minXRange=min(count, 5))
        box.setXRange(-0.5, count - 0.5, padding=0)
        box.sigRangeChanged.connect(self._write_axes)
        box.sigYRangeChanged.connect(self._stretch_bars)
        box.sigResized.connect(self._write_axes)
        self.scene().sigMouseClicked.connect(self._on_click)

    def _track_at(self, height: float) -> int:
        return self._state.track

    def _stretch_bars(self) -> None:
        low, high = self.box.viewRange()[1]
        self._bars.setOpts(y0=low, height=high - low)

    def _write_axes(self) -> None:
        times = self._state.recording.volumes.times
        low, high = self.box.viewRange()[0]
        shown = _spaced(low, high, self.box.width() / _TIME_PIXELS)
        ticks = [(volume, time_text(times[volume])) for volume in shown if volume < len(times)]
        self.plotItem.getAxis("bottom").setTicks([ticks])

    def _on_click(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            point = self.box.mapSceneToView(event.scenePos())
            is_on_axis = point.x() < self.box.viewRange()[0][0]
            volume = np.clip(round(point.x()), 0, len(self._state.recording.volumes) - 1)
            self._state.go_to(
                self._state.volume if is_on_axis else volume, self._track_at(point.y())
            )


class TracePlot(_TimePlot):
    """The selected track over time. Gaps stay gaps, and unsure points are dotted."""

    def __init__(self, viewer: ViewerModel, state: RecordingState) -> None:
        super().__init__(viewer, state, height=105)
        self.setMaximumHeight(150)
        self.setToolTip("Orange dots are unsure points, and red bars are marked volumes.")
        self.curve = self.plot(pen=pg.mkPen(BLUE), connect="finite")
        self._lone, self.unsure = (
            self.plot(pen=None, symbol="o", symbolSize=4, symbolPen=None, symbolBrush=colour)
            for colour in (BLUE, ORANGE)
        )
        self.box.setMouseEnabled(y=False)

    def show_values(self, values: np.ndarray, levels: tuple[float, float]) -> None:
        """Plot the selected track's row of a (K, T) quantity, whose usual range is `levels`."""
        self.box.setLimits(minYRange=(levels[1] - levels[0]) / 2)  # or noise would fill the plot
        recording, track = self._state.recording, self._state.track
        trace = values[track - 1] if track != NO_TRACK else np.empty(0)
        self.curve.setData(trace if np.isfinite(trace).any() else [], connect="finite")
        is_seen = np.pad(np.isfinite(trace), 1)
        # No line reaches a lone point.
        lone = np.flatnonzero(is_seen[1:-1] & ~is_seen[:-2] & ~is_seen[2:])
        self._lone.setData(lone, trace[lone])
        is_unsure = (recording.tracks.ids == track) & (recording.tracks.confidence < SURE)
        volumes = recording.volumes.volume_of[is_unsure & (track != NO_TRACK)]
        volumes = volumes[np.isfinite(trace[volumes])]
        self.unsure.setData(volumes, trace[volumes])


class HeatMap(_TimePlot):
    """A row for each track. The wheel zooms, and gaps are left blank."""

    def __init__(self, viewer: ViewerModel, state: RecordingState) -> None:
        super().__init__(viewer, state, height=200)
        self.setToolTip("Click to go to that neuron and time. The wheel zooms.")
        self.image = pg.ImageItem(axisOrder="row-major", colorMap=pg.colormap.get("viridis"))
        self.addItem(self.image)
        self.row_line = pg.InfiniteLine(angle=0, pen=pg.mkPen("w", style=Qt.PenStyle.DotLine))
        self.addItem(self.row_line, ignoreBounds=True)
        self.box.invertY()
        self.levels = (0.0, 1.0)
        """The values that show as the darkest and the brightest colour."""
        self._count = 0

    def show_values(self, values: np.ndarray) -> None:
        """Draw a (K, T) quantity."""
        some = values[:, :: values.shape[1] // 200 + 1]
        some = some[np.isfinite(some)]
        low, high = np.quantile(some, _SHOWN_RANGE) if len(some) else (0, 1)
        self.levels = (low, high) if high > low else (high - 1, high)
        self.image.setImage(values.astype(np.float32), levels=self.levels)
        self.image.setRect(-0.5, 0.5, values.shape[1], len(values))
        if self._count != len(values):
            self._count = len(values)
            self.box.setLimits(yMin=0.5, yMax=len(values) + 0.5, minYRange=1)
            self.box.setYRange(0.5, len(values) + 0.5, padding=0)
        self._write_axes()

    def mark_selection(self) -> None:
        self.row_line.setPos(self._state.track)
        self._write_axes()

    def _track_at(self, height: float) -> int:
        return int(np.clip(round(height), 1, self._count))

    def _write_axes(self) -> None:
        """Name as many rows as have room, and always the selected one."""
        super()._write_axes()
        (low, high), selected = self.box.viewRange()[1], self._state.track
        labels, room = self._state.recording.names.labels, self.box.height() / _NAME_PIXELS
        near = (high - low) / max(room, 1) if selected else 0
        tracks = [selected, *(k for k in _spaced(low, high, room) if abs(k - selected) >= near)]
        ticks = [
            (k, shortened(labels[k - 1], _LONGEST_LABEL)) for k in tracks if 0 < k <= len(labels)
        ]
        self.plotItem.getAxis("left").setTicks([ticks])


def _spaced(low: float, high: float, most: float) -> range:
    """Return at most about `most` round whole numbers between `low` and `high`."""
    least = max((high - low) / max(most, 1), 1)
    power = 10 ** int(np.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return range(int(np.ceil(max(low, 0) / step)) * step, int(high) + 1, step)
