"""Opening a worm as its user left it: the one place where edits from other programs enter."""

from contextlib import suppress
from pathlib import Path

from nucleonym import io
from nucleonym.atlas import identity
from nucleonym.atlas.numbering import is_numbered
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import naming_file
from nucleonym.review import shape_edits
from nucleonym.review.files import edited_tables
from nucleonym.review.files.baseline import read_baseline
from nucleonym.review.files.project import load_project
from nucleonym.review.files.source_link import with_specimen
from nucleonym.review.files.suffixes import LABELS_SUFFIX, NAMES_SUFFIX, PROJECT_SUFFIX
from nucleonym.review.model import Review


def open_results(path: PathLike, *, image: bool = True) -> Review:
    """Open a project or a `stem.names.csv`, and its image if that is wanted and can be found.

    A project of the same stem holds the corrections to a table, and opens in its place. Changes
    made to the table or the masks in other programs are taken in as corrections.
    """
    path = Path(path).absolute()
    named_by_us = path.name.lower().endswith(NAMES_SUFFIX)
    stem = path.name[: -len(NAMES_SUFFIX)] if named_by_us else path.stem
    is_project = path.suffix.lower() == PROJECT_SUFFIX
    project = path if is_project else path.with_name(stem + PROJECT_SUFFIX)
    if is_project or project.exists():
        review = _with_new_names(load_project(project, image=False), project)
    else:
        review = _from_files(path, stem)
        review.path = project
    return with_specimen(review) if image else review


def _with_new_names(review: Review, project: Path) -> Review:
    """Return the review with the names that its numbered cells have been given since.

    No run writes a project, so those names are found in its last export.
    """
    own = review.now.annotation.atlas
    with suppress(InputError):  # A damaged export must not keep the project from opening.
        if any(map(is_numbered, own.names)) and (
            last := read_baseline(project.parent, project.stem)
        ):
            names = identity.new_names(own, last.now.annotation.atlas)
            if of_numbers := {old: new for old, new in names.items() if is_numbered(old)}:
                review.take_renamed_atlas(own.renamed(of_numbers))
    return review


def _from_files(path: Path, stem: str) -> Review:
    labels, baseline = path.with_name(stem + LABELS_SUFFIX), read_baseline(path.parent, stem)
    if baseline is None:
        masks = io.read_specimen(labels, labels=True) if labels.exists() else None
        return Review(edited_tables.read_afresh(io.read_table(path), masks), title=stem)
    now = baseline.now
    if now.masks is not None and labels.exists():
        with naming_file(labels):
            now = shape_edits.take_labels_by_place(now, io.read_masks(labels))
    now, notes = edited_tables.take_changes(now, path, written=baseline.now)
    review = Review(now, title=stem)
    review.notes += notes
    return review
