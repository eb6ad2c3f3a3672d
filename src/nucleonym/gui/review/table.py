"""The table of nuclei and missing names, with its filters."""

from typing import Any, get_args

import pandas as pd
from napari.utils.color import ColorValue
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QWidget

from nucleonym.atlas.cell_classes import CELL_CLASSES
from nucleonym.gui.review.view_state import EXPECTED, HIGHLIGHT, ViewState
from nucleonym.gui.review.widgets import LineEdit, column, row
from nucleonym.gui.review.wording import percent
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.gui.widgets.table_model import Column, Table
from nucleonym.review.colours import Colouring
from nucleonym.review.listing import Entry, Filter, entries
from nucleonym.review.snapshot import State

_COLUMNS = (
    Column("name", "Name"),
    Column("confidence", "Sure", percent),
    Column("state", "State"),
    Column("cell_class", "Class"),
    Column("id", "Id"),
)
_CONFIDENCES = (0.99, 0.9, 0.7, 0.5)


class NucleusTable(QWidget):
    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self._state, chosen = state, state.filter
        self.search = LineEdit(chosen.text)
        self.search.setPlaceholderText("Search")
        self.search.setClearButtonEnabled(True)
        self.state = _choice({"Any state": None} | {str(s): s for s in State}, chosen.state)
        classes = {"Any class": None} | {c: c for c in CELL_CLASSES}
        self.cell_class = _choice(classes, chosen.cell_class)
        limits = {f"≤ {limit:.0%} sure": limit for limit in _CONFIDENCES}
        self.confidence = _choice({"Any %": 1.0} | limits, chosen.confidence)
        self.colouring = _choice({f"By {by}": by for by in get_args(Colouring)}, state.colouring)
        self.colouring.setToolTip("How the nuclei are coloured.")
        self.alone = QCheckBox("Show alone")
        self.alone.setChecked(state.listed_only)
        self.alone.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.alone.setToolTip("Show on the canvas only the nuclei that the table lists.")
        self.view = Table(sort_by=1)
        self.view.setSelectionMode(Table.SelectionMode.SingleSelection)
        second = row(self.confidence, self.alone, self.colouring)
        second.setStretch(2, 1)
        column(self, row(self.search, self.state, self.cell_class), second, self.view)

        for box in (self.state, self.cell_class, self.confidence, self.colouring):
            box.currentIndexChanged.connect(self._take_choices)
        self.alone.toggled.connect(self._take_choices)
        self.search.textChanged.connect(self._take_choices)
        self.search.returnPressed.connect(self._select_found)
        self.search.escaped.connect(self.search.clear)
        self.search.escaped.connect(self.view.setFocus)
        self.view.picked.connect(self._select)
        state.changed.connect(self._reload)
        state.selected.connect(self._show_selection)
        self._reload()

    def _reload(self) -> None:
        state, now = self._state, self._state.review.now
        listed = list(filter(state.filter, entries(now)))
        items = [entry.item for entry in listed]
        rows = pd.DataFrame(listed, pd.Index(items, object), Entry._fields)
        rows["id"] = pd.array([item if item in now.rows else None for item in items], "Int64")
        colours: dict = dict(zip(now.rows, state.colours(now)[:, :3].tolist(), strict=True))
        missing, tint = ColorValue(EXPECTED).tolist(), ColorValue(HIGHLIGHT)[:3].tolist()
        rows["colour"] = [colours.get(item, missing) for item in items]
        rows["background"] = [(*tint, 0.4 * (item in now.knock_on)) for item in items]
        rows["confidence"] = rows["confidence"].where(rows["id"].notna())
        self.view.show_rows(rows, _COLUMNS)
        self.view.mark([state.selection.item], scroll=False)

    def _take_choices(self) -> None:
        state, boxes = self._state, (self.state, self.cell_class, self.confidence)
        state.filter = Filter(self.search.text(), *(box.currentData() for box in boxes))
        canvas = self.colouring.currentData(), self.alone.isChecked()
        if canvas == (state.colouring, state.listed_only) and not state.listed_only:
            self._reload()
        else:
            state.colouring, state.listed_only = canvas
            state.changed.emit()

    def _select_found(self) -> None:
        rows, typed = self.view.rows, self.search.text().strip().casefold()
        exact = [item for item, name in rows["name"].items() if name.casefold() == typed]
        self._select(exact or rows.index.tolist())
        self.view.setFocus()

    def _select(self, items: list) -> None:
        if items:
            self._state.selection.select(items[0])

    def _show_selection(self) -> None:
        self.view.mark([self._state.selection.item])


def _choice(values: dict[str, Any], chosen: Any) -> QComboBox:
    box = NarrowComboBox()
    box.setMinimumWidth(80)
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    for text, value in values.items():
        box.addItem(text, value)
    box.setCurrentIndex(list(values.values()).index(chosen))
    return box
