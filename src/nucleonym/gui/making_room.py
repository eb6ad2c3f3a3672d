"""Bringing a newly opened specimen into view, in a window that already shows another."""

import weakref
from contextlib import ExitStack
from typing import Any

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

_watched: weakref.WeakValueDictionary[int, ViewerModel] = weakref.WeakValueDictionary()


def make_room_for_files(viewer: ViewerModel) -> None:
    """Have the viewer bring each opened file into view, and close any uncorrected sample.

    napari slices all layers in one space, so a hidden sample would still set the slider's step, and
    bring a warning if its units differ.
    """
    if id(viewer) in _watched:
        return
    _watched[id(viewer)], reference, undrawn = viewer, weakref.ref(viewer), ExitStack()

    def before_insertion() -> None:
        # napari gives that warning as soon as it draws the new layer.
        if (owner := reference()) is not None and any(x.source.sample for x in owner.layers):
            undrawn.enter_context(owner.layers.batched_update())

    def after_insertion(event: Any) -> None:
        with undrawn:
            if (owner := reference()) is not None:
                _make_room(owner, event.value)

    viewer.layers.events.inserting.connect(before_insertion)
    viewer.layers.events.inserted.connect(after_insertion, position="last")


def _make_room(viewer: ViewerModel, new: Layer) -> None:
    if ATLAS_KEY in new.metadata or review_views.is_result(new):
        return
    others = [layer for layer in viewer.layers if layer is not new]
    if not (others and source_of(new).path) or any(of_one_specimen(new, x) for x in others):
        return
    units_differ = viewer.layers.extent.units is None
    may_be_its_masks = isinstance(new, Labels) and not units_differ
    if closes := not may_be_its_masks and set(others) <= _untouched_sample(viewer):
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
