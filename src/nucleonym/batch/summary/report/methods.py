"""How a batch was analysed, as a paragraph that can be pasted into a paper."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np

from nucleonym.batch.comparison.levels import LEAST_FOLD_CHANGE, LEAST_FOLD_LEFT, NULL_FOLD_CHANGE
from nucleonym.batch.comparison.statistics import FALSE_DISCOVERY_RATE
from nucleonym.batch.summary.contents import Summary
from nucleonym.batch.summary.observing import usual_compartment


def program() -> str:
    """Return the name and the version of this package."""
    return f"nucleonym {version('nucleonym')}"


def atlases(summary: Summary) -> list[str]:
    """Return each atlas that named a worm, with its checksum."""
    qualities = (worm.quality for worm in summary.named.values() if worm.quality)
    return sorted({f"{each.atlas} ({each.atlas_checksum or 'no checksum'})" for each in qualities})


def settings(summary: Summary) -> list[str]:
    """Return each set of settings that named a worm, by what differs from the defaults."""
    used = (worm.options.items() for worm in summary.named.values())
    return sorted(
        {", ".join(f"{key} = {value}" for key, value in own) or "defaults" for own in used}
    )


def methods_paragraph(summary: Summary) -> str:
    """Describe only what was done to these worms."""
    return " ".join([*_of_naming(summary), *_of_measuring(summary), *_of_comparing(summary)])


def _of_naming(summary: Summary) -> Iterator[str]:
    worms = summary.named.values()
    expected = np.mean([worm.quality.expected_accuracy for worm in worms if worm.quality])
    yield (
        f"The nuclei of {_animals(len(worms))} were named with {program()}, by active graph "
        "matching (after Kainmueller et al., 2014) against the atlas "
        f"{' or '.join(atlases(summary))}, with these settings: {'; or '.join(settings(summary))}. "
        f"By their calibrated confidences, {expected:.1%} of the names are expected to be right."
    )
    if corrected := sum(worm.is_corrected for worm in worms):
        yield f"The results of {_animals(corrected)} were corrected by hand."
    if failed := len(summary.worms) - len(worms):
        yield f"{failed} more input{'s' * (failed > 1)} could not be named."


def _of_measuring(summary: Summary) -> Iterator[str]:
    worms = list(summary.named.values())
    for channel in summary.gathered.reporters:
        facts = [worm.channels[channel] for worm in worms if channel in worm.channels]
        if not facts:
            yield f"The levels of {channel} were taken as the inputs gave them."
            continue
        where = {"cytoplasm": "the cytoplasm around each nucleus"}.get(
            usual_compartment(summary.gathered, channel, worms) or "", "each nucleus"
        )
        yield (
            f"{channel} was measured as the mean of {where}, less the local background and the "
            "light of neighbouring cells."
        )
        counts = {
            "A shift against the stain was corrected": sum(any(f.shift) for f in facts),
            "Bleed-through of the stain was subtracted": sum(f.bleed_through > 0 for f in facts),
            "Its threshold was set by hand": sum(f.given_threshold is not None for f in facts),
            "Single cells were called on or off by hand": int(
                summary.gathered.channels[channel]["marked"].notna().any().sum()
            ),
        }
        yield from (f"{what} in {_animals(count)}." for what, count in counts.items() if count)
    if summary.groups.blank and summary.gathered.reporters:
        yield f"A cell was called on only if it was brighter than in {summary.groups.blank}."


def _of_comparing(summary: Summary) -> Iterator[str]:
    for design in (each.design for each in summary.comparisons):
        own, controls = map(len, design.pair)
        within = f", within each {design.block_kind}" if design.block_kind else ""
        control = f"{design.control} (n = {controls})"
        yield f"The group {design.group} (n = {own}) was compared with {control}{within}."
    if not summary.comparisons:
        return
    yield "Each animal was one replicate."
    if any(each.design.minutes is not None for each in summary.comparisons):
        yield (
            "Each cell was compared among the embryos that had it. A difference was reported only "
            "if it also held, in a regression on the fitted stage, over the stages that both "
            "groups covered."
        )
    if summary.gathered.reporters:
        yield (
            "Levels of names that were more likely right than wrong were corrected for depth, and "
            "their logarithms compared by Welch's t-test with moderated variances, against a "
            f"{NULL_FOLD_CHANGE}-fold change (McCarthy and Smyth, 2009). A change was reported "
            f"only if it was at least {LEAST_FOLD_CHANGE}-fold, and still significant and "
            f"{LEAST_FOLD_LEFT}-fold after allowing for depth, blur, stray light, the file and any "
            "difference in the nuclear stain."
        )
    yield (
        "The loss of a cell was tested by permutation, and the numbers of unnamed nuclei by a "
        f"moderated t-test. The false discovery rate was held at {FALSE_DISCOVERY_RATE:.0%} by "
        "relabelling the animals, and for t-tests also by the method of Benjamini and Hochberg."
    )


def _animals(count: int) -> str:
    return f"{count:,} animal{'s' * (count > 1)}"
