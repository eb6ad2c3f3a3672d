"""Saving and exporting with their dialogs, and asking before corrections could be lost."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.utils.notifications import show_info
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox, QWidget

from nucleonym.errors import InputError
from nucleonym.gui.review.desk import Desk
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.review import (
    NAMES_SUFFIX,
    OVERVIEW_SUFFIX,
    PROJECT_SUFFIX,
    Review,
    export,
    exported_files,
    load_specimen,
    save_project,
)

if TYPE_CHECKING:
    from nucleonym.gui.review.open_review import OpenReview

Button = QMessageBox.StandardButton

_EXPORTS = {
    f"Table, masks and overview picture (*{NAMES_SUFFIX})": NAMES_SUFFIX,
    "VANO (*.ano)": ".ano",
    "Vaa3D point cloud (*.apo)": ".apo",
    "Excel table (*.xlsx)": ".xlsx",
}


def ask(text: str, buttons: Button, default: Button) -> Button:
    """Put a question, in plain text, and return the answer."""
    box = QMessageBox(QMessageBox.Icon.Question, "nucleonym", text, buttons, _window())
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(default)
    return Button(box.exec())


def save(shown: OpenReview, anew: bool = False) -> bool:
    """Save the project, asking where if it has no file yet. False if the user cancels."""
    review = shown.review
    path = review.path
    if path is None or anew:
        path = _choose("Save the project", review, {f"Project (*{PROJECT_SUFFIX})": PROJECT_SUFFIX})
        if path is None or not (path == review.path or _may_replace([path])):
            return False
    save_project(review, path)
    shown.say(f"Saved {path}.")
    return True


def export_files(shown: OpenReview, jobs: JobPanel) -> None:
    review = shown.review
    path = _choose("Export", review, _EXPORTS)
    if path is None:
        return
    paths = [path]
    if path.name.endswith(NAMES_SUFFIX):
        paths.append(path.with_name(path.name.removesuffix(NAMES_SUFFIX) + OVERVIEW_SUFFIX))
    if not _may_replace(files := [file for p in paths for file in exported_files(review, p)]):
        return
    # A project beside the table opens in its place, so it must not be left behind.
    beside = path.with_name(path.name.removesuffix(NAMES_SUFFIX) + PROJECT_SUFFIX)
    if review.path == beside and review.unsaved:
        save_project(review, beside)
    frozen = review.holding(review.now)
    done = f"Exported {', '.join(file.name for file in files)} to {path.parent}."

    def write(_: object) -> None:
        for each in paths:
            export(frozen, each)

    jobs.start(write, lambda _: shown.say(done), "Exporting")


def locate_image(shown: OpenReview, jobs: JobPanel) -> None:
    path, _ = QFileDialog.getOpenFileName(
        _window(), "Where is the image?", str(_folder(shown.review))
    )
    if path:
        jobs.start(
            lambda _: load_specimen(shown.review, path), lambda _: shown.show_image(), "Reading"
        )


def offer_to_save(shown: OpenReview, may_cancel: bool = True) -> bool:
    """Ask about unsaved corrections until they are saved or discarded. False to cancel."""
    problem = ""
    while shown.review.unsaved:
        question = f"{problem}Save your corrections to {shown.review.title}?"
        buttons = Button.Save | Button.Discard
        answer = ask(question, buttons | Button.Cancel if may_cancel else buttons, Button.Save)
        if answer == Button.Discard:
            shown.autosave.discard()
            break
        if answer == Button.Cancel:
            return False
        try:
            save(shown, anew=bool(problem))
        except InputError as error:
            problem = f"{error}\n\n"
    return True


def before_losing(shown: OpenReview) -> None:
    """The layers have been deleted, which cannot be refused. The autosave keeps the corrections."""
    if shown.autosave_error:
        offer_to_save(shown, may_cancel=False)
    elif shown.autosave.holds_corrections:
        show_info("The unsaved corrections are kept. The Review dock offers to recover them.")


class CloseGuard(QObject):
    """Asks about unsaved corrections before a window closes."""

    def __init__(self, window: QWidget, desk: Desk) -> None:
        super().__init__(window)
        self._desk = desk
        window.installEventFilter(self)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Close and not all(map(offer_to_save, self._desk.reviews)):
            event.ignore()
            return True
        return False


def _choose(title: str, review: Review, suffixes: dict[str, str]) -> Path | None:
    stem = review.path.stem if review.path else re.sub(r'[\\/:*?"<>|]', "_", review.title)
    chosen, kind = QFileDialog.getSaveFileName(
        _window(),
        title,
        str(_folder(review) / stem),
        ";;".join(suffixes),
        options=QFileDialog.Option.DontConfirmOverwrite,
    )
    if not chosen:
        return None
    for suffix in suffixes.values():
        if chosen.lower().endswith(suffix):
            return Path(chosen[: -len(suffix)] + suffix)
    stem = re.sub(r"(?i)\.csv$", "", chosen)
    return Path(stem + suffixes.get(kind, next(iter(suffixes.values()))))


def _may_replace(files: list[Path]) -> bool:
    there = ", ".join(file.name for file in files if file.exists())
    return not there or ask(f"Replace {there}?", Button.Yes | Button.No, Button.No) == Button.Yes


def _folder(review: Review) -> Path:
    known = review.path or review.source.path
    return known.parent if known and known.parent.is_dir() else Path.home()


def _window() -> QWidget | None:
    return QApplication.activeWindow()
