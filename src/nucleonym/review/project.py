"""The project file: a zip archive with everything that a review holds but the image."""

import zipfile
from pathlib import Path

from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path, reading_archive
from nucleonym.review.image_link import with_image
from nucleonym.review.model import Review
from nucleonym.review.parts import ATLAS, from_parts, to_parts

_MOST_BYTES = 2**32


def save_project(review: Review, path: PathLike) -> None:
    """Write a project. If that fails, any file that was there stays whole."""
    path = Path(path).absolute()
    edit, parts = review.now.edit, to_parts(review, path.parent)
    try:
        write_parts(parts, path)
    except OSError as error:
        kept = " The file that was there is unchanged." if path.is_file() else ""
        raise InputError(f"{path} was not saved: {error.strerror or error}.{kept}") from error
    review.path, review.saved_edit = path, edit
    review.changed.emit()


def load_project(path: PathLike, *, image: bool = True) -> Review:
    """Open a project, and its image if that is wanted and can be found."""
    path = Path(path).absolute()
    with reading_archive(path, "project"):
        review = from_parts(read_parts(path), path.parent)
    review.path = path
    return with_image(review) if image else review


def write_parts(parts: dict[str, bytes], path: Path) -> None:
    """Equal parts give equal bytes. The atlas is noisy numbers, which would not shrink."""
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, part in parts.items():
            method = zipfile.ZIP_STORED if name == ATLAS else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), part, method, compresslevel=1)


def read_parts(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise InputError("a project may hold at most 4 GB.")
        return {name: archive.read(name) for name in archive.namelist()}
