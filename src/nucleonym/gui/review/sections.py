"""Cross-sections through the selection, with its neighbours and its candidates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, QSize, Qt
from qtpy.QtGui import QColor, QFont, QImage, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from nucleonym.gui.review.image_layers import ChannelStyle
from nucleonym.gui.review.marks import depths, is_filled, rivals
from nucleonym.gui.review.mouse import OnClick, nucleus_at
from nucleonym.gui.review.section_pictures import Section, outlines, pictures, sections_through
from nucleonym.gui.review.view_state import ALTERNATIVE, EXPECTED, HIGHLIGHT, SPREAD, ViewState
from nucleonym.review.queue import Candidate
from nucleonym.review.snapshot import Item

_HALF_HEIGHT = 3.4  # typical radii
_LEAST_HEIGHT, _ASPECT, _GAP = 100, 0.74, 3
_OUTLINE = "#50dcff"
_CIRCLE = np.column_stack([f(np.linspace(0, 2 * np.pi, 33)) for f in (np.cos, np.sin)])


class Sections(QWidget):
    """Three sections in true proportions, and `corner` as the fourth cell of their grid.

    A click on a section is a click at that place.
    """

    def __init__(
        self,
        state: ViewState,
        styles: Callable[[], list[ChannelStyle]],
        on_click: OnClick,
        corner: QWidget,
    ) -> None:
        super().__init__()
        self._state, self._styles, self._on_click, self._corner = state, styles, on_click, corner
        self._drawn: tuple = ()
        self._sections: list[Section] = []
        self._pictures = np.empty(0)
        self._outlines: list[list[np.ndarray]] = []
        corner.setParent(self)
        self.setMinimumHeight(2 * _LEAST_HEIGHT + _GAP)
        self.setMaximumHeight(self.minimumHeight())
        for signal in (state.changed, state.selected, state.question_changed):
            signal.connect(self.update)
        for signal in (state.contrast_changed, state.turned):
            signal.connect(self.update)

    def sizeHint(self) -> QSize:
        return QSize(0, self.maximumHeight())

    def resizeEvent(self, event: Any) -> None:
        self._corner.setGeometry(self.frame(3).toRect())
        self.setMaximumHeight(max(round(self.width() * _ASPECT), self.minimumHeight()))

    def frame(self, index: int) -> QRectF:
        width, height = (self.width() - _GAP) // 2, (self.height() - _GAP) // 2
        return QRectF(index % 2 * (width + _GAP), index // 2 * (height + _GAP), width, height)

    def paintEvent(self, event: Any) -> None:
        painter, font, item = QPainter(self), QFont(self.font()), self._state.selection.item
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        font.setPixelSize(11)
        painter.setFont(font)
        for index in range(3):
            painter.fillRect(self.frame(index), QColor("black"))
        if item is not None:
            self._cut(item)
            expected = self._state.marked_candidates()
            for index in range(3):
                self._draw(painter, index, item, expected)
        painter.end()

    def mouseReleaseEvent(self, event: Any) -> None:
        for index, section in enumerate(self._sections):
            frame = self.frame(index)
            if self._state.selection.item is not None and frame.contains(event.position()):
                offset = event.position() - frame.center()
                point = section.points(np.array([offset.y(), offset.x()]))
                self._on_click(point, nucleus_at(self._state.review.now, point))
                return

    def _cut(self, item: Item) -> None:
        """Sample the image again, unless only names have changed."""
        now, styles = self._state.review.now, self._styles()
        centre, size = now.position(item), self.frame(0).size().toSize()
        shape, looks = (size.height(), size.width()), [(s.limits, *s.colour) for s in styles]
        mask = now.masks and isinstance(item, int) and now.masks.runs.get(item)
        zoom = min(shape) / (2 * _HALF_HEIGHT * now.radius)
        sections = sections_through(self._state, centre, zoom)
        drawn = (
            item,
            tuple(centre),
            shape,
            looks,
            mask,
            [s.axes.round(1).tolist() for s in sections],
        )
        if drawn != self._drawn:
            self._drawn, self._sections = drawn, sections
            self._pictures = pictures(sections, shape, styles)
            self._outlines = [[] for _ in sections]
            if now.masks is not None and isinstance(item, int):
                self._outlines = [outlines(each, shape, now.masks, item) for each in sections]

    def _draw(self, painter: QPainter, index: int, item: Item, expected: list[Candidate]) -> None:
        frame, section, picture = self.frame(index), self._sections[index], self._pictures[index]
        pixels, (height, width, _) = picture.tobytes(), picture.shape
        painter.setClipRect(frame)
        painter.drawImage(
            frame, QImage(pixels, width, height, 3 * width, QImage.Format.Format_RGB888)
        )
        labels = _Labels(painter, frame)
        labels.write(section.caption, frame.topLeft(), "silver")
        self._draw_neighbours(painter, labels, section, item)
        if not self._state.marks_hidden:
            for line in self._outlines[index]:
                _draw_line(painter, frame, line, QPen(QColor(_OUTLINE), 1))
            for candidate in expected:
                self._draw_candidate(painter, frame, section, candidate)
        labels.draw()

    def _draw_candidate(
        self, painter: QPainter, frame: QRectF, section: Section, candidate: Candidate
    ) -> None:
        """Draw a cross, and its spread if the name is sought or the pointer asks for it."""
        colour = QColor(ALTERNATIVE if candidate.rank else EXPECTED)
        place = section.pixels(candidate.centre)
        if isinstance(self._state.selection.item, str) or self._state.pointed_at is not None:
            shadow = section.axes[:2] @ candidate.covariance @ section.axes[:2].T
            ellipse = SPREAD * section.zoom * _CIRCLE @ np.linalg.cholesky(shadow).T
            _draw_line(painter, frame, place + ellipse, QPen(colour, 1, Qt.PenStyle.DashLine))
        for arm in 3 * np.eye(2):
            _draw_line(painter, frame, place + np.array([-arm, arm]), QPen(colour, 1.5))

    def _draw_neighbours(
        self, painter: QPainter, labels: "_Labels", section: Section, item: Item
    ) -> None:
        state, now, frame = self._state, self._state.review.now, labels.frame
        depth = depths(now.nuclei, now.radius, section.centre, section.axes[2])
        pixels = section.pixels(now.nuclei.centres)
        inside = (abs(pixels) < [frame.height() / 2, frame.width() / 2]).all(axis=1)
        has_image = state.review.image is not None
        fills = state.colours(now) if is_filled(state) else None
        tints = dict.fromkeys(now.knock_on, HIGHLIGHT) | dict.fromkeys(rivals(state), ALTERNATIVE)
        if isinstance(item, int):
            half = QPointF(1, 1) * section.zoom * now.radius / 2
            labels.keep_clear(QRectF(frame.center() - half, frame.center() + half))
        ids = now.nuclei.ids.tolist()
        rows = sorted(
            np.flatnonzero((depth < 1) & inside), key=lambda row: (ids[row] != item, depth[row])
        )
        for row in reversed(rows):  # so that the selection lies on top
            is_outlined = now.masks is None or (not has_image and ids[row] != item)
            if is_outlined and not (has_image and state.marks_hidden):
                radius = section.zoom * now.radius * np.sqrt(1 - depth[row] ** 2)
                painter.setPen(QColor(_OUTLINE if ids[row] == item else "gray"))
                if fills is not None:
                    painter.setBrush(QColor.fromRgbF(*fills[row]))
                painter.drawEllipse(_point(frame, pixels[row]), radius, radius)
        for row in rows:
            if ids[row] != item and not state.marks_hidden:
                name, point = now.written(now.nuclei.names[row]), _point(frame, pixels[row])
                labels.write(name, point, tints.get(ids[row], "white"), [(0, 0), (0, 5), (0, -5)])


class _Labels:
    """Texts within a frame. One that would touch an earlier one is left out."""

    def __init__(self, painter: QPainter, frame: QRectF) -> None:
        self._painter, self.frame = painter, frame
        self._taken: list[QRectF] = []
        self._texts: list[tuple[QRectF, str, str]] = []

    def keep_clear(self, box: QRectF) -> None:
        self._taken.append(box)

    def write(self, text: str, at: QPointF, colour: str, shifts: list | None = None) -> None:
        frame, width = self.frame, self._painter.fontMetrics().horizontalAdvance(text) + 5
        for across, down in shifts or [(0, 0)]:
            left = min(max(at.x() + across - width / 2, frame.left()), frame.right() - width)
            top = min(max(at.y() + down - 6, frame.top() + 1), frame.bottom() - 13)
            box = QRectF(left, top, width, 12)
            if text and not any(map(box.intersects, self._taken)):
                self._taken.append(box)
                self._texts.append((box, text, colour))
                return

    def draw(self) -> None:
        flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip
        for box, text, colour in self._texts:
            self._painter.fillRect(box.adjusted(1, 0, -1, 0), QColor(0, 0, 0, 110))
            self._painter.setPen(QColor(colour))
            self._painter.drawText(box, flags, text)


def _point(frame: QRectF, pixel: np.ndarray) -> QPointF:
    return frame.center() + QPointF(pixel[1], pixel[0])


def _draw_line(painter: QPainter, frame: QRectF, pixels: np.ndarray, pen: QPen) -> None:
    places = pixels + np.array([frame.center().y(), frame.center().x()])
    painter.setPen(pen)
    painter.drawPolyline(QPolygonF([QPointF(x, y) for y, x in places.tolist()]))
