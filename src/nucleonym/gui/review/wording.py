"""The words that the dock and the tooltips use for a review."""

import math
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from nucleonym.atlas.cells import DESCENDANT_TISSUES
from nucleonym.errors import listed
from nucleonym.gui.review.viewer import animals_title
from nucleonym.measurement.features import intensities_of
from nucleonym.review import Review
from nucleonym.review.listing import entries
from nucleonym.review.queue import Choice, expressing
from nucleonym.review.snapshot import Item, Snapshot, State

_KNOCK_ONS_TOLD, _KNOCK_ONS_FORESEEN = 3, 2
_LONGEST_NOTE = 60
_NOTABLE_DOUBT = 0.2


def percent(probability: float) -> str:
    """Return a probability as a percentage, but never 0% or 100% for what is only nearly so."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= probability < 1 else f"{probability:.0%}"


def level_format(levels: pd.Series) -> Callable[[float], str]:
    """Return a formatter with as many decimals as give a channel's brightest level three digits."""
    brightest = levels.abs().max()
    decimals = max(0, 2 - math.floor(math.log10(brightest))) if 0 < brightest < math.inf else 0
    return f"{{:z.{decimals}f}}".format


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def title(review: Review) -> str:
    return animals_title(review.title, [review.source.animal])


def lacks_image(review: Review) -> bool:
    return review.image is None and review.source.channel is not None


def notes(review: Review) -> str:
    """Return what the user should know about how the review was made and opened."""
    problem = [review.image_problem, "Use Project > Locate image."] * lacks_image(review)
    return " ".join(filter(None, [*problem, *review.notes]))


def errors_left(expected: float) -> str:
    count = round(expected)
    return f"About {count} error{'s' * (count > 1)} left" if count else "Likely no errors left"


def summary(now: Snapshot, channel: str | None = None) -> str:
    """Return a line on the progress through all nuclei, or those in which a channel is on."""
    annotation, pinned = now.annotation, now.nuclei.pinned
    if not annotation.fitted:
        return f"No atlas fits · {len(now.owners)} of {len(now.nuclei)} named by hand"
    if channel is not None:
        on = expressing(now, channel)
        errors = errors_left((1 - annotation.confidence[on & ~pinned]).sum())
        return f"{errors} · {pinned[on].sum()} of {on.sum()} with {channel} checked"
    parts = [errors_left(now.expected_errors), f"{pinned.sum()} of {len(now.nuclei)} checked"]
    unplaced = {"missing": annotation.missing, "out of view": annotation.out_of_view}
    return " · ".join(parts + [f"{len(names)} {why}" for why, names in unplaced.items() if names])


def heading(now: Snapshot, item: Item) -> str:
    if isinstance(item, str):
        return f"{now.written(item)} · {_why_unplaced(now, item)}"
    row, name = now.row(item), now.written(now.names[item])
    if now.states[row] == State.REJECTED:
        return "Not a nucleus"
    if not name:
        return f"Unnamed nucleus {item}"
    if now.pinned(item):
        return f"{name} · {now.states[row]}"
    return f"{name} · {percent(now.annotation.confidence[row])} sure"


def details(now: Snapshot, item: Item, reporters: Sequence[str]) -> str:
    """Return the facts about a cell and its levels, with any remark on a second line."""
    if item not in (rows := entries(now)).index:
        return ""
    entry = rows.loc[item]
    name, written = entry["name"], now.written(entry["name"])
    standard = "" if written.startswith(entry.standard_name) else entry.standard_name
    if written.casefold() != name.casefold():
        standard = f"{name} in exports"
    tissue = entry.tissue if entry.tissue != "other" else ""
    if formed := entry.get(DESCENDANT_TISSUES):
        tissue = f"forms {listed(formed.split('; '), 3)}"
    facts = [standard, tissue, entry.lineage]
    for channel in reporters:
        if entry[f"{channel}_on"] in (0, 1):
            facts.append(_call(now, int(item), channel))
    return "\n".join(filter(None, [" · ".join(filter(None, facts)), _remark(now, item)]))


def offer(now: Snapshot, choice: Choice, item: Item | None) -> str:
    """Return the name or the nucleus that an alternative offers, with its probability."""
    present = now.written(now.names[choice.id]) or "unnamed"
    what = f"now {present}" if isinstance(item, str) else now.written(choice.name)
    return f"{what} · {percent(choice.probability)}"


def effect(now: Snapshot, choice: Choice, knock_on: Mapping[int, str] | None) -> str:
    """Return in a few words what a choice would do to other nuclei, once that is known."""
    if knock_on is None:
        return "…"
    if not knock_on:
        return "renames no other"
    if (old := now.names[choice.id]) and knock_on == {now.owners.get(choice.name): old}:
        return "swaps the two"
    return f"renames {len(knock_on)} other{'s' * (len(knock_on) > 1)}"


def foresight(now: Snapshot, knock_on: Mapping[int, str]) -> str:
    """Return a sentence that lists the names that a choice would give to other nuclei."""
    changes = [renaming(now, now.names[id], new) for id, new in knock_on.items()]
    return f"It would also rename {listed(changes, _KNOCK_ONS_FORESEEN)}."


def renaming(now: Snapshot, old: str, new: str) -> str:
    """Return a change of name, as in "AVAL → AVAR"."""
    return f"{now.written(old) or 'unnamed'} → {now.written(new) or 'unnamed'}"


def outcome(now: Snapshot) -> str:
    """Return a description of the last edit, and of the names that changed as a result."""
    text = f"Done: {now.edit.description}." if now.edit.description else ""
    if not (now.solved and now.knock_on):
        return text
    changes = [renaming(now, old, now.names[id]) for id, old in now.knock_on.items()]
    return f"{text} As a result: {listed(changes, _KNOCK_ONS_TOLD)}."


def _call(now: Snapshot, id: int, channel: str) -> str:
    values, row = intensities_of(now.nuclei)[channel], now.row(id)
    call = "marked " * ((id, channel) in now.marks) + ("on" if values.on[row] else "off")
    if math.isnan(level := values.level[row]):
        return f"{channel} {call}"
    return f"{channel} {call} (level {level_format(pd.Series(values.level))(level)})"


def _why_unplaced(now: Snapshot, name: str) -> str:
    if name in now.annotation.absent:
        return "absent"
    return "out of view" if name in now.annotation.beyond_view else "missing"


def _remark(now: Snapshot, item: Item) -> str:
    if isinstance(item, str):
        return "The atlas expects it at the cross."
    if note := now.note(item):
        return f"Note: {shortened(note, _LONGEST_NOTE)}"
    if item in now.knock_on:
        return f"It was {now.written(now.knock_on[item]) or 'unnamed'} before the last edit."
    annotation, row = now.annotation, now.row(item)
    if now.pinned(item) or not annotation.fitted:
        return ""
    if not now.names[item]:
        return f"{percent(annotation.confidence[row])} likely to be no cell of the atlas."
    if annotation.pose_probability < 1 - _NOTABLE_DOUBT:
        return "The whole animal's pose is in doubt."
    unexplained = 1 - annotation.confidence[row] - annotation.alternative_probabilities[row].sum()
    return "It may be no nucleus, or none of these cells." if unexplained > _NOTABLE_DOUBT else ""
