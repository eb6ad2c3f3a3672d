"""Zeiss's CZI files, whose tiles bioio stitches."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bioio
import bioio_czi
import numpy as np

from nucleonym.io.stack import ImageMetadata, check_stated_axes


class ZeissImages:
    """The scenes in a CZI file."""

    def __init__(self, file: Path) -> None:
        self._image = bioio.BioImage(file.absolute(), reader=bioio_czi.Reader)
        self.names = tuple(map(str, self._image.scenes))

    def metadata(self, scene: int) -> ImageMetadata:
        image = self._image
        image.set_scene(scene)
        # Of views, phases and the like, bioio would keep the first.
        check_stated_axes({axis: n for axis, n in image.reader.dims.items() if axis != "M"})
        return ImageMetadata.checked(
            image.shape,
            image.dims.order,
            image.dtype,
            image.physical_pixel_sizes,
            channel_names=image.channel_names,
        )

    def voxels(self, scene: int) -> np.ndarray:
        self._image.set_scene(scene)
        return self._image.data


@contextmanager
def open_images(file: Path) -> Iterator[ZeissImages]:
    yield ZeissImages(file)
