"""Text files, and comparing names."""

import math
import re
import unicodedata
from pathlib import Path

import charset_normalizer

from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.io.guards import check_table_bytes

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(file: Path, allowance: int = 1) -> str:
    """Return the text of a file that is at most `allowance` times as large as a table may be."""
    check_table_bytes(file.stat().st_size, allowance)
    return decode(file.read_bytes())


def decode(content: bytes) -> str:
    if content.isascii() and b"\0" not in content:  # UTF-16 has zeros
        return content.decode()
    # charset_normalizer's best guess takes a short table with a µ for Chinese, or UTF-8 for
    # Windows-1252.
    valid = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not valid:
        raise InputError('It is not text in UTF-8, UTF-16 or Windows-1252. Save it as "CSV UTF-8".')
    return str(min(valid, key=lambda text: _ENCODINGS.index(text.encoding)))


def write_text(text: str, path: PathLike) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def folded(name: str | Path) -> str:
    """Return a name as Windows and macOS compare it: in any case, however accents are stored."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def natural_order(text: str) -> list:
    """Return the sort key that puts worm2 before worm10."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
