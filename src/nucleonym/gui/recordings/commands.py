"""What the keys, the buttons and the clicks do to a recording."""

import numpy as np

from nucleonym.errors import InputError
from nucleonym.gui.recordings import saving
from nucleonym.gui.recordings.view_state import RecordingState
from nucleonym.gui.review.keys import Binding
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.dialogs import Button
from nucleonym.recordings.corrections import Edit
from nucleonym.recordings.tracks import NO_TRACK

BINDINGS = (
    Binding("N", "next", "Next", "Go to where a correction would gain most"),
    Binding("Shift-N", "back", "Back", "Go back to the one before"),
    Binding("Y", "confirm", "Confirm", "Confirm the point, or the name in question, and go on"),
    Binding("1", "take", "", "Give the nucleus to its next likeliest track"),
    Binding("Shift-G", "place", "It is there…", "Give this track the next nucleus clicked"),
    Binding("Shift-C", "clear", "No track", "Take the nucleus out of its track"),
    Binding("Shift-I", "start_track", "New track", "Start a new track with the nucleus"),
    Binding("Shift-M", "join", "", "Join the track that is clicked next to this one"),
    Binding("W", "write_name", "Name", "Write a name"),
    Binding(",", "earlier", "", "Go one volume back"),
    Binding(".", "later", "", "Go one volume on"),
    Binding("Escape", "deselect", "", "Select nothing"),
    Binding("U", "undo", "Undo", "Undo"),
    Binding("Shift-U", "redo", "Redo", "Redo"),
    Binding("Control-Z", "undo", "", "Undo"),
    Binding("Control-Shift-Z", "redo", "", "Redo"),
    Binding("Shift-W", "save", "Save", "Save the recording"),
    Binding("K", "list_keys", "Keys", "List these keys"),
)


