"""How the dock and the tooltips speak of a review."""

import numpy as np

from nucleonym.review.queue import Choice
from nucleonym.review.snapshot import Item, Snapshot, State

_NEIGHBOURS = 5
_KNOCK_ONS_TOLD = 3


def percent(probability: float) -> str:
    """Never 0% or 100% for what is only nearly so."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= probability < 1 else f"{probability:.0%}"


def summary(now: Snapshot) -> str:
    errors, missing = now.expected_errors, len(now.annotation.missing)
    left = f"About {errors:.0f} errors left" if errors >= 1.5 else "About 1 error left"
    left = left if errors >= 0.5 else "Likely no errors left"
    checked = f"{now.nuclei.pinned.sum()} of {len(now.nuclei)} checked"
    return f"{left} · {checked}" + (f" · {missing} missing" if missing else "")


def heading(now: Snapshot, item: Item) -> str:
    if isinstance(item, str):
        return f"{item} · {'absent' if item in now.annotation.absent else 'missing'}"
    row, name = now.row(item), now.names[item] or "No name"
    if now.states[row] == State.REJECTED:
        return "Not a nucleus"
    if now.pinned(item):
        return f"{name} · {now.states[row] if now.names[item] else 'pinned'}"
    return f"{name} · {percent(now.annotation.confidence[row])} sure"


def surroundings(now: Snapshot, item: Item) -> str:
    ids = now.nuclei.ids[np.argsort(now.distances(now.position(item)))[: _NEIGHBOURS + 1]].tolist()
    near = ", ".join([now.names[id] or "no name" for id in ids if id != item][:_NEIGHBOURS])
    if isinstance(item, str):
        expected = "The atlas expects it at the cross."
    elif not now.names[item]:
        expected = f"Nucleus {item} has no name."
    else:
        away = now.distances(now.position(now.names[item]))[now.row(item)] / now.radius
        expected = f"Expected at the cross, {away:.1f} radii away."
    if item in now.knock_on:
        expected = f"Was {now.knock_on[item] or 'unnamed'}. {expected}"
    return f"{expected}\nNext to {near}"


def describe(now: Snapshot, choice: Choice, item: Item | None) -> str:
    """The name or nucleus on offer, its probability, and who or what it would be taken from."""
    if isinstance(item, str):
        return f"Rename {now.names[choice.id] or f'#{choice.id}'} {percent(choice.probability)}"
    owner = now.owners.get(choice.name)
    return (
        f"{choice.name} {percent(choice.probability)} · {'free' if owner is None else f'#{owner}'}"
    )


def outcome(now: Snapshot) -> str:
    """The last edit, and the names that changed as a result."""
    text = f"{now.edit.description}." if now.edit.description else ""
    if not (now.solved and now.knock_on):
        return text
    changes = [f"{old or 'none'} → {now.names[id] or 'none'}" for id, old in now.knock_on.items()]
    more = f" and {len(changes) - _KNOCK_ONS_TOLD} more" if len(changes) > _KNOCK_ONS_TOLD else ""
    return f"{text} As a result: {', '.join(changes[:_KNOCK_ONS_TOLD])}{more}."
