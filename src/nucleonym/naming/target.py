"""What an atlas is matched to: nuclei or overlapping hypotheses, and what the user has fixed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import ConvexHull

from nucleonym.atlas import Atlas
from nucleonym.atlas.calibration import Expectation
from nucleonym.atlas.features import feature_values, to_ranks
from nucleonym.atlas.shapes import measured_shapes
from nucleonym.errors import InputError
from nucleonym.matching import Problem
from nucleonym.naming.markers import marker_log_odds
from nucleonym.naming.parameters import LOOP
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.nuclei import Nuclei

FEWEST_NUCLEI = 10
"""The fewest nuclei that show the shape of a body."""

# The largest faces of a convex hull are kept, since a cut through a body gives large ones.
_FACES = 48


@dataclass(frozen=True, eq=False)
class Target:
    """n nuclei to be named from an atlas of N names."""

    nuclei: Nuclei
    atlas: Atlas
    absent: frozenset[str] = frozenset()
    conflicts: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    """(pairs, 2) hypotheses that claim the same nucleus."""
    probabilities: np.ndarray | None = None
    """(n,) the probability that each hypothesis is a nucleus; None for plain nuclei."""
    likely: np.ndarray | None = None
    """Rows of the hypotheses that detection alone would keep."""
    midline: np.ndarray | None = None
    """(k, 3) a polyline along the body, head first, if the user gave one."""
    traced: np.ndarray | None = None
    """(k, 3) a polyline that may run along the body, either way round."""
    marker: str = ""
    """`NamingSettings.marker`, once the nuclei have names and levels."""
    mirrored: bool | None = None
    """Whether the nuclei are a mirror image of the atlas, if that is known."""
    mirrored_prior: float = 0.0
    """The log odds that the nuclei are a mirror image, going by the other animals of a batch."""
    feature_order: tuple[int, ...] = ()
    """The feature to read in place of each of the atlas's, or -1 for none; empty if as given."""

    @property
    def landmark_rows(self) -> np.ndarray:
        """The rows to find the pose from: one for each nucleus."""
        return np.arange(len(self.nuclei)) if self.likely is None else self.likely

    @cached_property
    def landmarks(self) -> np.ndarray:
        """The centres of the `landmark_rows`."""
        return self.nuclei.centres[self.landmark_rows]

    @cached_property
    def hull(self) -> np.ndarray:
        """(faces, 4) the largest planes of the landmarks' hull: physical, and about the first."""
        relative = (self.landmarks - self.landmarks[0]) * self.nuclei.voxel_size
        hull = ConvexHull(relative, qhull_options="QJ")
        areas = np.linalg.norm(np.cross(*np.diff(relative[hull.simplices.T], axis=0)), axis=1)
        return hull.equations[np.argsort(-areas)[:_FACES]]

    @cached_property
    def pins(self) -> np.ndarray:
        """(N,) the row that each name is pinned to, or -1."""
        return self.matches_of(np.flatnonzero(self.nuclei.pinned))

    @cached_property
    def open_rows(self) -> np.ndarray:
        """The rows that any name may take."""
        return np.flatnonzero(~self.nuclei.pinned)

    @cached_property
    def open_names(self) -> np.ndarray:
        """(N,) whether each name is neither pinned nor absent."""
        free = self.pins < 0
        free[[self.atlas.index(name) for name in self.absent]] = False
        return free

    @cached_property
    def rivals(self) -> sparse.csr_array:
        """(n, n) whether two hypotheses exclude each other. Each excludes itself."""
        count = len(self.nuclei)
        pairs = sparse.coo_array((np.ones(len(self.conflicts)), self.conflicts.T), (count, count))
        return (pairs + pairs.T + sparse.eye_array(count)).tocsr()

    @cached_property
    def shapes(self) -> np.ndarray:
        """(n, 3) the log semi-axes, scaled as a whole to the atlas's; NaN where unknown."""
        shapes = measured_shapes(self.nuclei)
        sizes = shapes[self.landmark_rows].mean(axis=1)
        expected = np.log(self.atlas.radii).mean(axis=1)
        if np.isnan(sizes).all() or np.isnan(expected).all():
            return np.full_like(shapes, np.nan)
        return shapes + np.nanmedian(expected) - np.nanmedian(sizes)

    @cached_property
    def ranks(self) -> np.ndarray:
        """(n, f) the ranks of the atlas's features within this animal; NaN where unknown."""
        features = self.atlas.features
        values = feature_values(self.nuclei, features.names if features else ())
        if self.feature_order:
            values = np.where(np.less(self.feature_order, 0), np.nan, values[:, self.feature_order])
        return to_ranks(values, values[self.landmark_rows])

    @cached_property
    def log_odds(self) -> np.ndarray | None:
        """(N, n) log odds of each name in each row, by features and markers; None without any."""
        return self._log_odds_of(self.ranks)

    def log_odds_given(self, matches: np.ndarray, points: np.ndarray) -> np.ndarray | None:
        """Return `log_odds` without the shading that (N,) matches show over the (n, 3) points."""
        model = self.atlas.features
        if model is None or not LOOP.shading or np.isnan(self.ranks).all():
            return self.log_odds
        return self._log_odds_of(self.ranks - model.shading(self.ranks, points, matches))

    def _log_odds_of(self, ranks: np.ndarray) -> np.ndarray | None:
        model, of_markers = self.atlas.features, self._marker_log_odds
        if model is None or np.isnan(ranks).all():
            return of_markers
        return model.log_odds(ranks) + (0 if of_markers is None else of_markers)

    @cached_property
    def _marker_log_odds(self) -> np.ndarray | None:
        if not isinstance(self.atlas, StageAtlas):
            return marker_log_odds(self.marker, self.nuclei, self.atlas)
        log_odds = marker_log_odds(self.marker, self.nuclei, self.atlas.whole)
        return None if log_odds is None else log_odds[self.atlas.cells]

    @property
    def expectation(self) -> Expectation:
        """How the atlas's own specimens fared, if they had as many features as this one."""
        calibration = self.atlas.calibration
        return calibration.with_features if self.has_features else calibration.by_position

    @property
    def has_features(self) -> bool:
        """Whether the atlas has features, and the nuclei have them all."""
        return bool(self.ranks.size and np.isfinite(self.ranks).any(axis=0).all())

    def problem(self, *blocks: ArrayLike) -> Problem:
        """Return `Problem.from_blocks` of these costs, bound by the pins and the conflicts."""
        return Problem.from_blocks(*blocks, required=self.pins >= 0, exclusive=self.conflicts)

    def matches_of(self, rows: Iterable[int]) -> np.ndarray:
        """Return (N,) for each name, the one of these rows that bears it, or -1."""
        matches = np.full(len(self.atlas.names), -1)
        for row in rows:
            if not (name := self.nuclei.names[row]):
                continue
            where = f"Row {row} (id {self.nuclei.ids[row]})"
            try:
                index = self.atlas.index(name)
            except InputError:
                raise InputError(f"{where} is named {name!r}, which is not in the atlas.") from None
            if matches[index] >= 0:
                raise InputError(f"{where} is named {name!r}, and so is row {matches[index]}.")
            matches[index] = row
        return matches
