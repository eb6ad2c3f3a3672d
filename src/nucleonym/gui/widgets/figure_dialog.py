"""Choosing, previewing and saving a figure, of one worm or of a results folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QLabel,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QWidget,
)

from nucleonym import batch, figures
from nucleonym.figures.settings import FIGURE_SUFFIXES, FigureSettings
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.progress import Listener

if TYPE_CHECKING:
    from nucleonym.naming.annotation import Annotation

_KINDS = {
    "On the worm": "worm",
    "Heat map": "heat-map",
    "On the lineage": "lineage",
    "Cells across groups": "cell",
}
_PREVIEW_DPI = 130
_FILTERS = {f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in FIGURE_SUFFIXES}


class FigureDialog(QDialog):
    """It draws again after each change, away from the GUI thread."""

    def __init__(self, parent: QWidget, results: "Annotation | Path", title: str = "") -> None:
        super().__init__(parent)
        self.setWindowTitle("Figure")
        self.resize(1000, 620)
        self._results, self._title = results, title
        self._expression: figures.Expression | None = None

        self.kind, self.channel, self.cells = QComboBox(), QComboBox(), QLineEdit()
        for label, kind in _KINDS.items():
            self.kind.addItem(label, kind)
        self.channel.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.cells.setPlaceholderText("Those that express; or such as ADAL, AVA, intestine, ABpl")
        self.save_button = QPushButton("Save…")
        self.save_button.setAutoDefault(False)  # Enter draws
        self.preview = QLabel()
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.job = JobPanel(self.save_button)
        self.job.cancel_button.setAutoDefault(False)

        scroll = QScrollArea()
        scroll.setWidget(self.preview)
        scroll.setWidgetResizable(True)
        choices = self.kind, QLabel("Channel"), self.channel, QLabel("Cells"), self.cells
        parts = row(*choices, self.save_button), scroll, self.job
        column(self, *parts, stretching=scroll).setContentsMargins(8, 8, 8, 8)

        self.kind.currentIndexChanged.connect(self._draw)
        self.channel.activated.connect(self._draw)
        self.cells.returnPressed.connect(self._draw)
        self.save_button.clicked.connect(self._ask_where)
        self.job.start(self._read, self._offer_channels, "Reading the levels")

    def save(self, path: Path) -> None:
        """Write the figure that the boxes now describe."""
        if (expression := self._expression) is not None:
            settings = self._settings()
            self.job.start(
                lambda _: figures.save_figure(figures.draw(expression, settings), path),
                lambda _: self.job.say(f"Saved {path}."),
                "Saving",
            )

    def _read(self, _: Listener) -> tuple["figures.Expression", str]:
        if isinstance(self._results, Path):
            expression = batch.read_expression(self._results)
        else:
            expression = figures.Expression.of(self._results, self._title)
        return expression, expression.in_channel().channels[0]

    def _offer_channels(self, read: tuple["figures.Expression", str]) -> None:
        self._expression, reporter = read
        self.channel.addItems(self._expression.channels)
        self.channel.setCurrentText(reporter)
        self._draw()

    def _settings(self) -> FigureSettings:
        return FigureSettings(
            kind=self.kind.currentData(),
            channel=self.channel.currentText(),
            cells=self.cells.text().strip() or None,
        )

    def _draw(self) -> None:
        if (expression := self._expression) is not None:
            settings, dpi = self._settings(), _PREVIEW_DPI * self.devicePixelRatio()
            self.preview.clear()
            self.job.start(
                lambda _: figures.to_png(figures.draw(expression, settings), dpi),
                self._show,
                "Drawing",
            )

    def _show(self, png: bytes) -> None:
        picture = QPixmap()
        picture.loadFromData(png)
        picture.setDevicePixelRatio(self.devicePixelRatio())
        self.preview.setPixmap(picture)

    def _ask_where(self) -> None:
        source = self._results
        folder = source if isinstance(source, Path) else (source.source.path or Path()).parent
        chooser = QFileDialog(self, "Save the figure", str(folder), ";;".join(_FILTERS))
        chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        # Set before the user accepts, so that Qt asks about the file that would be replaced.
        chooser.setDefaultSuffix(FIGURE_SUFFIXES[0])
        chooser.filterSelected.connect(lambda kind: chooser.setDefaultSuffix(_FILTERS[kind]))
        if chooser.exec():
            self.save(Path(chooser.selectedFiles()[0]))


def show_figure_dialog(
    parent: QWidget, results: "Annotation | Path", title: str = ""
) -> FigureDialog:
    """Open the dialog for one result with its title, or for a results folder."""
    dialog = FigureDialog(parent, results, title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()  # modal, or a correction made meanwhile would be missing from the figure
    return dialog
