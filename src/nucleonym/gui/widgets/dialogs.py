"""Questions to the user, and asking them before a window closes."""

import html
from collections.abc import Callable, Mapping
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QApplication, QInputDialog, QMainWindow, QMessageBox, QWidget

Button = QMessageBox.StandardButton


def ask(
    text: str, buttons: Button, default: Button, captions: Mapping[Button, str] | None = None
) -> Button:
    """Put a question, in plain text, and return the answer."""
    window = QApplication.activeWindow()
    box = QMessageBox(QMessageBox.Icon.Question, "nucleonym", text, buttons, window)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(default)
    for button in box.buttons():
        button.setText((captions or {}).get(box.standardButton(button), button.text()))
    return Button(box.exec())


def agrees(question: str) -> bool:
    """A question of yes or no, to which Enter says no."""
    return ask(question, Button.Yes | Button.No, Button.No) == Button.Yes


def ask_for_text(question: str, text: str = "") -> str | None:
    """A line that the user types; None if they cancel."""
    label = f"<p style='white-space: pre-wrap'>{html.escape(question)}</p>"
    typed, accepted = QInputDialog.getText(
        QApplication.activeWindow(), "nucleonym", label, text=text
    )
    return typed if accepted else None


class CloseGuard(QObject):
    """While its parent lives, a main window closes only if `may_close()` agrees.

    `on_closed` is called once the window has really gone.
    """

    def __init__(
        self,
        parent: QObject,
        may_close: Callable[[], bool],
        on_closed: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(parent)
        self._may_close, self._on_closed = may_close, on_closed

    def watch(self, docked: QWidget | None) -> None:
        """Guard the main window that a widget belongs to, even while its dock floats."""
        while docked is not None and not isinstance(docked, QMainWindow):
            docked = docked.parentWidget()
        if docked is not None:
            docked.installEventFilter(self)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Hide and not event.spontaneous():  # unlike minimising
            self._on_closed()
        refused = event.type() == QEvent.Type.Close and not self._may_close()
        if refused:
            event.ignore()
        return refused
