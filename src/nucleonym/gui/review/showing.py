"""Putting a review into a viewer, and taking it out."""

import gc
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Shapes

from nucleonym.gui.layer_input.placement import placement
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.review.controller import ReviewController, unplaced
from nucleonym.gui.review.image_layers import ChannelLayers
from nucleonym.gui.review.nucleus_layers import label_colormap
from nucleonym.gui.review.orientation import has_body_axes
from nucleonym.gui.review.registry import ViewerReviews
from nucleonym.gui.review.viewer import open_dock
from nucleonym.gui.viewer_hooks import remove_layers
from nucleonym.review import Review, save_project
from nucleonym.review.files.members import atlas_bytes
from nucleonym.review.files.source_link import with_specimen
from nucleonym.review.listing import entries
from nucleonym.review.queue import candidates


def warm_up(review: Review) -> None:
    """Do the imports and compilation that showing needs. Call it in a worker."""
    now = review.now
    atlas_bytes(now.annotation.atlas)
    entries(now)
    candidates(now, int(now.nuclei.ids[0]))
    _load_layers(has_body_axes(now.annotation), now.masks and now.masks.dtype)


@cache
def _load_layers(has_midline: bool, mask_type: np.dtype | None) -> None:
    import nucleonym.gui.review.panel  # noqa: F401

    if has_midline:
        Shapes(ndim=3)  # napari compiles for its first layer of each kind
    if mask_type is not None:
        colormap = label_colormap(np.array([1]), np.ones((1, 4)))
        Labels(np.ones((2, 2, 2), mask_type), colormap=colormap)
    # These imports bring on a full collection, whose pause would add to that of a new layer.
    gc.collect()


def with_image(review: Review, open_reviews: Iterable[Review]) -> Review:
    """Return the review with its image, which it shares with any open review of the same data."""
    for other in open_reviews:
        if other.specimen and other.source.fingerprint == review.source.fingerprint != "":
            review.take_specimen(other.specimen.replace(source=other.source))
            return review
    return with_specimen(review)


def show_review(
    viewer: ViewerModel, review: Review, source_layer: Layer | None = None, raise_dock: bool = True
) -> None:
    """Add a review's layers, on top of `source_layer` or of its own image, and open the dock."""
    for _ in show_review_in_steps(viewer, review, source_layer, raise_dock):
        pass


def show_review_in_steps(
    viewer: ViewerModel, review: Review, source_layer: Layer | None = None, raise_dock: bool = True
) -> Iterator[None]:
    """Do what `show_review` does, pausing wherever the window should get to repaint."""
    viewer, source = unwrapped(viewer), unwrapped(source_layer)
    if not review.title:
        review.title = "specimen" if source is None else source.name
    channels, registry = ChannelLayers(viewer, review), ViewerReviews.of(viewer)
    if source is None:
        place = unplaced(review) if channels.stain is None else placement(channels.stain)
        channels.add_lacking(place, len(viewer.layers))
        source = channels.stain
        yield
    elif not isinstance(source, Image):  # the image may be a hyperstack, which lies otherwise
        channels.add_lacking(placement(source), viewer.layers.index(source))
    controller = ReviewController(viewer, review, source, channels)
    yield from controller.add_layers()
    if source is not None and not isinstance(source, Image):
        source.visible = False  # its colours would mix with the result's
    scale_bar = viewer.canvas.overlays.scale_bar
    has_lengths = review.source.unit or review.now.masks  # a table's numbers are no pixels
    if registry.current is None and has_lengths and not scale_bar.visible:
        scale_bar.visible = True
        yield
    if not registry.has_letters:
        registry.has_letters = True
        yield from controller.names.prepare_letters()
    if not controller.is_open:
        controller.remove_layers()
        return
    controller.start()
    registry.add(controller)
    registry.make_current(controller)
    yield
    registry.guard.watch(open_dock(viewer, in_front=raise_dock))
    if source_layer is None:
        yield
        controller.look_at_worm()  # the dock has narrowed the canvas
    controller.state.say_notes()


def hold_review(viewer: ViewerModel, review: Review, source_layer: Layer) -> None:
    """Open a review whose layers are added only when the user first goes to it."""
    review.title = review.title or source_layer.name
    controller = ReviewController(viewer, review, source_layer, ChannelLayers(viewer, review))
    controller.start()
    ViewerReviews.of(viewer).add(controller)
    ViewerReviews.of(viewer).guard.watch(open_dock(viewer, in_front=False))
    controller.state.say_notes()


def close_review(viewer: ViewerModel, review: Review) -> None:
    """Remove a review's layers, first saving any corrections if it has a project path.

    If saving fails, this raises `InputError` and the review stays open.
    """
    viewer = unwrapped(viewer)
    registry = ViewerReviews.of(viewer)
    if (controller := registry.controller_of(review)) is None:
        return
    if review.unsaved and review.path is not None:
        save_project(review, review.path)
    controller.remove_layers()
    stain, added = controller.source_layer, controller.channels.added
    if stain is not None and (others := registry.on_layer(stain)):
        others[0].channels.added += added
    else:
        remove_layers(viewer, added)
