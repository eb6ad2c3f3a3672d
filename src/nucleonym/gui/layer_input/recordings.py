"""Layers with a time axis as a `TimeSeries`."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.images import LayerStack
from nucleonym.gui.layer_input.joining import JoinedStacks, is_masks_layer
from nucleonym.gui.layer_input.origin import INTERVAL_KEY, source_of
from nucleonym.gui.layer_input.placement import stated_voxel_size
from nucleonym.gui.layer_input.specimens import image_under
from nucleonym.gui.layer_input.tables import nuclei_among, point_times
from nucleonym.nuclei import as_voxel_size
from nucleonym.settings import ReadingSettings
from nucleonym.specimen import MICRONS, Specimen


def has_time_axis(viewer: ViewerModel, layer: Layer, *, timed: bool = True) -> bool:
    """Return whether a layer has several time points. `timed` is as for `LayerStack.of`."""
    if isinstance(layer, Points):
        return layer.ndim == 4 and len(np.unique(layer.data[:, 0])) > 1
    with suppress(InputError):
        if isinstance(layer, Image | Labels):
            return LayerStack.of(viewer, layer, timed=timed).time_axis is not None
    return False


def volume_at(layer: Layer, position: float) -> int:
    """Return the volume of `series_of` a layer that is nearest to a coordinate along its time."""
    if not isinstance(layer, Points):
        return round(position)
    return int(np.abs(np.unique(layer.data[:, 0]) - position).argmin())


def series_of(
    viewer: ViewerModel,
    layer: Layer,
    reading: ReadingSettings | None = None,
    joined: Sequence[Layer] = (),
) -> "io.TimeSeries":
    """Return the recording in a layer. Call it on the GUI thread; it loads no voxels.

    An image comes with the layers of its other channels, masks with the image under them, and
    either with the `joined` images. Points give their first coordinate as the time.
    """
    reading = reading or ReadingSettings()
    if isinstance(layer, Points):
        return _of_points(layer, reading)
    own = LayerStack.of(viewer, layer, timed=True)
    if own.time_axis is None:
        raise InputError(f"{layer.name} is one stack. A recording needs several time points.")
    has_masks = is_masks_layer(layer) or reading.labels
    images = [*[layer] * (not has_masks), *joined]
    stacks: Sequence[LayerStack] = ()
    names: tuple[str, ...] = ()
    if images:
        together = JoinedStacks.of(viewer, images, is_guessed=False, timed=True)
        stacks = together.stacks
        names = together.channel_names if len(stacks) > 1 else stacks[0].channel_names
    elif (under := image_under(viewer, layer, timed=True)) and under.time_axis is not None:
        stacks, names = [under], under.channel_names
    sized = next((each for each in (own, *stacks) if each.voxel_size is not None), own)
    source = [*stacks, own][0].source
    # A result reopens its image from one file, which must then hold all the channels.
    path = source.path if len(stacks) <= 1 else None
    return io.TimeSeries.of_arrays(
        [array for stack in stacks for array in stack.arrays],
        [stack.axes for stack in stacks for _ in stack.arrays],
        masks=own.arrays[0] if has_masks else None,
        voxel_size=reading.voxel_size or sized.voxel_size,
        unit=MICRONS if reading.voxel_size else sized.source.unit,
        channel_names=names,
        channel=reading.channel,
        interval=own.interval,
        source=source.replace(time=None, path=path),
    )


def _of_points(layer: Points, reading: ReadingSettings) -> "io.TimeSeries":
    times, places = np.unique(point_times(layer), return_inverse=True)
    if len(times) < 2:
        raise InputError("These points are of one time. A recording needs t, z, y and x.")
    size, unit = stated_voxel_size(layer)
    if reading.voxel_size is not None:
        size, unit = as_voxel_size(reading.voxel_size), MICRONS
    blank = Specimen(voxel_size=size, source=source_of(layer).replace(unit=unit))
    points, features = np.array(layer.data), layer.features.copy()
    groups = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])

    def read(index: int) -> Specimen:
        nuclei = nuclei_among(points[groups[index]], features.iloc[groups[index]])
        return blank.replace(nuclei=nuclei.replace(voxel_size=as_voxel_size(size)))

    is_whole = (times == np.round(times)).all()
    return io.TimeSeries(
        read, times.astype(np.int64) if is_whole else times, layer.metadata.get(INTERVAL_KEY)
    )
