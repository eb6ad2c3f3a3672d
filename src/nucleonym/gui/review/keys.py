"""The one table of key bindings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Scope = Literal["viewer", "names", "results"]


@dataclass(frozen=True)
class Binding:
    key: str
    command: str
    """The name of the method of `Commands` that the key calls."""
    label: str
    help: str
    scope: Scope = "viewer"
    """Where the key is bound: on the viewer, on the names layer, or on all of a result's layers.

    napari gives the digits to each layer's tools, so they are bound only on the names layer, which
    has no tools. It uses Y on images, and Ctrl+Z to undo painting, as the review does.
    """
    argument: int | None = None

    @property
    def caption(self) -> str:
        return self.key.replace("Control", "Ctrl").replace("-", "+")

    @property
    def tooltip(self) -> str:
        return f"{self.help} ({self.caption})"

    @property
    def menu_text(self) -> str:
        return f"{self.help}\t{self.caption}"


BINDINGS = (
    Binding("N", "next", "Next", "Go to the least confident nucleus"),
    Binding("Shift-N", "back", "Back", "Go back to the one before"),
    Binding(
        "Y", "confirm", "Confirm", "Confirm the name and go on; add a missing nucleus", "results"
    ),
    *(
        Binding(str(rank + 1), "take", "", f"Take alternative {rank + 1}", "names", rank)
        for rank in range(4)
    ),
    Binding("G", "next_missing", "Missing", "Go to where a missing name is expected"),
    Binding("W", "write_name", "Rename", "Write another name"),
    Binding("Shift-T", "write_note", "Note", "Write a note on the nucleus"),
    Binding("Shift-C", "clear_name", "Clear", "Clear the name, and keep it clear"),
    Binding("Shift-R", "unpin", "Unpin", "Release the name to the solver again"),
    Binding("Shift-X", "reject", "Not a nucleus", "Mark the blob as not a nucleus"),
    Binding("Shift-B", "toggle_absent", "Absent", "Mark the cell as absent, or take that back"),
    Binding(
        "Shift-O", "toggle_call", "On or off", "Mark the reporter as on, or as off if it is on"
    ),
    Binding("Shift-E", "unmark_call", "Unmark", "Leave the cell's call to the threshold again"),
    Binding("Shift-I", "add", "Add", "Add a nucleus at the next click"),
    Binding("Shift-G", "move", "Move", "Move the nucleus to the next click"),
    Binding("Shift-M", "merge", "Merge", "Merge the next nucleus clicked into this one"),
    Binding("Shift-S", "split", "Split", "Split the nucleus in two"),
    Binding("Shift-D", "delete", "Delete", "Delete the nucleus"),
    Binding("Escape", "cancel_tool", "", "Cancel Add, Move or Merge", "names"),
    Binding("U", "undo", "Undo", "Undo"),
    Binding("Shift-U", "redo", "Redo", "Redo"),
    Binding("Control-Z", "undo", "", "Undo", "results"),
    Binding("Control-Shift-Z", "redo", "", "Redo", "results"),
    Binding("H", "toggle_marks", "", "Hide all marks, or show them again"),
    Binding("Shift-H", "straighten", "Straightened", "Show the worm straightened, or as it lies"),
    Binding("Shift-F", "find", "Find", "Search the table"),
    Binding("Shift-W", "save", "Save", "Save the project"),
    Binding("K", "list_keys", "Keys", "List these keys"),
)


def binding_of(command: str) -> Binding:
    return next(binding for binding in BINDINGS if binding.command == command)


def bind_keys(
    target: Any,
    scopes: set[Scope],
    run: Callable[[Binding], None] | None,
    bindings: Sequence[Binding] = BINDINGS,
) -> None:
    """Have the keys of these scopes call `run` on a viewer or a layer, or with None free them."""
    for binding in bindings:
        if binding.scope in scopes:
            target.bind_key(binding.key, run and _handler(run, binding), overwrite=True)


def _handler(run: Callable[[Binding], None], binding: Binding) -> Callable[[object], None]:
    return lambda _: run(binding)
