"""Looking at a tracked recording, correcting it and saving it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget, QWidget

from nucleonym.gui.recordings import saving, showing, wording
from nucleonym.gui.recordings.commands import BINDINGS
from nucleonym.gui.recordings.controller import RecordingController
from nucleonym.gui.recordings.plots import HeatMap, TracePlot, quantities
from nucleonym.gui.recordings.tables import QueueTable, TrackTable
from nucleonym.gui.review.keys import Binding
from nucleonym.gui.review.widgets import (
    LineEdit,
    Menu,
    as_caption,
    button,
    command_button,
    menu_button,
    tick,
)
from nucleonym.gui.review.wording import shortened
from nucleonym.gui.widgets.choosers import NarrowComboBox
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.labels import SteadyLabel, plain_label
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.recordings.tracks import NO_TRACK

_QUEUES = {"Unsure stretches, then names": ("track", "name"), "Unsure names": ("name",)}
_LONGEST_NAME = 10


class RecordingPanel(QWidget):
    """The selection with its corrections and its trace; below them, all tracks."""

    def __init__(self, controller: RecordingController) -> None:
        super().__init__()
        self.controller, self._state = controller, controller.state
        state, viewer = controller.state, controller.viewer
        self.messages = JobPanel()
        self.heading, self.details = SteadyLabel(), SteadyLabel(lines=2)
        self.heading.setStyleSheet("font-size: 12pt; font-weight: bold;")
        self.name_field = LineEdit()
        self.name_field.setPlaceholderText("Name (W)")
        self.name_field.setToolTip("Name the track. A track's number moves the nucleus to it.")
        self.name_field.setFixedWidth(96)
        self.follow = tick("Follow", "Keep the selected neuron in view as time moves.")
        self.follow.setChecked(state.follows)
        self.buttons = {
            binding.command: command_button(self._run, binding, binding.key in ("N", "Y"))
            for binding in reversed(BINDINGS)
            if binding.label or binding.command == "take"
        }
        self.export_button = button("Export…", "Write a table, an NWB file or the heat map.")
        self.export_button.clicked.connect(lambda: self._attempt(lambda: saving.export_file(state)))
        self.more = menu_button("More", self._fill_menu)
        self.key_list = Menu(self)
        for binding in BINDINGS:
            self.key_list.add(binding.menu_text, partial(self._run, binding))

        self._quantities, self._values = quantities(state.recording), np.empty((0, 0))
        self.quantity, self.kinds, self.scale = NarrowComboBox(), NarrowComboBox(), plain_label()
        self.quantity.addItems(list(self._quantities))
        self.quantity.setToolTip("What the trace and the heat map show.")
        self.kinds.addItems(list(_QUEUES))
        self.trace, self.heat_map = TracePlot(viewer, state), HeatMap(viewer, state)
        self.queue, self.tracks = QueueTable(state), TrackTable(state)
        self._traced = NO_TRACK
        self.tabs, maps, queue = QTabWidget(), QWidget(), QWidget()
        column(maps, self.heat_map, self.scale, stretching=self.heat_map)
        column(queue, self.kinds, self.queue, stretching=self.queue)
        for title, page in (("Heat map", maps), ("Queue", queue), ("Neurons", self.tracks)):
            self.tabs.addTab(page, title)

        def buttons(*commands: str) -> list[QWidget]:
            return [self.buttons[command] for command in commands]

        column(
            self,
            row(self.heading, self.name_field, stretching=self.heading),
            self.details,
            row(*buttons("back", "next", "confirm")),
            row(*buttons("take", "place", "clear", "start_track")),
            row(self.quantity, self.follow, stretching=self.quantity),
            self.trace,
            self.tabs,
            self.messages,
            row(*buttons("undo", "redo", "save"), self.export_button, self.more),
            stretching=self.tabs,
        )
        self.name_field.returnPressed.connect(self._enter_name)
        self.name_field.escaped.connect(self._leave_name)
        self.follow.toggled.connect(partial(setattr, state, "follows"))
        self.quantity.currentIndexChanged.connect(self._show_recording)
        self.kinds.currentTextChanged.connect(self._take_queue)
        # A hidden table scrolls to the wrong place.
        self.tabs.currentChanged.connect(self.tracks.mark_selection)
        state.changed.connect(self._show_recording)
        state.moved.connect(self._show_selection)
        state.said.connect(self._show_message)
        state.saved.connect(self._show_selection)
        state.dock_command.connect(self._carry_out)
        self._show_recording()
        self._show_message()

    def _run(self, binding: Binding) -> None:
        self.controller.activate()
        self.controller.commands.run(binding)

    def _attempt(self, do: Callable[[], object]) -> None:
        with self._state.reporting():
            do()

    def _fill_menu(self, menu: Menu) -> None:
        state, controller = self._state, self.controller
        entries: list[tuple[str, Callable[[], object], bool]] = [
            (
                "Join another track to this one\tShift+M",
                controller.commands.join,
                bool(state.track),
            ),
            ("Save as…", lambda: saving.save(state, anew=True), True),
            ("Locate movie…", lambda: showing.locate_movie(controller), not controller.sources),
            (
                "Show the notes on this result",
                lambda: state.say(wording.summary(state.recording)),
                True,
            ),
            ("List the keys\tK", controller.commands.list_keys, True),
        ]
        for text, do, enabled in entries:
            menu.add(text, partial(self._attempt, do), enabled)

    def _enter_name(self) -> None:
        typed = self.name_field.text()
        self._leave_name()
        if typed:  # A space takes the name away, and a mere Enter does not.
            self._attempt(lambda: self.controller.commands.name(typed))

    def _leave_name(self) -> None:
        self.name_field.clear()
        self.controller.activate()
        self.tabs.setFocus()

    def _carry_out(self, command: str) -> None:
        if command == "list_keys":
            self.key_list.popup(self.mapToGlobal(self.rect().topLeft()))
        else:
            self.name_field.activateWindow()
            self.name_field.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def _take_queue(self, title: str) -> None:
        self._state.kinds = _QUEUES[title]
        self._show_recording()

    def _show_recording(self) -> None:
        recording = self._state.recording
        self._values = self._quantities[self.quantity.currentText()](recording)
        self.heat_map.show_values(self._values)
        self.scale.setText(
            "Across is t. Violet is {:.3g}, and yellow {:.3g}.".format(*self.heat_map.levels)
        )
        self.queue.refresh()
        self.tracks.refresh()
        self.tabs.setTabText(1, f"Queue ({len(self._state.queue):,})")
        self._traced = -1
        self._show_selection()

    def _show_selection(self) -> None:
        state, recording, point = self._state, self._state.recording, self._state.row
        self.heading.setText(shortened(wording.heading(state), 2 * _LONGEST_NAME))
        self.details.setText(wording.details(state))
        for plot in (self.trace, self.heat_map):
            plot.cursor_line.setPos(state.volume)
        if state.track != self._traced:
            self._traced = state.track
            self.trace.show_values(self._values, self.heat_map.levels)
            self.heat_map.mark_selection()
            self.tracks.mark_selection()
        self.queue.mark_selection()
        is_point = point is not None and not recording.tracks.faults[state.volume]
        other = NO_TRACK if point is None else recording.tracks.alternatives[point]
        offer = shortened(wording.track_title(recording, other), _LONGEST_NAME)
        usable = {
            "confirm": is_point or state.asks_name,
            "take": is_point and other != NO_TRACK,
            "place": state.track != NO_TRACK,
            "clear": is_point and state.track != NO_TRACK,
            "start_track": is_point,
            "undo": state.corrections.last_edit is not None,
            "redo": state.corrections.can_redo,
        }
        for command, enabled in usable.items():
            self.buttons[command].setEnabled(bool(enabled))
        self.name_field.setEnabled(is_point or state.track != NO_TRACK)
        self.buttons["take"].setText(as_caption(f"1: {offer}") if usable["take"] else "1: …")
        self.buttons["confirm"].setText(f"Confirm{' name' * state.asks_name} (Y)")
        self.buttons["save"].setText("Save *" if state.corrections.unsaved else "Save")

    def _show_message(self) -> None:
        show = self.messages.warn if self._state.is_warning else self.messages.say
        show(self._state.message)
