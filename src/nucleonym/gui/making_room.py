"""Bringing a newly opened specimen into view, in a window that already shows another."""

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.notifications import show_info

from nucleonym.gui import camera
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import ATLAS_KEY
from nucleonym.gui.layer_input.origin import COMPOSITE_KEY, of_one_specimen, source_of
from nucleonym.gui.midline_layer import MidlineLayer
from nucleonym.gui.viewer_hooks import remove_layers
from nucleonym.gui.widgets.choosers import BUILTIN_KEY


def make_room_for(viewer: ViewerModel, new: Layer) -> None:
    """Look at the first layer of a file, and close a sample that nobody has worked on.

    napari slices all layers in one space, so a hidden sample would still set the slider's step, and
    bring a warning if its units differ.
    """
    others = [layer for layer in viewer.layers if layer is not new]
    if not (others and source_of(new).path) or any(of_one_specimen(new, x) for x in others):
        return
    units_differ = viewer.layers.extent.units is None
    may_be_its_masks = isinstance(new, Labels) and not units_differ
    if closes := not may_be_its_masks and set(others) <= _untouched_sample(viewer):
        with viewer.layers.batched_update():  # or each removal would bring that warning
            for controller in list(review_views.ViewerReviews.of(viewer).controllers):
                controller.remove_layers()
            remove_layers(viewer, reversed(others))
        show_info("The sample was closed to make room.")
    if new.ndim >= 3 and (closes or units_differ or isinstance(new, Image)):
        camera.show_whole(viewer, new)


def _untouched_sample(viewer: ViewerModel) -> set[Layer | None]:
    """Return the layers of our samples and of what was drawn on them; none after a correction."""
    sources = [x.source for x in viewer.layers if x.source.sample and BUILTIN_KEY in x.metadata]
    controllers = review_views.ViewerReviews.of(viewer).controllers
    if not sources or any(each.review.now.corrected for each in controllers):
        return set()
    layers: set[Layer | None] = {
        layer
        for layer in viewer.layers
        if layer.source in sources
        or ({ATLAS_KEY, COMPOSITE_KEY} & layer.metadata.keys() and not source_of(layer).path)
    }
    layers.update(*(each.layers for each in controllers if each.source_layer in layers))
    return layers | {midlines.layer for midlines in MidlineLayer.all_in(viewer)}
