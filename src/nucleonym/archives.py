"""The zip archives of arrays that atlases and projects are. They hold no pickles."""

import io
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from nucleonym.errors import InputError
from nucleonym.files import PathLike

Shapes = Mapping[str, tuple[int | str, ...]]
"""The shape of each array. Words stand for lengths that must agree between arrays."""


@contextmanager
def reading_archive(file: PathLike | IO[bytes], kind: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading an "atlas" or a "project" into one message."""
    where = f"{file}: " if isinstance(file, str | os.PathLike) else ""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}{error}") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{where}{error.strerror}.") from error
    except Exception as error:  # damage shows in too many ways to list
        raise InputError(f"{where}this is not a nucleonym {kind}, or it is damaged.") from error


def read_members(file: PathLike | IO[bytes], most_gigabytes: int) -> dict[str, bytes]:
    """Return the bytes of every member of an archive, read whole to verify its checksum."""
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > most_gigabytes * 2**30:
            raise InputError(f"it may hold at most {most_gigabytes} GB.")
        return {name: archive.read(name) for name in archive.namelist()}


def check_format(header: Mapping[str, Any], kind: str, newest: int) -> None:
    """Refuse the header of another kind of file, or of a later version."""
    if header["format"] != f"nucleonym {kind}":
        raise ValueError(header["format"])
    if header["version"] > newest:
        raise InputError(f"this {kind} was saved by a newer nucleonym. Upgrade to open it.")


def pack_array(array: np.ndarray) -> bytes:
    """Return an array as the bytes of a .npy file."""
    file = io.BytesIO()
    np.save(file, array.astype(str) if array.dtype == object else array, allow_pickle=False)
    return file.getvalue()


def unpack_arrays(
    members: Mapping[str, bytes], shapes: Shapes, folder: str = "", **lengths: int
) -> dict[str, np.ndarray]:
    """Return the arrays that `shapes` lists, read from .npy members and checked against it.

    Text becomes Python strings. `lengths` fixes any of the named lengths in advance.
    """
    arrays = {}
    for name, shape in shapes.items():
        array = np.load(io.BytesIO(members[f"{folder}{name}.npy"]), allow_pickle=False)
        for wanted, length in zip(shape, array.shape, strict=True):
            if length != (
                lengths.setdefault(wanted, length) if isinstance(wanted, str) else wanted
            ):
                raise ValueError(f"{name} has the shape {array.shape}")
        arrays[name] = array.astype(object) if array.dtype.kind == "U" else array
    return arrays
