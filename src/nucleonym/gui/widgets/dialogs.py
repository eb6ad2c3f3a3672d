"""Questions to the user, and asking them before a window closes."""

import html
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QApplication,
    QFileDialog,
    QInputDialog,
    QMainWindow,
    QMessageBox,
    QWidget,
)

from nucleonym.errors import InputError, describe_failure, listed
from nucleonym.files import InTheWayError, check_replaceable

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
    """Ask a question of yes or no, to which Enter says no, and return whether the answer is yes."""
    return ask(question, Button.Yes | Button.No, Button.No) == Button.Yes


def ask_for_text(question: str, text: str = "") -> str | None:
    """Return a line that the user types, or None if they cancel."""
    label = f"<p style='white-space: pre-wrap'>{html.escape(question)}</p>"
    typed, accepted = QInputDialog.getText(
        QApplication.activeWindow(), "nucleonym", label, text=text
    )
    return typed if accepted else None


def ask_for_new_file(
    title: str, proposed: Path, formats: Mapping[str, str]
) -> tuple[Path | None, str]:
    """Return the path that the user types, or None, and the ending of the format that they chose.

    `formats` gives the title of each ending. Nothing is asked yet about replacing a file.
    """
    filters = {f"{name} (*{suffix})": suffix for suffix, name in formats.items()}
    chosen, kind = QFileDialog.getSaveFileName(
        QApplication.activeWindow(),
        title,
        str(proposed),
        ";;".join(filters),
        options=QFileDialog.Option.DontConfirmOverwrite,
    )
    return Path(chosen) if chosen else None, filters.get(kind, next(iter(formats)))


def may_replace(files: list[Path], inputs: list[Path], agreed: Path | None = None) -> bool:
    """Ask about those of the files that exist, but for the `agreed` one. `inputs` are refused."""
    try:
        check_replaceable(files, lambda file: "" if file == agreed else "exists", inputs=inputs)
    except InTheWayError as error:
        return agrees(f"Replace {listed([file.name for file in error.paths])}?")
    return True


def ask_about_other_save(path: Path) -> Button:
    """Return Save to keep both versions of a file, Discard to replace the other, or Cancel."""
    question = f"{path.name} was saved from another window since it was opened here."
    captions = {Button.Save: "Save under another name…", Button.Discard: "Replace it with mine"}
    return ask(question, Button.Save | Button.Discard | Button.Cancel, Button.Save, captions)


def offer_to_save(
    unsaved: Callable[[], str], save: Callable[[bool], object], may_cancel: bool
) -> bool:
    """Ask about corrections until they are saved or given up. Return False if the user cancels.

    `unsaved` gives the title of what is unsaved, or "". `save` is told whether to ask for a name.
    """
    problem, buttons = "", Button.Save | Button.Discard
    while title := unsaved():
        question = f"{problem}Save your corrections to {title}?"
        answer = ask(question, buttons | Button.Cancel if may_cancel else buttons, Button.Save)
        if answer != Button.Save:
            return answer == Button.Discard
        try:
            save(bool(problem))
        except (InputError, OSError) as error:
            problem = f"{describe_failure(error)}\n\n"
    return True


class CloseGuard(QObject):
    """A guard that lets a main window close only if `may_close()` agrees, while its parent lives.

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
