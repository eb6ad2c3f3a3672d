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
    from nucleonym.gui.review.controller import ReviewController
    from nucleonym.review import Review

_by_viewer: dict[int, ViewerReviews] = {}


class ViewerReviews(QObject):
    """Get it with `ViewerReviews.of`. The current review is the last one whose layer was active."""

    changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        watch(viewer)
        self.controllers: list[ReviewController] = []
        """The current one comes last."""
        viewer.layers.selection.events.active.connect(self._follow_active_layer)

    @staticmethod
    def of(viewer: ViewerModel) -> ViewerReviews:
        viewer = inspect.unwrap(viewer)  # type: ignore[arg-type]
        if id(viewer) not in _by_viewer:
            _by_viewer[id(viewer)] = ViewerReviews(viewer)
            weakref.finalize(viewer, _by_viewer.pop, id(viewer))
        return _by_viewer[id(viewer)]

    @property
    def current(self) -> ReviewController | None:
        return self.controllers[-1] if self.controllers else None

    def make_current(self, controller: ReviewController) -> None:
        """This adds it, if it is new."""
        if controller is not self.current:
            self._set([*(each for each in self.controllers if each is not controller), controller])

    def remove(self, controller: ReviewController) -> None:
        self._set([each for each in self.controllers if each is not controller])

    def on_layer(self, layer: Layer) -> list[ReviewController]:
        """The review that a layer shows, or all those that lie on it."""
        layer = inspect.unwrap(layer)  # type: ignore[arg-type]
        return [each for each in self.controllers if layer in (each.source_layer, *each.layers)]

    def _follow_active_layer(self, event: Any) -> None:
        if event.value is not None and (owners := self.on_layer(event.value)):
            self.make_current(owners[-1])

    def _set(self, controllers: list[ReviewController]) -> None:
        if self.current is not None:
            self.current.release_input()
        self.controllers = controllers
        if self.current is not None:
            self.current.take_input()
        self.changed.emit()


def reviews_of(viewer: ViewerModel, layer: Layer) -> list[Review]:
    """The open reviews of a source layer or a result layer. The one last worked on comes last."""
    return [controller.review for controller in ViewerReviews.of(viewer).on_layer(layer)]


def review_of(viewer: ViewerModel, layer: Layer) -> Review | None:
    """The last of `reviews_of`."""
    return next(reversed(reviews_of(viewer, layer)), None)


def make_current(viewer: ViewerModel, review: Review) -> None:
    """Have the dock and the keys act on this open review."""
    registry = ViewerReviews.of(viewer)
    registry.make_current(next(each for each in registry.controllers if each.review is review))
