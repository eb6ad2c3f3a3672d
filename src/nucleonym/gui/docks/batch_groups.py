"""Choosing how the worms of a batch are grouped, and which groups are the control and the blank."""

from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFileDialog, QFormLayout, QLabel, QWidget

from nucleonym import batch
from nucleonym.batch.settings import GroupSettings
from nucleonym.errors import InputError
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.gui.widgets.layouts import row

_NONE, _BY_FOLDER, _SHEET = range(3)


class GroupChoice(QWidget):
    """The choice between no groups, groups by folder and groups from a sample sheet."""

    failed = Signal(str)
    """A signal that carries the reason why a sample sheet cannot be used."""

    def __init__(self) -> None:
        super().__init__()
        self._sheet: Path | None = None
        self._inputs: list[Path] = []
        self._chosen = _NONE
        self.way = NarrowComboBox()
        self.way.addItems(["None", "By folder", "From a sample sheet…"])
        self.way.setToolTip("A sample sheet is a table with the columns file and group.")
        self.control = NarrowComboBox()
        self.control.setToolTip("Each other group is compared with this one.")
        self.blank = NarrowComboBox()
        self.blank.setToolTip(
            "A group without the reporter. A cell is on only if it is brighter than it is there."
        )
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Groups", self.way)
        form.addRow("Control", roles := row(self.control, QLabel("Blank"), self.blank))
        for choice, share in ((self.control, 5), (self.blank, 4)):
            choice.setMinimumContentsLength(1)  # or the two would widen the dock
            roles.setStretchFactor(choice, share)
        self.way.activated.connect(self._choose)
        self.blank.activated.connect(self._keep_control_apart)
        self.show_settings(GroupSettings())

    @property
    def value(self) -> GroupSettings:
        control, blank = self.control.currentText() or None, self.blank.currentData()
        if self._chosen == _SHEET:
            return GroupSettings(samples=self._sheet, control=control, blank=blank)
        if self._chosen == _BY_FOLDER:
            return GroupSettings(group_by="folder", control=control, blank=blank)
        return GroupSettings(group_by="none")

    def show_settings(self, settings: GroupSettings) -> None:
        """Show these choices, and offer their groups as the control and the blank."""
        self._sheet, by_folder = settings.samples, settings.group_by == "folder"
        self._chosen = _SHEET if self._sheet else _BY_FOLDER if by_folder else _NONE
        self.way.setCurrentIndex(self._chosen)
        self.way.setItemText(_SHEET, self._sheet.name if self._sheet else "From a sample sheet…")
        try:
            names = batch.group_names(settings, self._inputs)
        except InputError as error:
            names = []
            self.failed.emit(str(error))
        self.control.clear()
        self.control.addItems(dict.fromkeys(filter(None, [settings.control, *names])))
        self.control.setEnabled(self.control.count() > 1)
        self.blank.clear()
        self.blank.addItem("None", None)
        for name in dict.fromkeys(filter(None, [settings.blank, *names])):
            self.blank.addItem(name, name)
        self.blank.setCurrentIndex(1 if settings.blank else 0)
        self.blank.setEnabled(self.blank.count() > 1)

    def _keep_control_apart(self) -> None:
        """Choose another control if the blank is the same group, which is seldom meant."""
        if self.control.count() > 2 and self.control.currentText() == self.blank.currentData():
            self.control.setCurrentIndex(0 if self.control.currentIndex() else 1)

    def offer_folders_of(self, inputs: list[Path]) -> None:
        """Offer the folders of these files as the groups, for grouping by folder."""
        self._inputs = inputs
        if self._chosen == _BY_FOLDER:
            self.show_settings(self.value)

    def _choose(self, way: int) -> None:
        if way != _SHEET:
            self.show_settings(GroupSettings(group_by="folder" if way == _BY_FOLDER else "none"))
            return
        kinds = "Tables (*.csv *.tsv *.txt *.xlsx);;All files (*)"
        path, _ = QFileDialog.getOpenFileName(self, "Choose a sample sheet", filter=kinds)
        self.show_settings(GroupSettings(samples=Path(path)) if path else self.value)
