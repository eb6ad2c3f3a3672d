"""The layers that show a review's channels, as they lie or straightened."""

from typing import Any, NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.colormaps import ensure_colormap

from nucleonym import io
from nucleonym.gui.composite import colour_limits
from nucleonym.gui.layer_input.origin import SOURCE_KEY, source_of
from nucleonym.gui.review.frames import StraightFrame
from nucleonym.gui.review.view_state import colour_channels
from nucleonym.gui.review.viewer import RESULT_KEY, is_result
from nucleonym.gui.specimen_layers import specimen_layers
from nucleonym.gui.viewer_hooks import remove_layers
from nucleonym.nuclei import COLOURS
from nucleonym.review import Review

_STYLE = ("colormap", "contrast_limits", "gamma", "blending", "opacity")
_STAIN_UNDER_COLOURS = 0.3  # the opacity of the stain, which shows the nuclei without colour


class ChannelStyle(NamedTuple):
    volume: np.ndarray
    colour: np.ndarray
    """The channel's RGB colour at full brightness."""
    limits: tuple[float, ...] | None
    """The contrast limits; None for the nuclear stain, whose contrast can suit each place."""


class ChannelLayers:
    """Which layer of the viewer shows each channel of a review's image."""

    def __init__(self, viewer: ViewerModel, review: Review) -> None:
        self._viewer, self._review = viewer, review
        self.added: list[Layer] = []
        """The layers that were made for this review."""
        self._straightened: dict[int, Layer] = {}
        self._hidden: list[Layer] = []
        self._specimen: object = None
        self._defaults: dict[int, tuple[np.ndarray, dict[str, Any]]] = {}
        self._layers: dict[int, Layer] = {}

    @property
    def stain(self) -> Layer | None:
        return self._found().get(self._review.source.channel or 0)

    def add_lacking(self, place: dict[str, Any], index: int) -> None:
        """Insert a layer for each channel that has none."""
        found = self._found()
        for number, (volume, options) in self._defaults.items():
            if number not in found:
                self._layers[number] = layer = Image(volume, **options | place)
                self._insert(layer, index)
                self.added.append(layer)
                index += 1

    def styles(self) -> list[ChannelStyle]:
        """Return how to draw the channels elsewhere, so that they look as on the canvas."""
        layers, styles = self._styled() | self._straightened, []
        for number, (volume, options) in self._defaults.items():
            if not options.get("visible", True):
                continue
            colour = ensure_colormap(options.get("colormap", "gray")).map([1.0])[0, :3]
            limits = options.get("contrast_limits") or (0, 1)
            if isinstance(layer := layers.get(number), Image):
                own, limits = layer.colormap.map([1.0])[0, :3], layer.contrast_limits
                colour = own if np.ptp(own) > 0 else colour
            is_stain = number == (self._review.source.channel or 0) and np.ptp(colour) == 0
            styles.append(
                ChannelStyle(
                    volume, colour * options.get("opacity", 1), None if is_stain else tuple(limits)
                )
            )
        return styles

    def straighten(self, frame: StraightFrame) -> dict[int, np.ndarray]:
        """Return each channel straightened, by its number. This is slow, so call it in a worker."""
        channels = self._review.specimen.channels if self._review.specimen else ()
        return dict(enumerate(map(frame.straightening.image, channels)))

    def show_straightened(
        self, volumes: dict[int, np.ndarray], place: dict[str, Any], above: tuple[Layer, ...]
    ) -> None:
        """Put these under the layers `above`, and hide all others, which lie in other places."""
        found, layers = self._styled(), self._viewer.layers
        others = [layer for layer in layers if layer.visible and layer not in above]
        for number, (_, options) in self._defaults.items():
            style = {key: getattr(found[number], key) for key in _STYLE if number in found}
            own = {"name": f"{options['name']} (straightened)", "metadata": {RESULT_KEY: True}}
            self._straightened[number] = Image(volumes[number], **options | style | own | place)
            self._insert(self._straightened[number], layers.index(above[0]))
        self._hidden = others
        for layer in others:
            layer.visible = False

    def show_as_they_lie(self) -> None:
        straightened, self._straightened = self._straightened, {}
        remove_layers(self._viewer, straightened.values())
        while self._hidden:
            self._hidden.pop().visible = True

    def _insert(self, layer: Layer, index: int) -> None:
        """Insert a layer at an index.

        napari's own `insert` makes Qt complain of an invalid range.
        """
        layers = self._viewer.layers
        layers.append(layer)
        layers.move(len(layers) - 1, index)

    def _styled(self) -> dict[int, Layer]:
        """Return the layers whose look to follow. Those under a composite may have any colours."""
        found, has_colours = self._found(), bool(colour_channels(self._review))
        return {n: layer for n, layer in found.items() if layer in self.added or not has_colours}

    def _found(self) -> dict[int, Layer]:
        if self._review.specimen is not self._specimen:
            self._specimen, self._defaults = self._review.specimen, _default_layers(self._review)
            self._layers = {
                number: layer
                for number, (volume, _) in self._defaults.items()
                for layer in reversed(self._viewer.layers)
                if self._shows(layer, volume)
            }
        return {n: layer for n, layer in self._layers.items() if layer in self._viewer.layers}

    def _shows(self, layer: Layer, volume: np.ndarray) -> bool:
        """Return whether a layer shows this volume, going by its voxels as well as its path.

        A path says too little: the file has scenes and channels, and may have been replaced.
        """
        if not isinstance(layer, Image) or is_result(layer) or layer.data.shape != volume.shape:
            return False
        data = layer.data[0] if layer.multiscale else layer.data
        source = self._review.source
        same_file = source_of(layer).path in (None, source.path, *(p.path for p in source.parts))
        # The middle slice alone can be the same in a stack that runs the other way.
        planes = (len(volume) * tenths // 10 for tenths in (3, 5, 6))
        return same_file and all(np.array_equal(data[z], volume[z], equal_nan=True) for z in planes)


def _default_layers(review: Review) -> dict[int, tuple[np.ndarray, dict[str, Any]]]:
    """Return the voxels and keywords of each channel's layer, by number, the stain first."""
    if review.specimen is None:
        return {}
    source = review.source.replace(animal=None, channel=review.source.channel or 0)
    image = review.specimen.replace(masks=None, nuclei=None, source=source)
    name = io.source_stem(source) or review.title
    layers = {
        options["metadata"][SOURCE_KEY].channel: (volume, options)
        for volume, options, _ in specimen_layers(image, name)
    }
    if colours := colour_channels(review):
        for number, (_, options) in layers.items():
            options["visible"] = number in (*colours, source.channel)
        layers[source.channel][1]["opacity"] = _STAIN_UNDER_COLOURS
        for number, colour in zip(colours, COLOURS, strict=True):
            volume, options = layers[number]
            options.update(colormap=colour, contrast_limits=colour_limits(volume))
            options.update(blending="additive", opacity=1.0)
    return layers
