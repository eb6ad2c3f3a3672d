"""Everything that the dock shows of one review."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QMenu, QWidget

from nucleonym.gui.review import saving, wording
from nucleonym.gui.review.controller import ReviewController
from nucleonym.gui.review.keys import BINDINGS, binding_of
from nucleonym.gui.review.queue_view import QueueView
from nucleonym.gui.review.table import NucleusTable
from nucleonym.gui.review.widgets import button, column, command_button, plain_label, row
from nucleonym.gui.widgets.jobs import JobPanel

_NAME_EDITS = ("clear_name", "unpin", "toggle_absent", "reject")
_SHAPE_EDITS = ("add", "move", "merge", "split", "delete")
_OTHERS = ("undo", "redo", "list_keys", "save")
_TOOLS = ("add", "move", "merge")
_STYLE = """
QPushButton { padding: 2px 4px; min-height: 16px; }
QComboBox, QLineEdit, QAbstractSpinBox { min-height: 16px; padding: 2px 4px; }
"""


class ReviewPanel(QWidget):
    def __init__(self, controller: ReviewController) -> None:
        super().__init__()
        self.controller, self._state = controller, controller.state
        state, run = controller.state, controller.commands.run
        self.setStyleSheet(_STYLE)
        self.summary = plain_label()
        self.queue = QueueView(state, controller.commands)
        self.table = NucleusTable(state)
        self.jobs = JobPanel()
        commands = (*_NAME_EDITS, *_SHAPE_EDITS, *_OTHERS)
        self.buttons = {name: command_button(run, binding_of(name)) for name in commands}
        for tool in _TOOLS:
            self.buttons[tool].setCheckable(True)
        self.project_button = button("Project")
        self.project_button.setMenu(self._project_menu())
        self.key_list = QMenu(self)
        for binding in BINDINGS:
            action = QAction(f"{binding.help}\t{binding.caption}", self)
            self.key_list.addAction(action)
            action.triggered.connect(lambda _=False, each=binding: run(each))

        edits = [
            row(*map(self.buttons.__getitem__, names)) for names in (_NAME_EDITS, _SHAPE_EDITS)
        ]
        last = row(*map(self.buttons.__getitem__, _OTHERS), self.project_button)
        layout = column(self, self.summary, self.queue, *edits, self.table, self.jobs, last)
        layout.setStretchFactor(self.table, 1)

        self.queue.name_editor.finished.connect(self.table.view.setFocus)
        state.changed.connect(self._refresh)
        state.selected.connect(self._refresh)
        state.said.connect(self._show_message)
        state.dock_command.connect(self._carry_out)
        self._refresh()

    def _project_menu(self) -> QMenu:
        menu: Any = QMenu(self)
        entries: dict[str, Callable[[], object]] = {
            "Save as…": lambda: saving.save(self._state, anew=True),
            "Export…": lambda: saving.export_files(self._state),
            "Locate image…": self._locate_image,
        }
        self.project_actions = {text: menu.addAction(text) for text in entries}
        menu.triggered.connect(lambda action: self._attempt(entries[action.text()]))
        return menu

    def _attempt(self, do: Callable[[], object]) -> None:
        with self._state.reporting():
            do()

    def _locate_image(self) -> None:
        if saving.locate_image(self._state.review):
            self._state.say("")
            self.controller.show_image()

    def _refresh(self) -> None:
        review, item = self._state.review, self._state.selection.item
        now, is_nucleus = review.now, isinstance(item, int)
        self.summary.setText(wording.summary(now))
        enabled = dict.fromkeys((*_NAME_EDITS, *_SHAPE_EDITS), is_nucleus) | {
            "unpin": isinstance(item, int) and now.pinned(item),
            "toggle_absent": bool(now.names[item] if isinstance(item, int) else item),
            "add": True,
            "split": is_nucleus and now.masks is not None,
            "undo": review.can_undo,
            "redo": review.can_redo,
        }
        for name, value in enabled.items():
            self.buttons[name].setEnabled(value)
        self.buttons["toggle_absent"].setText(
            "Present" if item in now.annotation.absent else "Absent"
        )
        self.buttons["save"].setText("Save *" if review.unsaved else "Save")
        self.project_actions["Locate image…"].setEnabled(review.image is None)

    def _show_message(self) -> None:
        (self.jobs.warn if self._state.is_warning else self.jobs.say)(self._state.message)
        # The table would otherwise squeeze a message of several lines.
        self.jobs.message.setMinimumHeight(0)
        self.jobs.message.setMinimumHeight(max(self.jobs.message.heightForWidth(self.width()), 0))
        for tool in _TOOLS:
            self.buttons[tool].setChecked(tool == self._state.tool)

    def _carry_out(self, command: str) -> None:
        if command == "list_keys":
            self.key_list.popup(self.mapToGlobal(self.rect().topLeft()))
            return
        field = self.table.search if command == "find" else self.queue.name_editor.field
        field.activateWindow()
        field.setFocus(Qt.FocusReason.ShortcutFocusReason)
        field.selectAll()
