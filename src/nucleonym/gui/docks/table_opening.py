"""The dock that opens a table whose columns are not recognised by their titles."""

from pathlib import Path

from magicgui.widgets import FileEdit
from napari import Viewer
from napari.layers import Layer
from qtpy.QtWidgets import QFormLayout, QPushButton

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.readers import read_specimens
from nucleonym.gui.viewer_hooks import watch
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.gui.widgets.forms import AUTOMATIC
from nucleonym.gui.widgets.jobs import MAIN_BUTTON_STYLE, JobPanel
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import ScrollingDock
from nucleonym.stated_columns import STATED_ROLES, format_columns, place_of

_LABELS = {"z": "z", "y": "y", "x": "x", "t": "Time"}
_EXAMPLES = 2


class OpenTableDock(ScrollingDock):
    """The dock that opens a table of centres as points, with the columns that the user chooses."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = unwrapped(napari_viewer)
        watch(self._viewer)
        patterns = " ".join(f"*{suffix}" for suffix in io.TABLE_SUFFIXES)
        self.file = FileEdit(filter=f"Tables ({patterns});;All files (*)")
        self.choices = {role: NarrowComboBox() for role in STATED_ROLES}
        self.button = QPushButton("Open table")
        self.button.setStyleSheet(MAIN_BUTTON_STYLE)
        self.jobs = JobPanel(self.button)

        rows = QFormLayout()
        rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        rows.addRow("Table", self.file.native)
        for role, choice in self.choices.items():
            rows.addRow(_LABELS.get(role, role.capitalize()), choice)
        hint = plain_label("Say which column holds what. Only z, y and x are needed.")
        self.lay_out(hint, rows, self.button, self.jobs)
        self._offer([])
        self.file.changed.connect(self._list_columns)
        self.button.clicked.connect(self._open)

    @property
    def columns(self) -> str:
        """The choices, as `--columns` takes them."""
        chosen = {role: choice.currentData() for role, choice in self.choices.items()}
        return format_columns({role: title for role, title in chosen.items() if title is not None})

    @property
    def _path(self) -> Path:
        return Path(self.file.line_edit.value.strip()).expanduser().absolute()

    def _list_columns(self) -> None:
        rows: list[list[str]] = []
        self.jobs.say("")
        if self._path.is_file():
            with self.jobs.reporting():
                rows = io.first_rows(self._path)
        self._offer(rows)

    def _offer(self, rows: list[list[str]]) -> None:
        """List the table's columns. A choice stays if the table has a column of that title."""
        columns = _columns_with_examples(rows)
        for role, choice in self.choices.items():
            before = choice.currentData()
            choice.clear()
            choice.addItem(AUTOMATIC)
            if role not in "zyx":
                choice.addItem("none", "")
            for title, examples in columns.items():
                choice.addItem(f"{title}  ({examples}, …)", title)
            choice.setCurrentIndex(0 if before is None else max(choice.findData(before), 0))

    def _open(self) -> None:
        with self.jobs.reporting():
            if not self._path.is_file():
                raise InputError("Choose a table first.")
            columns = self.columns
            for data in read_specimens(self._path, self._viewer, columns):
                layer = self._viewer.add_layer(Layer.create(*data))
            for_batches = f" For a batch of such tables, give the columns {columns}" * bool(columns)
            self.jobs.say(f"Opened {len(layer.data):,} nuclei.{for_batches}")


def _columns_with_examples(rows: list[list[str]]) -> dict[str, str]:
    """Return the first values of each column, under its title, or its number if that is unclear."""
    number = io.likely_header(rows)
    header = [] if number is None else [cell.strip() for cell in rows[number]]
    below = rows[0 if number is None else number + 1 :]
    columns = {}
    for column in range(max(map(len, below), default=0)):
        title = "".join(header[column : column + 1])
        is_clear = title and header.count(title) == 1 and place_of(title) is None
        cells = (row[column].strip()[:12] for row in below if column < len(row))
        if examples := list(filter(None, cells))[:_EXAMPLES]:
            columns[title if is_clear else f"#{column + 1}"] = ", ".join(examples)
    return columns
