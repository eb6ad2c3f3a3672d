"""What geometry alone says of a field's nuclei: their groups, and which may be animals."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from nucleonym import posture
from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import spacing
from nucleonym.left_out import Kind
from nucleonym.naming.anatomy import body_axes, is_slender
from nucleonym.nuclei import Nuclei

Body = tuple[np.ndarray, np.ndarray]
"""Its rows, and its midline from the head."""

SMALLEST_GROUP = 4
# Gaps between groups, in spacings.
LOOSE, TIGHT = 12.0, 5.0
_COMPACT_LINKS = (LOOSE, 3.0)
# In shares of an animal's nuclei.
ONE_ANIMAL, SMALLEST_PART, NEGLIGIBLE = 1.25, 0.09, 0.03
_WHOLE = 0.08  # too many or too few
_SHORTEST_PART = 0.17  # of its length
_WIDE, _ROUND = 1.5, 9.0  # times its radius; a body's length over its radius


@dataclass(eq=False)
class Grouping:
    """Groups are given as rows of `nuclei`, and lengths are physical."""

    nuclei: Nuclei
    atlas: Atlas
    example: np.ndarray | None = field(default=None, init=False)
    """A whole animal, once there is one, which shows how large the others should be."""

    @cached_property
    def radius(self) -> float:
        """The median distance of a nucleus from its animal's midline, by the nuclei's spacing."""
        return self.profile.radius * self.spacing / self.atlas.spacing

    @cached_property
    def points(self) -> np.ndarray:
        return self.nuclei.physical

    @cached_property
    def spacing(self) -> float:
        return spacing(self.points)

    @cached_property
    def expected(self) -> float:
        """The number of nuclei in one animal."""
        census = self.atlas.census
        return float(self.atlas.presence.sum() + (census.nameless if census else 0))

    @cached_property
    def profile(self) -> posture.Profile:
        return posture.Profile.of(self.atlas.mean)

    def groups(self, rows: np.ndarray, link: float) -> list[np.ndarray]:
        """Those set apart by so many spacings; an older animal's spacing may be the wider."""
        points = self.points[rows]
        own = spacing(points) if len(rows) > self.expected / 2 else 0
        reach = link * np.clip(own, self.spacing, 2 * self.spacing)
        return [rows[group] for group in posture.linked_groups(points, reach)]

    def apart(self, group: np.ndarray) -> list[np.ndarray]:
        """The animals of a group, if narrower gaps part it into whole ones; else the group."""
        if len(group) <= ONE_ANIMAL * self.expected:
            return [group]
        parts = self.groups(group, TIGHT)
        shares = np.array([len(part) for part in parts]) / self.expected
        whole = np.abs(shares - 1) < _WHOLE
        if whole.sum() < 2 or shares[~whole].max(initial=0) > NEGLIGIBLE:
            return [group]
        core = np.concatenate(parts[: whole.sum()])
        owners = np.repeat(np.arange(whole.sum()), [len(part) for part in parts[: whole.sum()]])
        owners = owners[KDTree(self.points[core]).query(self.points[group])[1]]
        return [group[owners == number] for number in range(whole.sum())]

    def compact_groups(self) -> list[np.ndarray]:
        """Bodies that are not slender are parted only if there are too many nuclei for one."""
        everything = np.arange(len(self.nuclei))
        for link in _COMPACT_LINKS if len(everything) > ONE_ANIMAL * self.expected else ():
            groups = self.groups(everything, link)
            if len(groups) > 1 and len(groups[1]) > self.expected / 2:
                return groups
        return [everything]

    def trace(self, group: np.ndarray, other_end: bool = False) -> list[Body]:
        """The bodies in a group, from their heads or from their other ends."""
        profile = posture.Profile.of(self.atlas.mean, other_end)
        midlines, owners = posture.untangle(self.points[group], profile)
        way = -int(body_axes(self.atlas)[0][2])
        return [
            (group[owners == number], midline.centres[::way] / self.nuclei.voxel_size)
            for number, midline in enumerate(midlines)
        ]

    def reconnected(self, pair: list[Body]) -> list[Body]:
        """Two bodies with their tails exchanged where their midlines cross; else none."""
        rows, size = np.union1d(pair[0][0], pair[1][0]), self.nuclei.voxel_size
        midlines = [midline * size for _, midline in pair]
        if (found := posture.reconnected(self.points[rows], midlines, self.radius)) is None:
            return []
        return [(rows[found[1] == k], line.centres / size) for k, line in enumerate(found[0])]

    def misshapen(self, rows: np.ndarray) -> tuple[Kind, str] | None:
        """Why a group cannot be an animal or a large enough part of one, if it cannot."""
        few = len(rows) < SMALLEST_PART * self.expected
        debris: tuple[Kind, str] = "egg or debris", "It is a clump, such as an egg or debris."
        if not is_slender(self.atlas) or len(rows) < 3 * SMALLEST_GROUP:
            return debris if few else None
        whole = self.example is not None
        scale = spacing(self.points[self.example if whole else rows]) / self.atlas.spacing
        radius = self.profile.radius * scale
        build = posture.build_of(self.points[rows], radius)
        if build.length < _ROUND * build.radius and not (whole and build.radius < _WIDE * radius):
            return debris
        if build.radius > _WIDE * radius and not few:
            return "older animal", "It is too thick: an older animal, or several that overlap."
        if few or (whole and build.length < _SHORTEST_PART * scale * np.ptp(self.atlas.mean[:, 2])):
            return "scrap", "It is too short to name: a scrap of an animal, or debris."
        return None
