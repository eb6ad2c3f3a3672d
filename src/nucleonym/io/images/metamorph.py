"""A MetaMorph set as a whole: each stage position is a scene, and each wavelength a channel."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.axes import resolve_axes
from nucleonym.io.guards import reading
from nucleonym.io.images import tiff
from nucleonym.io.images.nd_file import NdFile
from nucleonym.io.stack import ImageMetadata
from nucleonym.io.time_points import TimePoint


class MetaMorphImages:
    """The stage positions that an .nd file describes."""

    def __init__(self, file: Path) -> None:
        self._set = NdFile(file)
        self.names = self._set.positions
        self._waves = [n for n, wave in enumerate(self._set.wavelengths) if wave.is_stack]

    def metadata(self, scene: int) -> ImageMetadata:
        described = self._set
        if not self._waves:  # a set without stacks is refused, with the cause
            resolve_axes((described.time_points, 1), "TZ")
        last = described.stack(self._waves[-1], scene, described.time_points - 1)
        if described.time_points > 1 and not last.exists():
            raise InputError(f"It is a time series that ends with {last.name}, which is not there.")
        first, *others = (self._header(wave, scene) for wave in self._waves)
        if any(other.shape != first.shape for other in others):
            raise InputError("Its wavelengths differ in size.")
        flat = [wave.name for wave in described.wavelengths if not wave.is_stack]
        return replace(
            first,
            shape=(described.time_points, len(self._waves), *first.volume_shape),
            axes="TCZYX",
            labels=tuple("TCZYX"),
            channel_names=tuple(described.wavelengths[wave].name for wave in self._waves),
        ).without_flat_channels(flat)

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        volumes: list[np.ndarray] = []
        for wave in self._waves:
            path = self._set.stack(wave, scene, time.number)
            with reading(path) as file, tiff.open_images(file) as images:
                header = images.metadata(0).taken_as(timed=False)
                volumes.append(header.stack(images.voxels(0, header.time_point(0))).channels[0])
        return np.stack(volumes)

    def _header(self, wave: int, scene: int) -> ImageMetadata:
        with reading(self._set.stack(wave, scene)) as file, tiff.open_images(file) as images:
            header = images.metadata(0).taken_as(timed=False)
            if "C" in header.axes or header.volume_shape[0] != self._set.slices:
                raise InputError(f"It is not one channel of {self._set.slices} slices, as stated.")
        return header
