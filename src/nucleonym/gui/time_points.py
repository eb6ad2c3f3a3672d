"""One time point of a recording as layers of its own, which show only at that time."""

from collections.abc import Callable, Sequence

from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym.gui.layer_input.placement import slider_position


class TimePointLayers:
    """The layers that were cut from a recording's layer at one position of its time slider.

    napari shows a 3D layer at every time, so these and their results are hidden at the others.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        recording: Layer,
        time_axis: int,
        layers: Sequence[Layer],
        results_on: Callable[[Layer], Sequence[Layer]],
    ) -> None:
        self._results_on = results_on
        self._viewer, self.recording, self._axis = viewer, recording, time_axis
        self.layers = list(layers)
        self._volume = slider_position(viewer, recording, time_axis)
        self._hidden: list[Layer] = []
        viewer.dims.events.point.connect(self._follow_slider)

    @property
    def is_current(self) -> bool:
        """Whether the slider is at this time point, or the recording has been closed."""
        viewer = self._viewer
        if self.recording not in viewer.layers:
            return True
        return slider_position(viewer, self.recording, self._axis) == self._volume

    def _follow_slider(self) -> None:
        if self.is_current:
            while self._hidden:
                self._hidden.pop().visible = True
            return
        results = [result for own in self.layers for result in self._results_on(own)]
        for layer in (layer for layer in [*self.layers, *results] if layer.visible):
            layer.visible = False
            self._hidden.append(layer)
