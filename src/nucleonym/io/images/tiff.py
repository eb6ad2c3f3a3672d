"""TIFF files: plain, ImageJ, OME with its sets of files, Micro-Manager, MetaMorph and LSM."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from nucleonym.errors import InputError
from nucleonym.io.guards import parsing, shape_text
from nucleonym.io.images import metamorph_tags, ome
from nucleonym.io.images.nd_file import z_step_beside
from nucleonym.io.images.tiff_damage import CUT_SHORT, check_pages, is_whole
from nucleonym.io.stack import ImageMetadata, check_stated_axes
from nucleonym.io.time_points import TimePoint
from nucleonym.io.units import microns_per, seconds
from nucleonym.specimen import MICRONS

_Description = tuple[list[float], list[str], list[str]]
"""The z, y, x steps, their units, and the names of the channels."""
_STAGE_POSITIONS = "RP"  # tifffile's letters for them in Micro-Manager and LSM files
_UNKNOWN_AXES = "QI?"


class TiffImages:
    """The images in an open TIFF file: each stage position of each series."""

    def __init__(self, tiff: tifffile.TiffFile, companion: Path | None = None) -> None:
        self._tiff, self._companion = tiff, companion
        check_pages(tiff)
        series = tiff.series
        if tiff.is_imagej and series[0].kind == "generic":  # what tifffile falls back on
            raise InputError(CUT_SHORT)
        self._ome = ElementTree.fromstring(tiff.ome_metadata or "<OME/>")
        # Slices that were appended one by one each count as a series.
        self._appended = (
            len(series) > 1
            and not tiff.is_ome
            and all(part.ndim == 2 and part.shape == series[0].shape for part in series)
        )
        self._scenes = [
            (number, position)
            for number in self._stack_series()
            for position in range(_positions(series[number]))
        ]
        self._pages = cache(lambda number, position: _pages(series[number], position))
        self.names = tuple(series[number].name or "" for number, _ in self._scenes)
        labels = [label.get("Name", "") for label in self._ome.iterfind("{*}Image/{*}StageLabel")]
        if tiff.is_mmstack and len(labels) == len(self.names):
            self.names = tuple(labels)

    def metadata(self, scene: int) -> ImageMetadata:
        number, position = self._scenes[scene]
        series, description = self._tiff.series[number], self._description(number)
        if series.kind != "mmstack" and math.prod(description.get("shape", ())) > series.size:
            raise InputError(CUT_SHORT)
        kept = [i for i, axis in enumerate(series.axes) if axis not in _STAGE_POSITIONS]
        shape, axes = [series.shape[i] for i in kept], "".join(series.axes[i] for i in kept)
        axes = axes.replace("E", "C")  # wavelengths
        if self._appended:
            shape, axes = [len(self._tiff.series), *shape], "ZYX"
        elif series.kind == "shaped" and "axes" not in description and axes[-1] != "S":
            axes = "?" * len(shape)  # tifffile stores 3 or 4 slices as colours
        check_stated_axes(
            {a: n for a, n in zip(axes, shape, strict=True) if a not in _UNKNOWN_AXES}
        )
        describe = {
            "ome": self._from_ome,
            "mmstack": self._from_micromanager,
            "lsm": self._from_lsm,
        }
        if self._tiff.is_stk or self._tiff.is_metaseries:
            steps, units, names = metamorph_tags.describe(self._tiff)
        else:
            steps, units, names = describe.get(series.kind, self._from_imagej)(number)
        if not abs(steps[0]) > 0 and (step := z_step_beside(Path(self._tiff.filehandle.path))):
            steps[0], units[0] = step, MICRONS
        flat, titles = self._pages(number, position)[1], dict(enumerate(names))
        if flat:
            shape[axes.index("C")] -= len(flat)
            names = [name for channel, name in titles.items() if channel not in flat]
        interval = self._interval(number)
        metadata = ImageMetadata.checked(shape, axes, series.dtype, steps, units, names, interval)
        return metadata.without_flat_channels([titles.get(n) or f"Channel {n}" for n in flat])

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        if self._appended:
            return np.stack([self._read(series, [0]) for series in self._tiff.series])
        number, position = self._scenes[scene]
        pages, _ = self._pages(number, position)
        return self._read(self._tiff.series[number], pages[time.pieces(len(pages))].tolist())

    def files(self) -> list[Path]:
        """Return the files that hold these images and their metadata."""
        pages = (page for series in self._tiff.series for page in series if page is not None)
        paths = {Path(file.filehandle.path) for file in {page.parent for page in pages}}
        return sorted(paths | {self._companion} if self._companion else paths, key=str)

    def _stack_series(self) -> list[int]:
        """Return the numbers of the series that may be stacks, which leaves out thumbnails."""
        series = self._tiff.series
        stacks = [i for i, part in enumerate(series) if len(part) > 1 or "Z" in part.axes]
        numbers = [0] if self._tiff.is_lsm or not stacks else stacks
        first = series[numbers[0]].keyframe
        for number, part in enumerate(series):
            stray = number not in numbers and part.kind in ("generic", "shaped")
            small = part.keyframe.is_reduced or 4 * part.keyframe.size <= first.size
            if stray and not small and not self._appended:
                raise InputError(
                    f"Its slices differ: some are {shape_text(first.shape)} of {first.dtype}, and "
                    f"one is {shape_text(part.shape)} of {part.dtype}."
                )
        return numbers

    def _read(self, series: tifffile.TiffPageSeries, pages: list[int]) -> np.ndarray:
        if is_whole(series, pages):
            if series.dataoffset is not None:
                return _read_contiguous(series, pages)
            return self._tiff.asarray(None if len(pages) == len(series) else pages, series=series)
        files = ome.data_files(self._ome, Path(self._tiff.filehandle.dirname))
        if len(files) > 1 and (absent := [file for file in files if not file.exists()]):
            raise InputError(f"It is part of a set with {absent[0].name}, which is not there.")
        raise InputError(CUT_SHORT)

    def _description(self, number: int) -> dict[str, Any]:
        shaped = self._tiff.shaped_metadata or ()
        return shaped[number] if number < len(shaped) else self._tiff.imagej_metadata or {}

    def _interval(self, number: int) -> float | None:
        """Return the seconds from one time point to the next, if the file states them."""
        kind, stated = self._tiff.series[number].kind, self._description(number)
        if kind == "ome":
            return ome.interval(self._ome_image(number))
        if kind == "mmstack":
            summary = (self._tiff.micromanager_metadata or {})["Summary"]
            image = self._ome.find("{*}Image")
            taken = None if image is None else ome.interval(image)
            return taken or seconds(summary.get("Interval_ms"), "ms")
        if kind == "lsm":
            return seconds((self._tiff.lsm_metadata or {}).get("TimeIntervall"))
        return seconds(stated.get("finterval"), str(stated.get("tunit", "s")))

    def _from_imagej(self, number: int) -> _Description:
        stated, page = self._description(number), self._tiff.series[number].keyframe
        unit = str(stated.get("unit", ""))
        units = [str(stated.get("zunit", unit)), str(stated.get("yunit", unit)), unit]
        if page.resolutionunit == tifffile.RESUNIT.CENTIMETER and microns_per(unit):
            units[1:] = "cm", "cm"
        x, y = page.resolution
        if "spacing" not in stated and unit in ("", "inch", "cm"):  # a size for printing
            x = y = 0
        # Slices have labels. Those that repeat in every z are the channels' names.
        labels, count = list(stated.get("Labels", ())), stated.get("channels", 1)
        names = labels[:count] if count > 1 and labels[count:] == labels[:-count] else []
        return [float(stated.get("spacing", "nan")), y and 1 / y, x and 1 / x], units, names

    def _from_ome(self, number: int) -> _Description:
        return ome.describe(self._ome_image(number))

    def _ome_image(self, number: int) -> ElementTree.Element:
        images, series = self._ome.findall("{*}Image"), self._tiff.series
        if len(images) == len(series):
            return images[number]
        # tifffile leaves out the images whose files are absent.
        return next(i for i in images if i.get("Name", "") == series[number].name)

    def _from_micromanager(self, number: int) -> _Description:
        summary = (self._tiff.micromanager_metadata or {})["Summary"]
        image = self._ome.find("{*}Image")
        steps, units, _ = self._from_imagej(number) if image is None else ome.describe(image)
        if not abs(steps[0]) > 0:
            steps[0], units[0] = float(summary.get("z-step_um", "nan")), MICRONS
        return steps, units, summary.get("ChNames", [])

    def _from_lsm(self, number: int) -> _Description:
        stated = self._tiff.lsm_metadata or {}
        names = (stated.get("ChannelColors") or {}).get("ColorNames", [])
        return [float(stated[f"VoxelSize{axis}"]) for axis in "ZYX"], ["m"] * 3, names


@contextmanager
def open_images(file: Path) -> Iterator[TiffImages]:
    """Open the images in a TIFF file or, from any file of an OME set, in the whole set."""
    companion, xml = (file, None) if file.suffix.lower() == ".ome" else _full_ome_xml(file)
    if companion is not None and companion.suffix.lower() == ".ome":
        with parsing("an OME companion file"):
            file, xml = ome.first_data_file(companion), companion.read_text("utf-8-sig")
    elif companion is not None:
        file = companion
    with open_tiff(file, xml) as tiff:
        yield TiffImages(tiff, companion)


@contextmanager
def open_tiff(file: Path, ome_xml: str | None = None) -> Iterator[tifffile.TiffFile]:
    # Without a handler, tifffile's log would print each fault beside our own message.
    logger, quiet = logging.getLogger("tifffile"), logging.NullHandler()
    logger.addHandler(quiet)
    try:
        with parsing("a TIFF file"), tifffile.TiffFile(file, omexml=ome_xml) as tiff:
            yield tiff
    finally:
        logger.removeHandler(quiet)


def _full_ome_xml(file: Path) -> tuple[Path | None, str | None]:
    """Return the file that holds this file's OME-XML, if another does, or else mended XML."""
    with open_tiff(file) as tiff:
        if not tiff.pages or not tiff.is_ome or tiff.is_mmstack:
            return None, None
        root = ElementTree.fromstring(tiff.ome_metadata or "")
        other = ome.metadata_file(root, file.parent)
    if other is not None and not other.is_file():
        raise InputError(f"Its axes and voxel size are in {other.name}, which is not there.")
    return other, ome.with_own_uuid(root)


