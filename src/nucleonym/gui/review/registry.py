"""The reviews that are open in a viewer, and which of them the dock and the keys act on."""

from __future__ import annotations

import weakref
from functools import partial
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.viewer_hooks import watch
from nucleonym.gui.widgets.dialogs import CloseGuard

if TYPE_CHECKING:
    from nucleonym.gui.review.controller import ReviewController
    from nucleonym.review import Review

_by_viewer: dict[int, ViewerReviews] = {}


class ViewerReviews(QObject):
    """The open reviews of one viewer; get it with `ViewerReviews.of`.

    The current review is the last one whose layer was active.
    """

    changed = Signal()
    """A signal that a review was opened or closed, or that another is the current one."""
    edited = Signal()
    """A signal that one of the reviews was edited."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        watch(viewer)
        self.controllers: list[ReviewController] = []
        """The controllers of the open reviews, in the order in which they were opened."""
        self.current: ReviewController | None = None
        self.guard = CloseGuard(self, self._may_close, self._discard_declined)
        self._declined: list[ReviewController] = []
        """The reviews that the user chose not to save, in the last attempt to close."""
        self.has_letters = False
        """Whether the canvas has drawn the letters of names before."""
        viewer.layers.selection.events.active.connect(self._follow_active_layer)

    @staticmethod
    def of(viewer: ViewerModel) -> ViewerReviews:
        viewer = unwrapped(viewer)
        if id(viewer) not in _by_viewer:
            _by_viewer[id(viewer)] = ViewerReviews(viewer)
            weakref.finalize(viewer, _by_viewer.pop, id(viewer))
        return _by_viewer[id(viewer)]

    def add(self, controller: ReviewController) -> None:
        self.controllers.append(controller)
        controller.state.field = partial(self.field_of, controller.review)
        controller.state.changed.connect(self.edited)
        controller.closed.connect(self._remove)
        controller.mouse.clicked_beside.connect(self._select_in_another)
        self.changed.emit()

    def make_current(self, controller: ReviewController | None) -> None:
        if controller is self.current:
            return
        if self.current is not None:
            self.current.release_input()
        self.current = controller
        if controller is not None:
            controller.take_input()
        self.changed.emit()

    def switch_to(self, controller: ReviewController) -> None:
        """Make another worm the current one and look at it, straightened if the last one was."""
        straightened = self.current is not None and self.current.straightened
        if self.current is not None:
            self.current.straighten(False)
        self.make_current(controller)
        controller.names.activate()
        with controller.state.reporting():
            controller.straighten(straightened)
        controller.look_at_worm()

    def controller_of(self, review: Review | None) -> ReviewController | None:
        """Return the controller of a review, or None unless the review is open."""
        return next((each for each in self.controllers if each.review is review), None)

    def on_layer(self, layer: Layer) -> list[ReviewController]:
        """Return the controllers that a layer shows or lies under, the current one last."""
        layer = unwrapped(layer)
        owners = [each for each in self.controllers if layer in (each.source_layer, *each.layers)]
        return sorted(owners, key=lambda each: each is self.current)

    def field_of(self, review: Review) -> list[Review]:
        """Return `review` and the open reviews of the other animals in its data, in order."""
        same_data = (
            each.review
            for each in self.controllers
            if each.review.source.fingerprint == review.source.fingerprint != ""
        )
        by_number = {each.source.animal or 0: each for each in (*same_data, review)}
        return [by_number[number] for number in sorted(by_number)]

    def _may_close(self) -> bool:
        """Ask once about the unsaved corrections of each image."""
        self._declined = []
        for controller in list(self.controllers):
            if (
                controller.is_open
                and controller.review.unsaved
                and controller not in self._declined
            ):
                from nucleonym.gui.review.saving import offer_to_save

                if not offer_to_save(controller.state):
                    self._declined = []
                    return False
                field = controller.state.field()
                self._declined += [each for each in self.controllers if each.review in field]
        return True

    def _discard_declined(self) -> None:
        """Discard the autosaves that the user gave up, once the window has really closed."""
        while self._declined:
            self._declined.pop().autosave.discard()

    def _remove(self, controller: ReviewController) -> None:
        self.controllers.remove(controller)
        if controller is self.current:
            shown = [each for each in self.controllers if not each.is_held]
            self.make_current(shown[-1] if shown else None)
        else:
            self.changed.emit()

    def _follow_active_layer(self, event: Any) -> None:
        owners = [] if event.value is None else self.on_layer(event.value)
        if shown := [each for each in owners if not each.is_held]:
            self.make_current(shown[-1])

    def _select_in_another(self, position: Any, direction: Any) -> None:
        for controller in self.controllers:
            if (id := controller.mouse.nucleus_under(position, direction)) is not None:
                self.make_current(controller)
                controller.state.selection.select(id, go=False)
                return


def reviews_of(viewer: ViewerModel, layer: Layer) -> list[Review]:
    """Return the open reviews of a source layer or a result layer.

    The one last worked on comes last.
    """
    return [controller.review for controller in ViewerReviews.of(viewer).on_layer(layer)]


def review_of(viewer: ViewerModel, layer: Layer) -> Review | None:
    """Return the review of a layer that was last worked on, or None."""
    return next(reversed(reviews_of(viewer, layer)), None)
