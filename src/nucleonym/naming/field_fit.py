"""The default model: the atlas's Gaussian field, with heavy tails, gaps and clutter."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from nucleonym.atlas import Atlas
from nucleonym.naming.costs import Costs, feature_costs
from nucleonym.naming.deformation import apply, gradients_at, smooth
from nucleonym.naming.sampling import MatchingSampler
from nucleonym.naming.soft_assignment import Deformed, best_region, deform_all, deform_outward
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.naming.view import visibility

PATCH = 40
"""How many neighbouring names show the fit in one place."""
USUAL_COUNT = 600
"""The nuclei of a larva, on which limits were set. They widen for larger bodies."""

# Lengths are in spacings of the atlas.
_SEARCH_BLUR = 0.3
_PAIRS_PER_NAME = 6
_USUAL_MEDIAN = 2.0  # of the squared Mahalanobis distances of rightly named nuclei
_WIDTH = 10
_MISFIT_CAP = 30.0
_PIN_WEIGHT = 5.0  # a user's word counts for more than a match of our own
_NOT_STRAYS = 0.3  # of what is unmatched in a compact body; the rest has strayed from its place
_USUAL_RATE = 0.02  # of missing and of extra nuclei, when fits are compared


@lru_cache(4)
def _couplings_of(atlas: Atlas) -> sparse.csr_array:
    """(3N, 3N) the part of the field's precision that the strongest pairs hold."""
    pairs, blocks = atlas.field.strongest_pairs(_PAIRS_PER_NAME)
    pair, row, column = np.indices(blocks.shape).reshape(3, -1)
    entries = blocks.ravel().astype(float), (3 * pairs[pair, 0] + row, 3 * pairs[pair, 1] + column)
    upper = sparse.csr_array(entries, (atlas.mean.size,) * 2)
    return upper + upper.T


