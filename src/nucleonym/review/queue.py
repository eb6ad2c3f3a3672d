"""What to look at next, and the one owner of the selection."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from nucleonym.measurement.features import intensities_of
from nucleonym.naming.annotation import ALTERNATIVES
from nucleonym.review.model import Review, solved
from nucleonym.review.name_edits import pin
from nucleonym.review.snapshot import Item, Snapshot

# When more names than this are missing, looking for each is no longer the best use of time.
_FEW_MISSING = 0.05


def least_confident_first(now: Snapshot, channel: str | None = None) -> list[Item]:
    """Return the unpinned nuclei and the missing names, least confident first.

    A missing name counts as a toss-up. If many are missing, they come last.
    With a channel, there are only the nuclei in which it is on.
    """
    free, missing = ~now.nuclei.pinned, now.annotation.missing
    if channel is not None:
        free, missing = free & expressing(now, channel), ()
    few = len(missing) <= _FEW_MISSING * len(now.annotation.atlas_at_stage.names)
    items: list[Item] = [*now.nuclei.ids[free].tolist(), *missing]
    confidence = [*now.annotation.confidence[free], *[0.5 if few else np.inf] * len(missing)]
    return [items[place] for place in np.argsort(confidence, kind="stable")]


def expressing(now: Snapshot, channel: str) -> np.ndarray:
    """Return (n,) whether the channel is on in each nucleus, other than rejected blobs."""
    return (intensities_of(now.nuclei)[channel].on == 1) & ~now.among(now.rejected)


class Choice(NamedTuple):
    """A name that a nucleus could have instead."""

    id: int
    name: str
    probability: float


def choices(now: Snapshot, item: Item) -> list[Choice]:
    """Return other names for a nucleus, or nuclei for a missing name, likeliest first.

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


def knock_on_of(now: Snapshot, choice: Choice) -> dict[int, str]:
    """Return the names that other nuclei would get if a choice were taken, by their ids.

    `now` must be solved. This solves again, and is safe to call in a thread.
    """
    edited = pin(now, choice.id, choice.name).replace(last_solution=now.annotation)
    after = solved(edited).names
    return {id: new for id, new in after.items() if new != now.names[id] and id != choice.id}


class Candidate(NamedTuple):
    """Where a name is expected, given all the other nuclei."""

    name: str
    rank: int
    """The rank of the name: 0 for the selection's own, and from 1 for its `choices`."""
    probability: float
    centre: np.ndarray
    """(3,) the expected centre, in the input's coordinates."""
    covariance: np.ndarray
    """(3, 3) the covariance of that centre, in physical units."""


def candidates(now: Snapshot, item: Item) -> list[Candidate]:
    """Return where a name is expected, or a nucleus's name and, until pinned, its alternatives."""
    annotation, atlas = now.annotation, now.annotation.atlas
    if not annotation.fitted:
        return []
    offers = [(item, 0, 1.0)] if isinstance(item, str) else []
    if isinstance(item, int) and now.names[item] and item not in now.own_names:
        offers.append((now.names[item], 0, annotation.confidence[now.row(item)]))
    if isinstance(item, int) and not now.pinned(item):
        offers += [(c.name, rank, c.probability) for rank, c in enumerate(choices(now, item), 1)]
    rows = [atlas.index(name) for name, _, _ in offers]
    linear = annotation.transform.jacobians(atlas.mean[rows]) * now.nuclei.voxel_size[:, None]
    covariances = linear @ atlas.field.own_covariances[rows] @ linear.mT
    places = zip(offers, now.expected[rows], covariances, strict=True)
    return [Candidate(*offer, centre, covariance) for offer, centre, covariance in places]


class Selection:
    """The selected nuclei and names. Table, canvas and queue all set it and follow it."""

    changed = Signal(bool)
    """A signal that the selection changed, which carries whether the view should go to it."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._items: list[Item] = []
        self._trail: list[Item] = []
        self._skipped: set[Item] = set()

    @property
    def items(self) -> list[Item]:
        """Ids of nuclei, and names that no nucleus has."""
        return [item for item in map(self._present, self._items) if item is not None]

    @property
    def item(self) -> Item | None:
        """The last of `items`, which the sections show."""
        return next(reversed(self.items), None)

    def select(self, item: Item | None, go: bool = True) -> None:
        """Select a nucleus by its id or name, or a name that none has."""
        self.select_many([] if item is None else [item], go)

    def select_many(self, items: Iterable[Item], go: bool = False) -> None:
        before, self._items = self.item, list(items)
        self._items = self.items
        if before is not None and before not in self._items:
            self._trail.append(before)
        self.changed.emit(go)

    def toggle(self, item: Item) -> None:
        """Add an item to the selection, or take it out."""
        others = [each for each in self.items if each != item]
        self.select_many(others if item in self.items else [*others, item])

    def next(self, among: list[Item] | None = None) -> bool:
        """Go to the first of the queue, or of `among`, that has not been skipped.

        Return False if there is none.
        """
        items = least_confident_first(self._review.now) if among is None else among
        if self.item in items and self.item is not None:
            self._skipped.add(self.item)
        if self._skipped.issuperset(items):
            self._skipped.difference_update(items)
        waiting = [item for item in items if item not in self._skipped]
        if waiting:
            self.select(waiting[0])
        return bool(waiting)

    def start_over(self) -> None:
        """Have `next` go to the first of the queue, even if that was skipped."""
        self._skipped.clear()
        self.select(None)

    def back(self) -> None:
        """Return to what was selected before."""
        while self._trail:
            item = self._present(self._trail.pop())
            if item is not None:
                self._skipped.discard(item)
                self._items = [item]
                self.changed.emit(True)
                return

    def _present(self, item: Item) -> Item | None:
        now = self._review.now
        if isinstance(item, str):
            is_expected = now.annotation.fitted and item in now.annotation.atlas.names
            return now.owners.get(item, item if is_expected else None)
        return item if item in now.rows else None
