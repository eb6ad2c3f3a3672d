"""The offer to recover corrections that were never saved."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtWidgets import QPushButton, QWidget

from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.review.registry import ViewerReviews
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.review.files.autosave import Recoverable, find_recoverable

if TYPE_CHECKING:
    from nucleonym.review import Review


class RecoveryBanner(QWidget):
    """Offers the newest autosave that no open review owns. It is hidden while there is none."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = unwrapped(viewer)
        self._offered: Recoverable | None = None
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
        self._registry = ViewerReviews.of(viewer)
        self._registry.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        if not self.jobs.busy:
            self._show_offer()

    def _show_offer(self) -> None:
        waiting = [each for each in find_recoverable() if each not in self._postponed]
        self._offered = offered = waiting[0] if waiting else None
        if offered is not None:
            when = f"{offered.time:%d %b at %H:%M}"
            self.jobs.warn(f"Your corrections to {offered.title} of {when} were not saved.")
        # Showing a widget that has no parent yet would open it as a window.
        if offered is None or self.parentWidget() is not None:
            self.setVisible(offered is not None)

    def _recover(self) -> None:
        offered = self._offered
        assert offered is not None

        def load(_: object) -> Review:
            from nucleonym.gui.review.showing import warm_up

            review = offered.load()
            warm_up(review)
            return review

        def show(review: Review) -> Iterator[None]:
            from nucleonym.gui.review.showing import show_review_in_steps

            yield from show_review_in_steps(self._viewer, review)
            opened = self._registry.controller_of(review)
            if opened is not None and opened.autosave.holds_corrections:
                offered.discard()
            self._show_offer()
            self._registry.changed.emit()

        self.jobs.start(load, show, "Recovering")

    def _discard(self) -> None:
        assert self._offered is not None
        offered = self._offered
        if dialogs.agrees(f"Discard your corrections to {offered.title} for good?"):
            offered.discard()
            self._registry.changed.emit()

    def _postpone(self) -> None:
        assert self._offered is not None
        self._postponed.add(self._offered)
        self.refresh()
