"""Parting the nuclei of a field into animals. Geometry proposes, and the atlas decides."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from nucleonym import posture
from nucleonym.atlas.alignment import is_flat
from nucleonym.errors import PoorFitError
from nucleonym.left_out import Kind, LeftOut
from nucleonym.naming.anatomy import is_slender
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.diagnosis import poor_fit
from nucleonym.naming.grouping import (
    LOOSE,
    NEGLIGIBLE,
    ONE_ANIMAL,
    SMALLEST_GROUP,
    SMALLEST_PART,
    TIGHT,
    Body,
    Grouping,
)
from nucleonym.naming.joining import OUTSIDE, Animal, extended_midline, lies_ahead
from nucleonym.progress import Listener, Progress

Namer = Callable[[np.ndarray, np.ndarray | None, Listener], Annotation]
"""Names some rows as one animal, along a midline if there is one, or raises `PoorFitError`."""

# In spacings.
_CLAIMED = 1.5  # from where an animal expects a nucleus that another holds
_UNSEEN, _HELD = 1.0, 0.3  # added for a name that is out of view; taken off for one's own nucleus
_MOST_OF_IT = 0.8  # of an animal's nuclei
# A traced body with less than the first share of its group must have names for the second.
_ALONE, _OWN = 0.9, 0.85
_OVERLAPPING = "It lies across another body, and their nuclei cannot be told apart."
_JOINED = 0.6  # share of a piece that must get names


@dataclass(eq=False)
class Parting(Grouping):
    """The animals among `nuclei`, and the groups that are left."""

    name: Namer
    listener: Listener
    animals: list[Animal] = field(default_factory=list)
    pieces: list[np.ndarray] = field(default_factory=list)
    """The rows of groups that have no names."""
    refusals: dict[bytes, PoorFitError] = field(default_factory=dict)
    _fraction: float = 0.0

    def find_all(self) -> None:
        """Name every animal. If there is none, and one group, this raises why it was refused."""
        everything = np.arange(len(self.nuclei))
        if len(everything) < 2 * SMALLEST_GROUP or is_flat(self.points) or not self.spacing:
            self.animals.append(Animal(everything, self.name(everything, None, self.listener)))
            return
        if is_slender(self.atlas):
            groups = [part for g in self.groups(everything, LOOSE) for part in self.apart(g)]
            alone = sum(len(group) >= SMALLEST_GROUP for group in groups) <= 1
            # Whole animals come first, as they show how large the others should be.
            likeliest = sorted(groups, key=lambda group: abs(np.log(len(group) / self.expected)))
            for group in [everything] if alone else likeliest:
                self._resolve(group, alone)
            self._join()
        else:
            groups = self.compact_groups()
            alone = len(groups) == 1
            for group in groups:
                if animal := self._try(group):
                    self.animals.append(animal)
                else:
                    self.pieces.append(group)
        if alone and not self.animals and len(self.pieces) < 2:
            if (animal := self._try(everything)) is None:
                raise self.refusals[everything.tobytes()]
            self.animals, self.pieces = [animal], []

    def follow(self, midline: np.ndarray) -> None:
        """Name the one animal that lies along a rough midline, or raise why it was refused."""
        everything, size = np.arange(len(self.nuclei)), self.nuclei.voxel_size
        readings = posture.along_midline(self.points, midline * size, self.profile, self.radius)
        animal = next(filter(None, (self._try(rows, midline) for rows in readings)), None)
        if animal is None:
            raise next(
                iter(self.refusals.values()), poor_fit("There are no nuclei along this midline.")
            )
        self.animals = [animal]
        self.pieces = self.groups(np.setdiff1d(everything, animal.rows), TIGHT)
        self._join()

    def left_out(self) -> list[LeftOut]:
        """The groups that have no names, each with its likely cause."""
        groups = [rows for rows in self.pieces if len(rows) >= SMALLEST_GROUP]
        return [LeftOut.around(self.nuclei.centres[rows], *self._cause(rows)) for rows in groups]

    def _resolve(self, group: np.ndarray, alone: bool) -> None:
        """Name a group as one animal, or else the bodies that can be traced in it."""
        if not alone and len(group) < SMALLEST_PART * self.expected:
            self.pieces += self.groups(group, TIGHT)
            return
        first, whole = len(self.animals), None
        bodies = None if len(group) <= ONE_ANIMAL * self.expected else self.trace(group)
        single = bodies is None or any(len(rows) > _ALONE * len(group) for rows, _ in bodies)
        if single and (alone or not self.misshapen(group)):
            whole = self._try(group)
        refused = [] if whole else self._name_bodies(bodies or self.trace(group), group)
        rest = self._trim(whole) if whole else self._unclaimed(group, *refused)
        self._name_each(rest)
        if len(self.animals) == first:
            crossed = sum(len(rows) > self.expected / 2 for rows in refused) > 1
            self.pieces += refused if crossed else [group]
            return
        if len(self.animals) > first + 1 or not whole:
            self._share(first, group)
            # What was refused may fit now that its neighbours have let go of its nuclei.
            if refused and self._name_each(self._unclaimed(group)):
                self._share(first, group)
        self.pieces += self.groups(self._unclaimed(group), TIGHT)

    def _unclaimed(self, group: np.ndarray, *others: np.ndarray) -> np.ndarray:
        claimed = [group[:0], *others, *(animal.rows for animal in self.animals)]
        return np.setdiff1d(group, np.concatenate(claimed))

    def _name_each(self, rows: np.ndarray) -> bool:
        """Name the groups among these rows that may be animals. Returns whether any was."""
        before = len(self.animals)
        for group in self.groups(rows, TIGHT):
            if self.misshapen(group):
                continue
            if animal := self._try(group):
                self.animals.append(animal)
            elif len(bodies := self.trace(group, other_end=True)) > 1:
                self._name_bodies(bodies, group)
        return len(self.animals) > before

    def _trim(self, whole: Animal) -> np.ndarray:
        """Keep an animal less any groups outside its body, and return those."""
        nuclei = whole.result.nuclei
        named = KDTree(nuclei.physical[nuclei.names != ""])
        outside = named.query(self.points[whole.rows])[0] > OUTSIDE * self.spacing
        groups = [g for g in self.groups(whole.rows[outside], TIGHT) if len(g) >= SMALLEST_GROUP]
        rest = np.sort(np.concatenate([whole.rows[:0], *groups]))
        trimmed = whole._replace(rows=np.setdiff1d(whole.rows, rest))
        renamed = len(rest) > NEGLIGIBLE * self.expected and self._try(trimmed.rows)
        self.animals.append(renamed or trimmed)
        return rest

    def _name_bodies(self, bodies: list[Body], group: np.ndarray) -> list[np.ndarray]:
        """Keep those that fit, and return the rows of the large ones that do not."""
        failed = []
        for rows, midline in self._uncrossed(bodies):
            if len(rows) < _ALONE * len(self.nuclei) and self.misshapen(rows):
                continue
            alone = len(rows) > _ALONE * len(group)
            animal = None if alone and group.tobytes() in self.refusals else self._try(rows)
            if not animal or animal.named < _OWN * min(len(rows), self.expected):
                animal = _fuller(animal, self._try(rows, midline))
            if animal and not alone and animal.named < _OWN * len(rows):
                animal, self.refusals[rows.tobytes()] = None, poor_fit(_OVERLAPPING)
            if animal:
                self.animals.append(animal)
            elif len(rows) > self.expected / 2:
                failed.append(rows)
        return failed

    def _uncrossed(self, bodies: list[Body]) -> list[Body]:
        """Where two were traced through each other, each with the tail that gives surer names."""

        def sure_names(pair: list[Body]) -> float:
            """Of the body that has fewer."""
            animals = (self._try(rows) for rows, _ in pair)
            return min(animal.sure if animal else 0 for animal in animals)

        bodies = list(bodies)
        for one, other in combinations(range(len(bodies)), 2):
            traced = [bodies[one], bodies[other]]
            if exchanged := self.reconnected(traced):
                bodies[one], bodies[other] = max(traced, exchanged, key=sure_names)
        return bodies

    def _share(self, first: int, group: np.ndarray) -> None:
        """Give each nucleus of a group to the animal, from `first` on, that expects it nearest."""
        animals = self.animals[first:]
        distances = np.array([self._distances(animal.result, group) for animal in animals])
        for own, animal in zip(distances, animals, strict=True):
            held = np.isin(group, animal.rows)
            own[held] -= _HELD
            own[own > np.where(held, OUTSIDE, _CLAIMED)] = np.inf
        owners = np.where(np.isfinite(distances).any(axis=0), distances.argmin(axis=0), -1)
        for number, old in enumerate(animals):
            if not np.array_equal(rows := group[owners == number], old.rows):
                new = self._try(rows, old.result.midline)
                self.animals[first + number] = new or old._replace(rows=rows)

    def _distances(self, result: Annotation, rows: np.ndarray) -> np.ndarray:
        """(n,) in spacings, from the nearest place where a result expects a nucleus."""
        unseen = np.isin(self.atlas.names, list(result.beyond_view))
        places = result.expected * self.nuclei.voxel_size / self.spacing
        tree = KDTree(np.column_stack([places, _UNSEEN * unseen]))
        return tree.query(np.pad(self.points[rows] / self.spacing, [(0, 0), (0, 1)]))[0]

    def _join(self) -> None:
        """Join pieces and animals that lie where another's body would go on, if they fit there."""
        tried: set[tuple[bytes, bytes]] = set()
        while True:
            pairs = (
                (animal, rows)
                for animal in self.animals
                for rows in [*(other.rows for other in self.animals), *self.pieces]
                if (animal.rows.tobytes(), rows.tobytes()) not in tried
                and rows is not animal.rows
                and lies_ahead(self, animal, rows)
            )
            if (pair := next(pairs, None)) is None:
                return
            animal, rows = pair
            tried.add((animal.rows.tobytes(), rows.tobytes()))
            both = self._try(np.union1d(animal.rows, rows), extended_midline(self, animal, rows))
            if both and both.named >= animal.named + _JOINED * len(rows):
                others = [a for a in self.animals if a is not animal and a.rows is not rows]
                self.animals = [both, *others]
                self.pieces = [piece for piece in self.pieces if piece is not rows]

    def _try(self, rows: np.ndarray, midline: np.ndarray | None = None) -> Animal | None:
        if midline is None and rows.tobytes() in self.refusals:
            return None
        if len(rows) < len(self.nuclei) and is_flat(self.points[rows]):
            return None
        try:
            animal = Animal(rows, self.name(rows, midline, self._listener_for(rows)))
        except PoorFitError as error:
            self.refusals.setdefault(rows.tobytes(), error)
            return None
        if self.example is None and _MOST_OF_IT * max(self.expected, len(rows)) < animal.named:
            self.example = rows
        return animal

    def _listener_for(self, rows: np.ndarray) -> Listener:
        """It never goes back, though an animal may be named more than once."""
        again = [np.isin(rows[len(rows) // 2 :][:1], animal.rows).any() for animal in self.animals]
        number = [*again, True].index(True) + 1
        total = max(round(len(self.nuclei) / self.expected), number, len(self.animals))
        title = f"{number} of {total} animals: " if total > 1 else ""

        def report(step: Progress) -> None:
            self._fraction = max(self._fraction, (number - 1 + step.fraction) / total)
            self.listener(Progress(title + step.stage, self._fraction, step.iteration))

        return report

    def _cause(self, rows: np.ndarray) -> tuple[Kind, str]:
        if cause := self.misshapen(rows):
            return cause
        if len(rows) > ONE_ANIMAL * self.expected:
            return (
                "older animal",
                "It has too many nuclei: an older animal, or several that overlap.",
            )
        refusal = self.refusals.get(rows.tobytes())
        return "unresolved", refusal.finding if refusal else _OVERLAPPING


def _fuller(*animals: Animal | None) -> Animal | None:
    return max(filter(None, animals), key=lambda animal: animal.named, default=None)
