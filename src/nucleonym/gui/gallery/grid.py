"""A gallery's tiles in rows, under a heading for each group. Only those in view are drawn."""

import html
from typing import Any

from PIL import Image
from qtpy.QtCore import (
    QAbstractListModel,
    QItemSelectionModel,
    QModelIndex,
    QRect,
    QSize,
    Qt,
    Signal,
)
from qtpy.QtGui import QColor, QFont, QImage, QKeySequence, QPainter, QPen
from qtpy.QtWidgets import QAbstractItemView, QListView, QSizePolicy, QStyle, QStyledItemDelegate

from nucleonym.batch.gallery import Gallery, Tile
from nucleonym.batch.gallery.collection import Key, Order, Section
from nucleonym.gui.gallery import captions
from nucleonym.gui.widgets.jobs import ACCENT

PICTURE_SIZE = 90
_MARGIN = 3
_ON, _DOUBTFUL, _SURE = "#0a7a48", "#ffb020", 0.9


def as_image(picture: Image.Image) -> QImage:
    width, height = picture.size
    return QImage(picture.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


class _Rows(QAbstractListModel):
    """The model of the grid, in which a row is a section's heading or the key of a tile."""

    def __init__(self, parent: QListView) -> None:
        super().__init__(parent)
        self.gallery: Gallery | None = None
        self.rows: list[Section | Key] = []
        self.is_blind = False

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        is_tile = index.isValid() and self.tile(index) is not None
        return super().flags(index) if is_tile else Qt.ItemFlag.NoItemFlags

    def tile(self, index: QModelIndex) -> Tile | None:
        row = self.rows[index.row()]
        return None if isinstance(row, Section) or not self.gallery else self.gallery.tiles[row]

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        roles = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
        if role not in roles or self.gallery is None:
            return None
        if isinstance(row := self.rows[index.row()], Section):
            lines = [captions.heading(self.gallery, row)]
        else:
            tile = self.gallery.tiles[row]
            lines = [captions.title(self.gallery, tile, self.is_blind), captions.call(tile)]
        if role == Qt.ItemDataRole.DisplayRole:
            return "\n".join(lines)
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


class _Painter(QStyledItemDelegate):
    def __init__(self, view: QListView, rows: _Rows) -> None:
        super().__init__(view)
        self._view, self._rows = view, rows

    def sizeHint(self, option: Any, index: QModelIndex) -> QSize:
        line, side = option.fontMetrics.height(), PICTURE_SIZE + 2 * _MARGIN
        # A heading is as wide as the view, so that it has a row to itself.
        if self._rows.tile(index) is None:
            return QSize(self._view.contentsRect().width() - side // 2, line + 3 * _MARGIN)
        return QSize(side, side + 2 * line)

    def paint(self, painter: QPainter | None, option: Any, index: QModelIndex) -> None:
        assert painter is not None
        box = option.rect.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        painter.save()
        painter.setPen(self._view.palette().text().color())
        if (tile := self._rows.tile(index)) is None:
            font = QFont(option.font)
            font.setBold(True)
            painter.setFont(font)
            _write(painter, box, index.data(), Qt.AlignmentFlag.AlignBottom)
        else:
            self._paint_tile(painter, box, tile, index.data().rpartition("\n")[0])
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(ACCENT), _MARGIN))
            painter.drawRect(option.rect.adjusted(1, 1, -2, -2))
        painter.restore()

    def _paint_tile(self, painter: QPainter, box: QRect, tile: Tile, title: str) -> None:
        assert self._rows.gallery is not None
        square = QRect(box.topLeft(), QSize(PICTURE_SIZE, PICTURE_SIZE))
        below, middle = box.adjusted(0, PICTURE_SIZE, 0, 0), Qt.AlignmentFlag.AlignHCenter
        _write(painter, below, title, middle | Qt.AlignmentFlag.AlignTop)
        last_line = below.adjusted(0, below.height() // 2, 0, 0)
        if tile.light.on == 1:
            painter.fillRect(last_line, QColor(_ON))
            painter.setPen(Qt.GlobalColor.white)
        _write(painter, last_line, captions.call(tile), Qt.AlignmentFlag.AlignCenter)
        painter.setPen(Qt.GlobalColor.white)
        if (picture := self._rows.gallery.picture(tile.key, PICTURE_SIZE)) is None:
            painter.fillRect(square, Qt.GlobalColor.black)
            _write(painter, square, "no picture", Qt.AlignmentFlag.AlignCenter)
        else:
            painter.drawImage(square, as_image(picture))
        if sureness := captions.sureness(tile):
            corner = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight
            painter.fillRect(painter.boundingRect(square, corner, sureness), QColor(0, 0, 0, 170))
            painter.setPen(QColor(_DOUBTFUL if tile.confidence < _SURE else "white"))
            _write(painter, square, sureness, corner)


def _write(painter: QPainter, box: QRect, text: str, alignment: Qt.AlignmentFlag) -> None:
    shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, box.width())
    painter.drawText(box, alignment, shown)


class TileGrid(QListView):
    """The tiles, of which any number can be selected."""

    selection_changed = Signal()
    typed = Signal(str)
    """A signal that carries a typed character, which goes no further lest a review act on it."""

    def __init__(self) -> None:
        super().__init__()
        self._rows = _Rows(self)
        self.setModel(self._rows)
        self.setItemDelegate(_Painter(self, self._rows))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(2 * PICTURE_SIZE)

    @property
    def selected(self) -> list[Tile]:
        indexes = sorted(self.selectedIndexes(), key=QModelIndex.row)
        return list(filter(None, map(self._rows.tile, indexes)))

    def show_gallery(self, gallery: Gallery | None, order: Order | None) -> None:
        """Lay a gallery out as `Gallery.sections` does, with nothing selected."""
        rows = self._rows
        rows.beginResetModel()
        rows.gallery, rows.is_blind = gallery, order is None
        sections = gallery.sections(order) if gallery else []
        rows.rows = []
        for section in sections:
            rows.rows += [section, *section.keys]
        rows.endResetModel()
        self.scrollToTop()
        self.selection_changed.emit()

    def select_next(self) -> None:
        """Go on from the current tile to the one after it, if there is one."""
        rows = range(self.currentIndex().row() + 1, self._rows.rowCount())
        if index := next(filter(self._rows.tile, map(self._rows.index, rows)), None):
            self._go_to(index)

    def select_worm(self, name: str) -> None:
        """Go to a worm's first tile, if it has one."""
        for index in map(self._rows.index, range(self._rows.rowCount())):
            if (tile := self._rows.tile(index)) and tile.worm.name == name:
                self._go_to(index)
                return

    def redraw(self) -> None:
        """Show tiles that have changed."""
        if viewport := self.viewport():
            viewport.update()
        self.selection_changed.emit()

    def _go_to(self, index: QModelIndex) -> None:
        """Select only this tile. Unlike `setCurrentIndex`, this ignores a held Shift key."""
        if selection := self.selectionModel():
            selection.setCurrentIndex(index, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        self.selection_changed.emit()

    def keyPressEvent(self, event: Any) -> None:
        is_plain = not event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        if is_plain and event.text().isalnum():
            self.typed.emit(event.text().upper())
        elif event.matches(QKeySequence.StandardKey.Undo):
            self.typed.emit("U")
        else:
            super().keyPressEvent(event)
        event.accept()
