"""Rows and columns of widgets, of which the one that is `stretching` takes the spare room."""

from qtpy.QtCore import QSize
from qtpy.QtWidgets import QBoxLayout, QHBoxLayout, QLayout, QScrollArea, QVBoxLayout, QWidget

Part = QWidget | QLayout

COMPACT_STYLE = """
QPushButton { padding: 2px 4px; min-height: 16px; }
QLineEdit { min-height: 16px; padding: 2px 4px; }
"""
_SPACING = 3


def row(*parts: Part, stretching: QWidget | None = None) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, stretching)


def column(parent: QWidget, *parts: Part, stretching: QWidget | None = None) -> QBoxLayout:
    """Lay `parent` out from top to bottom, without margins."""
    layout = _filled(QVBoxLayout(parent), parts, stretching)
    layout.setContentsMargins(0, 0, 0, 0)
    return layout


class ScrollingDock(QScrollArea):
    """A narrow dock: a worm is long, so the canvas needs all the width that it can get."""

    def lay_out(self, *parts: Part, stretching: QWidget | None = None) -> None:
        """Lay the parts out in a column. If no part is stretching, all stay at the top."""
        page = QWidget()
        layout = _filled(QVBoxLayout(page), parts, stretching)
        layout.setSpacing(2 * _SPACING)
        layout.addStretch(stretching is None)
        self.setWidget(page)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setMinimumWidth(300)

    def sizeHint(self) -> QSize:
        return QSize(340, 600)


def _filled(layout: QBoxLayout, parts: tuple[Part, ...], stretching: QWidget | None) -> QBoxLayout:
    layout.setSpacing(_SPACING)
    for part in parts:
        if isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part, stretch=part is stretching)
    return layout
