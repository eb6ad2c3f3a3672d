"""The atlas browser's list of cells, with a search and the boxes that rename them."""

import pandas as pd
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QGridLayout, QLineEdit, QPushButton, QVBoxLayout, QWidget

from nucleonym.atlas import cells
from nucleonym.gui.widgets.choosers import AtlasChoice
from nucleonym.gui.widgets.table_model import Column, Table

_PERCENT = "{:.0%}".format
_COLUMNS = (
    Column("cell", "Cell"),
    Column("along", "Along", _PERCENT, "Its place from the head, as a share of the body's length."),
    Column("presence", "Found", _PERCENT, "The share of specimens that have it."),
    Column(
        "consistency",
        "Consistent",
        _PERCENT,
        "How often two atlases, learned apart from halves of the specimens, agree on it.",
    ),
)


class CellList(QWidget):
    """The list of an atlas's cells, which are known by their positions among its names."""

    marked_changed = Signal()
    renaming = Signal(str, str)
    """A signal that carries a cell's old name and the new one that the user typed."""

    def __init__(self, lender: AtlasChoice) -> None:
        super().__init__()
        self._all = pd.DataFrame(columns=[column.key for column in _COLUMNS])
        self._picked: list[int] = []
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search: ADA, seam, ABpl…")
        self.search.setClearButtonEnabled(True)
        self.table = Table(sort_by=1)
        self.new_name = QLineEdit()
        self.new_name.setPlaceholderText("New name")
        self.rename_button = QPushButton("Rename")
        self.lender, self.lend_button = lender, QPushButton("Take its names")
        self.lend_button.setToolTip("Name the numbered cells that this other atlas has too.")

        self._editing = QWidget()
        grid = QGridLayout(self._editing)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, widget in enumerate(
            (self.new_name, self.rename_button, lender, self.lend_button)
        ):
            grid.addWidget(widget, *divmod(place, 2))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 4, 0, 0)
        column.addWidget(self.search)
        column.addWidget(self.table, stretch=1)
        column.addWidget(self._editing)

        self.search.textChanged.connect(self._search)
        self.table.picked.connect(self._pick)
        self.new_name.returnPressed.connect(self.rename_button.click)
        self.rename_button.clicked.connect(self._ask_to_rename)
        self.clear()

    @property
    def marked(self) -> list[int]:
        """The selected cells, or else those that a search has found."""
        return self._picked or (
            self.table.rows.index.tolist() if self.search.text().strip() else []
        )

    def select(self, cell: int) -> None:
        """Select a cell's row and scroll to it, even if the search does not find it."""
        self._pick([cell])
        self._list()
        self.table.mark([cell])
        self.table.scrollTo(self.table.currentIndex(), Table.ScrollHint.PositionAtCenter)

    def clear(self) -> None:
        self.show_cells(self._all[:0], editable=False)
        self._search()

    def show_cells(self, table: pd.DataFrame, editable: bool) -> None:
        """List a `cell_table`, and keep the search and the selection."""
        self._all = table
        self._editing.setVisible(editable)
        self.new_name.clear()
        self._list()

    def _list(self) -> None:
        finds = cells.cell_search(self.search.text(), among=self._all["cell"])
        names = self._all["cell"].items()
        rows = self._all.loc[[cell for cell, name in names if cell in self._picked or finds(name)]]
        known = [column for column in _COLUMNS if self._all[column.key].notna().any()]
        self.table.show_rows(rows, known or _COLUMNS)

    def _search(self) -> None:
        self._picked = []
        self.table.mark([], scroll=False)
        self._list()
        self._pick([])

    def _pick(self, picked: list[int]) -> None:
        self._picked = picked
        self.rename_button.setEnabled(len(self.marked) == 1)
        self.marked_changed.emit()

    def _ask_to_rename(self) -> None:
        self.renaming.emit(self._all["cell"][self.marked[0]], self.new_name.text())