@dataclass(frozen=True, eq=False)
class FieldFit:
    """The state of the default method."""

    target: Target
    transform: Transform
    matches: np.ndarray
    displacements: np.ndarray
    """(N, 3) of each name from the atlas mean."""
    stiffness: float = 1.0
    """Factor on the field's precision: some specimens are tidier than others."""
    missing_rate: float = 0.05
    clutter_rate: float = 0.05
    other_poses: tuple[tuple[float, np.ndarray], ...] = ()
    """The probability and the matches of each other pose, hand or window that may be right."""
    evidence: float | None = None
    """For a compact body, the log odds of its pose against a Gaussian cloud."""
    mirrored_log_odds: float = 0.0

    turns = 2
    effort = 2

    @classmethod
    def from_pose(cls, target: Target, transform: Transform) -> FieldFit:
        """Start from a rough pose."""
        transform, displacements = deform_all(target, transform)
        return cls(target, transform, np.full(len(displacements), -1), displacements)

    @classmethod
    def from_matches(cls, target: Target, transform: Transform, matches: np.ndarray) -> FieldFit:
        """Start from names that are mostly right, and a transform that is nearly so."""
        atlas, matched = target.atlas, matches >= 0
        observed = transform.to_atlas(target.nuclei.centres[matches]) - atlas.mean
        weights = matched / (0.3 * atlas.spacing) ** 2
        displacements = smooth(atlas, observed, weights, np.zeros_like(observed), 25)
        return cls(target, transform, matches, displacements).refitted(matches, 0)

    def regrown(self) -> FieldFit | None:
        """A new start that grows outward from the region that fits best; None if none fits."""
        region = best_region(self.target, self.surprises, self.visible > 0.5)
        if region.sum() < 8:
            return None
        seed = self.from_matches(self.target, self.transform, np.where(region, self.matches, -1))
        start = Deformed(seed.transform, seed.displacements)
        transform, displacements = deform_outward(self.target, start, region)
        return FieldFit(self.target, transform, np.full(len(region), -1), displacements)

    @cached_property
    def points(self) -> np.ndarray:
        """(n, 3) the target in the atlas's frame."""
        return self.transform.to_atlas(self.target.nuclei.centres)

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
    def visible(self) -> np.ndarray:
        """(N,) the probability that each name is in view."""
        seen = self.points[self.matches[self.matches >= 0]]
        if not len(seen):
            seen = self.transform.to_atlas(self.target.landmarks)
        return visibility(self.target.atlas, self.transform, self.expected, seen)

    @property
    def pose_probability(self) -> float:
        """That this pose, hand and window are right, and none of the `other_poses`."""
        return 1 - sum(chance for chance, _ in self.other_poses)

    @property
    def presence(self) -> np.ndarray:
        """(N,) the probability that each name has a nucleus in view."""
        return self.target.presence * self.visible

    @property
    def pose_cost(self) -> float:
        """By which poses compare. Where names are ambiguous, one matching would say too little."""
        return self.total_cost if self.evidence is None else -self.evidence

    @cached_property
    def total_cost(self) -> float:
        """Minus the log pseudo-likelihood of all nuclei, by which fits of one target compare."""
        atlas, matched = self.target.atlas, self.matches >= 0
        if matched.sum() < 4:
            return np.inf
        usual = replace(self, missing_rate=_USUAL_RATE, clutter_rate=_USUAL_RATE)
        squared, tail = self.stiffness * self.surprises[matched], self.target.parameters.tail
        robust = np.minimum(squared, tail) + tail * np.log(np.maximum(squared / tail, 1))
        robust *= np.where(self.target.pins[matched] >= 0, _PIN_WEIGHT, 1)
        unary = usual.costs.unary_costs(self.matches[:, None])[matched].sum()
        unmatched = 1 - self.presence * (1 - _USUAL_RATE)
        gaps = -np.log(np.where(matched, unmatched.clip(max=0.95), unmatched)).sum()
        volumes = np.abs(np.linalg.det(self.transform.jacobians(atlas.mean[matched])))
        scale = len(self.target.landmarks) * np.log(volumes + 1e-300).mean()
        return float(robust.sum() / 2 + unary + gaps + scale)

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
    def patch_misfits(self) -> np.ndarray:
        """The mean of `misfits` in the neighbourhood of each matched name."""
        places = self.target.atlas.mean[self.matches >= 0]
        if len(places) < 2:
            return self.misfits
        return self.misfits[KDTree(places).query(places, min(PATCH, len(places)))[1]].mean(axis=1)

    @property
    def worst_patch(self) -> float:
        """The highest of `patch_misfits`."""
        return float(self.patch_misfits.max(initial=self.misfit))

    @cached_property
    def costs(self) -> Costs:
        """The energy, exact for the strongest pairs and linear in the rest."""
        atlas, field = self.target.atlas, self.target.atlas.field
        pairs, blocks = field.strongest_pairs(_PAIRS_PER_NAME)
        slack = atlas.mean + self.displacements - self.expected
        pulls = -(_couplings_of(atlas) @ slack.ravel()).reshape(-1, 3)
        constant = ((self.displacements - slack) * self.gradients - slack * pulls).sum() / 2
        name_costs, point_costs = self._name_costs(), self._point_costs()
        return Costs(
            points=self.points,
            expected=self.expected,
            search=field.own_covariances + (_SEARCH_BLUR * atlas.spacing) ** 2 * np.eye(3),
            reach=60,
            width=_WIDTH,
            precisions=self.stiffness * field.own_precisions,
            tail=self.target.parameters.tail,
            pulls=self.stiffness * pulls,
            # Shapes are no term here: sizes did not help on real masks.
            unary=[
                lambda _: name_costs[:, None],
                lambda rows: point_costs[rows],
                partial(feature_costs, self.target),
            ],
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
        missing = np.clip(1 - self.presence * (1 - self.missing_rate), 1e-4, 0.95)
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
        """The displacements, the transform, the stiffness and the rates for these matches."""
        atlas, matched = self.target.atlas, matches >= 0
        displacements = self.sampler.displacements_for(matches)
        transform, moved = self.transform.refitted(
            atlas.mean, atlas.mean + displacements, 1.0 * matched
        )
        # Far out of view the change of transform is extrapolated, and says nothing.
        displacements += np.maximum(matched, self.visible)[:, None] * (
            moved - atlas.mean - displacements
        )
        fit = replace(self, transform=transform, matches=matches, displacements=displacements)
        scatter = np.median(fit.surprises[matched]) if matched.any() else np.inf
        unexplained = (fit.presence * (~matched & self.target.open_names)).sum()
        unexplained = max(unexplained - (1 - self.target.presence[matched]).sum(), 0)
        unnamed = max(len(self.target.landmarks) - matched.sum(), 0)
        if self.target.expectation:
            unexplained, unnamed = _NOT_STRAYS * unexplained, _NOT_STRAYS * unnamed
        return replace(
            fit,
            stiffness=_USUAL_MEDIAN / float(np.clip(scatter, 1.2, 6)),
            missing_rate=(unexplained + 1) / (fit.visible.sum() + 2),
            clutter_rate=(unnamed + 1) / (fit.visible.sum() + 2),
        )
