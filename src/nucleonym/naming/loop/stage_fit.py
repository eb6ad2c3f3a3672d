"""The default model at one stage of a development, where a mother or her daughters are present."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from nucleonym.naming.loop.costs import EXCLUDED, Costs, Ties
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.parameters import STAGING
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.naming.target import Target


@dataclass(frozen=True, eq=False)
class StageFit(FieldFit):
    """A fit whose atlas is a `StageAtlas`. Cells are lacking only if they should be alive."""

    anchors = 6.0  # an early stage has hardly more coordinates than an affine map

    @property
    def atlas(self) -> StageAtlas:
        """The target's atlas."""
        return cast(StageAtlas, self.target.atlas)

    @cached_property
    def living(self) -> np.ndarray:
        """(N,) the cells that the specimen most likely has, given the matches."""
        return self.atlas.living(self.matches >= 0)

    @property
    def due(self) -> np.ndarray:
        """(N,) whether each name should have a nucleus in view."""
        return super().due & self.living

    @cached_property
    def found(self) -> np.ndarray:
        """(N,) the probability that each cell has a nucleus in view, if it is alive."""
        named, (lost, seen) = self.matches >= 0, STAGING.missing
        lacking = self.visible[self.living & ~named].sum() * named.any()
        return (self.visible * (1 - (lacking + lost) / (lacking + lost + named.sum() + seen))).clip(
            0.05
        )

    @cached_property
    def presence(self) -> np.ndarray:
        """(N,) the probability that each name has a nucleus in view."""
        return self.atlas.presence * self.found

    @cached_property
    def costs(self) -> Costs:
        """The energy, in which sisters come together and exclude their ancestors."""
        atlas, (nothing, daughters) = self.atlas, self._families
        order = daughters[np.argsort(atlas.mothers[daughters], kind="stable")]
        sisters = np.column_stack([order[:-1], order[1:]])[np.diff(atlas.mothers[order]) == 0]
        both_lost = atlas.passed[sisters[:, 0], 0] * (1 - self.found[sisters]).prod(axis=1)
        together = np.log(both_lost / nothing[atlas.mothers[sisters[:, 0]]])
        costs = np.append(together, np.full(len(atlas.exclusions), EXCLUDED))
        ties = Ties(np.vstack([sisters, atlas.exclusions]), costs)
        return replace(super().costs, ties=ties)

    @property
    def spare(self) -> float:
        """The expected number of nuclei without a name."""
        named, count = int((self.matches >= 0).sum()), len(self.target.landmarks)
        share = STAGING.false[0] / sum(STAGING.false)
        return max(count - named, 0) * bool(named) + share * count

    @cached_property
    def _families(self) -> tuple[np.ndarray, np.ndarray]:
        """The (N,) chance that neither a cell nor her daughters are found; and those daughters.

        A cell counts as a daughter if her birth is in more doubt than her division.
        """
        (born, ended), mothers = self.atlas.passed.T, self.atlas.mothers
        daughters = np.flatnonzero((mothers >= 0) & (1 - born >= ended))
        lost = np.ones(len(mothers))
        np.multiply.at(lost, mothers[daughters], 1 - self.found[daughters])
        has_daughters = np.isin(self.atlas.cells, self.atlas.course.mothers)
        lost[has_daughters & (lost == 1)] = np.square(1 - self.found[has_daughters & (lost == 1)])
        return (1 - ended) * (1 - self.found) + ended * lost, daughters

    @property
    def missing_odds(self) -> np.ndarray:
        """(N,) the odds that no one of a cell's family is found, against that cell alone."""
        (nothing, daughters), mothers = self._families, self.atlas.mothers
        odds = nothing / self.presence
        odds[daughters] = nothing[mothers[daughters]] / self.presence[daughters]
        odds[daughters] /= 1 - self.found[daughters]
        return odds


def fit_class(target: Target) -> type[FieldFit]:
    """Return the form of the default model that suits a target's atlas."""
    return StageFit if isinstance(target.atlas, StageAtlas) else FieldFit
