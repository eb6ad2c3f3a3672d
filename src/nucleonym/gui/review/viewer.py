"""Recognising and titling a review's layers, and opening its dock. This loads nothing slow."""

from collections.abc import Iterable
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer

from nucleonym.gui.napari_adapter import unwrapped

RESULT_KEY = "nucleonym result"
"""The metadata key that marks the layers which show a review."""


def is_result(layer: Layer) -> bool:
    """Return whether a layer was made to show a review or a recording."""
    return RESULT_KEY in layer.metadata


def animals_title(title: str, animals: Iterable[int | None]) -> str:
    """Return the window's title for some animals of one input, as in "slide, animals 1, 3"."""
    given = list(animals)
    numbers = ", ".join(map(str, sorted(number or 1 for number in given)))
    return f"{title}, animal{'s' * (len(given) > 1)} {numbers}" if any(given) else title


def open_dock(viewer: ViewerModel, in_front: bool = True, name: str = "Review") -> Any:
    """Open the dock of this name if the viewer has a window, and return its frame."""
    window = getattr(unwrapped(viewer), "window", None)
    if window is None:
        return None
    docked = [getattr(widget, "native", widget) for widget in window.dock_widgets.values()]
    in_view = [widget.parentWidget() for widget in docked if not widget.visibleRegion().isEmpty()]
    frame, _ = window.add_plugin_dock_widget("nucleonym", name)
    if not in_front:
        for other in in_view:
            other.raise_()
    elif frame not in in_view:
        frame.show()
        frame.raise_()
    return frame
