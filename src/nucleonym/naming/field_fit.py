"""The default model: the atlas's Gaussian field, with heavy tails, gaps and clutter."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nucleonym.atlas.alignment import fit_affine_robustly, transform
from nucleonym.naming.costs import Costs
from nucleonym.naming.deformation import apply, gradients_at, smooth
from nucleonym.naming.pose import refit_affine
from nucleonym.naming.proximity import mahalanobis_neighbours, soft_targets
from nucleonym.naming.sampling import MatchingSampler
from nucleonym.naming.target import Target

# Lengths are in spacings of the atlas.
_FIRST_SPREAD = 3.0  # times each name's position covariance, halved at each blur
_MATCH_ODDS = 3000.0
_SEARCH_BLUR = 0.3
_PAIRS_PER_NAME = 6
_USUAL_MEDIAN = 2.0  # of the squared Mahalanobis distances of rightly named nuclei
_WIDTH = 10
_MISFIT_CAP = 30.0


@dataclass(frozen=True, eq=False)
class FieldFit:
    """The state of the default method."""

    target: Target
    to_atlas: np.ndarray
    matches: np.ndarray
    displacements: np.ndarray
    """(N, 3) of each name from the atlas mean."""
    stiffness: float = 1.0
    """Factor on the field's precision: some specimens are tidier than others."""
    missing_rate: float = 0.05
    clutter_rate: float = 0.05

    turns = 3
    effort = 2

    @classmethod
    def from_pose(cls, target: Target, to_atlas: np.ndarray) -> FieldFit:
        """Deform the atlas onto the nuclei by soft assignment, with deterministic annealing."""
        atlas = target.atlas
        displacements = np.zeros_like(atlas.mean)
        expected = atlas.mean
        for step, blur in enumerate(target.parameters.blurs):
            points = transform(to_atlas, target.landmarks)
            variance = (blur * atlas.spacing) ** 2
            covariances = atlas.field.own_covariances + variance * np.eye(3)
            covariances += _FIRST_SPREAD * 0.5**step * atlas.position_covariances
            rows, distances = mahalanobis_neighbours(expected, covariances, points, 16, 10)
            targets, shares, _ = soft_targets(rows, _MATCH_ODDS * np.exp(-distances / 2), points)
            refitted = refit_affine(to_atlas, atlas.mean + displacements, targets, shares)
            targets, to_atlas = transform(refitted @ np.linalg.inv(to_atlas), targets), refitted
            displacements = smooth(atlas, targets - atlas.mean, shares / variance, displacements, 6)
            slack = apply(atlas.field.own_covariances, gradients_at(atlas, displacements))
            expected = atlas.mean + displacements - slack
        return cls(target, to_atlas, np.full(len(expected), -1), displacements)

    @classmethod
    def from_matches(cls, target: Target, matches: np.ndarray) -> FieldFit:
        """Start from names that are mostly right."""
        atlas, matched = target.atlas, matches >= 0
        to_input = fit_affine_robustly(atlas.mean[matched], target.points[matches[matched]])
        to_atlas = np.linalg.inv(to_input)
        observed = transform(to_atlas, target.points[matches]) - atlas.mean
        weights = matched / (0.3 * atlas.spacing) ** 2
        displacements = smooth(atlas, observed, weights, np.zeros_like(observed), 25)
        return cls(target, to_atlas, matches, displacements).refitted(matches, 0)

    @cached_property
    def points(self) -> np.ndarray:
        """(n, 3) the target in the atlas's frame."""
        return transform(self.to_atlas, self.target.points)

    @cached_property
    def gradients(self) -> np.ndarray:
        """(N, 3) gradient of the field's energy."""
        return gradients_at(self.target.atlas, self.displacements)

    @cached_property
    def expected(self) -> np.ndarray:
        """(N, 3) where all the others put each name."""
        atlas = self.target.atlas
        return atlas.mean + self.displacements - apply(atlas.field.own_covariances, self.gradients)

    @cached_property
    def surprises(self) -> np.ndarray:
        """(N,) squared Mahalanobis distance of each name from `expected`; inf if unmatched."""
        offsets = self.points[self.matches] - self.expected
        squared = (apply(self.target.atlas.field.own_precisions, offsets) * offsets).sum(axis=1)
        return np.where(self.matches >= 0, squared, np.inf)

    @property
    def misfits(self) -> np.ndarray:
        """log(1 + surprise / 6) of each matched name."""
        return np.log1p(np.minimum(self.surprises[self.matches >= 0], _MISFIT_CAP) / 6)

    @property
    def misfit(self) -> float:
        """The mean of `misfits`."""
        return float(self.misfits.mean()) if len(self.misfits) else np.inf

    @cached_property
    def costs(self) -> Costs:
        """The energy, exact for the strongest pairs and linear in the rest."""
        atlas, field = self.target.atlas, self.target.atlas.field
        pairs, blocks = field.strongest_pairs(_PAIRS_PER_NAME)
        slack = atlas.mean + self.displacements - self.expected
        pulls = np.zeros_like(slack)
        np.subtract.at(pulls, pairs[:, 0], apply(blocks, slack[pairs[:, 1]]))
        np.subtract.at(pulls, pairs[:, 1], apply(blocks.mT, slack[pairs[:, 0]]))
        constant = ((self.displacements - slack) * self.gradients - slack * pulls).sum() / 2
        from_image = self.target.probabilities is not None
        name_costs, point_costs = self._name_costs(), self._point_costs()
        return Costs(
            points=self.points,
            expected=self.expected,
            search=field.own_covariances + (_SEARCH_BLUR * atlas.spacing) ** 2 * np.eye(3),
            reach=60,
            width=_WIDTH + 6 * from_image,
            precisions=self.stiffness * field.own_precisions,
            tail=self.target.parameters.tail,
            pulls=self.stiffness * pulls,
            # Shapes are no term here: sizes did not help on real masks.
            unary=[lambda _: name_costs[:, None], lambda rows: point_costs[rows]],
            pairs=pairs,
            couplings=self.stiffness * blocks,
            springs=False,
            constant=self.stiffness * float(constant),
        )

    @property
    def sampler(self) -> MatchingSampler:
        """Markov chains over the matchings of this model."""
        return MatchingSampler(self.target, self.costs, self.displacements, self.stiffness)

    def _name_costs(self) -> np.ndarray:
        """Minus the log odds of a name at its expected place, against leaving it out."""
        atlas = self.target.atlas
        missing = np.clip(1 - atlas.presence * (1 - self.missing_rate), 1e-4, 0.95)
        volumes = np.sqrt(np.linalg.det(2 * np.pi / self.stiffness * atlas.field.own_covariances))
        density = len(atlas.names) / np.prod(np.sqrt(12) * atlas.mean.std(axis=0))
        return np.log(volumes * density * missing / (1 - missing))

    def _point_costs(self) -> np.ndarray:
        """Minus the log odds of a point being named, against its being clutter."""
        real = self.target.probabilities
        if real is None:
            return np.full(len(self.points), np.log(self.clutter_rate))
        real = np.clip(real, 1e-4, 1 - 1e-4)
        return self.target.parameters.evidence_weight * np.log(
            (1 - real) / real + self.clutter_rate
        )

    def refitted(self, matches: np.ndarray, turn: int) -> FieldFit:
        """The displacements, the affine map, the stiffness and the rates for these matches."""
        atlas, matched = self.target.atlas, matches >= 0
        displacements = self.sampler.displacements_for(matches)
        correction = refit_affine(np.eye(4), atlas.mean, atlas.mean + displacements, 1.0 * matched)
        fit = replace(
            self,
            to_atlas=correction @ self.to_atlas,
            matches=matches,
            displacements=transform(correction, atlas.mean + displacements) - atlas.mean,
        )
        scatter = np.median(fit.surprises[matched]) if matched.any() else np.inf
        unexplained = (atlas.presence * (~matched & self.target.open_names)).sum()
        unnamed = max(len(self.target.landmarks) - matched.sum(), 0)
        return replace(
            fit,
            stiffness=_USUAL_MEDIAN / float(np.clip(scatter, 1.2, 6)),
            missing_rate=(unexplained + 1) / (len(matches) + 2),
            clutter_rate=(unnamed + 1) / len(matches),
        )
