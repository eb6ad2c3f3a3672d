"""Size limits, and the one place where a failure to read becomes a message that names the file."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from nucleonym.errors import InputError
from nucleonym.files import PathLike

MAX_IMAGE_BYTES = 8 * 10**9
MAX_PLANES = 100_000
MAX_RECORDING_PLANES = 2_000_000
MAX_TABLE_BYTES = 50 * 10**6
MAX_ROWS = 200_000
MAX_CELLS = 10_000_000
RECORDING_ALLOWANCE = 10
"""The factor by which a recording's table may exceed the limits of other tables."""


class FileError(InputError):
    """An InputError whose message starts with the name of the file at fault."""


@contextmanager
def naming_file(path: PathLike) -> Iterator[Path]:
    """Put the file's name before the message of any InputError that does not have one."""
    file = Path(path)
    try:
        yield file
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"{file.name}: {error}") from error


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Check that a file exists and is not empty, and name it in any error raised within."""
    with naming_file(path) as file:
        try:
            if not (file.is_file() or file.is_dir()):
                raise InputError(f"There is no such file in {file.absolute().parent}.")
            if file.is_file() and file.stat().st_size == 0:
                raise InputError("The file is empty.")
            yield file
        except OSError as error:
            raise InputError(f"It cannot be read: {error.strerror or error}.") from error
        except MemoryError as error:
            raise InputError("It does not fit in this computer's memory.") from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn any error of a parsing library into an `InputError`, since damage takes many forms."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        detail = textwrap.shorten(str(error), 160) or type(error).__name__
        raise InputError(
            f"It cannot be read as {kind} ({detail}). It may be damaged or cut short."
        ) from error


def check_image_size(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse an image from its header, before any memory is taken for it."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if size > MAX_IMAGE_BYTES:
        raise InputError(
            f"The image is {shape_text(shape)} voxels, or {size / 1e9:,.1f} GB, and the limit is "
            f"{MAX_IMAGE_BYTES / 1e9:g} GB. Crop it to one specimen, or bin it."
        )


def check_table_bytes(size: int, allowance: int = 1) -> None:
    if size > (limit := MAX_TABLE_BYTES * allowance):
        raise InputError(
            f"The table takes {size / 1e6:,.0f} MB, and the limit is {limit / 1e6:g} MB."
        )


def shape_text(shape: Sequence[object]) -> str:
    return " × ".join(map(str, shape))
