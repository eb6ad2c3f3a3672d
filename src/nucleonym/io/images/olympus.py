"""Olympus FluoView files: settings and a TIFF for each plane, in a folder (OIF) or packed (OIB)."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import oiffile
import olefile
import tifffile

from nucleonym.errors import InputError
from nucleonym.io.guards import shape_text
from nucleonym.io.images.formats import oif_folder
from nucleonym.io.stack import ImageMetadata, check_stated_axes
from nucleonym.io.time_points import TimePoint

_PLANE = re.compile(r"s_((?:[A-Z]\d+)+)\.tif$", re.IGNORECASE)  # unlike a reference, s_C001-R001
_NO_DYE = ("", "(null)", "none")

_Members = Mapping[str, Callable[[], bytes]]
"""A function that reads each file of the set, by the file's name."""


class OlympusImage:
    """The one image of an OIF or OIB file."""

    names = ("",)

    def __init__(self, settings: bytes, members: _Members) -> None:
        self._settings = oiffile.SettingsFile(BytesIO(settings))
        self._axes = {s["AxisCode"]: s for s in self._settings.values() if "AxisCode" in s}
        indices = {
            name: {axis.upper(): int(n) for axis, n in re.findall(r"(\D)(\d+)", match[1])}
            for name in members
            if (match := _PLANE.search(name))
        }
        if not indices:
            raise InputError("It holds no planes of an image.")
        axes = dict.fromkeys(axis for index in indices.values() for axis in index)
        self._numbers = {a: sorted({index.get(a, 1) for index in indices.values()}) for a in axes}
        self._planes = {
            tuple(index.get(axis, 1) for axis in axes): members[name]
            for name, index in indices.items()
        }
        with tifffile.TiffFile(BytesIO(next(iter(self._planes.values()))())) as first:
            self._plane_shape, self._dtype = first.pages.first.shape, first.series[0].dtype

    def metadata(self, scene: int) -> ImageMetadata:
        sizes = {axis: len(numbers) for axis, numbers in self._numbers.items()}
        check_stated_axes(sizes)
        stated = {axis: int(self._axes.get(axis, {}).get("MaxSize", 0)) for axis in "CZ"}
        is_short = any(
            sizes.get(axis, 1) < count for axis, count in stated.items() if axis in sizes
        )
        if is_short or len(self._planes) < np.prod(list(sizes.values())):
            raise InputError("Some of its planes are missing. It may be damaged or cut short.")
        steps, units = zip(*map(self._step, "ZYX"), strict=True)
        names = list(map(self._channel_name, self._numbers.get("C", [1])))
        shape = (*sizes.values(), *self._plane_shape)
        return ImageMetadata.checked(shape, [*sizes, *"YX"], self._dtype, steps, units, names)

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        numbers = (each[at] for each, at in zip(self._numbers.values(), time.slices, strict=False))
        indices = list(itertools.product(*numbers))
        voxels = np.empty((len(indices), *self._plane_shape), self._dtype)
        for number, index in enumerate(indices):
            with tifffile.TiffFile(BytesIO(self._planes[index]())) as tiff:
                if (shape := tiff.pages.first.shape) != self._plane_shape:
                    sizes = f"{shape_text(shape)} and {shape_text(self._plane_shape)}"
                    raise InputError(f"Its planes differ in size: {sizes}.")
                voxels[number] = tiff.pages.first.asarray()
        return voxels

    def _step(self, letter: str) -> tuple[float | None, str]:
        axis, side = self._axes.get(letter, {}), {"X": "Width", "Y": "Height"}.get(letter)
        picture = self._settings.get("Reference Image Parameter", {})
        if side and (step := _length(picture, f"{side}ConvertValue")):
            return step, str(picture.get(f"{side}Unit", ""))
        unit = str(axis.get("PixUnit") or axis.get("UnitName", ""))
        if not side and (step := _length(axis, "Interval")):
            return step, unit
        span = float(axis.get("EndPosition", 0)) - float(axis.get("StartPosition", 0))
        return abs(span) / max(int(axis.get("MaxSize", 0)) - 1, 1), unit

    def _channel_name(self, number: int) -> str:
        channel = self._settings.get(f"Channel {number} Parameters", {})
        names = (str(channel.get(key, "")) for key in ("DyeName", "CH Name"))
        return next((name for name in names if name.lower() not in _NO_DYE), "")


@contextmanager
def open_images(file: Path) -> Iterator[OlympusImage]:
    if file.suffix.lower() == ".oif":
        settings, folder = file.read_bytes(), oif_folder(file)
        if not folder.is_dir():
            raise InputError(f"Its planes are in the folder {folder.name}, which is not there.")
        planes = (path for path in folder.iterdir() if not path.name.startswith("."))
        yield OlympusImage(settings, {path.name: path.read_bytes for path in planes})
        return
    # oiffile's own reader of this container never ends where damage makes a chain of sectors loop.
    with file.open("rb") as stream, olefile.OleFileIO(stream) as packed:
        links = [sector for sector in packed.fat if sector <= olefile.MAXREGSECT]
        if len(set(links)) < len(links):  # olefile would give one sector's bytes for many
            raise InputError("The file is damaged: its table of sectors is overwritten.")

        def read(path: list[str]) -> bytes:
            return packed.openstream(path).read()

        index = oiffile.SettingsFile(BytesIO(read(["OibInfo.txt"])))["OibSaveInfo"]
        members = {str(index.get(path[-1])): partial(read, path) for path in packed.listdir()}
        yield OlympusImage(members[index[index["MainFileName"]]](), members)


def _length(section: Mapping[str, Any], key: str) -> float:
    return abs(float(section.get(key) or 0))
