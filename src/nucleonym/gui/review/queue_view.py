"""The selected nucleus: its name, its surroundings and its alternatives."""

import numpy as np
from qtpy.QtWidgets import QGridLayout, QSizePolicy, QVBoxLayout, QWidget

from nucleonym.gui.review.keys import BINDINGS, binding_of
from nucleonym.gui.review.open_review import OpenReview
from nucleonym.gui.review.renaming import Renaming
from nucleonym.gui.review.sections import Sections
from nucleonym.gui.review.widgets import command_button, percent, plain_label, row
from nucleonym.review.queue import Choice, choices
from nucleonym.review.snapshot import Item, Snapshot, State

_NEIGHBOURS = 5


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
        self.heading.setText("Press N to begin" if item is None else _heading(now, item))
        self.surroundings.setText("\n" if item is None else _surroundings(now, item))
        self.renaming.field.setEnabled(isinstance(item, int))
        ranked = [] if item is None else choices(now, item)
        for rank, alternative in enumerate(self.alternatives):
            text = _describe(now, ranked[rank], item) if rank < len(ranked) else ""
            alternative.setText(f"{rank + 1}  {text}".replace("&", "&&"))
            alternative.setEnabled(bool(text))
        confirm = self.buttons["confirm"]
        confirm.setText(f"{'Add here' if isinstance(item, str) else 'Confirm'} (Y)")
        confirm.setEnabled(item is not None)
        self.buttons["next_missing"].setEnabled(bool(now.annotation.missing))


def _heading(now: Snapshot, item: Item) -> str:
    if isinstance(item, str):
        return f"{item} · {'absent' if item in now.annotation.absent else 'missing'}"
    row, name = now.row(item), now.names[item] or "No name"
    if now.states[row] == State.REJECTED:
        return "Not a nucleus"
    if now.pinned(item):
        return f"{name} · {now.states[row] if now.names[item] else 'pinned'}"
    return f"{name} · {percent(now.annotation.confidence[row])} sure"


def _surroundings(now: Snapshot, item: Item) -> str:
    ids = now.nuclei.ids[np.argsort(now.distances(now.position(item)))[: _NEIGHBOURS + 1]].tolist()
    near = ", ".join([now.names[id] or "no name" for id in ids if id != item][:_NEIGHBOURS])
    if isinstance(item, str):
        expected = "The atlas expects it at the cross."
    elif not now.names[item]:
        expected = f"Nucleus {item} has no name."
    else:
        away = now.distances(now.position(now.names[item]))[now.row(item)] / now.radius
        expected = f"Expected at the cross, {away:.1f} radii away."
    if item in now.knock_on:
        expected = f"Was {now.knock_on[item] or 'unnamed'}. {expected}"
    return f"{expected}\nNext to {near}"


def _describe(now: Snapshot, choice: Choice, item: Item | None) -> str:
    """The name or nucleus on offer, its probability, and who or what it would be taken from."""
    if isinstance(item, str):
        return f"{now.title(choice.id)} {percent(choice.probability)}"
    owner = now.owners.get(choice.name)
    return (
        f"{choice.name} {percent(choice.probability)} · {'free' if owner is None else f'#{owner}'}"
    )
