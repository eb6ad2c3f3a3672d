"""The offer to recover corrections that were never saved."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtWidgets import QPushButton, QVBoxLayout, QWidget

from nucleonym.gui.review.desk import Desk
from nucleonym.gui.review.widgets import row
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.review.files.autosave import Recoverable, find_recoverable

if TYPE_CHECKING:
    from nucleonym.review import Review


class RecoveryBanner(QWidget):
    """Offers the newest autosave that no open review owns. It is hidden while there is none."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = inspect.unwrap(viewer)  # type: ignore[arg-type]
        self._offered: Recoverable | None = None
        self._put_off: set[Recoverable] = set()
        self.recover_button = QPushButton("Recover")
        self.recover_button.clicked.connect(self._recover)
        self.discard_button = QPushButton("Discard")
        self.discard_button.clicked.connect(self._discard)
        self.later_button = QPushButton("Later")
        self.later_button.clicked.connect(self._put_it_off)
        buttons = (self.recover_button, self.discard_button, self.later_button)
        self.jobs = JobPanel(*buttons)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.jobs)
        column.addLayout(row(*buttons))
        self._desk = Desk.of(viewer)
        self._desk.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        if self.jobs.busy:
            return
        self._show_offer()

    def _show_offer(self) -> None:
        waiting = [each for each in find_recoverable() if each not in self._put_off]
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
            if any(s.review is review and s.autosave.holds_corrections for s in self._desk.reviews):
                offered.discard()
            self._show_offer()
            self._desk.changed.emit()

        self.jobs.start(load, show, "Recovering")

    def _discard(self) -> None:
        assert self._offered is not None
        self._offered.discard()
        self._desk.changed.emit()

    def _put_it_off(self) -> None:
        assert self._offered is not None
        self._put_off.add(self._offered)
        self.refresh()
