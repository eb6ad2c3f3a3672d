"""Small parts of the review dock."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QAction, QActionGroup, QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QCheckBox,
    QLineEdit,
    QMenu,
    QPushButton,
    QWidget,
)

from nucleonym.gui.review.keys import Binding

_SWATCH_PIXELS = 14


class LineEdit(QLineEdit):
    """A line of text whose Enter and Escape do not reach napari."""

    escaped = Signal()

    def keyPressEvent(self, event: Any) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.escaped.emit()
        else:
            super().keyPressEvent(event)
        event.accept()


class Menu(QMenu):
    """A menu that shows users' text as it is. `fill` gives it its entries each time it opens."""

    def __init__(self, parent: QWidget, fill: Callable[["Menu"], None] | None = None) -> None:
        super().__init__(parent)
        self._fill = fill
        self.aboutToShow.connect(self.refill)

    def refill(self) -> None:
        if self._fill is not None:
            self.clear()
            for child in self.children():
                if isinstance(child, Menu | QActionGroup):
                    child.deleteLater()
            self._fill(self)

    def add(self, text: str, do: Callable[[], object], enabled: bool = True) -> QAction:
        action = QAction(as_caption(text), self)
        action.setEnabled(enabled)
        action.triggered.connect(lambda: do())
        self.addAction(action)
        return action

    def add_menu(self, text: str) -> "Menu":
        menu = Menu(self)
        menu.setTitle(as_caption(text))
        self.addMenu(menu)
        return menu

    def add_options(self, options: Mapping[str, Any], chosen: Any, take: Callable) -> None:
        """Add an entry for each value, and tick the `chosen` one."""
        group = QActionGroup(self)
        for text, value in options.items():
            action = self.add(text, lambda value=value: take(value))  # type: ignore[misc]
            action.setCheckable(True)
            action.setChecked(value == chosen)
            group.addAction(action)


def as_caption(text: str) -> str:
    """Return a text with each & doubled, since Qt takes a single one for the mark of a shortcut."""
    return text.replace("&", "&&")


def button(text: str, tooltip: str = "") -> QPushButton:
    """Return a button that leaves the keyboard's focus where it is."""
    widget = QPushButton(text)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setToolTip(tooltip)
    return widget


def menu_button(text: str, fill: Callable[[Menu], None], tooltip: str = "") -> QPushButton:
    widget = button(text, tooltip)
    widget.setMenu(Menu(widget, fill))
    widget.setStyleSheet("QPushButton { padding-right: 12px; }")  # for the arrow
    return widget


def command_button(
    run: Callable[[Binding], None], binding: Binding, with_key: bool = False
) -> QPushButton:
    text = f"{binding.label} ({binding.caption})" if with_key else binding.label
    widget = button(text, binding.tooltip)
    widget.clicked.connect(lambda: run(binding))
    return widget


def tick(text: str, tooltip: str) -> QCheckBox:
    widget = QCheckBox(text)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setToolTip(tooltip)
    return widget


def swatch(colour: np.ndarray | None) -> QIcon:
    """Return a square icon of this RGB colour; an empty icon for None."""
    if colour is None:
        return QIcon()
    square = QPixmap(_SWATCH_PIXELS, _SWATCH_PIXELS)
    square.fill(QColor.fromRgbF(*colour.clip(0, 1).tolist()))
    return QIcon(square)
