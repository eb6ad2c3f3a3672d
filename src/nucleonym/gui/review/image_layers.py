"""The image layer under a review that was opened from a file."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Layer

from nucleonym.gui import specimen_layers
from nucleonym.gui.layer_input.origin import SOURCE_KEY, source_of
from nucleonym.review import Review


def image_layer(review: Review, place: dict[str, Any]) -> Layer:
    assert review.image is not None
    metadata = {SOURCE_KEY: review.source}
    return Layer.create(
        *specimen_layers.image_layer(review.image, review.title, metadata=metadata, **place)
    )


def open_image_layer(viewer: ViewerModel, review: Review) -> Image | None:
    """A layer that already shows the review's image file."""
    for layer in viewer.layers:
        path = source_of(layer).path
        if (
            isinstance(layer, Image)
            and review.image is not None
            and path is not None
            and path == review.source.path
            and tuple(layer.data.shape[-3:]) == review.image.shape
        ):
            return layer
    return None
