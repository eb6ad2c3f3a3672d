"""A folder with one file for each slice."""

import re
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.guards import MAX_RECORDING_PLANES, check_image_size, parsing, reading, shape_text
from nucleonym.io.images.formats import TIFF_SUFFIXES
from nucleonym.io.stack import ImageMetadata
from nucleonym.io.time_points import TimePoint

_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp")
_COUNTERS = {"c": "C", "ch": "C", "channel": "C", "w": "C", "t": "T", "time": "T"}


class SliceFolder:
    """The one stack or recording in a folder, ordered by the numbers in the files' names."""

    names = ("",)

    def __init__(self, folder: Path) -> None:
        files = slice_files(folder)
        if not files:
            raise InputError("The folder holds no TIFF, PNG, JPEG or BMP slices.")
        if len(files) > MAX_RECORDING_PLANES:
            raise InputError(f"The folder is past the limit of {MAX_RECORDING_PLANES:,} slices.")
        self._files, self._counts = _arranged(files)
        self._first = _read_slice(self._files[0])

    def metadata(self, scene: int) -> ImageMetadata:
        shape = (*self._counts.values(), *self._first.shape)
        axes = [*self._counts, *"YXC"[: self._first.ndim]]
        return ImageMetadata.checked(shape, axes, self._first.dtype)

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        first = self._first
        files = [self._files[number] for number in time.pieces(len(self._files))]
        voxels = np.empty((len(files), *first.shape), first.dtype)
        for number, file in enumerate(files):
            plane = _read_slice(file)
            if (plane.shape, plane.dtype) != (first.shape, first.dtype):
                raise InputError(
                    f"The slices differ: {file.name} is {shape_text(plane.shape)} of "
                    f"{plane.dtype}, and {self._files[0].name} is "
                    f"{shape_text(first.shape)} of {first.dtype}."
                )
            voxels[number] = plane
        return voxels


def slice_files(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".") and file.is_file()
    )


def is_one_plane(file: Path) -> bool:
    """Return whether an image file holds one grey or colour plane; reads only its header."""
    if file.suffix.lower() not in TIFF_SUFFIXES:
        return True
    from nucleonym.io.images.tiff import open_tiff

    with open_tiff(file) as tiff:
        planes = (tiff.imagej_metadata or {}).get("images", 1)
        several = len(tiff.pages) > 1 or planes > 1 or tiff.is_stk
        return not several and tiff.pages.first.axes in ("YX", "YXS")


def _arranged(files: list[Path]) -> tuple[list[Path], dict[str, int]]:
    """Return the files in order, and the length of each axis that their names count."""
    parts = [re.split(r"(\d+)", file.stem.lower()) for file in files]
    words = parts[0][::2]
    for file, pieces in zip(files, parts, strict=True):
        if pieces[::2] != words:
            raise InputError(
                f"{files[0].name} and {file.name} do not look like slices of one stack, whose "
                "names differ only in their numbers."
            )
    numbers = [tuple(map(int, pieces[1::2])) for pieces in parts]
    columns = [
        (_COUNTERS.get(re.split("[^a-z]", word.rstrip("_- "))[-1], "Z"), column)
        for word, column in zip(words, zip(*numbers, strict=True), strict=False)
        if len(set(column)) > 1
    ]
    # A number that only follows the channel, as Yokogawa's action or a wavelength, is no axis.
    channels = next((column for axis, column in columns if axis == "C"), None)
    if channels is not None:
        count = len(set(channels))
        columns = [
            (axis, column)
            for axis, column in columns
            if column is channels or len(set(zip(column, channels, strict=True))) > count
        ]
    counts: dict[str, int] = {}
    for axis, column in columns:
        if axis in counts:
            raise InputError("Several numbers in the names change, so the order is unclear.")
        if axis == "Z":
            _check_no_gap(sorted(set(column)))
        counts[axis] = len(set(column))
    places = [tuple(column[n] for _, column in columns) for n in range(len(files))]
    if not len(files) == len(set(places)) == np.prod(list(counts.values())):
        raise InputError("The folder must hold exactly one file for each slice and channel.")
    return [file for _, file in sorted(zip(places, files, strict=True))], counts


def _check_no_gap(numbers: list[int]) -> None:
    steps = np.diff(numbers)
    if steps.max() > steps.min():
        raise InputError(f"The slice after number {numbers[steps.argmax()]} is missing.")


def _read_slice(file: Path) -> np.ndarray:
    with reading(file), parsing("an image"):
        if not is_one_plane(file):
            raise InputError(
                "It is a whole stack, not a slice. Open the files one by one. If they are time "
                'points, give --time or use "nucleonym track".'
            )
        if file.suffix.lower() in TIFF_SUFFIXES:
            from nucleonym.io.images.tiff import open_tiff

            with open_tiff(file) as tiff:
                page = tiff.pages.first
                check_image_size(page.shape, page.dtype or np.uint8)
                return page.asarray()
        from PIL import Image

        with Image.open(file) as picture:
            return np.asarray(picture)
