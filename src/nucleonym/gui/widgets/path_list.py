"""A list of files and folders that the user adds to with buttons or by dropping them."""

import html
from collections.abc import Iterable
from pathlib import Path

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import (
    QFileDialog,
    QGridLayout,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QWidget,
)


class PathList(QWidget):
    """A list of files and folders. `what` ends the dialogs' titles: "Choose a folder of worms"."""

    added = Signal()

    def __init__(self, what: str) -> None:
        super().__init__()
        self._what = what
        self.list = QListWidget()
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setFixedHeight(70)
        self.add_button = QPushButton("Add files…")
        self.folder_button = QPushButton("Add folder…")
        self.remove_button = QPushButton("Remove")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.list, 0, 0, 1, 3)
        for column, button in enumerate((self.add_button, self.folder_button, self.remove_button)):
            grid.addWidget(button, 1, column)

        self.setAcceptDrops(True)
        self.add_button.clicked.connect(self._ask_for_files)
        self.folder_button.clicked.connect(self._ask_for_folder)
        self.remove_button.clicked.connect(self._remove_selected)

    @property
    def paths(self) -> list[Path]:
        items = map(self.list.item, range(self.list.count()))
        return [Path(item.data(Qt.ItemDataRole.UserRole)) for item in items if item]

    def add(self, paths: Iterable[str | Path]) -> None:
        """Put files or folders in the list, once each."""
        listed = set(self.paths)
        new = [path for path in dict.fromkeys(map(Path, paths)) if path not in listed]
        for path in new:
            item = QListWidgetItem(path.name + "/" * path.is_dir(), self.list)
            item.setData(Qt.ItemDataRole.UserRole, str(path))
            item.setToolTip(f"<p>{html.escape(str(path))}</p>")
        if new:
            self.added.emit()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped(event):
            event.accept()

    def dropEvent(self, event: QDropEvent | None) -> None:
        self.add(_dropped(event))

    def _ask_for_files(self) -> None:
        self.add(QFileDialog.getOpenFileNames(self, f"Choose {self._what}")[0])

    def _ask_for_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, f"Choose a folder of {self._what}"):
            self.add([folder])

    def _remove_selected(self) -> None:
        for item in self.list.selectedItems():
            self.list.takeItem(self.list.row(item))


def _dropped(event: QDropEvent | None) -> list[str]:
    data = event.mimeData() if event else None
    return [url.toLocalFile() for url in data.urls() if url.isLocalFile()] if data else []
