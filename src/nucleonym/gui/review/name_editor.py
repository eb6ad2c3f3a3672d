"""Typing a name, and the offer to swap when another nucleus has it."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QApplication, QCompleter, QWidget

from nucleonym.errors import InputError
from nucleonym.gui.review.keys import binding_of
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.widgets import LineEdit, button, column, plain_label, row


class NameEditor(QWidget):
    """The question about a name that is taken. Its `field` is laid out by the owner."""

    finished = Signal()

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self._state = state
        self._offered = ""
        self._names: tuple[str, ...] = ()
        self.field = LineEdit()
        self.field.setPlaceholderText(f"Rename ({binding_of('write_name').caption})")
        self.field.returnPressed.connect(self._enter)
        self.field.textEdited.connect(self._withdraw)
        self.field.escaped.connect(self._finish)
        self.question = plain_label()
        self.take_button, self.swap_button = button("Take it (Enter)"), button("Swap")
        self.take_button.setToolTip("The other nucleus is named again by the solver.")
        self.swap_button.setToolTip("The other nucleus is pinned to this one's name.")
        self.cancel_button = button("Cancel")
        self.take_button.clicked.connect(self._enter)
        self.swap_button.clicked.connect(self._swap)
        self.cancel_button.clicked.connect(self._finish)
        column(self, self.question, row(self.take_button, self.swap_button, self.cancel_button))
        self.hide()
        state.selected.connect(self._reset)
        state.changed.connect(self._follow_atlas)
        self._follow_atlas()

    def _follow_atlas(self) -> None:
        atlas = self._state.review.now.annotation.atlas
        names = tuple(name for name in atlas.names if name not in atlas.info.inpainted)
        if names != self._names:
            self._names = names
            completer = QCompleter(sorted(names, key=str.casefold), self)
            completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
            self.field.setCompleter(completer)

    def _enter(self) -> None:
        review, id = self._state.review, self._state.selection.item
        if not isinstance(id, int) or not self.field.text().strip():
            self._finish()
            return
        with self._state.reporting():
            name = self._completed(self.field.text().strip())
            owner = review.now.owners.get(name, id)
            if popup := QApplication.activePopupWidget():
                popup.hide()
            if owner == id or name == self._offered:
                review.rename(id, name, force=True)
                self._finish()
                return
            self._offered = name
            held = "is pinned to" if review.now.pinned(owner) else "belongs to"
            self.question.setText(f"{name} {held} nucleus {owner}.")
            self.show()

    def _completed(self, typed: str) -> str:
        starting = [name for name in self._names if name.casefold().startswith(typed.casefold())]
        return self._state.review.now.spelled(starting[0] if len(starting) == 1 else typed)

    def _swap(self) -> None:
        review, id = self._state.review, self._state.selection.item
        with self._state.reporting():
            if not isinstance(id, int) or self._offered not in review.now.owners:
                raise InputError(f"No nucleus has the name {self._offered} any more.")
            review.swap(id, review.now.owners[self._offered])
        self._finish()

    def _withdraw(self) -> None:
        self._offered = ""
        self.hide()

    def _reset(self) -> None:
        self._withdraw()
        self.field.clear()

    def _finish(self) -> None:
        self._reset()
        self.finished.emit()
