"""What an atlas is matched to: nuclei or overlapping hypotheses, and what the user has fixed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from nucleonym.atlas import Atlas
from nucleonym.atlas.calibration import Expectation
from nucleonym.atlas.features import feature_values, to_ranks
from nucleonym.atlas.presence import presence_among
from nucleonym.atlas.shapes import measured_shapes
from nucleonym.errors import InputError
from nucleonym.naming.anatomy import is_slender
from nucleonym.naming.markers import marker_log_odds
from nucleonym.nuclei import Nuclei


@dataclass(frozen=True)
class ModelParameters:
    """The ingredients of the default method, which an ablation turns off one at a time."""

    blurs: tuple[float, ...] = (0.7, 0.6, 0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15)
    """The annealing schedule of the soft assignment, in spacings."""
    tail: float = 8.0
    """Squared Mahalanobis distance past which costs grow only logarithmically."""
    evidence_weight: float = 0.8
    """Of detection's log odds, which are a little overconfident on real images."""
    spring_weight: float = 0.25
    hot_gap_cost: float = 19.0
    """The most that an unmatched name costs at the sampler's highest temperature."""


@dataclass(frozen=True, eq=False)
class Target:
    """n nuclei to be named from an atlas of N names."""

    nuclei: Nuclei
    atlas: Atlas
    absent: frozenset[str] = frozenset()
    conflicts: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    """(pairs, 2) hypotheses that claim the same nucleus."""
    probabilities: np.ndarray | None = None
    """(n,) that each hypothesis is a nucleus; None when these are nuclei already."""
    likely: np.ndarray | None = None
    """Rows of the hypotheses that detection alone would keep."""
    midline: np.ndarray | None = None
    """(k, 3) a polyline along the body, head first, if the user gave one."""
    marker: str = ""
    """`NamingSettings.marker`, once the nuclei have names and levels."""
    known_presence: np.ndarray | None = None
    """(N,) in place of `presence`, once a fit has shown which cells have divided."""
    parameters: ModelParameters = ModelParameters()

    @cached_property
    def landmarks(self) -> np.ndarray:
        """Centres, one per nucleus, to find the pose from."""
        return self.nuclei.centres[slice(None) if self.likely is None else self.likely]

    @cached_property
    def pins(self) -> np.ndarray:
        """(N,) the row that each name is pinned to, or -1."""
        return self.matches_of(np.flatnonzero(self.nuclei.pinned))

    @cached_property
    def open_rows(self) -> np.ndarray:
        """Rows that any name may take."""
        return np.flatnonzero(~self.nuclei.pinned)

    @cached_property
    def open_names(self) -> np.ndarray:
        """(N,) whether each name is neither pinned nor absent."""
        free = self.pins < 0
        free[[self.atlas.index(name) for name in self.absent]] = False
        return free

    @cached_property
    def rivals(self) -> sparse.csr_array:
        """(n, n) which hypotheses exclude each other, each itself included."""
        count = len(self.nuclei)
        pairs = sparse.coo_array((np.ones(len(self.conflicts)), self.conflicts.T), (count, count))
        return (pairs + pairs.T + sparse.eye_array(count)).tocsr()

    @cached_property
    def shapes(self) -> np.ndarray:
        """(n, 3) log semi-axes, scaled as a whole to the atlas's; NaN where unknown."""
        shapes = measured_shapes(self.nuclei)
        sizes = (shapes if self.likely is None else shapes[self.likely]).mean(axis=1)
        expected = np.log(self.atlas.radii).mean(axis=1)
        if np.isnan(sizes).all() or np.isnan(expected).all():
            return np.full_like(shapes, np.nan)
        return shapes + np.nanmedian(expected) - np.nanmedian(sizes)

    @cached_property
    def presence(self) -> np.ndarray:
        """(N,) the probability that each name has a nucleus, given how many nuclei there are.

        A slender body with few nuclei is more likely seen in part, which is the fit's to find.
        """
        atlas = self.atlas
        if self.known_presence is not None:
            return self.known_presence
        if atlas.census is None or is_slender(atlas):
            return atlas.presence
        return presence_among(
            len(self.landmarks), atlas.presence, atlas.census, atlas.info.specimens
        )

    @cached_property
    def ranks(self) -> np.ndarray:
        """(n, f) of the atlas's features within this animal; NaN where unknown."""
        features = self.atlas.features
        values = feature_values(self.nuclei, features.names if features else ())
        return to_ranks(values, None if self.likely is None else values[self.likely])

    @cached_property
    def log_odds(self) -> np.ndarray | None:
        """(N, n) how much all that is not a position speaks for each name in each row, if any does.

        The pose search, the choice of candidates, the costs and the sampling all read this.
        """
        of_markers = marker_log_odds(self.marker, self.nuclei, self.atlas)
        if self.atlas.features is None or np.isnan(self.ranks).all():
            return of_markers
        return self.atlas.features.log_odds(self.ranks) + (0 if of_markers is None else of_markers)

    @property
    def expectation(self) -> Expectation | None:
        """How the atlas's own specimens fared, if they had as many features as this one."""
        if (calibration := self.atlas.calibration) is None:
            return None
        return calibration.with_features if self.has_features else calibration.by_position

    @property
    def has_features(self) -> bool:
        """Whether the atlas has features, and the nuclei have them all."""
        return bool(self.ranks.size and np.isfinite(self.ranks).any(axis=0).all())

    def matches_of(self, rows: Iterable[int]) -> np.ndarray:
        """(N,) for each name, the one of these rows that bears it, or -1."""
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
