"""A MetaMorph set as a whole: each stage position is a scene, and each wavelength a channel."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.guards import check_image_size, reading
from nucleonym.io.images import tiff
from nucleonym.io.images.nd_file import NdFile
from nucleonym.io.stack import ImageMetadata, resolve_axes


class MetaMorphImages:
    """The stage positions that an .nd file describes."""

    def __init__(self, file: Path) -> None:
        self._set = NdFile(file)
        self.names = self._set.positions
        self._waves = [n for n, wave in enumerate(self._set.wavelengths) if wave.is_stack]

    def metadata(self, scene: int) -> ImageMetadata:
        described = self._set
        if described.time_points > 1 or not self._waves:  # Both are refused with their cause.
            resolve_axes((described.time_points, described.slices if self._waves else 1), "TZ")
        first, *others = (self._header(wave, scene) for wave in self._waves)
        if any(other.shape != first.shape for other in others):
            raise InputError("Its wavelengths differ in size.")
        flat = [wave.name for wave in described.wavelengths if not wave.is_stack]
        return replace(
            first,
            shape=(len(self._waves), *first.volume_shape),
            axes="CZYX",
            channel_names=tuple(described.wavelengths[wave].name for wave in self._waves),
        ).without_flat_channels(flat)

    def voxels(self, scene: int) -> np.ndarray:
        volumes: list[np.ndarray] = []
        for wave in self._waves:
            with reading(self._set.stack(wave, scene)) as file, tiff.open_images(file) as images:
                volumes.append(images.metadata(0).stack(images.voxels(0)).channels[0])
        return np.stack(volumes)

    def _header(self, wave: int, scene: int) -> ImageMetadata:
        with reading(self._set.stack(wave, scene)) as file, tiff.open_images(file) as images:
            header = images.metadata(0)
            if "C" in header.axes or header.volume_shape[0] != self._set.slices:
                raise InputError(f"It is not one channel of {self._set.slices} slices, as stated.")
            check_image_size((len(self._waves), *header.shape), images.dtype(0))
        return header
