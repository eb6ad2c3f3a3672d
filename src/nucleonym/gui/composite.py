"""A NeuroPAL image's three colours as one RGB layer."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer

from nucleonym.gui.layer_input.origin import COMPOSITE_KEY
from nucleonym.gui.layer_input.placement import add_on
from nucleonym.gui.specimen_layers import contrast_limits

_SATURATED = 2e-3  # most voxels are background, and a few nuclei are far brighter than the rest


def colour_limits(channel: np.ndarray) -> tuple[float, float]:
    """Return the levels of a colour channel that are shown as black and as its full colour."""
    return contrast_limits(channel, 0.5, _SATURATED) or (0, 1)


def composite(channels: Sequence[np.ndarray]) -> np.ndarray:
    """Return a (z, y, x, 3) uint8 image, with red, green and blue each stretched on its own."""
    rgb = np.empty((*channels[0].shape, 3), np.uint8)
    for number, channel in enumerate(channels):
        low, high = colour_limits(channel)
        for z, plane in enumerate(channel):
            shares = np.nan_to_num((plane.astype(np.float32) - low) / (high - low))
            rgb[z, ..., number] = 255 * shares.clip(0, 1)
    return rgb


def show_composite(viewer: ViewerModel, on: Layer, rgb: np.ndarray) -> None:
    """Show an RGB stack over the images and under the results, in place of the layer's last one."""
    for layer in viewer.layers:
        if layer.metadata.get(COMPOSITE_KEY) == on.unique_id:
            layer.data = rgb
            return
    above = max((n for n, x in enumerate(viewer.layers) if isinstance(x, Image)), default=-1)
    metadata = {COMPOSITE_KEY: on.unique_id}
    add_on(viewer, on, Image(rgb, rgb=True, name="composite", metadata=metadata))
    viewer.layers.move(len(viewer.layers) - 1, above + 1)
