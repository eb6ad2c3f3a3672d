"""Reports on atlases and their accuracy in plain words, for the commands and the dock alike."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.numbering import is_numbered
from nucleonym.batch.atlases.building import BuiltAtlas, CrossValidation
from nucleonym.batch.atlases.series import BuiltFromSeries
from nucleonym.batch.atlases.specimens import NamedSpecimen
from nucleonym.batch.atlases.trials import Trial
from nucleonym.errors import listed

_MOST_LISTED, _MOST_CONFLICTS = 10, 30
_CONSISTENT = 0.8


class ReportSection(NamedTuple):
    """A heading, and the lines under it."""

    heading: str
    lines: Sequence[str] = ()

    def __str__(self) -> str:
        return "\n  ".join([self.heading, *self.lines])


def describe_findings(built: BuiltAtlas | BuiltFromSeries) -> list[ReportSection]:
    """Report the specimens and labels that look wrong, and the names that nobody has checked."""
    if isinstance(built, BuiltFromSeries):
        return _sections(ReportSection("The series", built.notes))
    findings, found = built.training.findings, built.discovery
    whole = {finding.specimen: finding for finding in findings if not finding.name}
    strays = sorted(found.left_out.items()) if found else []
    specimens = [f"{built.specimens[index].title}: {why}. Left out." for index, why in strays]
    labels = []
    for index, title in enumerate(built.training.titles):
        given = set(built.specimens[found.members[index]].nuclei.names) if found else None
        own = [finding for finding in findings if finding.specimen == index and finding.name]
        own = [finding for finding in own if given is None or finding.name in given]
        if index in whole and (whole[index].left_out or own):
            which = f" ({', '.join(finding.name for finding in own)})" if own else ""
            fate = "Left out" if whole[index].left_out else "Used without those"
            specimens.append(f"{title}: {whole[index].problem}{which}. {fate}.")
        else:
            labels += [f"{title}, {finding.name}: {finding.problem}" for finding in own]
    sections = _sections(
        ReportSection("Specimens that look wrong", specimens),
        ReportSection("Labels that look wrong, and were left out", labels),
        ReportSection("Names that conflict", _conflicts(built)),
        ReportSection("Pairs that are labelled both ways round", _conventions(built)),
    )
    sound = ReportSection("No specimen or label looks wrong.")
    added = built.atlas.names[len(built.base.names) :] if built.base else ()
    news = _sections(
        ReportSection(
            "Names from another atlas", [built.name_transfer] if built.name_transfer else []
        ),
        ReportSection("The atlas that was replaced", [built.replaced] if built.replaced else []),
        ReportSection("Cells that were added", [listed(added)] if added else []),
    )
    return describe_origin(built.specimens) + news + (sections or [sound])


def _conflicts(built: BuiltAtlas) -> list[str]:
    titles = defaultdict(list)
    for index, given, usual in built.discovery.conflicts if built.discovery else ():
        titles[given, usual].append(built.specimens[index].title)
    replaced, kept = [], []
    for (given, usual), own in sorted(titles.items(), key=lambda item: -len(item[1])):
        line = f"{given} in {listed(own)} lies where the others have {usual}."
        if given in built.atlas.names:
            kept.append(f"{line} It was kept.")
        else:
            replaced.append(f"{line} It was learned as {usual}.")
    if (more := len(kept) - _MOST_CONFLICTS) > 0:
        kept[_MOST_CONFLICTS:] = [f"{more} more were kept."]
    return replaced + kept


def _conventions(built: BuiltAtlas) -> list[str]:
    titles = built.training.titles
    return [
        f"{' and '.join(convention.names)} were learned as {convention.guide} have them, and so "
        f"exchanged in {len(convention.exchanged)} of {len(titles)} specimens: "
        + listed([titles[index] for index in convention.exchanged])
        for convention in built.training.conventions
        if not any(map(is_numbered, convention.names))
    ]


def describe_consistency(atlas: Atlas) -> list[ReportSection]:
    """Report how good an atlas from unnamed nuclei is, and its worst cells; nothing for others."""
    if (consistency := atlas.consistency) is None:
        return []
    pairs = zip(consistency.cells, atlas.names, strict=True)
    shares = sorted((share, name) for share, name in pairs if share is not None)
    doubtful = [f"{name}: {share:.0%}" for share, name in shares if share < _CONSISTENT]
    lines = [
        f"{consistency.overall:.1%} of nuclei were named alike by two atlases that were learned "
        f"apart, from halves of {consistency.specimens} specimens.",
        f"{len(doubtful)} of {len(shares)} cells are below {_CONSISTENT:.0%}.",
    ]
    return _sections(
        ReportSection("Consistency", lines),
        ReportSection("Least consistent cells", doubtful[:_MOST_LISTED]),
    )


def describe_origin(specimens: Sequence[NamedSpecimen]) -> list[ReportSection]:
    """Report which names nucleonym gave itself, since those cannot show how often it is right."""
    lines = []
    if titles := [specimen.title for specimen in specimens if specimen.uncorrected]:
        lines.append(f"Not scored, since no name in them is confirmed or changed: {listed(titles)}")
    if count := sum(len(s.automatic) for s in specimens if not s.uncorrected):
        lines.append(
            f"{count} names in corrected results were left as they were given. They count as true, "
            "so any mistake among them makes the accuracy too high."
        )
    return _sections(ReportSection("Names that are nucleonym's own", lines))


def describe_validation(validation: CrossValidation) -> list[ReportSection]:
    """Report the accuracy on unseen specimens and the least reliable names, given any trials."""
    trials, size = validation.trials, validation.fold_size
    if not trials:
        return []
    sampled = f"Accuracy on a sample, left out {size} at a time instead of one by one"
    lines = [describe_accuracy(trials)]
    if validation.before:
        lines.append(f"Before adapting: {describe_accuracy(validation.before)}")
    if refused := [trial for trial in trials if trial.refusal]:
        titles = ", ".join(trial.title for trial in refused)
        lines.append(f"Refused, which counts as 0%: {titles}. {refused[0].refusal}")
    elif len(trials) > 1:
        worst = min(trials, key=lambda trial: trial.accuracy)
        lines.append(f"Lowest: {worst.accuracy:.1%}, {worst.title}")
    heading = sampled if size > 1 else "Leave-one-out accuracy"
    return [ReportSection(heading, lines), *describe_names(trials)]


def describe_trial(trial: Trial) -> str:
    """Return one specimen's score on one line."""
    line = f"{trial.accuracy:6.1%}  {trial.right.sum():>4} of {len(trial.right)}  {trial.title}"
    if trial.detection_f1 is not None:
        line += f"  (detection F1 {trial.detection_f1:.3f})"
    return f"{line}  Refused: {trial.refusal}" if trial.refusal else line


