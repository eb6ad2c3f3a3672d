"""Everything that the dock shows of one review."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QMenu, QVBoxLayout, QWidget

from nucleonym.gui.review import saving, wording
from nucleonym.gui.review.keys import BINDINGS, binding_of
from nucleonym.gui.review.open_review import OpenReview
from nucleonym.gui.review.queue_view import QueueView
from nucleonym.gui.review.table import TableView
from nucleonym.gui.review.widgets import button, command_button, plain_label, row
from nucleonym.gui.widgets.jobs import JobPanel

_NAME_EDITS = ("clear_name", "unpin", "toggle_absent", "reject")
_SHAPE_EDITS = ("add", "move", "merge", "split", "delete")
_TOOLS = ("add", "move", "merge")
_STYLE = """
QPushButton { padding: 2px 4px; min-height: 16px; }
QComboBox, QLineEdit, QAbstractSpinBox { min-height: 16px; padding: 2px 4px; }
"""


class ReviewPanel(QWidget):
    def __init__(self, shown: OpenReview) -> None:
        super().__init__()
        self.shown = shown
        self.setStyleSheet(_STYLE)
        self.summary = plain_label()
        self.queue = QueueView(shown)
        self.table = TableView(shown)
        self.jobs = JobPanel()
        commands = (*_NAME_EDITS, *_SHAPE_EDITS, "undo", "redo", "save", "list_keys")
        self.buttons = {name: command_button(shown, binding_of(name)) for name in commands}
        for tool in _TOOLS:
            self.buttons[tool].setCheckable(True)
        self.project_button = button("Project")
        self.project_button.setMenu(self._project_menu())
        self.key_list = QMenu(self)
        for binding in BINDINGS:
            action = QAction(f"{binding.help}\t{binding.caption}", self)
            self.key_list.addAction(action)
            action.triggered.connect(lambda _=False, each=binding: shown.commands.run(each))

        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(3)
        column.addWidget(self.summary)
        column.addWidget(self.queue)
        for names in (_NAME_EDITS, _SHAPE_EDITS):
            column.addLayout(row(*(self.buttons[name] for name in names)))
        column.addWidget(self.table, stretch=1)
        column.addWidget(self.jobs)
        last = (self.buttons[name] for name in ("undo", "redo", "list_keys", "save"))
        column.addLayout(row(*last, self.project_button))

        self.queue.renaming.finished.connect(self.table.view.setFocus)
        shown.changed.connect(self._refresh)
        shown.selected.connect(self._refresh)
        shown.said.connect(self._say)
        shown.asked.connect(self._carry_out)
        self._refresh()

    def detach(self) -> None:
        """Go, now that another review or none is current."""
        self.hide()
        self.deleteLater()

    def _project_menu(self) -> QMenu:
        shown, menu = self.shown, QMenu(self)
        entries: dict[str, Callable[[], object]] = {
            "Save as…": lambda: saving.save(shown, anew=True),
            "Export…": lambda: saving.export_files(shown, self.jobs),
            "Locate image…": lambda: saving.locate_image(shown, self.jobs),
        }
        self.project_actions = {text: QAction(text, self) for text in entries}
        menu.addActions(list(self.project_actions.values()))
        for text, action in self.project_actions.items():
            action.triggered.connect(lambda _=False, do=entries[text]: self._attempt(do))
        return menu

    def _attempt(self, do: Callable[[], object]) -> None:
        with self.jobs.reporting():
            do()

    def _refresh(self) -> None:
        review, item = self.shown.review, self.shown.selection.item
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

    def _say(self, text: str, warning: bool) -> None:
        (self.jobs.warn if warning else self.jobs.say)(text)
        # The table would otherwise squeeze a message of several lines.
        self.jobs.message.setMinimumHeight(0)
        self.jobs.message.setMinimumHeight(max(self.jobs.message.heightForWidth(self.width()), 0))
        for tool in _TOOLS:
            self.buttons[tool].setChecked(tool == self.shown.commands.tool)

    def _carry_out(self, command: str) -> None:
        if command == "list_keys":
            self.key_list.popup(self.mapToGlobal(self.rect().topLeft()))
            return
        field = self.table.search if command == "find" else self.queue.renaming.field
        field.activateWindow()
        field.setFocus(Qt.FocusReason.ShortcutFocusReason)
        field.selectAll()
