"""What a run does with a scene. docs/architecture.md has the same as a table."""

from typing import Literal, NamedTuple

Action = Literal["skip", "name", "refresh"]
"""What a run does: "name" writes a new automatic result, and "refresh" makes the exports again.

Naming is always followed by refreshing.
"""


class State(NamedTuple):
    """All that decides what becomes of a scene."""

    input: Literal["given", "unreadable", "not given"]
    """Whether this run was asked to name the scene, and can read it."""
    is_corrected: bool
    """Whether any of the scene's animals has a project, or an export that was edited."""
    result: Literal["current", "outdated", "none"]
    """Whether the automatic result matches the input, settings and atlas that are asked for."""
    exports: Literal["current", "stale", "withdrawn"]
    """The state of the exports: withdrawn if the user deleted them all, or the scene failed."""


def decide(state: State) -> Action:
    """Return what a run does with a scene in this state."""
    is_replaceable = state.result == "outdated" and not state.is_corrected
    if state.input == "given" and (state.result == "none" or is_replaceable):
        return "name"
    is_wanted = state.input != "not given" or state.is_corrected
    if state.exports == "stale" or (state.exports == "withdrawn" and is_wanted):
        return "refresh"
    return "skip"
