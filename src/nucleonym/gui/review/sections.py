"""Cross-sections through the selection along all three axes."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QFont, QImage, QPainter, QPen
from qtpy.QtWidgets import QWidget

from nucleonym.gui.review.marks import reach_along, without_overlaps
from nucleonym.gui.review.mouse import OnClick, nucleus_at
from nucleonym.gui.review.view_state import EXPECTED, HIGHLIGHT, ViewState
from nucleonym.review.snapshot import Item, Snapshot

_PLANES = ((1, 2), (0, 2), (1, 0))  # the axes that run down and across
_HALF_WIDTH = 3.6  # typical radii
_HEIGHT, _GAP = 108, 3
_OUTLINE = (80, 220, 255)


class Sections(QWidget):
    """Three squares in true proportions. A click on one is a click at that place."""

    def __init__(self, state: ViewState, on_click: OnClick) -> None:
        super().__init__()
        self._state, self._on_click = state, on_click
        self.setFixedHeight(_HEIGHT)
        state.changed.connect(self.update)
        state.selected.connect(self.update)

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        font = QFont(self.font())
        font.setPixelSize(10)
        painter.setFont(font)
        item = self._state.selection.item
        pictures = [] if item is None else self._pictures(item)
        for index, plane in enumerate(_PLANES):
            frame = self._frame(index)
            painter.setClipRect(frame)
            painter.fillRect(frame, QColor("black"))
            if item is not None:
                pixels, (height, width, _) = pictures[index].tobytes(), pictures[index].shape
                picture = QImage(pixels, width, height, 3 * width, QImage.Format.Format_RGB888)
                painter.drawImage(frame, picture)
                self._draw_marks(painter, frame, plane, item)
            painter.setPen(QColor("silver"))
            painter.drawText(frame.adjusted(3, 0, 0, 0), "".join("zyx"[a] for a in plane[::-1]))
        painter.end()

    def mouseReleaseEvent(self, event: Any) -> None:
        now, item = self._state.review.now, self._state.selection.item
        for index, plane in enumerate(_PLANES):
            frame = self._frame(index)
            if item is not None and frame.contains(event.position()):
                offset = event.position() - frame.center()
                point = now.position(item).copy()
                point[[*plane]] += np.array([offset.y(), offset.x()]) / self._zoom(now)[[*plane]]
                self._on_click(point, nucleus_at(now, point))

    def _frame(self, index: int) -> QRectF:
        width = (self.width() - 2 * _GAP) // 3
        return QRectF(index * (width + _GAP), 0, width, _HEIGHT)

    def _zoom(self, now: Snapshot) -> np.ndarray:
        """(3,) pixels per voxel."""
        return now.nuclei.voxel_size * _HEIGHT / (2 * _HALF_WIDTH * now.radius)

    def _pictures(self, item: Item) -> list[np.ndarray]:
        """RGB of each plane, in one contrast, with the outline of the selected mask."""
        now, image = self._state.review.now, self._state.review.image
        shape = (_HEIGHT, int(self._frame(0).width()))
        greys, insides = np.zeros((3, *shape)), np.zeros((3, *shape), bool)
        pixels = np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2
        for index, plane in enumerate(_PLANES):
            places = np.tile(now.position(item)[:, None, None], (1, *shape))
            places[[*plane]] += pixels / self._zoom(now)[[*plane], None, None]
            if image is not None:
                greys[index] = _sampled(image, places)
            if now.masks is not None and isinstance(item, int):
                voxels = np.rint(places).astype(int)
                flat = np.ravel_multi_index(tuple(voxels), now.masks.shape, mode="clip")
                insides[index] = np.isin(flat, now.masks.voxels(item)) & _within(
                    places, now.masks.shape
                )
        known = greys[np.isfinite(greys)]
        low, high = np.percentile(known, [1, 99.7]) if len(known) else (0, 0)
        greys = np.nan_to_num(230 * (greys - low) / (high - low or 1)).clip(0, 255)
        pictures = np.repeat(greys.astype(np.uint8)[..., None], 3, axis=-1)
        outlines = (insides != np.roll(insides, 1, 1)) | (insides != np.roll(insides, 1, 2))
        pictures[outlines] = _OUTLINE
        return list(pictures)

    def _draw_marks(
        self, painter: QPainter, frame: QRectF, plane: tuple[int, int], item: Item
    ) -> None:
        now = self._state.review.now
        centre, zoom, axis = now.position(item), self._zoom(now), 3 - sum(plane)
        pixels = ((now.nuclei.centres - centre) * zoom)[:, plane]
        depth = abs(now.nuclei.centres[:, axis] - centre[axis]) / reach_along(now, axis)
        rows = np.flatnonzero((depth < 1) & (abs(pixels) < _HEIGHT / 2).all(axis=1))
        others = np.where(now.nuclei.ids[rows] == item, "", now.nuclei.names[rows])
        texts = without_overlaps(others, 1.3 * pixels[rows], depth[rows])
        for row, text in zip(rows, texts, strict=True):
            id, place = int(now.nuclei.ids[row]), frame.center() + QPointF(*pixels[row, ::-1])
            if now.masks is None or (self._state.review.image is None and id != item):
                radius = _HEIGHT / (2 * _HALF_WIDTH) * np.sqrt(1 - depth[row] ** 2)
                painter.setPen(QColor(*_OUTLINE) if id == item else QColor("gray"))
                painter.drawEllipse(place, radius, radius)
            half = painter.fontMetrics().horizontalAdvance(text) / 2
            left = np.clip(place.x() - half, frame.left() + 1, frame.right() - 2 * half - 1)
            for shift, colour in ((1, "black"), (0, HIGHLIGHT if id in now.knock_on else "white")):
                painter.setPen(QColor(colour))
                painter.drawText(
                    QPointF(left + shift, min(place.y() + 4, _HEIGHT - 3) + shift), text
                )
        if name := now.names[item] if isinstance(item, int) else item:
            offset = ((now.position(name) - centre) * zoom)[[*plane]].clip(
                4 - _HEIGHT / 2, _HEIGHT / 2 - 4
            )
            place = frame.center() + QPointF(*offset[::-1])
            painter.setPen(QPen(QColor(EXPECTED), 2, cap=Qt.PenCapStyle.FlatCap))
            for arm in (QPointF(5, 0), QPointF(0, 5)):
                painter.drawLine(place - arm, place + arm)


def _within(places: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return ((places >= -0.5) & (places < np.reshape(shape, (3, 1, 1)) - 0.5)).all(axis=0)


def _sampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The image between its voxels; NaN outside it."""
    from scipy.ndimage import map_coordinates

    low = np.floor(places.min(axis=(1, 2))).astype(int).clip(0, np.subtract(image.shape, 1))
    high = np.maximum(np.ceil(places.max(axis=(1, 2))).astype(int), low) + 1
    crop = np.asarray(image[tuple(map(slice, low, high))], np.float32)
    values = map_coordinates(crop, places - low[:, None, None], order=1, mode="nearest")
    return np.where(_within(places, image.shape), values, np.nan)
