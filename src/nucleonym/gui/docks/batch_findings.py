"""The page of the Batch dock that says what differs between the groups."""

from qtpy.QtCore import Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QSizePolicy, QTreeWidget, QTreeWidgetItem, QWidget

from nucleonym.batch.results.outline import Conclusion, Finding, Outline
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column

_WITHHELD_COLOUR = QColor("#808080")  # legible on both themes
_NOTHING_COMPARED = Conclusion(
    group="",
    headline="Nothing has been compared.",
    caveats=["Choose groups, and press Name all or Update summary."],
    findings=[],
)


class FindingsPage(QWidget):
    """One group's headline with its caveats, over the list of its findings."""

    chosen = Signal(object)
    """A signal that carries the `Subject` of the finding that was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self._conclusions: list[Conclusion] = []
        self._shown = _NOTHING_COMPARED
        self.group = NarrowComboBox()
        self.headline, self.caveats = plain_label(), plain_label()
        self.headline.setStyleSheet("font-weight: bold;")
        self.outdated = plain_label("Your latest corrections count after Update summary.")
        self.outdated.setStyleSheet("font-style: italic;")
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setUniformRowHeights(True)
        self.table.setHeaderLabels(["Cell", "Channel", "Change"])
        self.table.setToolTip("Click a finding to see that cell in every worm.")
        self.table.setMinimumHeight(160)
        self.table.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        header = self.table.header()
        assert header is not None
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        parts = self.group, self.headline, self.caveats, self.outdated, self.table
        column(self, *parts, stretching=self.table).setSpacing(6)

        self.group.activated.connect(self._show_group)
        self.table.itemClicked.connect(self._choose)
        self.table.itemActivated.connect(self._choose)

    def show_outline(self, outline: Outline) -> None:
        """Show a new summary, and stay with the group that was shown if it is still there."""
        self._conclusions, earlier = outline.conclusions, self._shown.group
        groups = [each.group for each in outline.conclusions]
        self.group.clear()
        self.group.addItems(groups)
        self.group.setVisible(len(groups) > 1)
        self.group.setCurrentIndex(groups.index(earlier) if earlier in groups else 0)
        self.outdated.hide()
        self.table.setColumnHidden(1, len(outline.reporters) < 2)
        self._show_group(self.group.currentIndex())

    def _show_group(self, row: int) -> None:
        self._shown = shown = self._conclusions[row] if self._conclusions else _NOTHING_COMPARED
        self.headline.setText(shown.headline)
        self.caveats.setText("\n\n".join(shown.caveats))
        self.caveats.setVisible(bool(shown.caveats))
        self.table.clear()
        self.table.addTopLevelItems(list(map(_item, shown.findings)))

    def _choose(self, item: QTreeWidgetItem) -> None:
        if subject := self._shown.findings[self.table.indexOfTopLevelItem(item)].subject:
            self.chosen.emit(subject)


def _item(finding: Finding) -> QTreeWidgetItem:
    channel = finding.subject and finding.subject.channel
    change = finding.change if finding.differs else f"not counted: {finding.change}"
    item = QTreeWidgetItem([finding.title, channel or "", change])
    for number in range(item.columnCount() * (not finding.differs)):
        item.setForeground(number, _WITHHELD_COLOUR)
    return item
