"""Undo and redo over immutable states."""

from typing import Generic, TypeVar

State = TypeVar("State")


class History(Generic[State]):
    """A line of states with a cursor. Pushing after an undo drops what could be redone."""

    def __init__(self, initial: State) -> None:
        self._states = [initial]
        self._cursor = 0

    @property
    def current(self) -> State:
        return self._states[self._cursor]

    @property
    def can_undo(self) -> bool:
        return self._cursor > 0

    @property
    def can_redo(self) -> bool:
        return self._cursor < len(self._states) - 1

    def push(self, state: State) -> None:
        """Make `state` current, as one undo step."""
        self._cursor += 1
        self._states[self._cursor :] = [state]

    def amend(self, state: State) -> None:
        """Replace the current state without making a step."""
        self._states[self._cursor] = state

    def undo(self) -> State:
        """Step back, if there is a step to undo, and return the current state."""
        self._cursor -= self.can_undo
        return self.current

    def redo(self) -> State:
        """Step forward, if there is a step to redo, and return the current state."""
        self._cursor += self.can_redo
        return self.current
