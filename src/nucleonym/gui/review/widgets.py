"""Small parts of the review dock."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from nucleonym.gui.review.keys import Binding


class LineEdit(QLineEdit):
    """A line of text whose Enter and Escape do not reach napari."""

    escaped = Signal()

    def keyPressEvent(self, event: Any) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.escaped.emit()
        else:
            super().keyPressEvent(event)
        event.accept()


def column(parent: QWidget, *parts: QWidget | QLayout) -> QVBoxLayout:
    """Lay `parent` out from top to bottom, without margins."""
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(3)
    for part in parts:
        if isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setSpacing(3)
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def plain_label(text: str = "") -> QLabel:
    """A label that shows its text as it is, and never widens the dock."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def button(text: str) -> QPushButton:
    """A button that leaves the keyboard where it is."""
    widget = QPushButton(text)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


def command_button(
    run: Callable[[Binding], None], binding: Binding, with_key: bool = False
) -> QPushButton:
    widget = button(f"{binding.label} ({binding.caption})" if with_key else binding.label)
    widget.setToolTip(f"{binding.help} ({binding.caption})")
    widget.clicked.connect(lambda: run(binding))
    return widget
