"""Zeiss's CZI files, whose tiles bioio stitches."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bioio
import bioio_czi
import numpy as np
from pylibCZIrw import czi

from nucleonym.io.stack import ImageMetadata, check_stated_axes
from nucleonym.io.time_points import TimePoint
from nucleonym.io.units import seconds


class ZeissImages:
    """The scenes in a CZI file."""

    def __init__(self, file: Path) -> None:
        self._image = bioio.BioImage(file.absolute(), reader=bioio_czi.Reader)
        self._file, self.names = file, tuple(map(str, self._image.scenes))
        with czi.open_czi(str(file.absolute())) as opened:
            places = sorted(opened.scenes_bounding_rectangle_no_pyramid.items())
        # bioio knows only the scenes that the XML lists, and pylibCZIrw writes no such list.
        self._unlisted = places if len(self.names) == 1 < len(places) else []
        self.names = ("",) * len(self._unlisted) or self.names

    def metadata(self, scene: int) -> ImageMetadata:
        image = self._image
        image.set_scene(0 if self._unlisted else scene)
        # bioio would silently keep only the first view, phase or the like.
        check_stated_axes({axis: n for axis, n in image.reader.dims.items() if axis != "M"})
        sizes = dict(image.dims.items())
        if self._unlisted:
            _, place = self._unlisted[scene]
            sizes |= {"Y": place.h, "X": place.w}
        step = image.time_interval if sizes["T"] > 1 else None
        return ImageMetadata.checked(
            list(sizes.values()),
            list(sizes),
            image.dtype,
            image.physical_pixel_sizes,
            channel_names=image.channel_names,
            interval=seconds(step.total_seconds()) if step else None,
        )

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        self._image.set_scene(0 if self._unlisted else scene)
        if self._unlisted:
            voxels = self._read_unlisted(scene, time.number)
        elif time.axis is None:
            voxels = self._image.data
        else:
            voxels = self._image.dask_data[time.slices].compute(scheduler="synchronous")
        # CZI stores colours as blue, green, red, and every other format the other way round.
        return voxels[..., ::-1] if "S" in self._image.dims.order else voxels

    def _read_unlisted(self, scene: int, time: int) -> np.ndarray:
        number, place = self._unlisted[scene]
        with czi.open_czi(str(self._file.absolute())) as opened:
            box = opened.total_bounding_box_no_pyramid
            indices = itertools.product(range(*box["C"]), range(*box["Z"]))
            keys = ({"T": box["T"][0] + time, "C": c, "Z": z} for c, z in indices)
            planes = [opened.read(roi=place, plane=key, scene=number) for key in keys]
        return np.stack(planes)


@contextmanager
def open_images(file: Path) -> Iterator[ZeissImages]:
    yield ZeissImages(file)
