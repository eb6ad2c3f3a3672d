"""CZI, ND2, LIF and OME-Zarr, through the optional bioio."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.guards import check_image_size, parsing
from nucleonym.io.stack import MICRONS, ImageMetadata, calibration, resolve_axes

PLUGINS = {".czi": "bioio_czi", ".lif": "bioio_lif", ".nd2": "bioio_nd2", ".zarr": "bioio_ome_zarr"}


class MicroscopeImages:
    """The scenes of a `bioio.BioImage`."""

    def __init__(self, image: Any, default_unit: str) -> None:
        self._image, self._default_unit = image, default_unit
        self.names = tuple(map(str, image.scenes))

    def metadata(self, scene: int) -> ImageMetadata:
        image = self._image
        image.set_scene(scene)
        check_image_size(image.shape, image.dtype)
        units = [str(getattr(image.dimension_properties, axis).unit or "") for axis in "ZYX"]
        return ImageMetadata(
            image.shape,
            resolve_axes(image.shape, image.dims.order),
            *calibration(
                image.physical_pixel_sizes, [unit or self._default_unit for unit in units]
            ),
            tuple(map(str, image.channel_names)),
        )

    def voxels(self, scene: int) -> np.ndarray:
        self._image.set_scene(scene)
        return self._image.data


@contextmanager
def open_microscope_file(file: Path) -> Iterator[MicroscopeImages]:
    suffix = file.suffix.lower()
    try:
        bioio, plugin = map(importlib.import_module, ["bioio", PLUGINS[suffix]])
    except ImportError as error:
        raise InputError(
            f"Reading {suffix} files needs bioio and {PLUGINS[suffix].replace('_', '-')}. "
            'Install them with: pip install "nucleonym[formats]"'
        ) from error
    with parsing(f"a {suffix} file"):
        image = bioio.BioImage(file.absolute(), reader=plugin.Reader)
        # bioio gives the makers' formats in microns, and OME-Zarr in whatever unit the file has.
        yield MicroscopeImages(image, "" if suffix == ".zarr" else MICRONS)
