"""An Image or Labels layer as a stack: its axes, channels and voxel size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.origin import SOURCE_KEY, channel_layers, source_of
from nucleonym.gui.layer_input.placement import stated_voxel_size
from nucleonym.specimen import Source, Specimen

_ROUNDING = 0.02  # of a voxel size that was typed


@dataclass(frozen=True, eq=False)
class LayerStack:
    """Made on the GUI thread. It loads no voxels until `read` is called, in a worker."""

    volumes: tuple[Callable[[], np.ndarray], ...]
    """Each gives one channel at full resolution."""
    channel_names: tuple[str, ...]
    voxel_size: np.ndarray | None
    """From the layer's transform, or else from its file; None if neither states one."""
    source: Source
    spatial_axes: tuple[int, ...]
    """Which of the layer's axes are z, y and x, counted from the end."""
    is_part: bool
    """Whether this is one channel of a file whose others are not at hand."""
    notes: tuple[str, ...]

    @classmethod
    def of(cls, viewer: ViewerModel, layer: Layer) -> "LayerStack":
        """Look at a layer and its fellow channels. A 2D layer or a time series is an InputError."""
        source, layers = source_of(layer), channel_layers(viewer, layer)
        metadata, scenes = _file_metadata(layer, source)
        axes = _axes(layer, metadata)
        if max(map(axes.index, "ZYX")) >= layer.ndim:
            raise InputError("The image is 2D, and a 3D stack of several slices is needed.")
        spatial = tuple(axes.index(letter) - layer.ndim for letter in "ZYX")
        in_file = _channel_count(metadata.shape, metadata.axes) if metadata else 0
        if "C" in axes or (
            metadata and len(layers) != in_file and SOURCE_KEY not in layer.metadata
        ):
            layers = [layer]
        count = _channel_count(layer.data.shape, axes)
        volumes = [partial(io.to_volume, x.data, axes, n) for x in layers for n in range(count)]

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
            source.path, scenes[0], unit=unit, z_reversed=z_reversed, parts=source.parts
        )
        return cls(tuple(volumes), tuple(names), size, source, spatial, is_part, tuple(notes))

    def read(self) -> Specimen:
        """All channels. A single channel of a file comes with the others, as the nuclear one."""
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
    layer: Layer, source: Source
) -> tuple["io.ImageMetadata | None", list[int | None]]:
    """What the layer's file says of itself, which napari's reader drops, and its scenes."""
    ours, path = SOURCE_KEY in layer.metadata, source.path
    if path is None or layer.ndim < 3 or (ours and stated_voxel_size(layer)[1]):
        return None, [source.scene]
    shape = _long_axes(layer.data.shape)
    try:
        scenes = [source.scene] if ours else io.stack_scenes(path)
        metadata = io.read_metadata(path, scene=scenes[0])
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
    one_channel = [n for n, axis in zip(metadata.shape, metadata.axes, strict=True) if axis != "C"]
    fits = sorted(shape) in (sorted(_long_axes(metadata.shape)), sorted(_long_axes(one_channel)))
    return (metadata, scenes) if fits else (None, [source.scene])


def _tiff_shape(path: Path) -> list[int] | None:
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            return _long_axes(tiff.series[0].shape)
    except (OSError, ValueError, IndexError):  # no TIFF, or moved since it was opened
        return None


def _axes(layer: Layer, metadata: "io.ImageMetadata | None") -> str:
    shape = layer.data.shape
    labels = [*layer.axis_labels, "C"][: len(shape)]
    if metadata and not _has_named_axes(layer) and _long_axes(metadata.shape) == _long_axes(shape):
        stated = iter(metadata.axes.replace("T", ""))
        labels = [next(stated) if length > 1 else "T" for length in shape]
    # Results must lie on the layer, so its three axes of space are z, y, x in the order they come.
    space = iter("ZYX")
    return "".join(next(space) if a in "ZYX" else a for a in io.resolve_axes(shape, labels))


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
