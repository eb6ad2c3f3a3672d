"""The image layer under a review that was opened from a file."""

from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Image, Layer

from nucleonym.gui import specimen_layers
from nucleonym.gui.layer_input.reading import CHANNEL_KEY, PATH_KEY
from nucleonym.gui.review.desk import Desk
from nucleonym.review import Review


def image_layer(review: Review) -> Layer:
    assert review.image is not None
    metadata = {PATH_KEY: review.source.path, CHANNEL_KEY: review.source.channel}
    place = specimen_layers.calibrated(review.now.nuclei.voxel_size, review.source.unit)
    return Layer.create(
        *specimen_layers.image_layer(review.image, review.title, metadata=metadata, **place)
    )


def open_image_layer(viewer: ViewerModel, review: Review) -> Image | None:
    """A layer that already shows the review's image file, and has no other review."""
    for layer in viewer.layers:
        path = layer.metadata.get(PATH_KEY) or layer.source.path
        if (
            isinstance(layer, Image)
            and review.image is not None
            and path is not None
            and Path(path).absolute() == review.source.path
            and tuple(layer.data.shape[-3:]) == review.image.shape
            and Desk.of(viewer).showing(layer) is None
        ):
            return layer
    return None
