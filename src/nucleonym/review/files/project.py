"""The project file: a zip archive with everything that a review holds but the image."""

import zipfile
from pathlib import Path

from nucleonym.archives import read_members, reading_archive
from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.review.files.members import ATLAS, MOST_GIGABYTES, from_members, to_members
from nucleonym.review.files.source_link import with_specimen
from nucleonym.review.model import Review


def save_project(review: Review, path: PathLike) -> None:
    """Write a project. If that fails, any file that was there stays whole."""
    path = Path(path).absolute()
    edit, members = review.now.edit, to_members(review, path.parent)
    try:
        write_members(members, path)
    except OSError as error:
        kept = " The file that was there is unchanged." if path.is_file() else ""
        raise InputError(f"{path} was not saved: {error.strerror or error}.{kept}") from error
    review.path, review.saved_edit = path, edit
    review.changed.emit()


def load_project(path: PathLike, *, image: bool = True) -> Review:
    """Open a project, and its image if that is wanted and can be found."""
    path = Path(path).absolute()
    with reading_archive(path, "project"):
        review = from_members(read_members(path, MOST_GIGABYTES), path.parent)
    review.path = path
    return with_specimen(review) if image else review


def write_members(members: dict[str, bytes], path: Path) -> None:
    """Equal members give equal bytes. The atlas is noisy numbers, which would not shrink."""
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, member in members.items():
            method = zipfile.ZIP_STORED if name == ATLAS else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), member, method, compresslevel=1)
