"""Recognising a review's layers, and opening its dock. This loads nothing slow."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym.gui.napari_adapter import unwrapped

RESULT_KEY = "nucleonym result"
"""Marks the metadata of the layers that show a review."""


def is_result(layer: Layer) -> bool:
    """Whether the layer was made to show a review."""
    return RESULT_KEY in layer.metadata


def open_dock(viewer: ViewerModel, in_front: bool = True) -> Any:
    """Open the review dock if the viewer has a window, and return its frame."""
    window = getattr(unwrapped(viewer), "window", None)
    if window is None:
        return None
    docked = [getattr(widget, "native", widget) for widget in window.dock_widgets.values()]
    in_view = [widget.parentWidget() for widget in docked if not widget.visibleRegion().isEmpty()]
    frame, _ = window.add_plugin_dock_widget("nucleonym", "Review")
    if not in_front:
        for other in in_view:
            other.raise_()
    elif frame not in in_view:
        frame.show()
        frame.raise_()
    return frame
