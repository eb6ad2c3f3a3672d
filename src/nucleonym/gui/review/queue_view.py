"""The selected nucleus: its name, its surroundings and its alternatives."""

from qtpy.QtWidgets import QGridLayout, QSizePolicy, QWidget

from nucleonym.gui.review import wording
from nucleonym.gui.review.commands import Commands
from nucleonym.gui.review.keys import BINDINGS, binding_of
from nucleonym.gui.review.name_editor import NameEditor
from nucleonym.gui.review.sections import Sections
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.review.widgets import column, command_button, plain_label, row
from nucleonym.review.queue import choices


class QueueView(QWidget):
    def __init__(self, state: ViewState, commands: Commands) -> None:
        super().__init__()
        self._state = state
        self.heading = plain_label()
        self.heading.setStyleSheet("font-size: 12pt; font-weight: bold;")
        self.name_editor = NameEditor(state)
        self.name_editor.field.setFixedWidth(104)
        self.sections = Sections(state, commands.click)
        self.surroundings = plain_label()
        self.alternatives = [
            command_button(commands.run, b) for b in BINDINGS if b.command == "take"
        ]
        grid = QGridLayout()
        grid.setSpacing(2)
        for rank, alternative in enumerate(self.alternatives):
            alternative.setStyleSheet("text-align: left;")
            alternative.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addWidget(alternative, *divmod(rank, 2))
        self.buttons = {
            name: command_button(commands.run, binding_of(name), with_key=name != "back")
            for name in ("back", "confirm", "next", "next_missing")
        }
        top, bottom = row(self.heading, self.name_editor.field), row(*self.buttons.values())
        column(self, top, self.name_editor, self.sections, self.surroundings, grid, bottom)
        state.changed.connect(self._refresh)
        state.selected.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        now, item = self._state.review.now, self._state.selection.item
        prompt = "Press N to go on" if now.corrected else "Press N to begin"
        self.heading.setText(prompt if item is None else wording.heading(now, item))
        self.surroundings.setText("\n" if item is None else wording.surroundings(now, item))
        self.name_editor.field.setEnabled(isinstance(item, int))
        ranked = [] if item is None else choices(now, item)
        for rank, alternative in enumerate(self.alternatives):
            text = wording.describe(now, ranked[rank], item) if rank < len(ranked) else ""
            alternative.setText(f"{rank + 1}  {text}".replace("&", "&&"))
            alternative.setEnabled(bool(text))
        confirm = self.buttons["confirm"]
        confirm.setText(f"{'Add here' if isinstance(item, str) else 'Confirm'} (Y)")
        confirm.setEnabled(item is not None)
        self.buttons["next_missing"].setEnabled(bool(now.annotation.missing))
