"""What the keys and the buttons do to the selection."""

import numpy as np

from nucleonym.errors import InputError
from nucleonym.gui.review import saving
from nucleonym.gui.review.keys import Binding
from nucleonym.gui.review.name_layer import NameLayer
from nucleonym.gui.review.view_state import ViewState
from nucleonym.gui.widgets import dialogs
from nucleonym.review.queue import expressing, least_confident_first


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
        channel = self._state.queue_channel
        if not self._selection.next(least_confident_first(self._review.now, channel)):
            which = "" if channel is None else f" in which {channel} is on"
            self._state.say(f"Every nucleus{which} has been checked.")

    def back(self) -> None:
        self._selection.back()

    def next_missing(self) -> None:
        if not self._selection.next([*self._review.now.annotation.missing]):
            self._state.say("No name is missing.")

    def confirm(self) -> None:
        item = self._selection.item
        if len(self._selection.items) > 1:
            self._review.confirm(*self._nuclei())
            return
        if isinstance(item, str):
            self._selection.select(self._review.add(self._review.now.position(item), item))
            return
        with self._names.updating_once():
            self._review.confirm(self._nucleus())
            self.next()

    def take(self, rank: int) -> None:
        self._only_item()
        ranked = self._state.choices
        if rank >= len(ranked):
            raise InputError(f"There is no alternative {rank + 1}.")
        self._state.pointed_at = None  # The button will offer another name.
        self._review.rename(ranked[rank].id, ranked[rank].name)

    def write_name(self) -> None:
        self._nucleus()
        self._state.dock_command.emit("write_name")

    def write_note(self) -> None:
        now, id = self._review.now, self._nucleus()
        if (text := dialogs.ask_for_text(f"Note on {now.title(id)}", now.note(id))) is not None:
            self._review.set_note(id, text)

    def clear_name(self) -> None:
        self._review.rename(self._nucleus(), "")

    def unpin(self) -> None:
        self._review.unpin(self._nucleus())

    def reject(self) -> None:
        self._review.reject(*self._nuclei())

    def toggle_absent(self) -> None:
        now, item = self._review.now, self._only_item()
        name = item if isinstance(item, str) else now.names[self._nucleus()]
        if not name:
            raise InputError("This nucleus has no name to mark as absent.")
        self._review.mark_absent(name, name not in now.annotation.absent)

    def mark_call(self, on: bool | None) -> None:
        self._review.mark_expression(self._nuclei(), self._call_channel(), on)

    def toggle_call(self) -> None:
        now = self._review.now
        self.mark_call(not expressing(now, self._call_channel())[now.among(self._nuclei())].all())

    def unmark_call(self) -> None:
        self.mark_call(None)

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
        """Put away the tool that waits for a click, and clear the last message."""
        self._state.tool = None
        self._state.say("")

    def click(self, point: np.ndarray, id: int | None) -> None:
        """Handle a click at z, y, x, on the nucleus `id` or on none."""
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
                if id is None:
                    raise InputError("That is the background. Nothing was merged.")
                self._review.merge(self._nucleus(), id)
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

    def straighten(self) -> None:
        self._state.dock_command.emit("straighten")

    def toggle_marks(self) -> None:
        self._state.marks_hidden = not self._state.marks_hidden
        self._state.changed.emit()

    def list_keys(self) -> None:
        self._state.dock_command.emit("list_keys")

    def save(self) -> None:
        saving.save(self._state)

    def _call_channel(self) -> str:
        if (channel := self._state.call_channel) is None:
            raise InputError("This result has no levels to mark as on or off.")
        return channel

    def _nucleus(self) -> int:
        self._only_item()
        return self._nuclei()[0]

    def _nuclei(self) -> list[int]:
        if not (ids := [item for item in self._selection.items if isinstance(item, int)]):
            raise InputError("Select a nucleus first: click on one, or press N.")
        return ids

    def _only_item(self) -> int | str | None:
        if len(self._selection.items) > 1:
            raise InputError("Select a single nucleus for that.")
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
