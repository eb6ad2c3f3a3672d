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
        # Of views, phases and the like, bioio would keep the first.
        check_stated_axes({axis: n for axis, n in image.reader.dims.items() if axis != "M"})
        sizes = dict(image.dims.items())
        if self._unlisted:
            _, place = self._unlisted[scene]
            sizes |= {"Y": place.h, "X": place.w}
        return ImageMetadata.checked(
            list(sizes.values()),
            list(sizes),
            image.dtype,
            image.physical_pixel_sizes,
            channel_names=image.channel_names,
        )

    def voxels(self, scene: int) -> np.ndarray:
        self._image.set_scene(0 if self._unlisted else scene)
        voxels = self._read_unlisted(scene) if self._unlisted else self._image.data
        # CZI stores colours as blue, green, red, and every other format the other way round.
        return voxels[..., ::-1] if "S" in self._image.dims.order else voxels

    def _read_unlisted(self, scene: int) -> np.ndarray:
        number, place = self._unlisted[scene]
        with czi.open_czi(str(self._file.absolute())) as opened:
            box = opened.total_bounding_box_no_pyramid
            indices = itertools.product(range(*box["C"]), range(*box["Z"]))
            planes = [
                opened.read(roi=place, plane={"C": c, "Z": z}, scene=number) for c, z in indices
            ]
        return np.stack(planes)


@contextmanager
def open_images(file: Path) -> Iterator[ZeissImages]:
    yield ZeissImages(file)
