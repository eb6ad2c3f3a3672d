"""What the keys and the buttons do to the selection."""

import numpy as np

from nucleonym.errors import InputError
from nucleonym.gui.review import saving
from nucleonym.gui.review.keys import Binding
from nucleonym.gui.review.name_layer import NameLayer
from nucleonym.gui.review.view_state import ViewState
from nucleonym.review.queue import choices


class Commands:
    def __init__(self, state: ViewState, names: NameLayer) -> None:
        self._state, self._names = state, names
        self._review, self._selection = state.review, state.selection

    def run(self, binding: Binding) -> None:
        if binding.command != self._state.tool:
            self.cancel_tool()
        with self._state.reporting():
            arguments = () if binding.argument is None else (binding.argument,)
            getattr(self, binding.command)(*arguments)

    def next(self) -> None:
        if not self._selection.next():
            self._state.say("Every nucleus has been checked.")

    def back(self) -> None:
        self._selection.back()

    def next_missing(self) -> None:
        if not self._selection.next([*self._review.now.annotation.missing]):
            self._state.say("No name is missing.")

    def confirm(self) -> None:
        item = self._selection.item
        if isinstance(item, str):
            self._selection.select(self._review.add(self._review.now.position(item), item))
            return
        with self._names.updating_once():
            self._review.confirm(self._nucleus())
            self.next()

    def take(self, rank: int) -> None:
        item = self._selection.item
        ranked = [] if item is None else choices(self._review.now, item)
        if rank >= len(ranked):
            raise InputError(f"There is no alternative {rank + 1}.")
        self._review.rename(ranked[rank].id, ranked[rank].name)

    def write_name(self) -> None:
        self._nucleus()
        self._state.dock_command.emit("write_name")

    def clear_name(self) -> None:
        self._review.rename(self._nucleus(), "")

    def unpin(self) -> None:
        self._review.unpin(self._nucleus())

    def reject(self) -> None:
        self._review.reject(self._nucleus())

    def toggle_absent(self) -> None:
        now, item = self._review.now, self._selection.item
        name = item if isinstance(item, str) else now.names[self._nucleus()]
        if not name:
            raise InputError("This nucleus has no name to mark as absent.")
        self._review.mark_absent(name, name not in now.annotation.absent)

    def delete(self) -> None:
        self._review.delete(self._nucleus())

    def split(self) -> None:
        self._review.split(self._nucleus())

    def add(self) -> None:
        item = self._selection.item
        self._toggle_tool("add", f"Click on {item if isinstance(item, str) else 'the new nucleus'}")

    def move(self) -> None:
        self._toggle_tool("move", f"Click where {self._review.now.title(self._nucleus())} lies")

    def merge(self) -> None:
        title = self._review.now.title(self._nucleus())
        self._toggle_tool("merge", f"Click on the nucleus to merge into {title}")

    def cancel_tool(self) -> None:
        """This also clears the last message."""
        self._state.tool = None
        self._state.say("")

    def click(self, point: np.ndarray, id: int | None) -> None:
        """A click at z, y, x, on the nucleus `id` or on none."""
        tool, item = self._state.tool, self._selection.item
        self.cancel_tool()
        with self._state.reporting():
            if tool == "add":
                self._selection.select(
                    self._review.add(point, item if isinstance(item, str) else ""), go=False
                )
            elif tool == "move":
                self._review.move(self._nucleus(), point)
            elif tool == "merge":
                self._review.merge(self._nucleus(), id or 0)
            elif id is not None:
                self._selection.select(id, go=False)

    def undo(self) -> None:
        if not self._review.can_undo:
            raise InputError("There is nothing to undo.")
        edit = self._review.now.edit
        with self._names.updating_once():
            self._review.undo()
            self._return_to(edit.subject)
        self._state.say(f"Undone: {edit.description}.")

    def redo(self) -> None:
        if not self._review.can_redo:
            raise InputError("There is nothing to redo.")
        with self._names.updating_once():
            self._review.redo()
            self._return_to(self._review.now.edit.subject)

    def find(self) -> None:
        self._state.dock_command.emit("find")

    def list_keys(self) -> None:
        self._state.dock_command.emit("list_keys")

    def save(self) -> None:
        saving.save(self._state)

    def _nucleus(self) -> int:
        if not isinstance(self._selection.item, int):
            raise InputError("Select a nucleus first: click on one, or press N.")
        return self._selection.item

    def _return_to(self, subject: int | str | None) -> None:
        if subject is not None and subject != self._selection.item:
            self._selection.select(subject)

    def _toggle_tool(self, tool: str, prompt: str) -> None:
        if self._state.tool == tool:
            self.cancel_tool()
            return
        self._state.tool = tool
        self._names.activate(interrupt_tool=True)
        self._state.say(f"{prompt}. Esc cancels.")
