"""An Image or Labels layer as a stack: its axes, channels and voxel size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.origin import INTERVAL_KEY, SOURCE_KEY, channel_layers, source_of
from nucleonym.gui.layer_input.placement import slider_position, stated_voxel_size
from nucleonym.specimen import Source, Specimen

_ROUNDING = 0.02  # the relative error of a voxel size that was typed
_Header = tuple["io.ImageMetadata", list[int | None]]


@dataclass(frozen=True, eq=False)
class LayerStack:
    """A layer's stack, described on the GUI thread. Its voxels load only in `read`, in a worker."""

    volumes: tuple[Callable[[], np.ndarray], ...]
    """A function for each channel that gives its full resolution, at the time of the slider."""
    channel_names: tuple[str, ...]
    voxel_size: np.ndarray | None
    """(3,) the voxel size from the layer's transform, or else its file; None if neither has one."""
    source: Source
    spatial_axes: tuple[int, ...]
    """Which of the layer's axes are z, y and x, counted from the end."""
    is_part: bool
    """Whether this is one channel of a file whose others are not at hand."""
    notes: tuple[str, ...]
    arrays: tuple[Any, ...]
    """The data of each of the stack's layers."""
    axes: str
    """A letter of "TCZYX" for each axis of the `arrays`."""
    time_axis: int | None
    """The layer's axis along which it has several time points, if it has one."""
    interval: float | None
    """The seconds from one time point to the next, if its file states them."""

    @classmethod
    def of(cls, viewer: ViewerModel, layer: Layer, *, timed: bool = False) -> "LayerStack":
        """Look at a layer and its fellow channels. A 2D layer is an InputError.

        `timed` says that a short axis without a label is time, and does not hold channels.
        """
        source, layers = source_of(layer), channel_layers(viewer, layer)
        try:
            metadata, scenes = _file_metadata(layer, source, timed)
            axes = _axes(layer, metadata, timed)
        except InputError as error:
            if timed or not isinstance(error.__cause__ or error, io.RecordingError):
                raise
            return cls.of(viewer, layer, timed=True)
        along = io.time_axis(layer.data.shape, axes)
        time = None if along is None else slider_position(viewer, layer, along)
        if max(map(axes.index, "ZYX")) >= layer.ndim:
            raise InputError("The image is 2D, and a 3D stack of several slices is needed.")
        spatial = tuple(axes.index(letter) - layer.ndim for letter in "ZYX")
        in_file = _channel_count(metadata.shape, metadata.axes) if metadata else 0
        if "C" in axes or (
            metadata and len(layers) != in_file and SOURCE_KEY not in layer.metadata
        ):
            layers = [layer]
        count = _channel_count(layer.data.shape, axes)
        volumes = [
            partial(io.to_volume, x.data, axes, n, time) for x in layers for n in range(count)
        ]

        names = [source_of(x).channel_name or (x.name if len(layers) > 1 else "") for x in layers]
        if metadata and in_file == len(volumes):
            names = list(metadata.channel_names)
        stated = dict(enumerate(names))
        names = [stated.get(number) or f"channel {number}" for number in range(len(volumes))]

        size, unit = _calibration(layer, spatial, metadata)
        is_part = len(volumes) == 1 and (in_file > 1 or bool(source.channel))
        notes = []
        if len(scenes) > 1 and SOURCE_KEY not in layer.metadata:
            notes.append(
                f"This is the first of {len(scenes)} stacks in its file. To open them all, choose "
                "nucleonym as the file's reader."
            )
        z_reversed = metadata.z_reversed if metadata else source.z_reversed
        source = Source(
            source.path,
            scenes[0],
            unit=unit,
            z_reversed=z_reversed,
            parts=source.parts,
            time=source.time if time is None else time,
        )
        return cls(
            tuple(volumes),
            tuple(names),
            size,
            source,
            spatial,
            is_part,
            tuple(notes),
            arrays=tuple(x.data for x in layers),
            axes=axes,
            time_axis=along,
            interval=metadata.interval if metadata else layer.metadata.get(INTERVAL_KEY),
        )

    def read(self) -> Specimen:
        """Return the specimen with all channels.

        A single channel of a file comes with the others, as the nuclear one.
        """
        channels, source = tuple(volume() for volume in self.volumes), self.source
        specimen = Specimen(
            channels,
            self.channel_names,
            voxel_size=self.voxel_size,
            source=source,
            notes=self.notes,
        )
        if self.is_part and source.path is not None and source.path.exists():
            whole = io.read_source(source)
            if whole.channels and (found := whole.matching(specimen.fingerprint())):
                return specimen.replace(
                    channels=found.channels,
                    channel_names=found.channel_names,
                    source=source.replace(channel=found.source.channel),
                )
        return specimen


