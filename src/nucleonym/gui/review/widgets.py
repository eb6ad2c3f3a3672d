"""Small parts of the review dock."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QLabel, QPushButton, QSizePolicy, QWidget

from nucleonym.gui.review.keys import Binding

if TYPE_CHECKING:
    from nucleonym.gui.review.open_review import OpenReview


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


def command_button(shown: OpenReview, binding: Binding, with_key: bool = False) -> QPushButton:
    widget = button(f"{binding.label} ({binding.caption})" if with_key else binding.label)
    widget.setToolTip(f"{binding.help} ({binding.caption})")
    widget.clicked.connect(lambda: shown.commands.run(binding))
    return widget
