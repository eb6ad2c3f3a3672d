"""The selected nucleus: its name, its surroundings and its alternatives."""

from qtpy.QtWidgets import QGridLayout, QSizePolicy, QVBoxLayout, QWidget

from nucleonym.gui.review import wording
from nucleonym.gui.review.keys import BINDINGS, binding_of
from nucleonym.gui.review.open_review import OpenReview
from nucleonym.gui.review.renaming import Renaming
from nucleonym.gui.review.sections import Sections
from nucleonym.gui.review.widgets import command_button, plain_label, row
from nucleonym.review.queue import choices


class QueueView(QWidget):
    def __init__(self, shown: OpenReview) -> None:
        super().__init__()
        self._shown = shown
        self.heading = plain_label()
        self.heading.setStyleSheet("font-size: 12pt; font-weight: bold;")
        self.renaming = Renaming(shown)
        self.renaming.field.setFixedWidth(104)
        self.sections = Sections(shown)
        self.surroundings = plain_label()
        self.alternatives = [command_button(shown, b) for b in BINDINGS if b.command == "take"]
        grid = QGridLayout()
        grid.setSpacing(2)
        for rank, alternative in enumerate(self.alternatives):
            alternative.setStyleSheet("text-align: left;")
            alternative.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addWidget(alternative, *divmod(rank, 2))
        self.buttons = {
            name: command_button(shown, binding_of(name), with_key=name != "back")
            for name in ("back", "confirm", "next", "next_missing")
        }

        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(3)
        column.addLayout(row(self.heading, self.renaming.field))
        for widget in (self.renaming, self.sections, self.surroundings):
            column.addWidget(widget)
        column.addLayout(grid)
        column.addLayout(row(*self.buttons.values()))
        shown.changed.connect(self._refresh)
        shown.selected.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        now, item = self._shown.review.now, self._shown.selection.item
        prompt = "Press N to go on" if now.corrected else "Press N to begin"
        self.heading.setText(prompt if item is None else wording.heading(now, item))
        self.surroundings.setText("\n" if item is None else wording.surroundings(now, item))
        self.renaming.field.setEnabled(isinstance(item, int))
        ranked = [] if item is None else choices(now, item)
        for rank, alternative in enumerate(self.alternatives):
            text = wording.describe(now, ranked[rank], item) if rank < len(ranked) else ""
            alternative.setText(f"{rank + 1}  {text}".replace("&", "&&"))
            alternative.setEnabled(bool(text))
        confirm = self.buttons["confirm"]
        confirm.setText(f"{'Add here' if isinstance(item, str) else 'Confirm'} (Y)")
        confirm.setEnabled(item is not None)
        self.buttons["next_missing"].setEnabled(bool(now.annotation.missing))