def _file_metadata(
    layer: Layer, source: Source, timed: bool
) -> tuple["io.ImageMetadata | None", list[int | None]]:
    """Return the metadata of the layer's file, which napari's reader drops, and its scenes."""
    ours, path = SOURCE_KEY in layer.metadata, source.path
    is_movie = INTERVAL_KEY in layer.metadata
    if path is None or layer.ndim < 3 or (ours and (is_movie or stated_voxel_size(layer)[1])):
        return None, [source.scene]
    shape = _long_axes(layer.data.shape)
    try:
        metadata, scenes = _header(source, ours, timed or source.time is not None)
    except InputError:
        # A film stays a film, until the user says that its frames are slices.
        if not _has_named_axes(layer) and _tiff_shape(path) == shape:
            raise
        return None, [source.scene]
    if len(scenes) > 1 and sorted(shape) == sorted([len(scenes), *_long_axes(metadata.shape)]):
        raise InputError(
            f"This layer holds {len(scenes)} stage positions. Open its file again with nucleonym "
            "as the reader, which gives a layer for each."
        )
    whole = metadata.shape if source.time is None else metadata.shape_at_one_time
    one_channel = [n for n, axis in zip(whole, metadata.axes, strict=True) if axis != "C"]
    fits = sorted(shape) in (sorted(_long_axes(whole)), sorted(_long_axes(one_channel)))
    return (metadata, scenes) if fits else (None, [source.scene])


def _header(source: Source, ours: bool, timed: bool) -> _Header:
    """Return the metadata of a layer's scene, and the scenes that the layer may be of."""
    assert source.path is not None
    with io.reading(source.path) as path:
        changed_at = path.stat().st_mtime_ns
    return _read_header(path, changed_at, (source.scene,) if ours else (), timed)


@lru_cache(maxsize=16)  # A long recording takes seconds to open, and a dock asks many times.
def _read_header(
    path: Path, changed_at: int, known: tuple[int | None, ...], timed: bool
) -> _Header:
    scenes = list(known) or io.stack_scenes(path, timed=timed)
    return io.read_metadata(path, scene=scenes[0], timed=timed), scenes


def _tiff_shape(path: Path) -> list[int] | None:
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            return _long_axes(tiff.series[0].shape)
    except (OSError, ValueError, IndexError):  # no TIFF, or moved since it was opened
        return None


def _axes(layer: Layer, metadata: "io.ImageMetadata | None", timed: bool) -> str:
    shape = layer.data.shape
    labels = [*layer.axis_labels, "C"][: len(shape)]
    if metadata and not _has_named_axes(layer) and _long_axes(metadata.shape) == _long_axes(shape):
        stated = (axis for axis, n in zip(metadata.axes, metadata.shape, strict=True) if n > 1)
        labels = [next(stated) if length > 1 else "T" for length in shape]
    # Results must lie on the layer, so its three axes of space are z, y, x in the order they come.
    space = iter("ZYX")
    letters = io.resolve_axes(shape, labels, timed=timed)
    return "".join(next(space) if a in "ZYX" else a for a in letters)


def _calibration(
    layer: Layer, spatial_axes: Sequence[int], metadata: "io.ImageMetadata | None"
) -> tuple[np.ndarray | None, str]:
    size, unit = stated_voxel_size(layer, spatial_axes)
    if unit or metadata is None or metadata.voxel_size is None:
        return size, unit
    order = "ZYX" if SOURCE_KEY in layer.metadata else metadata.axes
    in_file = metadata.voxel_size[["ZYX".index(axis) for axis in order if axis in "ZYX"]]
    if size is None:
        return in_file, metadata.unit
    return size, metadata.unit if np.allclose(size, in_file, rtol=_ROUNDING) else ""


def _channel_count(shape: Sequence[int], axes: str) -> int:
    return shape[axes.index("C")] if "C" in axes else 1


def _has_named_axes(layer: Layer) -> bool:
    return any(str(label).lower() == "z" for label in layer.axis_labels)


def _long_axes(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length > 1]
