"""The offer to recover corrections that were never saved."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from qtpy.QtWidgets import QPushButton, QWidget

from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.review.registry import ViewerReviews
from nucleonym.gui.review.viewer import animals_title
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.focus import give_up_focus
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.review.files.autosave import PROJECT, Recoverable, find_recoverable

if TYPE_CHECKING:
    from nucleonym.review import Review


class AutosaveBanner(QWidget):
    """A banner that offers the newest field of view's autosaves of one `kind` that are not open.

    It is hidden if there are none.

    `changed` is the signal that there may be others, which all banners of a viewer share.
    """

    def __init__(self, viewer: ViewerModel, kind: str, changed: Any) -> None:
        super().__init__()
        self._viewer, self._kind, self._changed = unwrapped(viewer), kind, changed
        self._offered: list[Recoverable] = []
        self._postponed: set[Recoverable] = set()
        self.recover_button = QPushButton("Recover")
        self.recover_button.clicked.connect(self._recover)
        self.discard_button = QPushButton("Discard")
        self.discard_button.clicked.connect(self._discard)
        self.later_button = QPushButton("Later")
        self.later_button.clicked.connect(self._postpone)
        buttons = (self.recover_button, self.discard_button, self.later_button)
        self.jobs = JobPanel(*buttons)
        column(self, self.jobs, row(*buttons))
        changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        if not self.jobs.busy:
            self._show_offer()

    def _show_offer(self) -> None:
        waiting = [each for each in find_recoverable(self._kind) if each not in self._postponed]
        self._offered = offered = _newest_field(waiting)
        if offered:
            when = f"{offered[0].time:%d %b at %H:%M}"
            self.jobs.warn(f"Your corrections to {self._title} of {when} were not saved.")
        else:
            give_up_focus(self)
        # Showing a widget that has no parent yet would open it as a window.
        if not offered or self.parentWidget() is not None:
            self.setVisible(bool(offered))

    @property
    def _title(self) -> str:
        return animals_title(self._offered[0].title, [each.animal for each in self._offered])

    def _recover(self) -> None:
        raise NotImplementedError

    def _discard(self) -> None:
        offered = self._offered
        if dialogs.agrees(f"Discard your corrections to {self._title} for good?"):
            for each in offered:
                each.discard()
            self._changed.emit()

    def _postpone(self) -> None:
        self._postponed.update(self._offered)
        self.refresh()


class RecoveryBanner(AutosaveBanner):
    """The banner that offers the autosaves of reviews."""

    def __init__(self, viewer: ViewerModel) -> None:
        registry = ViewerReviews.of(viewer)
        super().__init__(viewer, PROJECT, registry.changed)
        self._registry = registry

    def _recover(self) -> None:
        offered = sorted(self._offered, key=lambda each: each.animal or 0)
        shown = [each.review for each in self._registry.controllers]

        def load(_: object) -> list[Review]:
            from nucleonym.gui.review.showing import warm_up, with_image

            reviews: list[Review] = []
            for each in offered:
                reviews.append(with_image(each.load(image=False), shown + reviews))
                warm_up(reviews[-1])
            return reviews

        def show(reviews: list[Review]) -> Iterator[None]:
            from nucleonym.gui.review.showing import show_review_in_steps

            for autosave, review in zip(offered, reviews, strict=True):
                yield from show_review_in_steps(self._viewer, review)
                opened = self._registry.controller_of(review)
                if opened is not None and opened.autosave.holds_corrections:
                    autosave.discard()
            self._show_offer()
            self._registry.changed.emit()

        self.jobs.start(load, show, "Recovering")


def _newest_field(waiting: list[Recoverable]) -> list[Recoverable]:
    """Return the first of these autosaves, and the first of each other animal in the same data."""
    by_animal: dict[int | None, Recoverable] = {}
    for each in waiting:
        if each is waiting[0] or each.fingerprint == waiting[0].fingerprint != "":
            by_animal.setdefault(each.animal, each)
    return list(by_animal.values())
