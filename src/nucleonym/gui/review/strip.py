"""The whole worm in small: where the doubt lies, and which part the canvas shows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from nucleonym.gui.review.orientation import body_on_canvas, has_body_axes, side_view
from nucleonym.gui.review.view_state import EXPECTED, ViewState
from nucleonym.review.colours import confidence_colours
from nucleonym.review.snapshot import Snapshot

Align = Qt.AlignmentFlag

_HEIGHT, _BAR_HEIGHT, _BAR_WIDTH = 52, 14, 6
_MARGINS = np.array([5, 16])
_FULL_BAR = 1.0  # expected errors
_SHADES = 20
_CLEARLY = 0.2  # of a unit vector; with less, the strip keeps its usual direction


class WormStrip(QWidget):
    """Nuclei as dots, over bars of the errors expected there. A dot shows its name's confidence,
    or its measured colour if the canvas does.
    """

    def __init__(self, state: ViewState, look_at: Callable[[np.ndarray], None]) -> None:
        super().__init__()
        self._state, self._look_at = state, look_at
        self._places: tuple[Snapshot, np.ndarray] | None = None
        self._flipped: tuple[tuple, tuple[bool, bool]] = (), (False, False)
        self.setFixedHeight(_HEIGHT)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(
            "The animal from the side, facing as on the canvas: A is anterior, P posterior.\n"
            "The bars show where errors are expected.\n"
            "The frame is what the canvas shows. Click to look elsewhere."
        )
        for signal in (state.changed, state.selected, state.view_moved):
            signal.connect(self.update)

    def pixels(self) -> np.ndarray:
        """Return (k, 2) pixels down and across, for the nuclei and then the missing names."""
        now = self._state.review.now
        if self._places is None or self._places[0] is not now:
            points = np.vstack([now.nuclei.centres, *map(now.position, now.annotation.missing)])
            places = side_view(now.annotation, points)
            # A few stray objects must not flatten the body.
            low, high = np.quantile(places, [0.005, 0.995], axis=0)
            low[1], high[1] = places[:, 1].min(), places[:, 1].max()
            self._places = now, ((places - low) / np.maximum(high - low, 1e-9)).clip(0, 1)
        room = np.array([_HEIGHT - _BAR_HEIGHT, self.width()]) - 2 * _MARGINS
        return _MARGINS + np.where(self._flips(), 1 - self._places[1], self._places[1]) * room

    def _flips(self) -> tuple[bool, bool]:
        """Return whether the canvas has the dorsal side down, and whether the head on the right."""
        state, now = self._state, self._state.review.now
        if self._flipped[0] != (seen := (now, state.frame, state.to_canvas.tobytes())):
            flips = False, False
            if has_body_axes(now.annotation):
                anterior, dorsal, _ = body_on_canvas(state, now.nuclei.ids)
                flips = bool(dorsal[0] > _CLEARLY), bool(anterior[1] > _CLEARLY)
            self._flipped = seen, flips
        return self._flipped[1]

    def paintEvent(self, event: Any) -> None:
        state, now, painter = self._state, self._state.review.now, QPainter(self)
        pixels, missing = np.split(self.pixels(), [len(now.nuclei)])
        confidence = np.where(now.nuclei.pinned, 1, now.annotation.confidence)
        painter.fillRect(self.rect(), QColor("black"))
        self._draw_bars(painter, pixels[:, 1], 1 - confidence)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if state.colouring == "measured":
            for pixel, rgba in zip(pixels, state.colours(now).tolist(), strict=True):
                _draw_dots(painter, pixel[None], QColor.fromRgbF(*rgba[:3]), 3)
        else:
            shades = np.rint(confidence * _SHADES) / _SHADES
            for shade in np.unique(shades)[::-1]:
                colour = QColor.fromRgbF(*confidence_colours(shade[None])[0])
                _draw_dots(painter, pixels[shades == shade], colour, 2 if shade > 0.9 else 3.5)
            _draw_dots(painter, missing, QColor(EXPECTED), 3.5)

        painter.setPen(QColor("white"))
        if len(across := pixels[now.among(state.in_view), 1]):
            painter.drawRect(QRectF(across.min() - 3, 0.5, np.ptp(across) + 6, _HEIGHT - 1))
        if isinstance(item := state.selection.item, int):
            painter.drawEllipse(QPointF(*pixels[now.row(item), ::-1]), 4, 4)
        if has_body_axes(now.annotation):
            body = self.rect().adjusted(2, 0, -2, -_BAR_HEIGHT)
            painter.setPen(QColor("silver"))
            _, head_right = self._flips()
            head, tail = (Align.AlignLeft, Align.AlignRight)[:: -1 if head_right else 1]
            painter.drawText(body, head | Align.AlignVCenter, "A")
            painter.drawText(body, tail | Align.AlignVCenter, "P")
        painter.end()

    def mousePressEvent(self, event: Any) -> None:
        """Look at the nearest nucleus, so that the slice is one that shows something."""
        now, at = self._state.review.now, event.position()
        offsets = (self.pixels()[: len(now.nuclei)] - [at.y(), at.x()]) * [0.2, 1]
        self._look_at(now.nuclei.centres[np.hypot(*offsets.T).argmin()])

    def mouseMoveEvent(self, event: Any) -> None:
        self.mousePressEvent(event)

    def _draw_bars(self, painter: QPainter, across: np.ndarray, doubt: np.ndarray) -> None:
        errors = np.bincount((across // _BAR_WIDTH).astype(int), doubt)
        heights = np.rint(errors / max(errors.max(), _FULL_BAR) * _BAR_HEIGHT).astype(int)
        colour = QColor.fromRgbF(*confidence_colours(np.zeros(1))[0])
        for bar in np.flatnonzero(heights).tolist():
            height = int(heights[bar])
            painter.fillRect(bar * _BAR_WIDTH, _HEIGHT - height, _BAR_WIDTH - 1, height, colour)


def _draw_dots(painter: QPainter, pixels: np.ndarray, colour: QColor, size: float) -> None:
    painter.setPen(QPen(colour, size))
    painter.drawPoints(QPolygonF([QPointF(x, y) for y, x in pixels.tolist()]))
