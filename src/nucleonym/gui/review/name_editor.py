"""Typing a name, and the questions when another nucleus has it or the atlas lacks it."""

from collections.abc import Callable

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QApplication, QCompleter, QWidget

from nucleonym.atlas.cells import look_up
from nucleonym.errors import InputError
from nucleonym.gui.review.atlas_names import may_rename_in_atlas, rename_in_atlas
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.widgets import LineEdit, button
from nucleonym.gui.widgets.labels import plain_label
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.review import Review, UnknownNameError


class NameEditor(QWidget):
    """The question about a typed name. Its `field` is laid out by the owner."""

    finished = Signal()
    typing_changed = Signal(bool)
    """Carries whether the `field` is shown."""

    def __init__(self, state: ViewState, open_reviews: Callable[[], list[Review]]) -> None:
        super().__init__()
        self._state, self._open_reviews = state, open_reviews
        self._offered = ""
        self._names: tuple[str, ...] = ()
        self.field = LineEdit()
        self.field.setPlaceholderText("Type a name")
        self.field.hide()
        self.field.returnPressed.connect(self._enter)
        self.field.textEdited.connect(self._withdraw)
        self.field.escaped.connect(self._finish)
        self.question = plain_label()
        self.take_button, self.swap_button = button("Take it (Enter)"), button("Swap")
        self.swap_button.setToolTip("The other nucleus is pinned to this one's name.")
        self.atlas_button = button("In the atlas too…", "Rename this cell in the atlas's file.")
        self.atlas_button.clicked.connect(self._rename_in_atlas)
        self.cancel_button = button("Cancel")
        self.take_button.clicked.connect(self._enter)
        self.swap_button.clicked.connect(self._swap)
        self.cancel_button.clicked.connect(self._finish)
        answers = self.take_button, self.swap_button, self.atlas_button, self.cancel_button
        column(self, self.question, row(*answers))
        self.hide()
        state.selected.connect(self._reset)
        state.changed.connect(self._follow_atlas)
        self._follow_atlas()

    def begin(self) -> None:
        """Show the `field`, until a name is taken or the selection changes."""
        self.typing_changed.emit(True)
        self.field.show()

    def _follow_atlas(self) -> None:
        annotation = self._state.review.now.annotation
        known = annotation.atlas.names if annotation.fitted else ()
        names = tuple(name for name in known if name not in annotation.atlas.info.inpainted)
        if names != self._names:
            self._names = names
            spellings = (*names, *map(self._state.review.now.written, names))
            offers = {text.casefold(): text for text in spellings}
            completer = QCompleter([offers[key] for key in sorted(offers)], self)
            completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
            self.field.setCompleter(completer)

    def _enter(self) -> None:
        review, id = self._state.review, self._state.selection.item
        if not isinstance(id, int) or not self.field.text().strip():
            self._finish()
            return
        with self._state.reporting():
            name, is_known = self._completed(self.field.text().strip())
            owner = review.now.owners.get(name, id)
            if popup := QApplication.activePopupWidget():
                popup.hide()
            if (owner == id and is_known) or name == self._offered:
                review.rename(id, name, force=True, own=True)
                self._finish()
                return
            held = "is pinned to" if review.now.pinned(owner) else "belongs to"
            taken, unknown = (
                f"{review.now.written(name)} {held} nucleus {owner}.",
                f"The atlas has no name {name}.",
            )
            self.question.setText(taken if is_known else unknown)
            self.take_button.setText(f"{'Take it' if is_known else 'Use it anyway'} (Enter)")
            self.swap_button.setVisible(is_known)
            self.atlas_button.setVisible(not is_known and may_rename_in_atlas(review.now, id))
            self._offered = name
            self.show()

    def _completed(self, typed: str) -> tuple[str, bool]:
        """Return the name that is meant, and False if it would be new to an atlas that fits."""
        now, key = self._state.review.now, typed.casefold()
        try:
            return now.spelled(typed), True
        except UnknownNameError:
            meant = [name for name in self._names if now.written(name).casefold() == key]
            meant = meant or [
                name for name in self._names if look_up(name).standard_name.casefold() == key
            ]
            meant = meant or [name for name in self._names if name.casefold().startswith(key)]
            return (meant[0], True) if len(meant) == 1 else (typed, not now.annotation.fitted)

    def _swap(self) -> None:
        review, id = self._state.review, self._state.selection.item
        with self._state.reporting():
            if not isinstance(id, int) or self._offered not in review.now.owners:
                raise InputError(f"No nucleus has the name {self._offered} any more.")
            review.swap(id, review.now.owners[self._offered])
        self._finish()

    def _rename_in_atlas(self) -> None:
        if isinstance(id := self._state.selection.item, int):
            with self._state.reporting():
                rename_in_atlas(self._state, id, self._offered, self._open_reviews())
        self._finish()

    def _withdraw(self) -> None:
        self._offered = ""
        self.hide()

    def _reset(self) -> None:
        self._withdraw()
        self.field.clear()
        if self.field.hasFocus():  # Qt would pass the keyboard on to the search box.
            self.finished.emit()
        self.field.hide()
        self.typing_changed.emit(False)

    def _finish(self) -> None:
        self._reset()
        self.finished.emit()
