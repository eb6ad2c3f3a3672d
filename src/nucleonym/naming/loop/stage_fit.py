"""The default model at one stage of a development, where a mother or her daughters are present."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from nucleonym.naming.loop.costs import EXCLUDED, Costs, Ties
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.parameters import STAGING
from nucleonym.naming.pose.annealing import Pose
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.naming.target import Target


@dataclass(frozen=True, eq=False)
class StageFit(FieldFit):
    """A fit whose atlas is a `StageAtlas`. Cells are lacking only if they should be alive."""

    anchors = 6.0  # an early stage has hardly more coordinates than an affine map

    @classmethod
    def placed(cls, target: Target, pose: Pose) -> Self:
        """Start from a pose of the search, which has named the nuclei already."""
        return cls(target, pose.transform, pose.matches, pose.displacements).refitted(pose.matches)

    @property
    def atlas(self) -> StageAtlas:
        """The target's atlas."""
        return cast(StageAtlas, self.target.atlas)

    @cached_property
    def living(self) -> np.ndarray:
        """(N,) the cells that the specimen most likely has, given the matches."""
        return self.atlas.living(self.matches >= 0)

    @cached_property
    def past_cuts(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each of the N names lies past a cut, which is always -inf.

        An embryo is taken to be whole, since a part of one would pass for another stage.
        """
        return (np.full(len(self.matches), -np.inf),) * 2

    @cached_property
    def found(self) -> np.ndarray:
        """(N,) the probability that each cell has a nucleus, if it is alive."""
        named, (lost, seen) = self.matches >= 0, STAGING.missing
        lost += np.count_nonzero(self.living & ~named) if named.any() else 0
        return np.full(len(named), 1 - lost / (lost + named.sum() + seen))

    @cached_property
    def presence(self) -> np.ndarray:
        """(N,) the probability that each name has a nucleus in view."""
        return self.atlas.presence * self.found

    @cached_property
    def costs(self) -> Costs:
        """The energy, in which sisters come together and exclude their ancestors."""
        atlas, (nothing, of_daughters) = self.atlas, self._unseen
        has_both = atlas.families[:, 2] >= 0
        sisters, together = atlas.families[has_both, 1:], np.log(of_daughters / nothing)[has_both]
        costs = np.append(together, np.full(len(atlas.exclusions), EXCLUDED))
        ties = Ties(np.vstack([sisters, atlas.exclusions]), costs)
        return replace(super().costs, ties=ties)

    @property
    def spare(self) -> float:
        """The expected number of nuclei without a name."""
        named, count = int((self.matches >= 0).sum()), len(self.target.landmarks)
        share = STAGING.false[0] / sum(STAGING.false)
        return max(count - named, 0) * bool(named) + share * count

    @property
    def missing_odds(self) -> np.ndarray:
        """(N,) the odds that no one of a cell's family is found, against that cell alone."""
        families, (nothing, of_daughters) = self.atlas.families, self._unseen
        found = np.append(self.found, 0.5)
        odds = np.empty(len(found))
        odds[families[:, 0]] = nothing / self.presence[families[:, 0]]
        for daughters in families[:, 1:].T:
            odds[daughters] = nothing / of_daughters * (1 / found[daughters] - 1)
        return odds[:-1]

    @cached_property
    def _unseen(self) -> tuple[np.ndarray, np.ndarray]:
        """The chance that none of each family is found; and that this is so after a division."""
        lost = np.append(1 - self.found, 1)[self.atlas.families]
        alive = self.atlas.presence[self.atlas.families[:, 0]]
        of_daughters = (1 - alive) * lost[:, 1:].prod(axis=1)
        return alive * lost[:, 0] + of_daughters, of_daughters


def fit_class(target: Target) -> type[FieldFit]:
    """Return the form of the default model that suits a target's atlas."""
    return StageFit if isinstance(target.atlas, StageAtlas) else FieldFit
