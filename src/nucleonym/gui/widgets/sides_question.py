"""The question whether left and right are as named, which one click answers."""

from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QPushButton

from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row

if TYPE_CHECKING:
    from nucleonym.review import Review

_STYLE = "SidesQuestion { border: 1px solid #e69f00; border-radius: 3px; }"


class SidesQuestion(QFrame):
    """The question that settles a review's left and right, shown only while they are in doubt."""

    def __init__(self) -> None:
        super().__init__()
        self._review: Review | None = None
        self.note = plain_label()
        self.keep_button = QPushButton("Keep")
        self.keep_button.setToolTip("Left and right are as they are named. Undo takes this back.")
        self.exchange_button = QPushButton("Exchange left and right")
        self.exchange_button.setToolTip(
            "Name the animal as its mirror image. Undo takes this back."
        )
        for button in (self.keep_button, self.exchange_button):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.keep_button.clicked.connect(self._keep)
        self.exchange_button.clicked.connect(self._exchange)
        buttons = row(self.keep_button, self.exchange_button)
        column(self, self.note, buttons).setContentsMargins(4, 3, 4, 3)
        self.setStyleSheet(_STYLE)
        self.hide()

    def follow(self, review: "Review | None") -> None:
        """Show the doubt of this review as it is now."""
        self._review = review
        # Until a choice has been solved, the names still have the sides from before it.
        is_open = review is not None and (review.now.solved or not review.now.sides_chosen)
        self.note.setText(review.now.annotation.handedness_note if review and is_open else "")
        self.setVisible(bool(self.note.text()))

    def _keep(self) -> None:
        self._choose(exchange=False)

    def _exchange(self) -> None:
        self._choose(exchange=True)

    def _choose(self, exchange: bool) -> None:
        assert self._review is not None
        self._review.choose_sides(exchange=exchange)
        self.follow(self._review)
