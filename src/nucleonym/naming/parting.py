"""Parting the nuclei of a field into animals. Geometry proposes, and the atlas decides."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym import posture
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import is_flat, spacing
from nucleonym.errors import PoorFitError
from nucleonym.left_out import Kind, LeftOut
from nucleonym.naming.anatomy import body_axes, is_slender
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.diagnosis import poor_fit
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress

Namer = Callable[[np.ndarray, np.ndarray | None, Listener], Annotation]
"""Names some rows as one animal, along a midline if there is one, or raises `PoorFitError`."""

Body = tuple[np.ndarray, np.ndarray]
"""Its rows, and its midline from the head."""

# In spacings.
_LOOSE, _TIGHT, _OUTSIDE = 12.0, 5.0, 3.0
_COMPACT_LINKS = (_LOOSE, 3.0)
_CLAIMED = 1.5  # from where an animal expects a nucleus
_UNSEEN, _HELD = 1.0, 0.3  # added for a name that is out of view; taken off for one's own nucleus
# In shares of an animal's nuclei.
_ONE_ANIMAL, _WHOLE, _SMALLEST_PART, _WORTH_RENAMING = 1.25, 0.08, 0.09, 0.03
_SHORTEST_PART = 0.17  # of its length
_WIDE, _ROUND = 1.5, 9.0  # its radius; a body's length over its radius
_SMALLEST_GROUP = 4
# A traced body with less than the first share of its group must have names for the second.
_ALONE, _OWN = 0.9, 0.85
_OVERLAPPING = "It lies across another body, and their nuclei cannot be told apart."
_DRIFT = 0.9  # of an extrapolated midline, over its length
_JOINED = 0.6  # share of a piece that must get names


class Animal(NamedTuple):
    rows: np.ndarray
    result: Annotation

    @property
    def named(self) -> int:
        return int(np.count_nonzero(self.result.nuclei.names != ""))


@dataclass(eq=False)
class Parting:
    """The animals among `nuclei`, and the groups that are left."""

    nuclei: Nuclei
    atlas: Atlas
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
        if len(everything) < 2 * _SMALLEST_GROUP or is_flat(self._points) or not self._spacing:
            self.animals.append(Animal(everything, self.name(everything, None, self.listener)))
            return
        if is_slender(self.atlas):
            groups = [part for g in self._groups(everything, _LOOSE) for part in self._apart(g)]
            alone = sum(len(group) >= _SMALLEST_GROUP for group in groups) <= 1
            # Whole animals come first, as they show how large the others should be.
            likeliest = sorted(groups, key=lambda group: abs(np.log(len(group) / self._expected)))
            for group in [everything] if alone else likeliest:
                self._resolve(group, alone)
            self._join()
        else:
            groups = self._compact_groups()
            alone = len(groups) == 1
            for group in groups:
                if animal := self._try(group):
                    self.animals.append(animal)
                else:
                    self.pieces.append(group)
        if alone and not self.animals:
            if (animal := self._try(everything)) is None:
                raise self.refusals[everything.tobytes()]
            self.animals, self.pieces = [animal], []

    def follow(self, midline: np.ndarray) -> None:
        """Name the one animal that lies along a rough midline, or raise why it was refused."""
        everything, size = np.arange(len(self.nuclei)), self.nuclei.voxel_size
        readings = posture.along_midline(self._points, midline * size, self._profile, self.radius)
        animal = next(filter(None, (self._try(rows, midline) for rows in readings)), None)
        if animal is None:
            raise next(
                iter(self.refusals.values()), poor_fit("There are no nuclei along this midline.")
            )
        self.animals = [animal]
        self.pieces = self._groups(np.setdiff1d(everything, animal.rows), _TIGHT)
        self._join()

    def left_out(self) -> list[LeftOut]:
        """The groups that have no names, each with its likely cause."""
        groups = [rows for rows in self.pieces if len(rows) >= _SMALLEST_GROUP]
        return [LeftOut.around(self.nuclei.centres[rows], *self._cause(rows)) for rows in groups]

    @cached_property
    def radius(self) -> float:
        """The median distance of a nucleus from its animal's midline, by the nuclei's spacing."""
        return self._profile.radius * self._spacing / self.atlas.spacing

    @cached_property
    def _points(self) -> np.ndarray:
        return self.nuclei.physical

    @cached_property
    def _spacing(self) -> float:
        return spacing(self._points)

    @cached_property
    def _expected(self) -> float:
        """The number of nuclei in one animal."""
        census = self.atlas.census
        return float(self.atlas.presence.sum() + (census.nameless if census else 0))

    @cached_property
    def _profile(self) -> posture.Profile:
        return posture.Profile.of(self.atlas.mean)

    def _groups(self, rows: np.ndarray, link: float) -> list[np.ndarray]:
        """Those set apart by so many spacings; an older animal's spacing may be the wider."""
        points = self._points[rows]
        own = spacing(points) if len(rows) > self._expected / 2 else 0
        reach = link * np.clip(own, self._spacing, 2 * self._spacing)
        return [rows[group] for group in posture.linked_groups(points, reach)]

    def _apart(self, group: np.ndarray) -> list[np.ndarray]:
        """The animals of a group, if narrower gaps part it into whole ones; else the group."""
        if len(group) <= _ONE_ANIMAL * self._expected:
            return [group]
        parts = self._groups(group, _TIGHT)
        shares = np.array([len(part) for part in parts]) / self._expected
        whole = np.abs(shares - 1) < _WHOLE
        if whole.sum() < 2 or shares[~whole].max(initial=0) > _WORTH_RENAMING:
            return [group]
        core = np.concatenate(parts[: whole.sum()])
        owners = np.repeat(np.arange(whole.sum()), [len(part) for part in parts[: whole.sum()]])
        owners = owners[KDTree(self._points[core]).query(self._points[group])[1]]
        return [group[owners == number] for number in range(whole.sum())]

    def _compact_groups(self) -> list[np.ndarray]:
        """Bodies that are not slender are parted only if there are too many nuclei for one."""
        everything = np.arange(len(self.nuclei))
        for link in _COMPACT_LINKS if len(everything) > _ONE_ANIMAL * self._expected else ():
            groups = self._groups(everything, link)
            if len(groups) > 1 and len(groups[1]) > self._expected / 2:
                return groups
        return [everything]

    def _resolve(self, group: np.ndarray, alone: bool) -> None:
        """Name a group as one animal, or else the bodies that can be traced in it."""
        if not alone and len(group) < _SMALLEST_PART * self._expected:
            self.pieces += self._groups(group, _TIGHT)
            return
        first, whole = len(self.animals), None
        bodies = None if len(group) <= _ONE_ANIMAL * self._expected else self._trace(group)
        single = bodies is None or any(len(rows) > _ALONE * len(group) for rows, _ in bodies)
        if single and (alone or not self._misshapen(group)):
            whole = self._try(group)
        refused = [] if whole else self._name_bodies(bodies or self._trace(group), group)
        rest = self._trim(whole) if whole else self._unclaimed(group, *refused)
        self._name_each(rest)
        if len(self.animals) == first:
            crossed = sum(len(rows) > self._expected / 2 for rows in refused) > 1
            self.pieces += refused if crossed else [group]
            return
        if len(self.animals) > first + 1 or not whole:
            self._share(first, group)
            # What was refused may fit now that its neighbours have let go of its nuclei.
            if refused and self._name_each(self._unclaimed(group)):
                self._share(first, group)
        self.pieces += self._groups(self._unclaimed(group), _TIGHT)

    def _unclaimed(self, group: np.ndarray, *others: np.ndarray) -> np.ndarray:
        claimed = [group[:0], *others, *(animal.rows for animal in self.animals)]
        return np.setdiff1d(group, np.concatenate(claimed))

    def _name_each(self, rows: np.ndarray) -> bool:
        """Name the groups among these rows that may be animals. Returns whether any was."""
        before = len(self.animals)
        for group in self._groups(rows, _TIGHT):
            if self._misshapen(group):
                continue
            if animal := self._try(group):
                self.animals.append(animal)
            elif len(bodies := self._trace(group, other_end=True)) > 1:
                self._name_bodies(bodies, group)
        return len(self.animals) > before

    def _trim(self, whole: Animal) -> np.ndarray:
        """Keep an animal less any groups outside its body, and return those."""
        nuclei = whole.result.nuclei
        named = KDTree(nuclei.physical[nuclei.names != ""])
        outside = named.query(self._points[whole.rows])[0] > _OUTSIDE * self._spacing
        groups = [g for g in self._groups(whole.rows[outside], _TIGHT) if len(g) >= _SMALLEST_GROUP]
        rest = np.sort(np.concatenate([whole.rows[:0], *groups]))
        trimmed = whole._replace(rows=np.setdiff1d(whole.rows, rest))
        renamed = len(rest) > _WORTH_RENAMING * self._expected and self._try(trimmed.rows)
        self.animals.append(renamed or trimmed)
        return rest

    def _trace(self, group: np.ndarray, other_end: bool = False) -> list[Body]:
        """The bodies in a group, from their heads or from their other ends."""
        profile = posture.Profile.of(self.atlas.mean, other_end)
        midlines, owners = posture.untangle(self._points[group], profile)
        way = -int(body_axes(self.atlas)[0][2])
        return [
            (group[owners == number], midline.centres[::way] / self.nuclei.voxel_size)
            for number, midline in enumerate(midlines)
        ]

    def _name_bodies(self, bodies: list[Body], group: np.ndarray) -> list[np.ndarray]:
        """Keep those that fit, and return the rows of the large ones that do not."""
        failed = []
        for rows, midline in bodies:
            if len(rows) < _ALONE * len(self.nuclei) and self._misshapen(rows):
                continue
            alone = len(rows) > _ALONE * len(group)
            animal = None if alone and group.tobytes() in self.refusals else self._try(rows)
            if not animal or animal.named < _OWN * min(len(rows), self._expected):
                animal = _fuller(animal, self._try(rows, midline))
            if animal and not alone and animal.named < _OWN * len(rows):
                animal, self.refusals[rows.tobytes()] = None, PoorFitError(_OVERLAPPING)
            if animal:
                self.animals.append(animal)
            elif len(rows) > self._expected / 2:
                failed.append(rows)
        return failed

    def _share(self, first: int, group: np.ndarray) -> None:
        """Give each nucleus of a group to the animal, from `first` on, that expects it nearest."""
        animals = self.animals[first:]
        distances = np.array([self._distances(animal.result, group) for animal in animals])
        for own, animal in zip(distances, animals, strict=True):
            held = np.isin(group, animal.rows)
            own[held] -= _HELD
            own[own > np.where(held, _OUTSIDE, _CLAIMED)] = np.inf
        owners = np.where(np.isfinite(distances).any(axis=0), distances.argmin(axis=0), -1)
        for number, old in enumerate(animals):
            if not np.array_equal(rows := group[owners == number], old.rows):
                new = self._try(rows, old.result.midline)
                self.animals[first + number] = new or old._replace(rows=rows)

    def _distances(self, result: Annotation, rows: np.ndarray) -> np.ndarray:
        """(n,) in spacings, from the nearest place where a result expects a nucleus."""
        unseen = np.isin(self.atlas.names, list(result.beyond_view))
        places = result.expected * self.nuclei.voxel_size / self._spacing
        tree = KDTree(np.column_stack([places, _UNSEEN * unseen]))
        return tree.query(np.pad(self._points[rows] / self._spacing, [(0, 0), (0, 1)]))[0]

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
                and self._lies_ahead(animal, rows)
            )
            if (pair := next(pairs, None)) is None:
                return
            animal, rows = pair
            tried.add((animal.rows.tobytes(), rows.tobytes()))
            both = self._try(np.union1d(animal.rows, rows), self._extended(animal, rows))
            if both and both.named >= animal.named + _JOINED * len(rows):
                others = [a for a in self.animals if a is not animal and a.rows is not rows]
                self.animals = [both, *others]
                self.pieces = [piece for piece in self.pieces if piece is not rows]

    def _lies_ahead(self, animal: Animal, rows: np.ndarray) -> bool:
        result = animal.result
        if len(rows) > min(1.2 * (len(self.atlas.names) - animal.named), len(animal.rows)):
            return False
        unplaced = ~np.isin(self.atlas.names, result.nuclei.names)
        places = result.expected[unplaced] * self.nuclei.voxel_size
        beyond = KDTree(self._points[animal.rows]).query(places)[0]
        beyond *= np.isin(self.atlas.names, result.out_of_view)[unplaced]
        distances = KDTree(self._points[rows]).query(places)[0]
        return bool((distances < _OUTSIDE * self._spacing + _DRIFT * beyond).any())

    def _extended(self, animal: Animal, rows: np.ndarray) -> np.ndarray:
        """An animal's midline, carried on through a piece from the end that is nearer to it."""
        line, points = animal.result.posture.centres, self._points[rows]
        if len(rows) >= 3 * _SMALLEST_GROUP:
            points = posture.geodesic_midline(points, self.radius).centres
        else:
            points = points.mean(axis=0, keepdims=True)
        gaps = np.linalg.norm(line[[0, -1], None] - points[[0, -1]], axis=2)
        at_tail, from_last = np.unravel_index(gaps.argmin(), gaps.shape)
        onward = points[::-1] if from_last else points
        return (
            np.vstack([line, onward] if at_tail else [onward[::-1], line]) / self.nuclei.voxel_size
        )

    def _try(self, rows: np.ndarray, midline: np.ndarray | None = None) -> Animal | None:
        if midline is None and rows.tobytes() in self.refusals:
            return None
        if len(rows) < len(self.nuclei) and is_flat(self._points[rows]):
            return None
        try:
            return Animal(rows, self.name(rows, midline, self._listener_for(rows)))
        except PoorFitError as error:
            self.refusals.setdefault(rows.tobytes(), error)
            return None

    def _listener_for(self, rows: np.ndarray) -> Listener:
        """It never goes back, though an animal may be named more than once."""
        again = [np.isin(rows[len(rows) // 2 :][:1], animal.rows).any() for animal in self.animals]
        number = [*again, True].index(True) + 1
        total = max(round(len(self.nuclei) / self._expected), number, len(self.animals))
        title = f"Animal {number} of {total}: " if total > 1 else ""

        def report(step: Progress) -> None:
            self._fraction = max(self._fraction, (number - 1 + step.fraction) / total)
            self.listener(Progress(title + step.stage, self._fraction, step.iteration))

        return report

    def _misshapen(self, rows: np.ndarray) -> tuple[Kind, str] | None:
        """Why a group cannot be an animal or a large enough part of one, if it cannot."""
        few = len(rows) < _SMALLEST_PART * self._expected
        debris: tuple[Kind, str] = "egg or debris", "It is a clump, such as an egg or debris."
        if not is_slender(self.atlas) or len(rows) < 3 * _SMALLEST_GROUP:
            return debris if few else None
        whole = [a.rows for a in self.animals if a.named > 0.8 * self._expected]
        scale = spacing(self._points[whole[0] if whole else rows]) / self.atlas.spacing
        radius = self._profile.radius * scale
        build = posture.build_of(self._points[rows], radius)
        if build.length < _ROUND * build.radius and not (whole and build.radius < _WIDE * radius):
            return debris
        if build.radius > _WIDE * radius and not few:
            return "older animal", "It is too thick: an older animal, or several that overlap."
        if few or (whole and build.length < _SHORTEST_PART * scale * np.ptp(self.atlas.mean[:, 2])):
            return "scrap", "It is too short to name: a scrap of an animal, or debris."
        return None

    def _cause(self, rows: np.ndarray) -> tuple[Kind, str]:
        if cause := self._misshapen(rows):
            return cause
        if len(rows) > _ONE_ANIMAL * self._expected:
            return (
                "older animal",
                "It has too many nuclei: an older animal, or several that overlap.",
            )
        refusal = self.refusals.get(rows.tobytes(), _OVERLAPPING)
        return "unresolved", str(refusal).removeprefix(str(poor_fit("")))


def _fuller(*animals: Animal | None) -> Animal | None:
    return max(filter(None, animals), key=lambda animal: animal.named, default=None)
