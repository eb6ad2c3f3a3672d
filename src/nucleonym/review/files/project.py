"""The project file: a zip archive with everything that a review holds but the image."""

import zipfile
from pathlib import Path

import xxhash

from nucleonym.archives import read_members, reading_archive
from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.review.files.autosave import Work
from nucleonym.review.files.members import ATLAS, MOST_GIGABYTES, from_members, to_members
from nucleonym.review.files.source_link import with_specimen
from nucleonym.review.model import Review


class SavedElsewhereError(InputError):
    """The file of a review or a recording has been changed elsewhere since it was opened."""


def save_project(review: Review, path: PathLike, *, force: bool = False) -> None:
    """Write a project. If that fails, any file that was there stays whole.

    If another window has saved to the review's own file meanwhile, this raises
    `SavedElsewhereError` unless `force` is given.
    """
    path = Path(path).absolute()
    if not force:
        check_unchanged(review, path)
    edit, members = review.now.edit, to_members(review, path.parent)
    try:
        write_members(members, path)
    except OSError as error:
        kept = " The file that was there is unchanged." if path.is_file() else ""
        raise InputError(f"{path} was not saved: {error.strerror or error}.{kept}") from error
    review.path, review.path_checksum, review.saved_edit = path, checksum(path), edit
    review.changed.emit()


def check_unchanged(work: Work, path: Path) -> None:
    """Raise `SavedElsewhereError` if `path` is the work's own file, and has changed since."""
    if path == work.path and checksum(path) not in ("", work.path_checksum):
        raise SavedElsewhereError(
            f"{path.name} was saved from elsewhere since it was opened here. "
            "Save under another name to keep both."
        )


def load_project(path: PathLike, *, image: bool = True) -> Review:
    """Open a project, and its image if that is wanted and can be found."""
    path = Path(path).absolute()
    with reading_archive(path, "project"):
        review = from_members(read_members(path, MOST_GIGABYTES), path.parent)
    review.path, review.path_checksum = path, checksum(path)
    return with_specimen(review) if image else review


def write_members(members: dict[str, bytes], path: Path) -> None:
    """Write members as a zip archive, so that equal members give equal bytes.

    The atlas is not compressed, since its noisy numbers would not shrink.
    """
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, member in members.items():
            method = zipfile.ZIP_STORED if name == ATLAS else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), member, method, compresslevel=1)


def checksum(path: Path) -> str:
    """Return a checksum of the file's bytes, or "" if there is no such file."""
    return xxhash.xxh3_64_hexdigest(path.read_bytes()) if path.is_file() else ""
