"""When each cell lives, and where it lies at each stage."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt
from scipy import sparse
from scipy.special import expit

from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.calibration import Expectation

POSSIBLE = 0.005
"""The probability of being alive from which a cell belongs to a stage."""

# Another strain or temperature puts some divisions much further out of step than the rest.
_STRAYING, _STRAY_SCALE = 0.07, 3.0


class Stage(BaseModel):
    """How far one specimen has developed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    cells: NonNegativeInt
    """The number of cells in the specimen, with those whose nucleus is missing."""
    minutes: float
    """The time since the atlas's first stage, at the mean tempo of the atlas's series."""

    def __str__(self) -> str:
        return f"{self.cells} cells, {self.minutes:.0f} minutes"


@dataclass(frozen=True, eq=False)
class Lineage:
    """The family tree of n cells, and the times of their lives in minutes."""

    names: tuple[str, ...]
    """The names of the cells, with every mother before her daughters."""
    mothers: np.ndarray
    """(n,) the index of each cell's mother, or -1."""
    lives: np.ndarray
    """(n, 2) the mean times of birth and of division or death; infinite if never seen."""
    life_scatter: np.ndarray
    """(n, 2) the scales of the logistic distributions of those times."""

    def passed(self, minutes: float | np.ndarray) -> np.ndarray:
        """Return the (..., n, 2) probabilities that each cell has been born, and has ended."""
        lags = (np.expand_dims(minutes, (-1, -2)) - self.lives) / self.life_scatter
        return (1 - _STRAYING) * expit(lags) + _STRAYING * expit(lags / _STRAY_SCALE)

    def alive(self, minutes: float | np.ndarray) -> np.ndarray:
        """Return the (..., n) probability that each cell is alive."""
        return -np.diff(self.passed(minutes))[..., 0].clip(max=0)

    def divided(self, present: np.ndarray) -> np.ndarray:
        """Return which of the n cells are ancestors of those that are (n,) `present`."""
        divided = np.zeros(len(present), bool)
        for cells in self.generations[:0:-1]:
            divided[self.mothers[cells[(present | divided)[cells]]]] = True
        return divided

    def living(self, minutes: float, present: np.ndarray | None = None) -> np.ndarray:
        """Return the (n,) cells that a specimen most likely has, if it has those `present`."""
        present = np.zeros(len(self.names), bool) if present is None else present
        ended = (self.divided(present) | (self.lives[:, 1] <= minutes)) & ~present
        born = self.lives[:, 0] <= minutes
        for cells in self.generations[1:]:
            born[cells] = (born & ended)[self.mothers[cells]]
        return present | (born & ~ended)

    def inherited(self, values: np.ndarray) -> np.ndarray:
        """Return (n, ...) values with each NaN filled in from the daughters, or else the mother."""
        values = values.copy()
        for cells in self.generations[:0:-1]:
            mothers, families = np.unique(self.mothers[cells], return_inverse=True)
            sums = sparse.csr_array((np.ones(len(cells)), (families, np.arange(len(cells)))))
            own = values[cells].reshape(len(cells), -1)
            with np.errstate(invalid="ignore"):
                means = (sums @ np.nan_to_num(own)) / (sums @ np.isfinite(own))
            old = values[mothers]
            values[mothers] = np.where(np.isnan(old), means.reshape(old.shape), old)
        for cells in self.generations[1:]:
            own = values[cells]
            values[cells] = np.where(np.isnan(own), values[self.mothers[cells]], own)
        return values

    @cached_property
    def generations(self) -> list[np.ndarray]:
        """The cells without a mother, then their daughters, and so on."""
        generations = [np.flatnonzero(self.mothers < 0)]
        while len(cells := np.flatnonzero(np.isin(self.mothers, generations[-1]))):
            generations.append(cells)
        return generations


@dataclass(frozen=True, eq=False)
class Development(Lineage):
    """A lineage with the path of each cell, sampled at s stages."""

    times: np.ndarray
    """(s,) the minutes of the stages, which are closer where cells divide faster."""
    possible: np.ndarray
    """(s, n) whether each cell may be alive at each stage."""
    paths: np.ndarray
    """(entries, 3) the mean centre for each true entry of `possible`."""
    modes: np.ndarray
    """(entries, modes, 3) the principal components of whole series, at one standard deviation.

    They are whole multiples of `mode_step`, in one byte each, which keeps the file small.
    """
    mode_step: np.ndarray
    expectations: tuple[tuple[float, Expectation], ...] = ()
    """How unseen specimens fared, around each of several times."""

    def nearest_stage(self, minutes: float) -> int:
        """Return the index of the stage that is nearest to a time."""
        return int(np.abs(self.times - minutes).argmin())

    @cached_property
    def centres(self) -> np.ndarray:
        """(s, n, 3) the `paths`. A cell that cannot be alive lies with its living relatives."""
        return self._spread(self.paths)

    @cached_property
    def all_modes(self) -> np.ndarray:
        """(s, n, modes, 3) the `modes`. A cell that cannot be alive has its living relatives'."""
        return self._spread(self.modes * self.mode_step)

    def spacing_at(self, stage: int) -> float:
        """Return the median distance between neighbours among the cells that live at a stage."""
        return spacing(self.centres[stage, self.living(self.times[stage]) & self.possible[stage]])

    def expectation_at(self, minutes: float) -> Expectation:
        """Return how unseen specimens fare at this time, between the times that were tried."""
        if not self.expectations:
            return Expectation()
        times, known = zip(*self.expectations, strict=True)
        columns = {name: [getattr(e, name) for e in known] for name in Expectation.model_fields}
        return Expectation(**{name: np.interp(minutes, times, v) for name, v in columns.items()})

    @cached_property
    def counts(self) -> np.ndarray:
        """(s,) the mean number of cells at each stage."""
        return self.alive(self.times).sum(axis=1)

    def _spread(self, entries: np.ndarray) -> np.ndarray:
        values = np.full((*self.possible.shape, *entries.shape[1:]), np.nan, np.float32)
        values[self.possible] = entries
        return np.nan_to_num(self.inherited(values.swapaxes(0, 1)).swapaxes(0, 1))
