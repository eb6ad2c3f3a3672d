"""Text that is shown as it is."""

import html

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QFontInfo, QPainter
from qtpy.QtWidgets import QLabel, QSizePolicy


def plain_label(text: str = "") -> QLabel:
    """Return a label that wraps, can be copied from, and never takes a user's text for markup."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMinimumWidth(1)  # or a long path would widen the dock
    label.setText(text)
    return label


class SteadyLabel(QLabel):
    """A plain label of so many lines, whatever its text, so that the buttons below it stay put.

    A longer text is set in smaller type, and the tooltip has all of it.
    """

    _SCALES = (1.0, 0.92, 0.85, 0.77, 0.7)
    _FLAGS = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap

    def __init__(self, lines: int = 1) -> None:
        super().__init__()
        self._lines = lines
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def setText(self, text: str | None) -> None:
        super().setText(text)
        self.setToolTip(text and f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>")

    def sizeHint(self) -> QSize:
        return QSize(1, self._lines * self.fontMetrics().height() + 2)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: object) -> None:
        painter, font, room = QPainter(self), self.font(), self.contentsRect()
        pixels = QFontInfo(font).pixelSize()
        for scale in self._SCALES:
            font.setPixelSize(round(scale * pixels))
            painter.setFont(font)
            if painter.boundingRect(room, self._FLAGS, self.text()).height() <= room.height():
                break
        painter.drawText(room, self._FLAGS, self.text())
