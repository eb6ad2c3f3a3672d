"""Noticing that a TIFF file is incomplete, where tifffile would read a part or fill in zeros."""

import math
import struct
from collections.abc import Iterable

import numpy as np
import tifffile

from nucleonym.errors import InputError
from nucleonym.io.guards import MAX_PLANES, MAX_RECORDING_PLANES

CUT_SHORT = "The file is cut short or damaged: it holds less than its header claims."
_DESCRIPTION = 270


def check_pages(tiff: tifffile.TiffFile) -> None:
    """Refuse a broken chain of pages, of which tifffile would read the first few."""
    states_axes = tiff.is_ome or tiff.is_imagej or tiff.is_shaped or tiff.is_lsm
    limit = MAX_RECORDING_PLANES if states_axes else MAX_PLANES
    try:
        tiff.pages[limit]
    except IndexError:
        pass
    else:
        raise InputError(f"The file has more planes than the limit of {limit:,}.")
    if not tiff.pages or _lost_its_description(tiff):
        raise InputError(CUT_SHORT)
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise InputError(CUT_SHORT)


def _lost_its_description(tiff: tifffile.TiffFile) -> bool:
    """Return whether tifffile had to drop the tag with the axes, which OME-TIFF stores last."""
    page, layout, stream = tiff.pages.first, tiff.tiff, tiff.filehandle
    stream.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, stream.read(layout.tagnosize))
    codes = np.frombuffer(stream.read(count * layout.tagsize), layout.byteorder + "u2")
    return _DESCRIPTION in codes[:: layout.tagsize // 2] and _DESCRIPTION not in page.tags


def is_whole(series: tifffile.TiffPageSeries, pages: Iterable[int]) -> bool:
    """Return whether all the voxels of these pages of a series are there."""
    if series.dataoffset is not None:
        return series.dataoffset + series.nbytes <= series.keyframe.parent.filehandle.size
    return all(_is_whole_page(series[number]) for number in pages)


def _is_whole_page(page: tifffile.TiffPage | tifffile.TiffFrame | None) -> bool:
    if page is None:
        return False
    ends = np.add(page.dataoffsets, page.databytecounts)
    return len(ends) >= math.prod(page.chunked) and 0 < ends.max() <= page.parent.filehandle.size
