"""The part of a file's name that counts time points, as in worm_t007.tif."""

import re
from collections import defaultdict
from collections.abc import Iterable

from nucleonym.io.joining.channel_tags import without_tag
from nucleonym.io.joining.file_set import FileSet
from nucleonym.io.text import folded

_TAG = re.compile(
    r"(?<![^\W\d_])(?:timepoint|time|frame|volume|vol|tp|tm|t)[_ =-]?(\d+)(?![^\W_])", re.IGNORECASE
)


def time_tag(stem: str) -> tuple[str, int] | None:
    """Return a name without its time tag, and the tag's number: ("worm", 7) for worm_t007."""
    tags = list(_TAG.finditer(stem))
    if not tags:
        return None
    return without_tag(stem[: tags[-1].start()], stem[tags[-1].end() :]), int(tags[-1][1])


def tagged_recordings(sets: Iterable[FileSet]) -> list[list[FileSet]]:
    """Return each group of inputs of one folder whose names differ only in their time tags.

    A group is in the order of time. Inputs that are in no group are left out.
    """
    groups: dict[tuple, list[tuple[int, FileSet]]] = defaultdict(list)
    for files in sets:
        if tag := time_tag(files.name):
            key = files.path.parent, folded(tag[0]), files.path.suffix.lower()
            groups[key].append((tag[1], files))
    ordered = (sorted(group, key=lambda each: each[0]) for group in groups.values())
    return [[files for _, files in group] for group in ordered if group[0][0] < group[-1][0]]