def describe_accuracy(trials: Sequence[Trial]) -> str:
    """Return the mean, median and standard deviation of the accuracy over specimens, as text."""
    shares = np.array([trial.accuracy for trial in trials])
    if len(shares) == 1:
        return f"{shares[0]:.1%} named right"
    return (
        f"{shares.mean():.1%} named right (mean of {len(shares)} specimens; "
        f"median {np.median(shares):.1%}, sd {shares.std(ddof=1):.1%})"
    )


def describe_names(trials: Sequence[Trial]) -> list[ReportSection]:
    """Report the names that most surely go wrong, worst first, in the specimens that were named."""
    spelling: dict[str, str] = {}
    seen: Counter[str] = Counter()
    wrong: defaultdict[str, list[str]] = defaultdict(list)
    for trial in (trial for trial in trials if not trial.refusal):
        for row, name in enumerate(trial.true_names):
            name = spelling.setdefault(name.casefold(), name)
            seen[name] += 1
            if not trial.right[row]:
                wrong[name].append("" if trial.given_names is None else trial.given_names[row])
    # The 2 keeps a name that was seen once from topping the list.
    worst = sorted(wrong, key=lambda name: (-len(wrong[name]) / (seen[name] + 2), name))
    lines = []
    for name in worst[:_MOST_LISTED]:
        line = f"{name}: right in {seen[name] - len(wrong[name])} of {seen[name]}"
        commonest = max(filter(None, wrong[name]), key=wrong[name].count, default="")
        lines.append(f"{line}, taken for {commonest}" if commonest else line)
    return _sections(ReportSection("Least reliable names", lines))


def _sections(*sections: ReportSection) -> list[ReportSection]:
    return [section for section in sections if section.lines]