def _read_contiguous(series: tifffile.TiffPageSeries, pages: list[int]) -> np.ndarray:
    """Read pages that lie one after another, of which a large ImageJ file lists only the first."""
    file, size = series.keyframe.parent, series.keyframe.size
    voxels = np.empty((len(pages), size), series.dtype)
    for page, out in zip(pages, voxels, strict=True):
        offset = (series.dataoffset or 0) + page * out.nbytes
        file.filehandle.read_array(file.byteorder + series.dtype.char, size, offset, out=out)
    return voxels


def _pages(series: tifffile.TiffPageSeries, position: int) -> tuple[np.ndarray, list[int]]:
    """Return the pages of one stage position, and the channels that are left out of them.

    A channel is left out if it has one slice while others have all, as Micro-Manager may save DIC.
    """
    is_contiguous = series.dataoffset is not None
    axes = series.axes
    pages = np.arange(series.size // series.keyframe.size if is_contiguous else len(series))
    if (axis := next((i for i, a in enumerate(axes) if a in _STAGE_POSITIONS), None)) is not None:
        pages = pages.reshape(*series.shape[: axis + 1], -1).take(position, axis).ravel()
    sizes = {a: n for a, n in zip(axes, series.shape, strict=True) if a in "TCZ"}
    if series.kind not in ("mmstack", "ome") or not {*"CZ"} <= sizes.keys() or is_contiguous:
        return pages, []
    if len(pages) != math.prod(sizes.values()):
        return pages, []
    grid = pages.reshape(*sizes.values())
    first = grid.take(0, list(sizes).index("T")) if "T" in sizes else grid
    is_there = np.reshape([series[page] is not None for page in first.ravel()], first.shape)
    slices = is_there.sum(int(axes.index("C") < axes.index("Z")))
    flat = np.flatnonzero((slices == 1) & (slices.max() == sizes["Z"] > 1))
    # In other files than Micro-Manager's, planes that are absent only at the end were cut off.
    if series.kind != "mmstack" and is_there.ravel()[: is_there.sum()].all():
        return pages, []
    return np.delete(grid, flat, list(sizes).index("C")).ravel(), flat.tolist()


def _positions(series: tifffile.TiffPageSeries) -> int:
    return math.prod(
        n for a, n in zip(series.axes, series.shape, strict=True) if a in _STAGE_POSITIONS
    )
