"""What to look at next, and the one owner of the selection."""

from typing import NamedTuple

import numpy as np
from psygnal import Signal

from nucleonym.naming.annotation import ALTERNATIVES
from nucleonym.review.model import Review
from nucleonym.review.snapshot import Item, Snapshot

# More missing names than this means that part of the specimen was not imaged.
_FEW_MISSING = 0.05


def least_confident_first(now: Snapshot) -> list[Item]:
    """The nuclei that are not pinned, and the names that are missing.

    A missing name counts as a toss-up. If many are missing, they come last.
    """
    free, missing = ~now.nuclei.pinned, now.annotation.missing
    few = len(missing) <= _FEW_MISSING * len(now.annotation.atlas.names)
    items: list[Item] = [*now.nuclei.ids[free].tolist(), *missing]
    confidence = [*now.annotation.confidence[free], *[0.5 if few else np.inf] * len(missing)]
    return [items[place] for place in np.argsort(confidence, kind="stable")]


class Choice(NamedTuple):
    """A name that a nucleus could have instead."""

    id: int
    name: str
    probability: float


def choices(now: Snapshot, item: Item) -> list[Choice]:
    """Other names for a nucleus, or nuclei for a missing name, likeliest first.

    Where the solver sees too few, the nearest that are not pinned fill the list.
    """
    annotation, nuclei = now.annotation, now.nuclei
    if not annotation.fitted:
        return []
    chances = annotation.alternative_probabilities
    if isinstance(item, str):
        chance = (chances * (annotation.alternatives == item)).sum(axis=1)
        rows = np.lexsort((now.distances(now.position(item)), -chance))
        rows = rows[~nuclei.pinned[rows]][:ALTERNATIVES]
        return [Choice(int(nuclei.ids[row]), item, float(chance[row])) for row in rows]
    row = now.row(item)
    ranked = dict(zip(annotation.alternatives[row], chances[row].tolist(), strict=True))
    closed = {"", now.names[item], *nuclei.names[nuclei.pinned], *annotation.absent}
    closed.update(annotation.atlas.info.inpainted)
    apart = np.linalg.norm((annotation.expected - nuclei.centres[row]) * nuclei.voxel_size, axis=1)
    nearest = [annotation.atlas.names[index] for index in np.argsort(apart)[: 4 * ALTERNATIVES]]
    names = [name for name in dict.fromkeys([*ranked, *nearest]) if name not in closed]
    return [Choice(item, name, ranked.get(name, 0.0)) for name in names[:ALTERNATIVES]]


class Selection:
    """The selected nucleus or name. Table, canvas and queue all set it and follow it."""

    changed = Signal(bool)
    """Carries whether the view should go to the selection."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._item: Item | None = None
        self._trail: list[Item] = []
        self._skipped: set[Item] = set()

    @property
    def item(self) -> Item | None:
        """The id of a nucleus, a name that no nucleus has, or None."""
        return self._present(self._item)

    def select(self, item: Item | None, go: bool = True) -> None:
        """Select a nucleus by its id or name, or a name that none has."""
        if self.item is not None and self.item != item:
            self._trail.append(self.item)
        self._item = self._present(item)
        self.changed.emit(go)

    def next(self, among: list[Item] | None = None) -> bool:
        """Go to the first of the queue, or of `among`, that has not been skipped. False if none."""
        items = least_confident_first(self._review.now) if among is None else among
        if self.item in items and self.item is not None:
            self._skipped.add(self.item)
        if self._skipped.issuperset(items):
            self._skipped.difference_update(items)
        waiting = [item for item in items if item not in self._skipped]
        if waiting:
            self.select(waiting[0])
        return bool(waiting)

    def back(self) -> None:
        """Return to what was selected before."""
        while self._trail:
            item = self._present(self._trail.pop())
            if item is not None:
                self._skipped.discard(item)
                self._item = item
                self.changed.emit(True)
                return

    def _present(self, item: Item | None) -> Item | None:
        now = self._review.now
        if isinstance(item, str):
            return now.owners.get(item, item) if item in now.annotation.atlas.names else None
        return item if item in now.rows else None
