"""The atlas file: a NumPy .npz archive of plain arrays and one JSON header."""

import json
from typing import IO, Any

import numpy as np

from nucleonym.archives import Shapes, check_format, read_members, reading_archive, unpack_arrays
from nucleonym.atlas.info import AtlasInfo
from nucleonym.atlas.random_field import GaussianRandomField
from nucleonym.files import PathLike

VERSION = 1

_SHAPES: Shapes = {
    "mean": ("names", 3),
    "presence": ("names",),
    "modes": ("modes", "names", 3),
    "mode_range": ("modes", 2),
    "position_covariances": ("names", 3, 3),
    "radii": ("names", 3),
    "shape_covariances": ("names", 3, 3),
    "neighbours": ("pairs", 2),
    "offset_covariances": ("pairs", 3, 3),
    "parents": ("names", "parents"),
    "weights": ("names", "parents", 3, 3),
}


def write(fields: dict[str, Any], file: IO[bytes]) -> None:
    """Write the fields of an `Atlas`."""
    header = {"format": "nucleonym atlas", "version": VERSION, "names": fields["names"]}
    header["info"] = fields["info"].model_dump()
    arrays = fields | {"parents": fields["field"].parents, "weights": fields["field"].weights}
    np.savez(file, header=json.dumps(header), **{name: arrays[name] for name in _SHAPES})


def read(file: PathLike | IO[bytes]) -> dict[str, Any]:
    """The fields of an `Atlas`."""
    with reading_archive(file, "atlas"):
        members = read_members(file, most_gigabytes=1)
        header = json.loads(unpack_arrays(members, {"header": ()})["header"].item())
        check_format(header, "atlas", VERSION)
        names = tuple(header["names"])
        arrays = unpack_arrays(members, _SHAPES, names=len(names))
        # Kernels index with these unchecked.
        for indices in arrays["neighbours"], arrays["parents"]:
            if indices.dtype.kind != "i" or indices.min() < 0 or indices.max() >= len(names):
                raise ValueError("an index is out of range")
        if not all(np.isfinite(arrays[name]).all() for name in _SHAPES if name != "radii"):
            raise ValueError("a number is not finite")
        field = GaussianRandomField(arrays.pop("parents"), arrays.pop("weights").copy("C"))
        info = AtlasInfo.model_validate(header["info"])
    return {"names": names, "info": info, "field": field, **arrays}
