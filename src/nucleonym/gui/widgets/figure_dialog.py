"""Choosing, previewing and saving a figure, of one worm or of a results folder."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.progress import Listener

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nucleonym.naming.annotation import Annotation
    from nucleonym.specimen import Specimen

_KINDS = {
    "On the worm": "worm",
    "Micrograph": "micrograph",
    "Heat map": "heat-map",
    "On the lineage": "lineage",
    "Cells across groups": "cell",
}
_PREVIEW_DPI = 130
_FILTERS = {f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in FIGURE_SUFFIXES}


class FigureDialog(QDialog):
    """The dialog that previews a figure, and redraws it off the GUI thread after each change."""

    def __init__(
        self,
        parent: QWidget,
        results: "Annotation | Path",
        title: str = "",
        specimen: "Specimen | None" = None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Figure")
        self.resize(1040, 720)
        self._results, self._title, self._specimen = results, title, specimen
        self._expression: figures.Expression | None = None

        self.kind, self.channel, self.cells = QComboBox(), QComboBox(), QLineEdit()
        for label, kind in _KINDS.items():
            self.kind.addItem(label, kind)
        self.channel.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.cells.setPlaceholderText("Those that express; or such as ADAL, AVA, intestine, ABpl")
        self.worm = QComboBox()
        self.worm.addItem("A typical worm of each group", None)
        self.worm.setToolTip("The worm that the micrograph shows.")
        self.worm.hide()
        self.sizes = SettingsForm(FigureSettings, exclude=("kind", "channel", "cells", "worm"))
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
        sizes = [part for box in self.sizes for part in (QLabel(box.label), box.native)]
        parts = row(*choices, self.worm, self.save_button), row(*sizes), scroll, self.job
        column(self, *parts, stretching=scroll).setContentsMargins(8, 8, 8, 8)

        self.kind.currentIndexChanged.connect(self._draw)
        self.channel.activated.connect(self._draw)
        self.worm.activated.connect(self._draw)
        for box in self.cells, *(box.native for box in self.sizes):
            box.returnPressed.connect(self._draw)
        self.save_button.clicked.connect(self._ask_where)
        self.job.start(self._read, self._offer_channels, "Reading the levels")

    def save(self, path: Path) -> None:
        """Write the figure that the boxes now describe."""
        self._start(
            lambda figure: figures.save_figure(figure, path),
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
        for worm in chain.from_iterable(self._expression.groups.values()):
            self.worm.addItem(worm, worm)
        self._draw()

    def _settings(self) -> FigureSettings:
        kind = self.kind.currentData()
        chosen = {
            "kind": kind,
            "channel": self.channel.currentText(),
            "cells": self.cells.text().strip() or None,
            "worm": self.worm.currentData() if kind == "micrograph" else None,
        }
        return self.sizes.value_over(chosen)

    def _draw(self) -> None:
        self.worm.setVisible(self.kind.currentData() == "micrograph" and self.worm.count() > 2)
        self.preview.clear()
        dpi = _PREVIEW_DPI * self.devicePixelRatio()
        self._start(lambda figure: figures.to_png(figure, dpi), self._show, "Drawing")

    def _start(
        self, use: Callable[["Figure"], Any], on_done: Callable[[Any], object], stage: str
    ) -> None:
        """Draw the figure that the boxes describe and `use` it, both away from the GUI thread."""
        if (expression := self._expression) is not None:
            with self.job.reporting():
                settings, image = self._settings(), self._specimen

                def work(listener: Listener) -> Any:
                    return use(
                        figures.draw(expression, settings, specimen=image, on_progress=listener)
                    )

                self.job.start(work, on_done, stage)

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
    parent: QWidget,
    results: "Annotation | Path",
    title: str = "",
    specimen: "Specimen | None" = None,
) -> FigureDialog:
    """Open the dialog for one result with its title and its image, or for a results folder."""
    dialog = FigureDialog(parent, results, title, specimen)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()  # modal, or a correction made meanwhile would be missing from the figure
    return dialog
