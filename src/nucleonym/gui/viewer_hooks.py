"""What is looked after in each viewer that has one of our docks or layers."""

import weakref
from collections.abc import Iterable
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym.gui import camera
from nucleonym.gui.layer_input.origin import remember_file
from nucleonym.gui.napari_adapter import make_canvas_current, unwrapped
from nucleonym.gui.tabs import shorten_tabs_soon

_watched: weakref.WeakValueDictionary[int, ViewerModel] = weakref.WeakValueDictionary()


def watch(viewer: ViewerModel | None) -> None:
    """Remove this viewer's layers safely, and keep its canvas and its tabs readable.

    Every dock calls this as it is made.
    """
    if (viewer := unwrapped(viewer)) is None:
        return
    shorten_tabs_soon(viewer)
    if id(viewer) in _watched:
        return
    _watched[id(viewer)] = viewer
    reference = weakref.ref(viewer)

    def before_removal(event: Any) -> None:
        if (owner := reference()) is not None:
            remember_file(owner.layers[event.index])
            make_canvas_current(owner)

    viewer.layers.events.removing.connect(before_removal)
    camera.keep_whole_in_view(viewer)


def remove_layers(viewer: ViewerModel, layers: Iterable[Layer | None]) -> None:
    """Remove these layers, except any that the user has deleted already."""
    for layer in list(layers):
        if layer in viewer.layers:
            viewer.layers.remove(layer)
