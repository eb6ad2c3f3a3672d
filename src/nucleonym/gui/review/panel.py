"""Everything that the dock shows of one review."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QStackedWidget, QWidget

from nucleonym.errors import InputError
from nucleonym.gui.review import saving, wording
from nucleonym.gui.review.controller import ReviewController
from nucleonym.gui.review.keys import BINDINGS, binding_of
from nucleonym.gui.review.orientation import has_body_axes
from nucleonym.gui.review.queue_view import QueueView
from nucleonym.gui.review.registry import ViewerReviews
from nucleonym.gui.review.strip import WormStrip
from nucleonym.gui.review.table import NucleusTable
from nucleonym.gui.review.widgets import Menu, button, command_button, menu_button, tick
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.labels import SteadyLabel
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.gui.widgets.sides_question import SidesQuestion

if TYPE_CHECKING:
    from nucleonym.gui.review.calls import CallsView

_NAME_EDITS = ("write_name", "write_note", "clear_name", "unpin", "toggle_absent")
_SHAPE_EDITS = ("add", "move", "merge", "split", "delete")
_MARKER_QUESTION = (
    "Which cells is a channel known to label? The names are then solved again with that.\n"
    "For example, {0}: ADAL, AVA, intestine, or the title of a saved set. Empty means no marker."
)


class ReviewPanel(QWidget):
    def __init__(self, controller: ReviewController) -> None:
        super().__init__()
        self.controller, self._state = controller, controller.state
        state, run = controller.state, controller.commands.run
        open_reviews = ViewerReviews.of(controller.viewer)
        self.summary = SteadyLabel()
        self.sides = SidesQuestion()
        self.strip = WormStrip(state, controller.look_at)
        self.queue = QueueView(controller)
        self.table = NucleusTable(state)
        self.calls: CallsView | None = None
        self.calls_button = button("Calls", "Show a channel's histogram in place of the table.")
        self.calls_button.setCheckable(True)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.table)
        self.jobs = JobPanel()
        commands = ("reject", "undo", "redo", "save")
        self.buttons = {name: command_button(run, binding_of(name)) for name in commands}
        self.name_button = menu_button("Name", self._fill_name_edits)
        self.shape_button = menu_button("Shape", partial(self._fill_commands, _SHAPE_EDITS))
        self.project_button = menu_button("Project", self._fill_project)
        self.figure_button = button("Figure…", "Draw the expression, as SVG, PDF or PNG.")
        self.straightened = tick("Straightened", binding_of("straighten").tooltip)
        self.key_list = Menu(self)
        for binding in BINDINGS:
            self.key_list.add(binding.menu_text, partial(run, binding))

        reject, undo, redo, save = self.buttons.values()
        edits = row(reject, self.name_button, self.shape_button, undo, redo)
        last = row(
            self.straightened, self.calls_button, self.figure_button, save, self.project_button
        )
        parts = self.summary, self.sides, self.strip, self.queue, edits, self._pages, self.jobs
        column(self, *parts, last, stretching=self._pages)

        self.queue.name_editor.finished.connect(self.table.view.setFocus)
        self.calls_button.toggled.connect(self._show_calls)
        self.figure_button.clicked.connect(self._show_figure)
        self.straightened.clicked.connect(self._straighten)
        state.changed.connect(self._refresh)
        state.selected.connect(self._refresh)
        for signal in (open_reviews.edited, open_reviews.changed):
            signal.connect(self._mark_unsaved)
        state.said.connect(self._show_message)
        state.dock_command.connect(self._carry_out)
        self._refresh()
        self._show_message()

    def _fill_commands(self, commands: tuple[str, ...], menu: Menu) -> None:
        now, selected = self._state.review.now, self._state.selection.items
        item = selected[0] if len(selected) == 1 else None
        name = now.names[item] if isinstance(item, int) else item
        enabled = dict.fromkeys(commands, isinstance(item, int)) | {
            "unpin": isinstance(item, int) and now.pinned(item),
            "toggle_absent": bool(name) and now.annotation.fitted,
            "add": True,
            "split": isinstance(item, int) and now.masks is not None,
        }
        for binding in map(binding_of, commands):
            run = partial(self.controller.commands.run, binding)
            menu.add(binding.menu_text, run, enabled[binding.command])

    def _fill_name_edits(self, menu: Menu) -> None:
        self._fill_commands(_NAME_EDITS, menu)
        menu.addSeparator()
        review = self._state.review
        fitted = review.now.annotation.fitted
        menu.add("Exchange left and right", partial(review.choose_sides, exchange=True), fitted)
        usable = bool(self._state.reporters) and fitted
        menu.add("Say which cells a marker labels…", self._ask_for_marker, usable)

    def _fill_project(self, menu: Menu) -> None:
        state, review = self._state, self._state.review
        entries: list[tuple[str, Callable[[], object], bool]] = [
            ("Save as…", lambda: saving.save(state, anew=True), True),
            ("Export…", lambda: saving.export_files(state), True),
            ("Locate image…", self._locate_image, review.image is None),
            ("Show the notes on this result", state.say_notes, bool(wording.notes(review))),
            ("Hide or show all marks\tH", self.controller.commands.toggle_marks, True),
            ("List the keys\tK", lambda: self._carry_out("list_keys"), True),
        ]
        for text, do, enabled in entries:
            menu.add(text, partial(self._attempt, do), enabled)

    def _attempt(self, do: Callable[[], object]) -> None:
        with self._state.reporting():
            do()

    def _locate_image(self) -> None:
        if saving.locate_image(self._state.review):
            self.controller.show_image()
            self._state.say("")

    def _show_calls(self, wanted: bool) -> None:
        if self.calls is None:
            from nucleonym.gui.review.calls import CallsView  # pyqtgraph is slow to import

            self.calls = CallsView(self.controller)
            self._pages.addWidget(self.calls)
        self._pages.setCurrentWidget(self.calls if wanted else self.table)

    def _show_figure(self) -> None:
        from nucleonym.gui.widgets.figure_dialog import show_figure_dialog

        with self._state.reporting():
            review, parent = self._state.review, self.window() or self
            show_figure_dialog(parent, review.annotation, wording.title(review), review.specimen)

    def _ask_for_marker(self) -> None:
        """Ask for a marker's cells.

        A text that is refused comes back with the reason, to be mended.
        """
        review, channel, problem = self._state.review, self._state.reporters[0], ""
        text: str | None = review.now.annotation.settings.naming.marker or f"{channel}: "
        question = _MARKER_QUESTION.format(channel)
        while (text := dialogs.ask_for_text(problem + question, text or "")) is not None:
            try:
                review.set_marker(text)
                break
            except InputError as error:
                problem = f"{error}\n\n"

    def _straighten(self, wanted: bool) -> None:
        with self._state.reporting():
            self.controller.straighten(wanted)
        self._refresh()

    def _refresh(self) -> None:
        state, review = self._state, self._state.review
        annotation = review.now.annotation
        self.summary.setText(wording.summary(review.now, state.queue_channel))
        self.sides.follow(review)
        self.buttons["reject"].setEnabled(any(isinstance(i, int) for i in state.selection.items))
        self.buttons["undo"].setEnabled(review.can_undo)
        self.buttons["redo"].setEnabled(review.can_redo)
        self._mark_unsaved()
        self.calls_button.setEnabled(bool(state.channels))
        self.calls_button.setChecked(self.calls_button.isChecked() and bool(state.channels))
        has_levels = any(each.dtype != object for each in annotation.nuclei.features.values())
        self.figure_button.setEnabled(has_levels and annotation.fitted)
        has_body = has_body_axes(annotation) or (
            annotation.fitted and annotation.atlas.body.has_midline
        )
        self.straightened.setEnabled(has_body)
        self.straightened.setChecked(self.controller.straightened)

    def _mark_unsaved(self) -> None:
        unsaved = any(each.unsaved for each in self._state.field())
        self.buttons["save"].setText("Save *" if unsaved else "Save")

    def _show_message(self) -> None:
        (self.jobs.warn if self._state.is_warning else self.jobs.say)(self._state.message)
        self.jobs.setVisible(bool(self._state.message))

    def _carry_out(self, command: str) -> None:
        if command == "list_keys":
            self.key_list.popup(self.mapToGlobal(self.rect().topLeft()))
        elif command == "straighten":
            self.straightened.click()
        else:
            self.calls_button.setChecked(self.calls_button.isChecked() and command != "find")
            field = self.table.search if command == "find" else self.queue.name_editor.field
            if command != "find":
                self.queue.name_editor.begin()
            field.activateWindow()
            field.setFocus(Qt.FocusReason.ShortcutFocusReason)
            field.selectAll()
