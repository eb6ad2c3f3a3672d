"""The reviews that are open in a viewer, and which of them the dock and the keys act on."""

from __future__ import annotations

import inspect
import weakref
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from nucleonym.gui.viewer_hooks import watch

if TYPE_CHECKING:
    from nucleonym.gui.review.open_review import OpenReview
    from nucleonym.review import Review

RESULT_KEY = "nucleonym result"
"""Marks the metadata of the layers that show a review."""

_desks: dict[int, Desk] = {}


class Desk(QObject):
    """Get one with `Desk.of`. The current review is the last one whose layer was active."""

    changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        watch(viewer)
        self.reviews: list[OpenReview] = []
        self.current: OpenReview | None = None
        viewer.layers.selection.events.active.connect(self._follow_active_layer)

    @staticmethod
    def of(viewer: ViewerModel) -> Desk:
        viewer = inspect.unwrap(viewer)  # type: ignore[arg-type]
        if id(viewer) not in _desks:
            _desks[id(viewer)] = Desk(viewer)
            weakref.finalize(viewer, _desks.pop, id(viewer))
        return _desks[id(viewer)]

    def add(self, shown: OpenReview) -> None:
        self.reviews.append(shown)
        self._make_current(shown)

    def remove(self, shown: OpenReview) -> None:
        self.reviews.remove(shown)
        if shown is self.current:
            self._make_current(self.reviews[-1] if self.reviews else None)
        else:
            self.changed.emit()

    def showing(self, layer: Layer | None) -> OpenReview | None:
        """The review that a layer shows, or that was made from it."""
        layer = inspect.unwrap(layer)  # type: ignore[arg-type]
        owners = [shown for shown in self.reviews if layer in (shown.source, *shown.layers)]
        return owners[-1] if owners and layer is not None else None

    def _follow_active_layer(self, event: Any) -> None:
        shown = self.showing(event.value)
        if shown is not None and shown is not self.current:
            self._make_current(shown)

    def _make_current(self, shown: OpenReview | None) -> None:
        if self.current is not None:
            self.current.keys.unbind()
        self.current = shown
        if shown is not None:
            shown.keys.bind()
        self.changed.emit()


def review_of(viewer: ViewerModel, layer: Layer) -> Review | None:
    """The open review of a source layer or a result layer."""
    shown = Desk.of(viewer).showing(layer)
    return shown.review if shown else None


def reviews_of(viewer: ViewerModel, layer: Layer) -> list[Review]:
    """The open reviews that were made from a layer: one for each animal."""
    return [shown.review for shown in Desk.of(viewer).reviews if shown.source is layer]


def is_result(layer: Layer) -> bool:
    """Whether the layer was made to show a review."""
    return RESULT_KEY in layer.metadata


def open_dock(viewer: ViewerModel, in_front: bool = True) -> Any:
    """Open the review dock if the viewer has a window, and return its frame."""
    window = getattr(inspect.unwrap(viewer), "window", None)  # type: ignore[arg-type]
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
