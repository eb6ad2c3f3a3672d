"""Saving and exporting with their dialogs, and asking before corrections could be lost."""

import re
from pathlib import Path

from napari.utils.notifications import show_info
from qtpy.QtWidgets import QApplication, QFileDialog

from nucleonym import review as reviews
from nucleonym.errors import InputError, describe_failure
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.wording import title as title_of
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.dialogs import Button
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.review import Autosave, Review
from nucleonym.review.files.suffixes import (
    NAMES_SUFFIX,
    OVERVIEW_SUFFIX,
    PROJECT_SUFFIX,
    STRAIGHT_SUFFIX,
)

_EXPORTS = {
    f"Table, masks and overview picture (*{NAMES_SUFFIX})": NAMES_SUFFIX,
    f"Straightened image, masks and table (*{STRAIGHT_SUFFIX})": STRAIGHT_SUFFIX,
    "VANO (*.ano)": ".ano",
    "Vaa3D point cloud (*.apo)": ".apo",
    "Excel table (*.xlsx)": ".xlsx",
}


def save(state: ViewState, anew: bool = False) -> bool:
    """Save the project, asking where if it has no file yet. False if the user cancels."""
    review = state.review
    path = review.path
    if path is None or anew:
        path = _choose("Save the project", review, {f"Project (*{PROJECT_SUFFIX})": PROJECT_SUFFIX})
        if path is None or not (path == review.path or _may_replace([path])):
            return False
    try:
        reviews.save_project(review, path)
    except reviews.SavedElsewhereError:
        question = f"{path.name} was saved from another window since it was opened here."
        captions = {Button.Save: "Save under another name…", Button.Discard: "Replace it with mine"}
        buttons = Button.Save | Button.Discard | Button.Cancel
        answer = dialogs.ask(question, buttons, Button.Save, captions)
        if answer != Button.Discard:
            return answer == Button.Save and save(state, anew=True)
        reviews.save_project(review, path, force=True)
    state.say(f"Saved {path}.")
    return True


def export_files(state: ViewState) -> None:
    review = state.review
    path = _choose("Export", review, _EXPORTS)
    if path is None:
        return
    paths, stem = [path], path.name.removesuffix(NAMES_SUFFIX)
    if is_result := path.name.endswith(NAMES_SUFFIX):
        paths.append(path.with_name(stem + OVERVIEW_SUFFIX))
    files = [file for each in paths for file in reviews.exported_files(review, each)]
    # A project beside the table opens in its place, so it must not be left behind.
    beside = path.with_name(stem + PROJECT_SUFFIX)
    if is_result and beside != review.path and beside.exists():
        files.append(beside)
    if not _may_replace(files):
        return
    if beside == review.path and review.unsaved and not save(state):
        return
    frozen = review.holding(review.now)

    def write(_: object) -> None:
        for each in paths:
            reviews.export(frozen, each)
        if beside in files:
            reviews.save_project(frozen, beside)

    wait_for(write, "Exporting")
    state.say(f"Exported {', '.join(file.name for file in files)} to {path.parent}.")


def locate_image(review: Review) -> bool:
    """Ask for the review's image, and read it. False if the user cancels."""
    window, folder = QApplication.activeWindow(), str(_folder(review))
    path, _ = QFileDialog.getOpenFileName(window, "Where is the image?", folder)
    if path:
        wait_for(lambda _: reviews.load_specimen(review, path), "Reading")
    return bool(path)


def offer_to_save(state: ViewState, autosave: Autosave, may_cancel: bool = True) -> bool:
    """Ask about unsaved corrections until they are saved or discarded. False to cancel."""
    problem, buttons = "", Button.Save | Button.Discard
    while state.review.unsaved:
        question = f"{problem}Save your corrections to {title_of(state.review)}?"
        offered = buttons | Button.Cancel if may_cancel else buttons
        answer = dialogs.ask(question, offered, Button.Save)
        if answer == Button.Discard:
            autosave.discard()
        if answer != Button.Save:
            return answer == Button.Discard
        try:
            save(state, anew=bool(problem))
        except (InputError, OSError) as error:
            problem = f"{describe_failure(error)}\n\n"
    return True


def after_layers_deleted(state: ViewState, autosave: Autosave) -> None:
    """Deleting layers cannot be refused, so the autosave keeps the corrections if it can."""
    if state.autosave_error:
        offer_to_save(state, autosave, may_cancel=False)
    elif autosave.holds_corrections:
        show_info("The unsaved corrections are kept. The Review dock offers to recover them.")


def _choose(title: str, review: Review, suffixes: dict[str, str]) -> Path | None:
    stem = review.path.stem if review.path else re.sub(r'[\\/:*?"<>|]', "_", title_of(review))
    chosen, kind = QFileDialog.getSaveFileName(
        QApplication.activeWindow(),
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
    stem = re.sub(r"(?i)\.(csv|tiff?)$", "", chosen)
    return Path(stem + suffixes.get(kind, next(iter(suffixes.values()))))


def _may_replace(files: list[Path]) -> bool:
    there = ", ".join(file.name for file in files if file.exists())
    return not there or dialogs.agrees(f"Replace {there}?")


def _folder(review: Review) -> Path:
    known = review.path or review.source.path
    return known.parent if known and known.parent.is_dir() else Path.home()
