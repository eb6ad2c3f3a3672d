"""Text files."""

from pathlib import Path

from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.io.guards import check_table_bytes


def read_text(file: Path) -> str:
    check_table_bytes(file.stat().st_size)
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'Line {line} is not UTF-8 text. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error


def write_text(text: str, path: PathLike) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
