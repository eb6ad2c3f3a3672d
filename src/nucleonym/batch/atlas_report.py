"""The report on a new atlas in plain words, for the command and the dock alike."""

from collections.abc import Sequence
from typing import NamedTuple

from nucleonym.atlas import Atlas
from nucleonym.batch.atlas_building import AtlasCheck, Recipe
from nucleonym.batch.atlas_facts import given_names
from nucleonym.batch.trials import Trial, describe_accuracy, least_reliable


class Section(NamedTuple):
    """A heading, and the lines under it."""

    heading: str
    lines: Sequence[str] = ()

    def __str__(self) -> str:
        return "\n  ".join([self.heading, *self.lines])


def summarise(recipe: Recipe, atlas: Atlas) -> str:
    """What was made from what, in a few words."""
    names, total = len(given_names(atlas)), len(recipe.specimens)
    used = total - len(atlas.info.left_out)
    count = f"{used} of {total}" if used < total else f"{used}"
    source = "adapted to" if recipe.base else "from"
    return f"{names} names, {source} {count} specimen{'s' * (total > 1)}"


def describe_findings(recipe: Recipe, atlas: Atlas) -> list[Section]:
    """The specimens and labels that look wrong."""
    whole = {finding.specimen: finding for finding in recipe.findings if not finding.name}
    specimens, labels = [], []
    for index, specimen in enumerate(recipe.specimens):
        own = [f for f in recipe.findings if f.specimen == index and f.name]
        if index in whole:
            which = f" ({', '.join(finding.name for finding in own)})" if own else ""
            fate = "Left out" if whole[index].left_out else "Used without those"
            specimens.append(f"{specimen.title}: {whole[index].problem}{which}. {fate}.")
        elif index in atlas.info.left_out:
            specimens.append(f"{specimen.title}: it fits the others badly. Left out.")
        else:
            labels += [f"{specimen.title}, {finding.name}: {finding.problem}" for finding in own]
    sections = [
        Section("Specimens that look wrong", specimens),
        Section("Labels that look wrong, and were left out", labels),
    ]
    return [s for s in sections if s.lines] or [Section("No specimen or label looks wrong.")]


def describe_check(check: AtlasCheck) -> list[Section]:
    """Accuracy on unseen specimens, and the names that go wrong most."""
    if check.fold_size == 1:
        kind = "Leave-one-out accuracy"
    else:
        kind = f"Accuracy on a sample, left out {check.fold_size} at a time instead of one by one"
    lines = [describe_accuracy(check.trials)]
    if check.before:
        lines.append(f"Before adapting: {describe_accuracy(check.before)}")
    if refused := [trial for trial in check.trials if trial.refusal]:
        titles = ", ".join(trial.title for trial in refused)
        lines.append(f"Refused, which counts as 0%: {titles}. {refused[0].refusal}")
    elif len(check.trials) > 1:
        worst = min(check.trials, key=lambda trial: trial.accuracy)
        lines.append(f"Lowest: {worst.accuracy:.1%}, {worst.title}")
    return [Section(kind, lines), *describe_names(check.trials)]


def describe_names(trials: Sequence[Trial]) -> list[Section]:
    """The least reliable names, if any went wrong."""
    lines = [
        f"{record.name}: right in {record.right} of {record.seen}"
        + (f", taken for {record.confused_with}" if record.confused_with else "")
        for record in least_reliable(trials)
    ]
    return [Section("Least reliable names", lines)] if lines else []
