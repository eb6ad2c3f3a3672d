"""Saving and exporting all the animals of an image, and asking before anything could be lost."""

import re
from pathlib import Path

from napari.utils.notifications import show_info
from qtpy.QtWidgets import QApplication, QFileDialog

from nucleonym import review as reviews
from nucleonym.errors import listed
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.viewer import animals_title
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.dialogs import Button
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.progress import Listener, Progress
from nucleonym.review import EXPORTERS, Autosave, Review
from nucleonym.review.files.suffixes import NAMES_SUFFIX, OVERVIEW_SUFFIX, PROJECT_SUFFIX
from nucleonym.specimen import animal_name

_PROJECTS = {PROJECT_SUFFIX: "Project"}
_EXPORTS = {exporter.suffix: exporter.title for exporter in EXPORTERS.values()}


def save(state: ViewState, anew: bool = False) -> bool:
    """Save the projects of an image's animals, and ask for a name if some have no file.

    Return False if cancelled.
    """
    field = state.field()
    due = [each for each in field if each.unsaved or each is state.review]
    with_file = {} if anew else {each: each.path for each in due if each.path}
    if not all(_save_project(state, each, path) for each, path in with_file.items()):
        return False
    if len(with_file) == len(due):
        return _report(state, "Saved", [each.path for each in due if each.path]) != []
    without_file = [each for each in field if anew or each.path is None]
    path = _choose("Save the project", state.review, _PROJECTS, whole_field=len(field) > 1)
    return path is not None and bool(write(state, without_file, path, numbered=len(field) > 1))


def export_files(state: ViewState) -> None:
    """Ask for a name and a format, and export every animal of the image."""
    field = state.field()
    if (path := _choose("Export", state.review, _EXPORTS, whole_field=len(field) > 1)) is not None:
        write(state, field, path)


def write(
    state: ViewState,
    field: list[Review],
    path: Path,
    *,
    numbered: bool = False,
    agreed: Path | None = None,
) -> list[Path]:
    """Save or export reviews, as the ending of `path` asks. Return the files; none if cancelled.

    The files of several reviews, or of `numbered` ones, get their animals' numbers. The user is
    asked before any file is replaced, other than the one that they have `agreed` to.
    """
    suffix = next(each for each in _PROJECTS | _EXPORTS if path.name.endswith(each))
    stem = path.name.removesuffix(suffix)
    stems = dict.fromkeys(field, stem)
    if numbered or len(field) > 1:
        stem = re.sub(r"\.animal\d+$", "", stem)
        stems = {each: animal_name(stem, each.source.animal) for each in field}
    endings = {PROJECT_SUFFIX: [], NAMES_SUFFIX: [suffix, OVERVIEW_SUFFIX]}.get(suffix, [suffix])
    exports = [(each, path.with_name(stems[each] + end)) for each in field for end in endings]
    projects = {each: path.with_name(stems[each] + PROJECT_SUFFIX) for each in field}
    if suffix != PROJECT_SUFFIX:
        # A project beside a table of names opens in its place, so it must not be left behind.
        projects = {
            each: file
            for each, file in projects.items()
            if suffix == NAMES_SUFFIX and (each.unsaved if file == each.path else file.exists())
        }
    files = [file for each, target in exports for file in reviews.exported_files(each, target)]
    foreign = [file for each, file in projects.items() if file != each.path]
    if not _may_replace(files + foreign, field, agreed):
        return []
    for each, file in projects.items():
        if suffix != PROJECT_SUFFIX and file in foreign:
            reviews.save_project(each.frozen(), file)
        elif not _save_project(state, each, file):
            return []

    def export(on_progress: Listener) -> None:
        for done, (each, target) in enumerate(exports):
            on_progress(Progress("Exporting", done / len(exports)))
            reviews.export(each.frozen(), target)

    if exports:
        wait_for(export, "Exporting")
    return _report(state, "Exported" if exports else "Saved", files + list(projects.values()))


def with_ending(path: Path, default: str) -> Path:
    """Return the path with the ending of a project or an export: its own, or else `default`."""
    for suffix in _PROJECTS | _EXPORTS:
        if path.name.lower().endswith(suffix):
            return path.absolute().with_name(path.name[: -len(suffix)] + suffix)
    return path.absolute().with_name(re.sub(r"(?i)\.(csv|tiff?)$", "", path.name) + default)


def locate_image(review: Review) -> bool:
    """Ask for the review's image, and read it. Return False if the user cancels."""
    window, folder = QApplication.activeWindow(), str(_folder(review))
    path, _ = QFileDialog.getOpenFileName(window, "Where is the image?", folder)
    if path:
        wait_for(lambda _: reviews.load_specimen(review, path), "Reading")
    return bool(path)


def offer_to_save(state: ViewState, may_cancel: bool = True) -> bool:
    """Ask about an image's unsaved corrections until they are saved or given up, or cancel."""

    def unsaved() -> str:
        animals = [each.source.animal for each in state.field() if each.unsaved]
        return animals_title(state.review.title, animals) or "this specimen" if animals else ""

    return dialogs.offer_to_save(unsaved, lambda anew: save(state, anew), may_cancel)


def after_layers_deleted(state: ViewState, autosave: Autosave) -> None:
    """Offer to save after a review's layers were deleted, unless it is safely autosaved."""
    if state.autosave_error:
        offer_to_save(state, may_cancel=False)
    elif autosave.holds_corrections:
        show_info("The unsaved corrections are kept. The Review dock offers to recover them.")


def _save_project(state: ViewState, review: Review, path: Path) -> bool:
    try:
        reviews.save_project(review, path)
    except reviews.SavedElsewhereError:
        answer = dialogs.ask_about_other_save(path)
        if answer == Button.Save:
            other = _choose("Save the project", review, _PROJECTS, whole_field=False)
            return other is not None and bool(write(state, [review], other))
        if answer != Button.Discard:
            return False
        reviews.save_project(review, path, force=True)
    return True


def _report(state: ViewState, verb: str, files: list[Path]) -> list[Path]:
    state.say(f"{verb} {listed([file.name for file in files], 3)} to {files[0].parent}.")
    return files


def _choose(title: str, review: Review, formats: dict[str, str], whole_field: bool) -> Path | None:
    stem = review.path.stem if review.path else re.sub(r'[\\/:*?"<>|]', "_", review.title)
    if whole_field:
        title, stem = f"{title}, for each animal", re.sub(r"\.animal\d+$", "", stem)
    elif review.path is None:
        stem = animal_name(stem, review.source.animal)
    chosen, default = dialogs.ask_for_new_file(title, _folder(review) / stem, formats)
    if chosen is None:
        return None
    path = with_ending(chosen, default)
    return path if path.name.endswith(tuple(formats)) else path.with_name(path.name + default)


def _may_replace(files: list[Path], field: list[Review], agreed: Path | None) -> bool:
    """Return whether these files may be replaced. A table may be, but an image never."""
    paths = {each.source.path for each in field if each.source.channel is not None} - {None}
    images = [path for path in paths if path and path.suffix.lower() != ".ano"]
    return dialogs.may_replace(files, images, agreed)


def _folder(review: Review) -> Path:
    known = review.path or review.source.path
    return known.parent if known and known.parent.is_dir() else Path.home()
