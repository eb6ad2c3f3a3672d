"""Comparing each group of a results folder with the control."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from nucleonym.atlas import Atlas
from nucleonym.batch.comparison.design import Design
from nucleonym.batch.comparison.findings import Comparison, compare
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.gathering import Gathered
from nucleonym.batch.summary.groups import Groups
from nucleonym.batch.summary.observing import observe, usual_compartment
from nucleonym.naming.annotation import Annotation


def compare_groups(
    gathered: Gathered, worms: list[Worm], groups: Groups, example: Annotation | None
) -> tuple[list[Comparison], list[str]]:
    """Return a comparison for each group other than the control and the blank, and notes.

    The atlas of the `example` says where each cell lies.
    """
    members = groups.members(worms)
    notes = [f"No worm of {group} has results." for group, own in members.items() if not own]
    others = [g for g, own in members.items() if own and g not in (groups.control, groups.blank)]
    if not (others and members.get(groups.control)):
        nothing = ["Nothing was compared: that needs the control and one more group."]
        return [], notes + (nothing if groups.names and not groups.blank else [])
    about = {
        w.name: (
            groups.of.get(w.name),
            groups.days.get(w.name, ""),
            str(w.input),
            w.quality and w.quality.stage_minutes,
        )
        for w in worms
    }
    table = pd.DataFrame.from_dict(about, "index", columns=["group", "day", "file", "minutes"])
    observed = observe(gathered, worms, example.atlas if example else Atlas.builtin())
    comparisons = [compare(observed, Design.of(group, groups.control, table)) for group in others]
    return comparisons, notes + list(_describe_channels(gathered, worms, members))


def _describe_channels(
    gathered: Gathered, worms: list[Worm], members: dict[str, list[Worm]]
) -> Iterator[str]:
    for channel in gathered.reporters:
        usual = usual_compartment(gathered, channel, worms)
        bleeding = Counter(
            group
            for group, own in members.items()
            for worm in own
            if channel in worm.channels and worm.channels[channel].bleed_through
        )
        if bleeding:
            where = " and ".join(
                f"{n} of {len(members[g])} worms of {g}" for g, n in bleeding.items()
            )
            yield f"The stain bleeds into {channel} in {where}. Its light was taken off the levels."
        for group, own in members.items():
            if (compartment := usual_compartment(gathered, channel, own)) not in (usual, None):
                yield (
                    f"{channel} seems to be in the {compartment} in {group}, unlike in most worms. "
                    f"The levels that are compared are all of the {usual}."
                )
