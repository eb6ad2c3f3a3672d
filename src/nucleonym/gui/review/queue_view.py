"""The selected nucleus: its name, its surroundings and its alternatives."""

import numpy as np
from qtpy.QtWidgets import QLabel, QSizePolicy, QWidget

from nucleonym.gui.review import wording
from nucleonym.gui.review.controller import ReviewController
from nucleonym.gui.review.keys import BINDINGS, binding_of
from nucleonym.gui.review.name_editor import NameEditor
from nucleonym.gui.review.registry import ViewerReviews
from nucleonym.gui.review.sections import Sections
from nucleonym.gui.review.widgets import Menu, as_caption, command_button, menu_button, swatch
from nucleonym.gui.widgets.labels import SteadyLabel
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.review.queue import choices

_LONGEST_CHANNEL = 9


class QueueView(QWidget):
    def __init__(self, controller: ReviewController) -> None:
        super().__init__()
        self._state, self._commands = state, commands = controller.state, controller.commands
        self.heading = SteadyLabel()
        self.heading.setStyleSheet("font-size: 12pt; font-weight: bold;")
        self.colour = QLabel()
        self.colour.setToolTip("The colour that the atlas expects for this name.")
        registry = ViewerReviews.of(controller.viewer)
        self.name_editor = NameEditor(state, lambda: [c.review for c in registry.controllers])
        self.name_editor.field.setFixedWidth(96)
        self.details = SteadyLabel(lines=2)
        self.alternatives = [
            command_button(commands.run, b) for b in BINDINGS if b.command == "take"
        ]
        for alternative in self.alternatives:
            alternative.setStyleSheet("text-align: left; padding: 0 4px; font-size: 11px;")
            alternative.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        corner = QWidget()
        column(corner, *self.alternatives).setSpacing(2)
        self.sections = Sections(state, controller.channels.styles, commands.click, corner)
        self.buttons = {
            name: command_button(commands.run, binding_of(name), with_key=name != "back")
            for name in ("back", "confirm", "next")
        }
        self.queue_button = menu_button("", self._fill_queues, "Which nuclei Next goes through.")
        top = row(self.colour, self.heading, self.name_editor.field, stretching=self.heading)
        bottom = row(*self.buttons.values(), self.queue_button)
        column(self, top, self.name_editor, self.sections, self.details, bottom)
        state.changed.connect(self._refresh)
        state.selected.connect(self._refresh)
        self._refresh()

    def _fill_queues(self, menu: Menu) -> None:
        state, missing = self._state, binding_of("next_missing")
        expressing = {f"Nuclei in which {channel} is on": channel for channel in state.reporters}
        menu.add_options({"All nuclei": None} | expressing, state.queue_channel, self._take_queue)
        menu.addSeparator()
        any_missing = bool(state.review.now.annotation.missing)
        menu.add(missing.menu_text, lambda: self._commands.run(missing), any_missing)

    def _take_queue(self, channel: str | None) -> None:
        self._state.queue_channel = channel
        self._state.chosen_channel = channel or self._state.chosen_channel
        self._state.changed.emit()
        self._state.selection.start_over()
        self._commands.run(binding_of("next"))

    def _refresh(self) -> None:
        state, now, selected = self._state, self._state.review.now, self._state.selection.items
        item = selected[0] if len(selected) == 1 else None
        if item is not None:
            self.heading.setText(wording.heading(now, item))
            self.details.setText(wording.details(now, item, state.reporters))
        elif selected:
            self.heading.setText(f"{len(selected)} selected")
            self.details.setText("Confirm and Not a nucleus act on all of them.")
        else:
            self.heading.setText("Press N to go on" if now.corrected else "Press N to begin")
            self.details.setText("Or click on a nucleus. Shift-click selects several.")
        colour = self._expected_colour(now.names[item] if isinstance(item, int) else item)
        self.colour.setPixmap(swatch(colour).pixmap(16))
        self.colour.setVisible(colour is not None)
        self.name_editor.field.setEnabled(isinstance(item, int))

        ranked = [] if item is None else choices(now, item)
        for rank, alternative in enumerate(self.alternatives):
            alternative.setVisible(rank < len(ranked))
            if rank < len(ranked):
                offer, change = wording.describe(now, ranked[rank], item)
                alternative.setText(as_caption(f"{rank + 1}:  {offer}\n     {change}"))
                alternative.setIcon(swatch(self._expected_colour(ranked[rank].name)))
        confirm = self.buttons["confirm"]
        confirm.setText(f"{'Add here' if isinstance(item, str) else 'Confirm'} (Y)")
        confirm.setEnabled(bool(selected))
        channel = state.queue_channel and wording.shortened(state.queue_channel, _LONGEST_CHANNEL)
        self.queue_button.setText(as_caption(f"{channel} on" if channel else "All nuclei"))

    def _expected_colour(self, name: str | None) -> np.ndarray | None:
        atlas = self._state.review.now.annotation.atlas
        if atlas.colours is None or name is None or name not in atlas.names:
            return None
        return atlas.colours[atlas.index(name)]
