"""The one sortable table, which shows a DataFrame."""

import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import pandas as pd
from qtpy.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    Qt,
    Signal,
)
from qtpy.QtGui import QColor, QKeySequence
from qtpy.QtWidgets import QTableView

Role = Qt.ItemDataRole

_COLOUR_COLUMNS = {Role.DecorationRole: "colour", Role.BackgroundRole: "background"}
_BROWSING_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_TEXTS_MEASURED = 12  # the longest of a column
_PADDING_PIXELS, _SWATCH_PIXELS = 8, 24


class Column(NamedTuple):
    """How one column of a DataFrame is shown. Missing values are blank."""

    key: str
    heading: str
    format: Callable[[Any], str] = str
    tooltip: str = ""


class TableModel(QAbstractTableModel):
    """The model of a DataFrame.

    RGBA columns `colour` and `background` give rows a swatch and a tint.
    """

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows = pd.DataFrame()
        self.columns: Sequence[Column] = ()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        if 0 <= column < len(self.columns):
            key, rising = self.columns[column].key, order == Qt.SortOrder.AscendingOrder
            self.rows = self.rows.sort_values(key, ascending=rising, kind="stable", key=_caseless)
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, side: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if side == Qt.Orientation.Horizontal and role in (Role.DisplayRole, Role.ToolTipRole):
            column = self.columns[section]
            return column.heading if role == Role.DisplayRole else column.tooltip
        return None

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        if role == Role.DisplayRole:
            column = self.columns[index.column()]
            value = self.rows[column.key].array[index.row()]
            return "" if pd.isna(value) else column.format(value)
        key = _COLOUR_COLUMNS.get(Role(role))
        if key in self.rows and (key == "background" or index.column() == 0):
            return QColor.fromRgbF(*self.rows[key].array[index.row()])
        return None


class Table(QTableView):
    """A sortable table whose rows are known by the frame's index. No cell is ever clipped."""

    picked = Signal(list)
    """A signal that carries the keys of the rows that the user selected."""

    def __init__(self, sort_by: int = 0) -> None:
        super().__init__()
        self._model, self._marking = TableModel(self), False
        self._marked: Collection = ()
        self._widths: list[int] = []
        self.setModel(self._model)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setMinimumHeight(80)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setStyleSheet("QHeaderView::section { padding: 2px 0; }")
        rows: Any = self.verticalHeader()
        rows.hide()
        rows.setMinimumSectionSize(18)
        rows.setDefaultSectionSize(19)
        header: Any = self.horizontalHeader()
        selection: Any = self.selectionModel()
        self._header, self._selection = header, selection
        self._header.setHighlightSections(False)
        self._header.setMinimumSectionSize(20)
        self._header.setSortIndicator(sort_by, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self._header.setSortIndicatorShown(False)  # the arrow would cover a narrow heading
        self._selection.selectionChanged.connect(self._emit_picked)
        self._model.modelReset.connect(self._restore_marks)

    @property
    def rows(self) -> pd.DataFrame:
        """The rows of the table, in the order shown."""
        return self._model.rows

    def show_rows(self, rows: pd.DataFrame, columns: Sequence[Column]) -> None:
        """Show other rows, and keep the sort order, the selection and the scroll position."""
        self._model.rows, self._model.columns = rows, columns
        self._model.sort(self._header.sortIndicatorSection(), self._header.sortIndicatorOrder())
        self.ensurePolished()
        self._widths = [self._width(rows[column.key], column) for column in columns]
        self._widths[0] += _SWATCH_PIXELS * ("colour" in rows)
        self._fit_columns()

    def mark(self, keys: Collection, scroll: bool = True) -> None:
        """Select the rows with these keys, without emitting `picked`."""
        if set(keys) != set(self._marked):  # or a range that the user is extending would start anew
            self._marked = keys
            self._restore_marks()
        if scroll:
            self.scrollTo(self.currentIndex())

    def keyPressEvent(self, event: Any) -> None:
        """Pass all but the browsing keys on to the viewer."""
        is_ours = event.key() in _BROWSING_KEYS or event.matches(QKeySequence.StandardKey.SelectAll)
        if is_ours:
            super().keyPressEvent(event)
        event.setAccepted(is_ours)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _width(self, values: pd.Series, column: Column) -> int:
        distinct = values.dropna().unique()
        if pd.api.types.is_numeric_dtype(values) and len(distinct):
            distinct = [distinct.min(), distinct.max(), *distinct[:_TEXTS_MEASURED]]
        longest = sorted(map(column.format, list(distinct)), key=len)[-_TEXTS_MEASURED:]
        texts = [*column.heading.split("\n"), *longest]
        return max(map(self.fontMetrics().horizontalAdvance, texts)) + _PADDING_PIXELS

    def _fit_columns(self) -> None:
        """Share the width among the columns that fit, so that no edge cuts the next."""
        viewport: Any = self.viewport()
        room = viewport.width()
        fitting = [end for end in itertools.accumulate(self._widths) if end <= room]
        for number, width in enumerate(self._widths):
            spare = (room - fitting[-1] + number) // len(fitting) if number < len(fitting) else 0
            self.setColumnWidth(number, width + spare)

    def _restore_marks(self) -> None:
        flags = QItemSelectionModel.SelectionFlag
        self._marking = True
        self.setAutoScroll(False)
        self._selection.clear()
        rows, marked = self.rows.index.isin(self._marked).nonzero()[0].tolist(), QItemSelection()
        for row in rows:
            marked.select(self._model.index(row, 0), self._model.index(row, 0))
        self._selection.select(marked, flags.Select | flags.Rows)
        if rows:
            self._selection.setCurrentIndex(self._model.index(rows[-1], 0), flags.NoUpdate)
        self.setAutoScroll(True)
        self._marking = False

    def _emit_picked(self) -> None:
        if not self._marking:
            rows = [index.row() for index in self._selection.selectedRows()]
            self._marked = self.rows.index[rows].tolist()
            self.picked.emit(self._marked)


def _caseless(values: pd.Series) -> pd.Series:
    return values.str.casefold() if pd.api.types.is_string_dtype(values) else values
