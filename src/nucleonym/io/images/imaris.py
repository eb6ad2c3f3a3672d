"""Imaris files, which are HDF5 with a pyramid for each time point and channel."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  It lets HDF5 read the LZ4 compression of newer files.
import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.stack import ImageMetadata
from nucleonym.io.time_points import TimePoint
from nucleonym.io.units import seconds

_UNNAMED = "(name not specified)"


class ImarisImages:
    """The images in an open Imaris file, at full resolution."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self._sets = _numbered(file, "DataSet")  # DataSet, DataSet1 and so on
        if not self._sets:
            raise InputError("It is HDF5, but it holds no Imaris image.")
        self.names = ("",) * len(self._sets)

    def metadata(self, scene: int) -> ImageMetadata:
        channels, times = self._channels(scene), _numbered(self._level(scene), "TimePoint ")
        shape, image = self._shape(scene), self._about(scene, "Image")
        steps = [
            abs(float(image.get(f"ExtMax{n}") or "nan") - float(image.get(f"ExtMin{n}") or 0))
            / max(length, 1)
            for n, length in zip((2, 1, 0), shape, strict=True)
        ]
        # Imaris gives voxels of 1 µm to an image whose size it was not told.
        unit = "" if np.allclose(steps, 1) else image.get("Unit") or "um"
        names = [self._about(scene, c.name.rpartition("/")[2]).get("Name", "") for c in channels]
        return ImageMetadata.checked(
            (len(times), len(channels), *shape),
            "TCZYX",
            np.result_type(*(channel["Data"].dtype for channel in channels)),
            steps if unit else [None] * 3,
            [unit] * 3,
            ["" if name == _UNNAMED else name for name in names],
            self._interval(scene, len(times)),
        )

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        arrays = [channel["Data"] for channel in self._channels(scene, time.number)]
        shape = self._shape(scene)
        voxels = np.empty((len(arrays), *shape), np.result_type(*(a.dtype for a in arrays)))
        for array, volume in zip(arrays, voxels, strict=True):
            if any(np.less(array.shape, shape)) or not array.id.get_storage_size():
                raise InputError("The file is damaged: it holds less than its header claims.")
            # The array is padded to whole chunks.
            array.read_direct(volume, tuple(map(slice, shape)))
        return voxels

    def _level(self, scene: int) -> h5py.Group:
        return self._sets[scene]["ResolutionLevel 0"]

    def _channels(self, scene: int, time: int = 0) -> list[h5py.Group]:
        return _numbered(self._level(scene)[f"TimePoint {time}"], "Channel ")

    def _interval(self, scene: int, count: int) -> float | None:
        """Return the mean number of seconds between time points, from their dates."""
        dates = self._about(scene, "TimeInfo")
        with suppress(KeyError, ValueError):
            first, last = (datetime.fromisoformat(dates[f"TimePoint{n}"]) for n in (1, count))
            return seconds((last - first).total_seconds() / max(count - 1, 1))
        return None

    def _shape(self, scene: int) -> tuple[int, ...]:
        own, image = _texts(self._channels(scene)[0]), self._about(scene, "Image")
        return tuple(int(own.get(f"ImageSize{axis}") or image[axis]) for axis in "ZYX")

    def _about(self, scene: int, subject: str) -> dict[str, str]:
        path = self._sets[scene].name.replace("DataSet", "DataSetInfo") + f"/{subject}"
        return _texts(self._file[path]) if path in self._file else {}


@contextmanager
def open_images(file: Path) -> Iterator[ImarisImages]:
    with h5py.File(file, "r") as opened:
        yield ImarisImages(opened)


def _numbered(group: h5py.Group, prefix: str) -> list[h5py.Group]:
    keys = (key for key in group if re.fullmatch(rf"{prefix}\d*", key))
    return [group[key] for key in sorted(keys, key=lambda key: (len(key), key))]


def _texts(group: h5py.Group) -> dict[str, str]:
    """Return a group's attributes, each of which Imaris stores as an array of single letters."""

    def text(value: object) -> str:
        pieces = np.ravel(np.asarray(value)).tolist()
        raw = b"".join(p if isinstance(p, bytes) else str(p).encode() for p in pieces)
        try:
            return raw.decode().strip()
        except UnicodeDecodeError:
            return raw.decode("latin-1").strip()

    return {name: text(value) for name, value in group.attrs.items()}
