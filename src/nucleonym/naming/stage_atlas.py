"""The static atlas that a developing one shows at one stage, with every cell that may be alive."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.development.model import Development
from nucleonym.atlas.development.stills import still_fields

_UNTIMELY = 0.002  # the least probability that a cell has divided, or has not


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StageAtlas(Atlas):
    """N cells of a developing atlas. It has a mother and her daughters where either may live."""

    whole: Atlas
    stage: int
    cells: np.ndarray
    """(N,) the index of each name in `whole`."""

    @property
    def course(self) -> Development:
        """The development of the `whole` atlas."""
        assert self.whole.development is not None
        return self.whole.development

    @property
    def minutes(self) -> float:
        """The time of this stage."""
        return float(self.course.times[self.stage])

    @cached_property
    def spacing(self) -> float:
        """The median distance between nearest neighbours, among cells that live together."""
        return self.course.spacing_at(self.stage)

    @cached_property
    def families(self) -> np.ndarray:
        """(families, 3) a cell and the daughters that she may have given way to, or -1.

        Each cell is in one family: her mother's if her birth is in more doubt than her division.
        """
        born, ended = self.course.passed(self.minutes)[self.cells].T
        own = np.arange(len(self.cells))
        mothers = np.append(self.in_whole(own, -1), -1)[self.course.mothers[self.cells]]
        is_young = (mothers >= 0) & (1 - born >= ended)
        is_young &= ~is_young[mothers]
        families, daughters = np.column_stack([own, np.full((len(own), 2), -1)]), own[is_young]
        families[mothers[daughters], 1] = daughters
        others = np.setdiff1d(daughters, families[:, 1])
        families[mothers[others], 2] = others
        return families[~is_young]

    @cached_property
    def exclusions(self) -> np.ndarray:
        """(pairs, 2) each cell with each of its ancestors here."""
        pairs, index_here = [np.empty((0, 2), int)], self.in_whole(np.arange(len(self.cells)), -1)
        own, ancestors = np.arange(len(self.cells)), self.cells
        while (known := (ancestors := self.course.mothers[ancestors]) >= 0).any():
            own, ancestors = own[known], ancestors[known]
            pairs.append(np.column_stack([own, index_here[ancestors]])[index_here[ancestors] >= 0])
        return np.concatenate(pairs)

    def in_whole(self, values: np.ndarray, blank: float) -> np.ndarray:
        """Return (N, ...) values with a row for each name of the `whole` atlas."""
        spread = np.full((len(self.whole.names), *values.shape[1:]), blank, values.dtype)
        spread[self.cells] = values
        return spread

    def living(self, named: np.ndarray) -> np.ndarray:
        """Return which of the N cells a specimen most likely has, if these (N,) are named."""
        return self.course.living(self.minutes, self.in_whole(named, False))[self.cells]


def stage_atlas(atlas: Atlas, stage: int, also: Iterable[str] = ()) -> StageAtlas:
    """Return one stage of a developing atlas, with any further names and their sisters."""
    course = atlas.development
    assert course is not None
    wanted = np.zeros(len(atlas.names), bool)
    wanted[[atlas.index(name) for name in also]] = True
    wanted |= course.living(course.times[stage], wanted)
    return _built(atlas, stage, tuple(np.flatnonzero(wanted & ~course.possible[stage])))


@lru_cache(16)
def _built(atlas: Atlas, stage: int, further: tuple[int, ...]) -> StageAtlas:
    course = atlas.development
    assert course is not None
    cells = np.union1d(np.flatnonzero(course.possible[stage]), np.array(further, int))
    presence = course.alive(course.times[stage])[cells].clip(_UNTIMELY, 1 - _UNTIMELY)
    fields = still_fields(course, stage, cells)
    fields["presence"] = presence
    return StageAtlas(
        **fields, info=atlas.info, body=atlas.body, whole=atlas, stage=stage, cells=cells
    )
