"""Vaa3D's .v3draw and .raw images."""

import math
import struct
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.io.guards import shape_text
from nucleonym.io.stack import ImageMetadata
from nucleonym.io.time_points import TimePoint

MAGIC = b"raw_image_stack_by_hpeng"
_BYTE_ORDERS = {b"L": "<", b"B": ">"}
_TYPES: dict[int, np.dtype] = {1: np.dtype("u1"), 2: np.dtype("u2"), 4: np.dtype("f4")}
# After the magic and the byte order come the item size, then the x, y, z and channel counts.
_NEW, _OLD = "H4I", "H4H"
_START = len(MAGIC) + 1


class Vaa3dImage:
    """The one image in a Vaa3D file."""

    names = ("",)

    def __init__(self, file: Path) -> None:
        self._file = file
        with file.open("rb") as stream:
            start = stream.read(_START + struct.calcsize("<" + _NEW))
        order = _BYTE_ORDERS.get(start[len(MAGIC) : _START])
        if not start.startswith(MAGIC) or order is None:
            raise InputError("It is not a Vaa3D image: it lacks that format's header.")
        size = file.stat().st_size
        claims = []
        # Nothing marks the old, shorter header, but only the right one accounts for the length.
        for layout in (order + _NEW, order + _OLD):
            self._offset = _START + struct.calcsize(layout)
            if len(start) < self._offset:
                continue
            item_size, *counts = struct.unpack_from(layout, start, _START)
            if item_size not in _TYPES:
                raise InputError(f"Its header is damaged: no voxel takes {item_size} bytes.")
            self._shape = tuple(counts[::-1])
            self._dtype = np.dtype(order + _TYPES[item_size].char)
            claimed = self._offset + math.prod(counts) * item_size
            if claimed == size and 0 not in counts:
                return
            if 0 not in counts:
                claims.append((claimed, counts))
        if not claims:
            raise InputError("The file is cut short or damaged: its header gives no size.")
        claimed, counts = min(claims)
        raise InputError(
            f"The file is cut short or damaged: its header claims {shape_text(counts)} voxels, "
            f"or {claimed:,} bytes, but it holds {size:,} bytes."
        )

    def metadata(self, scene: int) -> ImageMetadata:
        return ImageMetadata.checked(self._shape, "CZYX", self._dtype)

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        return np.fromfile(self._file, self._dtype, offset=self._offset)


def _as_vaa3d_type(voxels: np.ndarray) -> np.ndarray:
    """Return the voxels as uint8, uint16 or float32, which are all that Vaa3D stores."""
    if voxels.dtype in _TYPES.values():
        return voxels
    if voxels.dtype.kind == "f":
        return voxels.astype(np.float32)
    low, high = int(voxels.min()), int(voxels.max())
    if max(-low, high) > 2**24:
        raise InputError(f"Vaa3D files cannot hold whole numbers beyond {2**24:,} exactly.")
    return voxels.astype(np.uint16 if low >= 0 and high < 2**16 else np.float32)


def write_v3draw(image: np.ndarray, path: PathLike) -> None:
    """Write (z, y, x) or (channels, z, y, x) voxels as a Vaa3D .v3draw or .raw file."""
    if image.ndim not in (3, 4) or not image.size:
        raise InputError(f"A Vaa3D image has 3 or 4 axes, not the shape {image.shape}.")
    voxels = _as_vaa3d_type(image).reshape(-1, *image.shape[-3:])
    with atomic_path(path) as temporary, temporary.open("wb") as stream:
        stream.write(MAGIC + b"L" + struct.pack("<" + _NEW, voxels.itemsize, *voxels.shape[::-1]))
        stream.write(np.ascontiguousarray(voxels, voxels.dtype.newbyteorder("<")).data)
