"""The selected nucleus: its name, its surroundings and its alternatives."""

from typing import Any

from qtpy.QtCore import QEvent
from qtpy.QtGui import QIcon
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
from nucleonym.review.colours import expected_colours, measured_colours
from nucleonym.review.snapshot import Item

_LONGEST_CHANNEL = 9


class QueueView(QWidget):
    def __init__(self, controller: ReviewController) -> None:
        super().__init__()
        self._state, self._commands = state, commands = controller.state, controller.commands
        self.heading = SteadyLabel()
        self.heading.setStyleSheet("font-size: 12pt; font-weight: bold;")
        self.colour_key = QWidget()
        self.measured, self.expected, self._expected_text = QLabel(), QLabel(), SteadyLabel()
        self._measured_text = QLabel()
        key = self.measured, self._measured_text, self.expected, self._expected_text
        column(self.colour_key, row(*key, stretching=self._expected_text))
        registry = ViewerReviews.of(controller.viewer)
        self.name_editor = NameEditor(state, lambda: [c.review for c in registry.controllers])
        self.name_editor.field.setFixedWidth(120)
        self.rename_button = command_button(commands.run, binding_of("write_name"), with_key=True)
        self.name_editor.typing_changed.connect(self.rename_button.setHidden)
        self.details = SteadyLabel(lines=2)
        self.alternatives = [
            command_button(commands.run, b) for b in BINDINGS if b.command == "take"
        ]
        for alternative in self.alternatives:
            alternative.installEventFilter(self)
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
        top = row(self.heading, self.rename_button, self.name_editor.field, stretching=self.heading)
        bottom = row(*self.buttons.values(), self.queue_button)
        column(self, top, self.name_editor, self.colour_key, self.sections, self.details, bottom)
        state.changed.connect(self._refresh)
        state.selected.connect(self._refresh)
        state.question_changed.connect(self._refresh)
        self._refresh()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        """Put the alternative under the pointer in question."""
        if event.type() == QEvent.Type.Enter:
            self._state.point_at(self.alternatives.index(watched))
        elif event.type() == QEvent.Type.Leave:
            self._state.point_at(None)
        return False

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
            self.details.setText(
                wording.foresight(now, state.previewed)
                if state.previewed
                else wording.details(now, item, state.reporters)
            )
        elif selected:
            self.heading.setText(f"{len(selected)} selected")
            self.details.setText("Confirm and Not a nucleus act on all of them.")
        else:
            self.heading.setText("Press N to go on" if now.corrected else "Press N to begin")
            self.details.setText("Or click on a nucleus. Shift-click selects several.")
        self.rename_button.setEnabled(isinstance(item, int))
        self._show_alternatives(item)
        confirm = self.buttons["confirm"]
        confirm.setText(f"{'Add here' if isinstance(item, str) else 'Confirm'} (Y)")
        confirm.setEnabled(bool(selected))
        channel = state.queue_channel and wording.shortened(state.queue_channel, _LONGEST_CHANNEL)
        self.queue_button.setText(as_caption(f"{channel} on" if channel else "All nuclei"))

    def _show_alternatives(self, item: Item | None) -> None:
        """Fill the buttons, and for a head set the measured colour beside the expected ones."""
        state, now, ranked = self._state, self._state.review.now, self._state.choices
        measured, expected = (
            measured_colours(now.annotation),
            expected_colours(now.annotation.atlas),
        )

        def seen(id: Item | None) -> QIcon:
            return swatch(
                measured[now.row(id)] if measured is not None and isinstance(id, int) else None
            )

        name = now.names[item] if isinstance(item, int) else item or ""
        self.colour_key.setVisible(measured is not None)
        self._measured_text.setText("measured  " if isinstance(item, int) else " ")
        self.measured.setPixmap(seen(item).pixmap(16))
        self.expected.setPixmap(swatch(expected.get(name)).pixmap(16))
        self._expected_text.setText(f"expected for {now.written(name)}" * (name in expected))
        for rank, button in enumerate(self.alternatives):
            button.setVisible(rank < len(ranked))
        for rank, (button, choice) in enumerate(zip(self.alternatives, ranked, strict=False), 1):
            effect = wording.effect(now, choice, state.foreseen.get(choice))
            button.setText(as_caption(f"{rank}: {wording.offer(now, choice, item)}\n    {effect}"))
            button.setIcon(
                seen(choice.id) if isinstance(item, str) else swatch(expected.get(choice.name))
            )
