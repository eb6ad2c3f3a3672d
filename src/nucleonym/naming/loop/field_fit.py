"""The default model: the atlas's Gaussian random field, with heavy tails, gaps and clutter."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Self

import numpy as np
from scipy import sparse

from nucleonym.atlas import Atlas
from nucleonym.atlas.presence import with_total
from nucleonym.naming.loop.chains import Chains
from nucleonym.naming.loop.costs import Costs, feature_costs
from nucleonym.naming.parameters import LOOP
from nucleonym.naming.pose import view
from nucleonym.naming.pose.annealing import Pose
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_BLUR = 0.3  # the spacings by which a rough fit may be off
_MISFIT_CAP = 30.0


@lru_cache(4)
def _couplings_of(atlas: Atlas) -> sparse.csr_array:
    """Return the (3N, 3N) part of the random field's precision in its strongest pairs."""
    pairs, blocks = atlas.field.strongest_pairs(LOOP.pairs_per_name)
    pair, row, column = np.indices(blocks.shape).reshape(3, -1)
    entries = blocks.ravel().astype(float), (3 * pairs[pair, 0] + row, 3 * pairs[pair, 1] + column)
    upper = sparse.csr_array(entries, (atlas.mean.size,) * 2)
    return upper + upper.T


@dataclass(frozen=True, eq=False)
class FieldFit:
    """The state of the default method, for N names and n nuclei or hypotheses."""

    target: Target
    transform: Transform
    matches: np.ndarray
    displacements: np.ndarray
    """(N, 3) the displacement of each name from the atlas's mean."""
    stiffness: float = 1.0
    """The factor on the random field's precision: some specimens are tidier than others."""
    unmatched_share: float = 0.05
    """The share of the names or the nuclei, whichever are fewer, that has no partner."""

    effort = 2
    anchors = 0.0
    """How many nuclei's worth of weight holds the transform where it is."""

    @classmethod
    def placed(cls, target: Target, pose: Pose) -> Self:
        """Start from a pose of the search, with no matches yet."""
        unmatched = np.full(len(target.atlas.names), -1)
        return cls(target, pose.transform, unmatched, pose.displacements.astype(float))

    @classmethod
    def from_matches(cls, target: Target, transform: Transform, matches: np.ndarray) -> Self:
        """Start from names that are mostly right, and a transform that is nearly so."""
        atlas, matched = target.atlas, matches >= 0
        observed = transform.to_atlas(target.nuclei.centres[matches]) - atlas.mean
        displacements = atlas.field.smoothed(observed, matched / (_BLUR * atlas.spacing) ** 2)
        return cls(target, transform, matches, displacements).refitted(matches)

    @cached_property
    def points(self) -> np.ndarray:
        """(n, 3) the target in the atlas's frame."""
        return self.transform.to_atlas(self.target.nuclei.centres)

    @cached_property
    def gradients(self) -> np.ndarray:
        """(N, 3) the gradient of the random field's energy."""
        return self.target.atlas.field.gradients(self.displacements)

    @cached_property
    def expected(self) -> np.ndarray:
        """(N, 3) where all the others put each name."""
        atlas = self.target.atlas
        slack = np.einsum("nab,nb->na", atlas.field.own_covariances, self.gradients)
        return atlas.mean + self.displacements - slack

    @cached_property
    def past_cuts(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each of the N names lies past the ends, and past the sides, of what is seen."""
        target, rows = self.target, self.matches[self.matches >= 0]
        seen = self.points[rows if len(rows) else target.landmark_rows]
        scale = self.transform.scale(seen, target.nuclei.voxel_size)
        past_ends = view.past_the_ends(target.atlas, self.expected, seen)
        centres = self.transform.to_input(self.expected)
        return past_ends, view.past_the_sides(target, centres, scale, past_ends)

    @cached_property
    def visible(self) -> np.ndarray:
        """(N,) the probability that each name is in view."""
        ends, sides = self.past_cuts
        return view.visibility(np.maximum(LOOP.end_sharpness * ends, sides), self.target.atlas)

    @cached_property
    def living(self) -> np.ndarray:
        """(N,) the cells that the specimen has at its stage. A static atlas has no other."""
        return np.ones(len(self.matches), bool)

    @property
    def _most_matches(self) -> float:
        nameable = len(self.target.landmarks) * self.target.atlas.share_with_names
        return min(self.visible.sum(), nameable)

    @cached_property
    def presence(self) -> np.ndarray:
        """(N,) the probability that each name has a nucleus in view, given how many there are."""
        atlas = self.target.atlas
        usual = atlas.presence.clip(1e-3, 1 - 1 / (atlas.info.specimens + 2))
        total = (1 - self.unmatched_share) * self._most_matches
        return self.visible * with_total(usual, total, self.visible)

    @cached_property
    def surprises(self) -> np.ndarray:
        """(N,) the squared Mahalanobis distance of each name from `expected`; inf if unmatched."""
        offsets, field = self.points[self.matches] - self.expected, self.target.atlas.field
        squared = np.einsum("na,nab,nb->n", offsets, field.own_precisions, offsets)
        return np.where(self.matches >= 0, squared, np.inf)

    @property
    def misfits(self) -> np.ndarray:
        """The misfit of each matched name, which is log(1 + surprise / 6)."""
        return np.log1p(np.minimum(self.surprises[self.matches >= 0], _MISFIT_CAP) / 6)

    @property
    def misfit(self) -> float:
        """The mean of `misfits`; lower is better."""
        return float(self.misfits.mean()) if len(self.misfits) else np.inf

    @cached_property
    def costs(self) -> Costs:
        """The energy, exact for the strongest pairs and linear in the rest."""
        atlas, field = self.target.atlas, self.target.atlas.field
        pairs, blocks = field.strongest_pairs(LOOP.pairs_per_name)
        slack = atlas.mean + self.displacements - self.expected
        pulls = -(_couplings_of(atlas) @ slack.ravel()).reshape(-1, 3)
        constant = ((self.displacements - slack) * self.gradients - slack * pulls).sum() / 2
        name_costs, point_costs = self._name_costs(), self._point_costs()
        return Costs(
            points=self.points,
            expected=self.expected,
            search=field.own_covariances + (_BLUR * atlas.spacing) ** 2 * np.eye(3),
            reach=60,
            width=LOOP.candidates,
            precisions=self.stiffness * field.own_precisions,
            tail=LOOP.tail,
            pulls=self.stiffness * pulls,
            # Shapes are no term here: sizes did not help on real masks.
            unary=[
                lambda _: name_costs[:, None],
                lambda rows: point_costs[rows],
                partial(feature_costs, self.target.log_odds_given(self.matches, self.points)),
            ],
            pairs=pairs,
            couplings=self.stiffness * blocks,
            springs=False,
            constant=self.stiffness * float(constant),
        )

    @property
    def chains(self) -> Chains:
        """The Markov chains over the matchings of this model."""
        return Chains(self.target, self.costs, self.displacements, self.stiffness)

    @property
    def missing_odds(self) -> np.ndarray:
        """(N,) the odds that each name has no nucleus."""
        missing = np.clip(1 - self.presence, 1e-4, 0.95)
        return missing / (1 - missing)

    @property
    def spare(self) -> float:
        """The expected number of nuclei without a name."""
        return max(len(self.target.landmarks) - self.presence.sum(), 1)

    def _name_costs(self) -> np.ndarray:
        """Return (N,) minus the log odds of each name at its expected place, against none."""
        atlas = self.target.atlas
        volumes = np.sqrt(np.linalg.det(2 * np.pi / self.stiffness * atlas.field.own_covariances))
        density = len(atlas.names) / atlas.volume
        return np.log(volumes * density * self.missing_odds)

    def _point_costs(self) -> np.ndarray:
        """Return (n,) minus the log odds of each point being named, against its being clutter."""
        real, clutter = self.target.probabilities, self.spare / (self.visible.sum() + 2)
        if real is None:
            return np.full(len(self.points), np.log(clutter))
        real = np.clip(real, 1e-4, 1 - 1e-4)
        return LOOP.image_weight * np.log((1 - real) / real + clutter)

    def refitted(self, matches: np.ndarray) -> Self:
        """Return the model with the displacements, transform and scatter of these matches."""
        atlas, matched = self.target.atlas, matches >= 0
        places = atlas.mean + self.chains.displacements_for(matches)
        transform, moved = self.transform.refitted(atlas.mean, places, 1.0 * matched, self.anchors)
        # Far out of view the change of transform is extrapolated, and says nothing.
        places += np.maximum(matched, self.visible)[:, None] * (moved - places)
        fit = replace(self, transform=transform, matches=matches, displacements=places - atlas.mean)
        scatter = np.median(fit.surprises[matched]) if matched.any() else np.inf
        unmatched = max(fit._most_matches - matched.sum(), 0)
        return replace(
            fit,
            stiffness=LOOP.usual_surprise / float(np.clip(scatter, 1.2, 6)),
            unmatched_share=(unmatched + 1) / (fit._most_matches + 2),
        )
