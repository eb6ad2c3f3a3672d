"""The table of nuclei and missing names, with its filters."""

from typing import Any, get_args

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QComboBox,
    QHeaderView,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from nucleonym.atlas.cell_classes import CELL_CLASSES
from nucleonym.gui.review.appearance import EXPECTED, HIGHLIGHT
from nucleonym.gui.review.open_review import OpenReview
from nucleonym.gui.review.renaming import Field
from nucleonym.gui.review.widgets import row
from nucleonym.gui.review.wording import percent
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.review.colours import Colouring
from nucleonym.review.listing import Entry, Filter, entries
from nucleonym.review.snapshot import State

_HEADERS = ("Name", "Sure", "State", "Class", "Id")
_WIDTHS = (98, 48, 74, 70, 36)
_CONFIDENCES = (0.99, 0.9, 0.7, 0.5)
_BROWSING_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
Role = Qt.ItemDataRole


class TableModel(QAbstractTableModel):
    """The entries that pass the filter, in the chosen order."""

    def __init__(self, shown: OpenReview, parent: QWidget) -> None:
        super().__init__(parent)
        self._shown = shown
        self._order = (1, Qt.SortOrder.AscendingOrder)
        self.entries: list[Entry] = []
        self._colours: dict[int | str, np.ndarray] = {}

    def reload(self) -> None:
        now, appearance = self._shown.review.now, self._shown.appearance
        column, order = self._order

        def key(entry: Entry) -> Any:
            value = entry[column]
            return (1, value.casefold()) if isinstance(value, str) else (0, value)

        self.beginResetModel()
        listed = filter(appearance.filter, entries(now))
        self.entries = sorted(listed, key=key, reverse=order == Qt.SortOrder.DescendingOrder)
        self._colours = dict(zip(now.rows, appearance.colours(now), strict=True))
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = (column, order)
        self.reload()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.entries)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(_HEADERS)

    def headerData(self, section: int, side: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        wanted = role == Role.DisplayRole and side == Qt.Orientation.Horizontal
        return _HEADERS[section] if wanted else None

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        if role == Role.DisplayRole:
            entry = self.entries[index.row()]
            cells = [
                entry.name,
                percent(entry.confidence),
                entry.state,
                entry.cell_class,
                entry.item,
            ]
            if isinstance(entry.item, str):
                cells[1] = cells[4] = ""
            return str(cells[index.column()])
        if role == Role.DecorationRole and index.column() == 0:
            colour = self._colours.get(self.entries[index.row()].item)
            return QColor(EXPECTED) if colour is None else QColor.fromRgbF(*colour[:3])
        if (
            role == Role.BackgroundRole
            and self.entries[index.row()].item in self._shown.review.now.knock_on
        ):
            return QColor(f"#60{HIGHLIGHT[1:]}")
        return None


class _View(QTableView):
    def keyPressEvent(self, event: Any) -> None:
        """Pass all but the browsing keys on to the viewer, where the review's keys are bound."""
        if event.key() in _BROWSING_KEYS:
            super().keyPressEvent(event)
            event.accept()
        else:
            event.ignore()


class TableView(QWidget):
    def __init__(self, shown: OpenReview) -> None:
        super().__init__()
        self._shown = shown
        self._following = False
        appearance, chosen = shown.appearance, shown.appearance.filter
        self.search = Field(chosen.text)
        self.search.setPlaceholderText("Search")
        self.search.setClearButtonEnabled(True)
        self.state = _choice({"Any state": None} | {str(s): s for s in State}, chosen.state)
        self.cell_class = _choice(
            {"Any class": None} | {c: c for c in CELL_CLASSES}, chosen.cell_class
        )
        limits = {f"≤ {limit:.0%} sure": limit for limit in _CONFIDENCES}
        self.confidence = _choice({"Any %": 1.0} | limits, chosen.confidence)
        colourings = {f"By {by}": by for by in get_args(Colouring)}
        self.colouring = _choice(colourings, appearance.colouring)
        self.colouring.setToolTip("How the nuclei are coloured.")
        self.alone = QCheckBox("Show alone")
        self.alone.setChecked(appearance.alone)
        self.alone.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.alone.setToolTip("Show on the canvas only the nuclei that the table lists.")
        self.model = TableModel(shown, self)
        self.view = self._make_view()

        column = QVBoxLayout(self)
        column.setContentsMargins(0, 4, 0, 0)
        column.setSpacing(3)
        column.addLayout(row(self.search, self.state, self.cell_class))
        second = row(self.confidence, self.alone, self.colouring)
        second.setStretch(2, 1)
        column.addLayout(second)
        column.addWidget(self.view)

        for box in (self.state, self.cell_class, self.confidence, self.colouring):
            box.currentIndexChanged.connect(self._take_choices)
        self.alone.toggled.connect(self._take_choices)
        self.search.textChanged.connect(self._take_choices)
        self.search.returnPressed.connect(self._select_found)
        self.search.escaped.connect(self.search.clear)
        self.search.escaped.connect(self.view.setFocus)
        self.view.selectionModel().selectionChanged.connect(self._select_row)
        self.model.modelReset.connect(self._show_selection)
        shown.changed.connect(self.model.reload)
        shown.selected.connect(self._scroll_to_selection)

    def _make_view(self) -> Any:
        view: Any = _View()
        view.setShowGrid(False)
        view.setWordWrap(False)
        view.setMinimumHeight(80)
        view.setModel(self.model)
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        rows, header = view.verticalHeader(), view.horizontalHeader()
        rows.hide()
        rows.setMinimumSectionSize(18)
        rows.setDefaultSectionSize(19)
        header.setHighlightSections(False)
        header.setMinimumSectionSize(30)
        for index, width in enumerate(_WIDTHS):
            header.resizeSection(index, width)
        header.setSectionResizeMode(_HEADERS.index("Class"), QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(_HEADERS.index("Sure"), Qt.SortOrder.AscendingOrder)
        view.setSortingEnabled(True)
        return view

    def _take_choices(self) -> None:
        appearance = self._shown.appearance
        boxes = (self.state, self.cell_class, self.confidence)
        appearance.filter = Filter(self.search.text(), *(box.currentData() for box in boxes))
        before = (appearance.colouring, False)
        was_alone = appearance.alone
        appearance.colouring, appearance.alone = (
            self.colouring.currentData(),
            self.alone.isChecked(),
        )
        if (appearance.colouring, was_alone or appearance.alone) == before:
            self.model.reload()
        else:
            self._shown.redraw()

    def _select_found(self) -> None:
        typed = self.search.text().strip().casefold()
        exact = [entry for entry in self.model.entries if entry.name.casefold() == typed]
        for entry in (exact or self.model.entries)[:1]:
            self._shown.selection.select(entry.item)
        self.view.setFocus()

    def _select_row(self) -> None:
        rows = self.view.selectionModel().selectedRows()
        if rows and not self._following:
            self._shown.selection.select(self.model.entries[rows[0].row()].item)

    def _show_selection(self) -> None:
        items, item = [entry.item for entry in self.model.entries], self._shown.selection.item
        self._following = True
        self.view.setAutoScroll(False)
        self.view.setCurrentIndex(
            self.model.index(items.index(item), 0) if item in items else QModelIndex()
        )
        self.view.setAutoScroll(True)
        self._following = False

    def _scroll_to_selection(self) -> None:
        self._show_selection()
        self.view.scrollTo(self.view.currentIndex())


def _choice(values: dict[str, Any], chosen: Any) -> QComboBox:
    box = NarrowComboBox()
    box.setMinimumWidth(80)
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    for text, value in values.items():
        box.addItem(text, value)
    box.setCurrentIndex(list(values.values()).index(chosen))
    return box
