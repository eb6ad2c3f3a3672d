"""The table of tubes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

Role = Qt.ItemDataRole
# column: heading, format, tooltip
_COLUMNS = {
    "id": ("Tube", "d", "Its value in the masks"),
    "first_slice": ("First", "d", "Its first slice"),
    "last_slice": ("Last", "d", "Its last slice"),
    "length": ("Length", ".4g", "Along its centre line, in {unit}"),
    "mean_radius": ("Radius", ".3g", "Its mean radius, in {unit}"),
    "tilt": ("Tilt", ".0f", "Degrees from the stack axis"),
    "gaps": ("Gaps", "d", "Slices from which it is missing"),
}


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.table = pd.DataFrame(columns=list(_COLUMNS))
        self.colours: Callable[[Any], np.ndarray] | None = None
        self.unit = ""

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        rising = order == Qt.SortOrder.AscendingOrder
        self.table = self.table.sort_values(list(_COLUMNS)[column], ascending=rising, kind="stable")
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.table)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, side: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if side != Qt.Orientation.Horizontal:
            return None
        heading, _, tooltip = list(_COLUMNS.values())[section]
        if role == Role.ToolTipRole:
            return tooltip.format(unit=self.unit)
        return heading if role == Role.DisplayRole else None

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        if role == Role.DisplayRole:
            value = self.table.iat[index.row(), index.column()]
            return (
                "" if pd.isna(value) else format(value, list(_COLUMNS.values())[index.column()][1])
            )
        if role == Role.DecorationRole and index.column() == 0 and self.colours is not None:
            return QColor.fromRgbF(*self.colours([self.table.iat[index.row(), 0]])[0].tolist())
        return None


class TubeTable(QTableView):
    """One sortable row for each tube."""

    picked = Signal(list)
    """The tubes that the user selected here."""

    def __init__(self) -> None:
        super().__init__()
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setMinimumHeight(90)
        self._model, self._following = _Model(self), False
        self._selected: list[int] = []
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setStyleSheet("QHeaderView::section { padding: 2px 0; }")
        rows, header = self.verticalHeader(), self.horizontalHeader()
        selection = self.selectionModel()
        assert rows is not None
        assert header is not None
        assert selection is not None
        self._header, self._selection = header, selection
        rows.hide()
        rows.setMinimumSectionSize(18)
        rows.setDefaultSectionSize(19)
        header.setHighlightSections(False)
        header.setMinimumSectionSize(30)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for column, width in {0: 56, 1: 35, 2: 35, 5: 30, 6: 38}.items():
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Fixed)
            header.resizeSection(column, width)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        header.setSortIndicatorShown(False)  # the arrow would cover the narrow headings
        self._selection.selectionChanged.connect(self._pass_on_selection)
        self._model.modelReset.connect(lambda: self.mark(self._selected))

    def show_table(
        self, table: pd.DataFrame, colours: Callable[[Any], np.ndarray], unit: str
    ) -> None:
        model, header = self._model, self._header
        model.table, model.colours, model.unit = table[list(_COLUMNS)], colours, unit
        model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())

    def mark(self, selected: list[int]) -> None:
        """Select the rows of these tubes."""
        self._selected, self._following = selected, True
        self.clearSelection()
        flags = QItemSelectionModel.SelectionFlag
        for row in np.flatnonzero(self._model.table["id"].isin(selected)):
            self._selection.setCurrentIndex(
                self._model.index(int(row), 0), flags.Select | flags.Rows
            )
        self._following = False

    def _pass_on_selection(self) -> None:
        if not self._following:
            rows = [index.row() for index in self._selection.selectedRows()]
            self.picked.emit(self._model.table["id"].iloc[rows].tolist())
