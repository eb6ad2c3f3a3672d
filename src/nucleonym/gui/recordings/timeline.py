"""Converting between the volumes of a recording and the viewer's time slider."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.components import Dims, ViewerModel
from napari.layers import Layer, Points

from nucleonym.gui.layer_input.images import LayerStack
from nucleonym.gui.layer_input.placement import LAST_AXES, placement
from nucleonym.gui.recording_layers import recording_layers
from nucleonym.gui.specimen_layers import calibrated
from nucleonym.gui.viewer_hooks import remove_layers

if TYPE_CHECKING:
    from nucleonym.io import TimeSeries
    from nucleonym.recordings import Recording

_AXES = (-4, *LAST_AXES)


class Timeline:
    """The time axis of a recording's layers: usual steps from the first volume, as Tracks need.

    `source` is the layer that was tracked, if it is open.
    """

    def __init__(self, recording: Recording, source: Layer | None) -> None:
        count = len(recording.volumes)
        own = np.unique(source.data[:, 0]) if isinstance(source, Points) else ()
        places = np.asarray(own if len(own) == count else range(count), float)
        self._start, self._step = places[0], np.median(np.diff(places)) if count > 1 else 1.0
        self.steps = (places - self._start) / self._step
        """(T,) the time of each volume in our layers' data."""
        self._space = calibrated(recording.volumes.nuclei.voxel_size, recording.source.unit)

    def placement(self, source: Layer | None) -> dict[str, Any]:
        """Return the keywords that lay our layers on the one that was tracked, or on none."""
        place: dict[str, Any]
        if source is None:
            units = ("pixel", *self._space.get("units", ("pixel",) * 3))
            scale = np.array([1, *self._space["scale"]], float)
            place = {"units": units, "scale": scale, "translate": np.zeros(4), "affine": np.eye(5)}
        else:
            place = placement(source, _AXES)
        place["translate"][0] += self._start * place["scale"][0]
        place["scale"][0] *= self._step
        return place

    def volume_shown(self, dims: Dims, layer: Layer) -> int:
        """Return the volume that is nearest to the slider. `layer` is one of ours."""
        return int(np.abs(self.steps - step_shown(dims, layer)).argmin())

    def show(self, dims: Dims, layer: Layer, volume: int) -> None:
        """Move the slider to a volume."""
        dims.set_point(dims.ndim - 4, layer.data_to_world([self.steps[volume], 0, 0, 0])[0])


def step_shown(dims: Dims, layer: Layer) -> float:
    """Return the slider's time in the data of one of our layers."""
    return float(layer.world_to_data(dims.point)[0])


def has_time_first(viewer: ViewerModel, layer: Layer) -> bool:
    """Return whether the last four axes of a recording's layer are t, z, y and x."""
    return isinstance(layer, Points) or _axes_of(viewer, layer) == _AXES


def with_time_first(
    viewer: ViewerModel, layers: list[Layer], series: TimeSeries, title: str
) -> list[Layer]:
    """Return the layers of a series. One with a channel axis is first split, as by Split Stack.

    napari lines layers up by their last axes, so no tracks can lie on a TCZYX layer.
    """
    if has_time_first(viewer, layers[0]):
        return layers
    place = placement(layers[0], _axes_of(viewer, layers[0]))
    split = [Layer.create(x, own | place, kind) for x, own, kind in recording_layers(series, title)]
    remove_layers(viewer, layers)
    return [viewer.add_layer(layer) for layer in split]


def _axes_of(viewer: ViewerModel, layer: Layer) -> tuple[int, ...]:
    stack = LayerStack.of(viewer, layer, timed=True)
    return ((stack.time_axis or 0) - layer.ndim, *stack.spatial_axes)