class Commands:
    """The commands of a recording. Each binding's `command` is a method here."""

    def __init__(self, state: RecordingState) -> None:
        self._state, self._corrections = state, state.corrections
        self._visited: list = []
        """The rows of the queue that `next` has gone to, in order."""
        self._passed: list = []
        """The visited rows that were left without an edit, and are not offered again."""
        self._edit_on_arrival: Edit | None = None

    def run(self, binding: Binding) -> None:
        with self._state.reporting():
            getattr(self, binding.command)()

    def click(self, row: int | None, gives: bool) -> None:
        """Select the point that was clicked. With `gives`, it goes to the selected track."""
        state = self._state
        with state.reporting():
            if not (gives or state.tool):
                state.select(row=row)
            elif row is not None and state.tool == "join":
                self._corrections.join(self._track(), self._track_of(row))
                state.select(state.track)
            elif row is not None:
                self._assign(row, self._track())

    def next(self) -> None:
        state = self._state
        if self._visited and self._corrections.last_edit is self._edit_on_arrival:
            self._passed.append(self._visited[-1])
            state.say("")
        queue = state.queue
        volumes = state.recording.volumes.volume_of[queue["row"]]
        kinds, tracks = queue["kind"].to_numpy(), queue["track"].to_numpy()
        is_new = np.ones(len(queue), bool)
        for passed in self._passed:
            is_within = (volumes >= passed["first"]) & (volumes <= passed["last"])
            is_new &= ~(is_within & (tracks == passed["track"]) & (kinds == passed["kind"]))
        if not is_new.any():
            self._visited, self._passed = [], []
            again = "That was the last in the queue. Next starts again."
            state.say(again if len(queue) else "Nothing in the queue is unsure.")
            return
        self._visited.append(queue.iloc[is_new.argmax()])
        self._arrive()

    def back(self) -> None:
        if len(self._visited) < 2:
            raise InputError("There is nothing to go back to.")
        self._visited.pop()
        self._arrive()

    def confirm(self) -> None:
        state = self._state
        if state.asks_name:
            self._corrections.rename(state.track, state.recording.names.names[state.track - 1])
        else:
            self._corrections.confirm(self._row())
        self.next()

    def take(self) -> None:
        row = self._row()
        self._assign(row, int(self._state.recording.tracks.alternatives[row]))

    def place(self) -> None:
        label = self._state.recording.names.labels[self._track() - 1]
        self._state.tool = "place"
        self._state.say(f"Click the nucleus that is {label}. Escape cancels.")

    def join(self) -> None:
        label = self._state.recording.names.labels[self._track() - 1]
        self._state.tool = "join"
        self._state.say(f"In any volume, click the track to join to {label}. Escape cancels.")

    def clear(self) -> None:
        self._assign(self._row(), NO_TRACK)

    def start_track(self) -> None:
        self._state.select(self._corrections.start_track(self._row()))

    def name(self, typed: str) -> None:
        """Name the selected track. Another track's name or number may also move the point to it."""
        state, corrections, typed = self._state, self._corrections, typed.strip()
        other = int(typed) if typed.isdecimal() else corrections.owner_of(typed)
        if typed.isdecimal() or (other and state.track == NO_TRACK):
            self._assign(self._row(), other)
        elif other in (NO_TRACK, state.track):
            corrections.rename(self._track(), typed)
        else:
            self._settle_name(state.recording.names.names[other - 1], other)

    def write_name(self) -> None:
        self._state.dock_command.emit("write_name")

    def list_keys(self) -> None:
        self._state.dock_command.emit("list_keys")

    def earlier(self) -> None:
        self._state.wanted_in_view.emit(max(self._state.volume - 1, 0))

    def later(self) -> None:
        last = len(self._state.recording.volumes) - 1
        self._state.wanted_in_view.emit(min(self._state.volume + 1, last))

    def deselect(self) -> None:
        state = self._state
        state.select(state.track if state.tool else NO_TRACK)
        state.say("")

    def undo(self) -> None:
        self._show(self._corrections.undo(), "Undone")

    def redo(self) -> None:
        self._show(self._corrections.redo(), "Redone")

    def save(self) -> None:
        saving.save(self._state)

    def _settle_name(self, name: str, other: int) -> None:
        state = self._state
        captions = {
            Button.Yes: f"This nucleus is {name} here",
            Button.Apply: "Swap the names",
            Button.Save: "Take the name",
        }
        buttons = Button.Apply | Button.Save | Button.Cancel
        buttons = buttons if state.row is None else buttons | Button.Yes
        question = (
            f"{name} is the name of track {other}. Swapping or taking a name holds for all volumes."
        )
        answer = dialogs.ask(question, buttons, Button.Cancel, captions)
        if answer == Button.Yes:
            self._assign(self._row(), other)
        elif answer == Button.Apply:
            self._corrections.swap_names(state.track, other)
        elif answer == Button.Save:
            self._corrections.rename(state.track, name, force=True)

    def _assign(self, row: int, track: int) -> None:
        self._corrections.assign(row, track)
        self._state.select(row=row)

    def _arrive(self) -> None:
        self._edit_on_arrival = self._corrections.last_edit
        self._state.go_to_doubt(self._visited[-1])

    def _show(self, edit: Edit | None, verb: str) -> None:
        state = self._state
        if edit is None:
            raise InputError(f"There is nothing to be {verb.lower()}.")
        if edit.row is None:
            state.go_to(state.volume, edit.track)
        else:
            state.go_to_point(edit.row)
        state.say(f"{verb}: {edit.description}")

    def _row(self) -> int:
        if (row := self._state.row) is None:
            raise InputError("Click a nucleus in this volume first.")
        return row

    def _track_of(self, row: int) -> int:
        if (track := int(self._state.recording.tracks.ids[row])) == NO_TRACK:
            raise InputError("That nucleus has no track.")
        return track

    def _track(self) -> int:
        if self._state.track == NO_TRACK:
            raise InputError("Select a nucleus that has a track first.")
        return self._state.track
