"""Keeping names apart in the summary where the worms' atlases use them for different cells."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from nucleonym.atlas import BUILTIN_ATLASES, Atlas, identity
from nucleonym.batch.results.worms import Worm
from nucleonym.errors import InputError, listed
from nucleonym.review.files.baseline import shared_atlas

_TAG_DIGITS = 6


@dataclass(frozen=True)
class CellLabels:
    """What the summary calls each worm's cells: a name, perhaps with a tag, as in ADAL@3f9c1e."""

    tags: dict[str | None, dict[str, str]] = field(default_factory=dict)
    """The tag of each name that needs one, listed under the checksum of its atlas."""
    unknown: frozenset[str | None] = frozenset()
    """The atlases that cannot be read. None of their names is pooled with another's."""
    notes: list[str] = field(default_factory=list)

    def has_tags(self, worm: Worm) -> bool:
        return _atlas_of(worm) in self.unknown or bool(self.tags.get(_atlas_of(worm)))

    def of(self, worm: Worm, names: list[str]) -> list[str]:
        """Return the label of each of a worm's names."""
        atlas = _atlas_of(worm)
        tags, otherwise = self.tags.get(atlas, {}), _tag(atlas) if atlas in self.unknown else ""
        return [name + tags.get(name, otherwise) for name in names]


def cell_labels(folder: Path, worms: list[Worm]) -> CellLabels:
    """Compare the atlases of these worms. A built-in one, or else the most used, has no tags."""
    uses = Counter(map(_atlas_of, worms))
    if len(uses) < 2:
        return CellLabels()
    builtin = {identity.checksum(Atlas.builtin(name)) for name in BUILTIN_ATLASES}
    atlases: dict[str | None, Atlas] = {}
    tags: dict[str | None, dict[str, str]] = {}
    notes = []
    for checksum in sorted(uses, key=lambda each: (each not in builtin, -uses[each], each or "")):
        own = [worm for worm in worms if _atlas_of(worm) == checksum]
        title = own[0].quality.atlas if own[0].quality else ""
        about = f'"{title}" {_tag(checksum)} named {listed([worm.name for worm in own], 3)}'
        try:
            atlas = shared_atlas(str(checksum), folder)
        except InputError:
            notes.append(f"{about}. Its hidden copy is lost, so its names are not pooled.")
            continue
        labels: dict[str, str] = {}
        for other, earlier in atlases.items():
            same = identity.same_cells(atlas, earlier)
            shared = (name for name in earlier.names if same.get(name) == name)
            labels = {name: tags[other].get(name, "") for name in shared} | labels
        in_use = {name for earlier in atlases.values() for name in earlier.names}
        apart = [name for name in atlas.names if name in in_use and name not in labels]
        atlases[checksum] = atlas
        tags[checksum] = {n: tag for n, tag in labels.items() if tag}
        tags[checksum] |= dict.fromkeys(apart, _tag(checksum))
        if apart:
            example = apart[0] + _tag(checksum)
            about += (
                f". It may mean other cells by {listed(apart)}, which are not pooled, and have "
            )
            about += f"rows of their own such as {example}"
        notes.append(about + ".")
    heading = "The worms were named with different atlases, and only the same cells are pooled."
    return CellLabels(tags, frozenset(uses) - set(atlases), [" ".join([heading, *notes])])


def without_tag(label: str) -> str:
    """Return a cell's name as its own atlas spells it."""
    return re.sub(f"@([0-9a-f]{{{_TAG_DIGITS}}}|unknown)$", "", label)


def _atlas_of(worm: Worm) -> str | None:
    return worm.quality.atlas_checksum if worm.quality else None


def _tag(checksum: str | None) -> str:
    return "@" + (checksum[:_TAG_DIGITS] if checksum else "unknown")
