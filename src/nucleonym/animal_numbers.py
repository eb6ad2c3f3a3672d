"""Giving each animal of a scene the number that it had in earlier runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import spacing
from nucleonym.copies import arrangement, shared_fraction
from nucleonym.left_out import LeftOut
from nucleonym.naming.annotation import Annotation

_BODY_RADIUS = 3.0  # nearest-neighbour distances


@dataclass(frozen=True, eq=False)
class KnownAnimal:
    """What a later run needs in order to recognise an animal."""

    number: int | None
    """The animal's number in its scene, as in `Source.animal`; None if it is alone."""
    fingerprint: str
    """The `Source.fingerprint` of the data in which it was last found."""
    centres: np.ndarray
    """(n, 3) the animal's named nuclei in those data's coordinates; one point if unresolved."""
    voxel_size: np.ndarray
    """(3,) the physical length of a step of 1 in `centres`."""
    given_midline: np.ndarray | None = None
    """(k, 3) or (k, 2) vertices of the midline that a user drew for this animal."""

    @classmethod
    def of(cls, result: Annotation) -> "KnownAnimal":
        """Describe a result by its named nuclei, or by all of them if fewer than two have names."""
        nuclei, source, named = result.nuclei, result.source, result.nuclei.names != ""
        centres = nuclei.centres[named] if named.sum() > 1 else nuclei.centres
        return cls(
            source.animal, source.fingerprint, centres, nuclei.voxel_size, result.given_midline
        )

    @classmethod
    def unresolved(cls, left_out: Sequence[LeftOut], fingerprint: str) -> list["KnownAnimal"]:
        """Describe the animals that were left out of these data and have a number."""
        numbered = (each for each in left_out if each.animal is not None)
        return [cls(o.animal, fingerprint, np.array([o.centre]), np.ones(3)) for o in numbered]

    @property
    def was_named(self) -> bool:
        return len(self.centres) > 1

    def likeness(self, other: "KnownAnimal") -> float:
        """Return 0 for another animal, and up to 1 for the same one.

        Places count only within the same data. In a file that was shifted, cropped or replaced,
        another animal may lie where this one did, so only the arrangement of the nuclei counts.
        """
        if self.fingerprint and self.fingerprint == other.fingerprint:
            return self._overlap(other)
        shared = shared_fraction(self._arrangement, other._arrangement)
        if shared or np.array_equal(self.voxel_size, other.voxel_size):
            return shared
        # One of the two voxel sizes was unknown or wrong.
        return shared_fraction(self._arrangement, arrangement(other.centres * self.voxel_size))

    @cached_property
    def _arrangement(self) -> np.ndarray:
        return arrangement(self.centres * self.voxel_size)

    def _overlap(self, other: "KnownAnimal") -> float:
        smaller, larger = sorted((self, other), key=lambda animal: len(animal.centres))
        if not (larger.was_named and len(smaller.centres)):
            return float(np.array_equal(smaller.centres, larger.centres))
        body = larger.centres * larger.voxel_size
        gap = np.median(KDTree(body).query(smaller.centres * larger.voxel_size)[0]) / spacing(body)
        # The point that marks an unresolved animal is only somewhere within its body.
        return max(0.0, float(1 - 2 * gap if smaller.was_named else (1 - gap / _BODY_RADIUS) / 2))


def recognise(found: Sequence[KnownAnimal], earlier: Sequence[KnownAnimal]) -> dict[int, int]:
    """Return the index in `earlier` of each animal of `found` that is there, by its own index."""
    likeness = {
        (new, old): animal.likeness(known)
        for new, animal in enumerate(found)
        for old, known in enumerate(earlier)
    }
    pairs: dict[int, int] = {}
    for new, old in sorted(filter(likeness.get, likeness), key=lambda pair: -likeness[pair]):
        if new not in pairs and old not in pairs.values():
            pairs[new] = old
    return pairs


def stable_numbers(
    found: Sequence[KnownAnimal], earlier: Sequence[KnownAnimal], pairs: dict[int, int]
) -> list[int | None]:
    """Return the number of each animal found: its earlier one, or else one that none has had.

    `pairs` is the result of `recognise`. An animal that was alone keeps None, which stands for 1
    once others join it. Data that replace a scene without numbers are numbered as in a first run.
    """
    by_rank = [animal.number for animal in found]
    same_data = {animal.fingerprint for animal in earlier} & {a.fingerprint for a in found}
    if not (pairs or same_data or any(animal.number for animal in earlier)):
        return by_rank
    taken = {animal.number or 1 for animal in earlier}
    # `earlier` may be only some of a scene's projects, whose neighbours still have their ranks.
    if pairs and all(
        rank == earlier[pairs[new]].number if new in pairs else rank not in {*taken, None}
        for new, rank in enumerate(by_rank)
    ):
        return by_rank
    unused = count(max(taken) + 1)
    return [
        earlier[pairs[new]].number if new in pairs else next(unused) for new in range(len(found))
    ]
