"""The atlas file: a NumPy .npz archive of plain arrays and one JSON header, with no pickles."""

import json
import zipfile
from typing import IO, Any

import numpy as np

from nucleonym.archives import reading_archive
from nucleonym.atlas.field import Field
from nucleonym.atlas.info import AtlasInfo
from nucleonym.errors import InputError
from nucleonym.files import PathLike

FORMAT = "nucleonym atlas"
VERSION = 1
_MOST_BYTES = 2**30

# Letters stand for sizes that must agree between arrays; n is the number of names.
_SHAPES: dict[str, tuple[int | str, ...]] = {
    "mean": ("n", 3),
    "presence": ("n",),
    "modes": ("m", "n", 3),
    "mode_range": ("m", 2),
    "position_covariances": ("n", 3, 3),
    "radii": ("n", 3),
    "shape_covariances": ("n", 3, 3),
    "neighbours": ("e", 2),
    "offset_covariances": ("e", 3, 3),
    "parents": ("n", "k"),
    "weights": ("n", "k", 3, 3),
}
_INDICES = ("neighbours", "parents")


def write(fields: dict[str, Any], file: IO[bytes]) -> None:
    """Write the fields of an `Atlas`."""
    info = fields["info"].model_dump()
    header = {"format": FORMAT, "version": VERSION, "names": fields["names"], "info": info}
    arrays = fields | {"parents": fields["field"].parents, "weights": fields["field"].weights}
    np.savez(file, header=json.dumps(header), **{name: arrays[name] for name in _SHAPES})


def read(file: PathLike | IO[bytes]) -> dict[str, Any]:
    """The fields of an `Atlas`."""
    with reading_archive(file, "atlas"), zipfile.ZipFile(file) as archive:
        return _read_archive(archive)


def _read_archive(archive: zipfile.ZipFile) -> dict[str, Any]:
    if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
        raise InputError("an atlas may hold at most 1 GB.")

    def array(name: str) -> np.ndarray:
        with archive.open(f"{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    header = json.loads(str(array("header")))
    if header["format"] != FORMAT:
        raise ValueError(header["format"])
    if header["version"] > VERSION:
        raise InputError("this atlas was made by a newer nucleonym. Upgrade to open it.")
    arrays = {name: array(name) for name in _SHAPES}
    _check(arrays, len(header["names"]))
    field = Field(arrays.pop("parents"), np.ascontiguousarray(arrays.pop("weights")))
    info = AtlasInfo.model_validate(header["info"])
    return {"names": tuple(header["names"]), "info": info, "field": field, **arrays}


def _check(arrays: dict[str, np.ndarray], names: int) -> None:
    """Kernels index with these arrays unchecked, so they must be sound."""
    sizes: dict[int | str, int] = {"n": names, 2: 2, 3: 3}
    for name, values in arrays.items():
        lengths = zip(_SHAPES[name], values.shape, strict=True)
        sound = all(sizes.setdefault(size, length) == length for size, length in lengths)
        if name in _INDICES:
            sound &= values.dtype.kind == "i" and values.min() >= 0 and values.max() < names
        elif name != "radii":
            sound &= bool(np.isfinite(values).all())
        if not sound:
            raise InputError(f"the atlas is damaged: its {name.replace('_', ' ')} are wrong.")
