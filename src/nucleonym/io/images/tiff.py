"""TIFF, ImageJ and OME-TIFF files."""

import logging
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import ArrayLike

from nucleonym.errors import InputError
from nucleonym.files import PathLike, atomic_path
from nucleonym.io.guards import MAX_PLANES, check_image_size, parsing, shape_text
from nucleonym.io.stack import MICRONS, ImageMetadata, calibration, resolve_axes
from nucleonym.nuclei import as_voxel_size

_DESCRIPTION = 270
_CUT_SHORT = "The file is cut short or damaged: it holds less than its header claims."


class TiffImages:
    """The images in an open TIFF file."""

    def __init__(self, tiff: tifffile.TiffFile) -> None:
        self._tiff = tiff
        _check_pages(tiff)
        series = tiff.series
        if tiff.is_imagej and series[0].kind == "generic":  # what tifffile falls back on
            raise InputError(_CUT_SHORT)
        # Slices that were appended one by one each count as a series.
        self._appended = (
            len(series) > 1
            and not tiff.is_ome
            and all(part.ndim == 2 and part.shape == series[0].shape for part in series)
        )
        stacks = [i for i, part in enumerate(series) if len(part) > 1 or "Z" in part.axes]
        self._numbers = stacks or [0]  # thumbnails are not images to choose from
        first = series[self._numbers[0]].keyframe
        for number, part in enumerate(series):
            stray = number not in self._numbers and part.kind in ("generic", "shaped")
            small = part.keyframe.is_reduced or 4 * part.keyframe.size <= first.size
            if stray and not small and not self._appended:
                raise InputError(
                    f"Its slices differ: some are {shape_text(first.shape)} of {first.dtype}, and "
                    f"one is {shape_text(part.shape)} of {part.dtype}."
                )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._tiff.series[number].name or "" for number in self._numbers)

    def metadata(self, scene: int) -> ImageMetadata:
        number = self._numbers[scene]
        series = self._tiff.series[number]
        shape, axes = series.shape, series.axes
        if math.prod(self._description(number).get("shape", ())) > series.size:
            raise InputError(_CUT_SHORT)
        if self._appended:
            shape, axes = (len(self._tiff.series), *shape), "ZYX"
        elif (
            series.kind == "shaped" and "axes" not in self._description(number) and axes[-1] != "S"
        ):
            axes = "?" * len(shape)  # tifffile stores 3 or 4 slices as colours
        check_image_size(shape, series.dtype)
        describe = self._ome if series.kind == "ome" else self._imagej
        return ImageMetadata(shape, resolve_axes(shape, axes), *describe(number))

    def voxels(self, scene: int) -> np.ndarray:
        if self._appended:
            return np.stack([_voxels(series) for series in self._tiff.series])
        return _voxels(self._tiff.series[self._numbers[scene]])

    def _description(self, number: int) -> dict[str, Any]:
        shaped = self._tiff.shaped_metadata or ()
        return shaped[number] if number < len(shaped) else self._tiff.imagej_metadata or {}

    def _imagej(self, number: int) -> tuple[np.ndarray | None, str, tuple[str, ...]]:
        metadata = self._description(number)
        unit = str(metadata.get("unit", ""))
        if "spacing" not in metadata and unit in ("", "inch", "cm"):  # a size for printing
            return None, "", ()
        x, y = self._tiff.series[number].keyframe.resolution
        steps = [abs(float(metadata.get("spacing", 1))), y and 1 / y, x and 1 / x]
        units = [str(metadata.get("zunit", unit)), str(metadata.get("yunit", unit)), unit]
        return *calibration(steps, units), ()

    def _ome(self, number: int) -> tuple[np.ndarray | None, str, tuple[str, ...]]:
        root = ElementTree.fromstring(self._tiff.ome_metadata or "")
        pixels = root.findall("{*}Image/{*}Pixels")[number]
        steps = [float(pixels.get(f"PhysicalSize{axis}", "nan")) for axis in "ZYX"]
        units = [pixels.get(f"PhysicalSize{axis}Unit", MICRONS) for axis in "ZYX"]
        names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
        return *calibration(steps, units), names


@contextmanager
def open_tiff(file: Path) -> Iterator[tifffile.TiffFile]:
    # Without a handler, tifffile's log would print each fault beside our own message.
    logger, quiet = logging.getLogger("tifffile"), logging.NullHandler()
    logger.addHandler(quiet)
    try:
        with parsing("a TIFF file"), tifffile.TiffFile(file) as tiff:
            yield tiff
    finally:
        logger.removeHandler(quiet)


def write_labels(
    labels: ArrayLike, path: PathLike, voxel_size: ArrayLike | None = None, unit: str = MICRONS
) -> None:
    """Write (z, y, x) masks as a compressed TIFF, in a type wide enough for their ids.

    Pass `unit=""` if the voxel size gives only proportions.
    """
    masks = np.asarray(labels)
    if masks.ndim != 3 or masks.dtype.kind not in "bui" or not masks.size or masks.min() < 0:
        raise InputError(
            f"Masks must be a 3D array of ids from 0 up, not {shape_text(masks.shape)} "
            f"of {masks.dtype}."
        )
    dtype = np.promote_types(np.min_scalar_type(int(masks.max())), np.uint16)
    metadata: dict[str, Any] = {"axes": "ZYX"}
    resolution = None
    if voxel_size is not None:
        z, y, x = as_voxel_size(voxel_size).tolist()
        # ImageJ's metadata are ASCII.
        metadata |= {"spacing": z, "unit": {MICRONS: "micron", "": "pixel"}.get(unit, unit)}
        resolution = (1 / x, 1 / y)
    with atomic_path(path) as temporary:
        tifffile.imwrite(
            temporary,
            masks.astype(dtype, copy=False),
            imagej=dtype == np.uint16,  # the format has no wider whole numbers
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            resolution=resolution,
            resolutionunit="none",
            metadata=metadata,
        )


def _check_pages(tiff: tifffile.TiffFile) -> None:
    """Refuse a broken chain of pages, of which tifffile would read the first few."""
    try:
        tiff.pages[MAX_PLANES]
    except IndexError:
        pass
    else:
        raise InputError(f"The file has more planes than the limit of {MAX_PLANES:,}.")
    if not tiff.pages:
        raise InputError(_CUT_SHORT)
    if _lost_its_description(tiff):
        raise InputError(_CUT_SHORT)
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise InputError(_CUT_SHORT)


def _lost_its_description(tiff: tifffile.TiffFile) -> bool:
    """Whether tifffile had to drop the tag that gives the axes, which OME-TIFF keeps at the end."""
    page, layout, stream = tiff.pages.first, tiff.tiff, tiff.filehandle
    stream.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, stream.read(layout.tagnosize))
    codes = np.frombuffer(stream.read(count * layout.tagsize), layout.byteorder + "u2")
    return _DESCRIPTION in codes[:: layout.tagsize // 2] and _DESCRIPTION not in page.tags


def _voxels(series: tifffile.TiffPageSeries) -> np.ndarray:
    """The series' voxels, if all are there: tifffile would fill in zeros for the others."""
    if series.dataoffset is not None:
        whole = series.dataoffset + series.nbytes <= series.keyframe.parent.filehandle.size
    else:
        whole = all(page is not None and _is_whole(page) for page in series)
    if not whole:
        raise InputError(_CUT_SHORT)
    return series.asarray()


def _is_whole(page: tifffile.TiffPage | tifffile.TiffFrame) -> bool:
    ends = np.add(page.dataoffsets, page.databytecounts)
    return len(ends) >= math.prod(page.chunked) and int(ends.max()) <= page.parent.filehandle.size
