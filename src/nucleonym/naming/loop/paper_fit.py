"""The paper's model: an affine map, two modes, and springs between neighbours."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from nucleonym.naming.loop.costs import EXCLUDED, Costs, shape_costs
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_MATCH_REWARD = -150.0  # c
_SCORE_WEIGHT = 10.0  # λ3
_MODES = 2
_AFFINE_TURNS = 3
_REACH = 25.0  # the locDiff past which an assignment is not considered


@dataclass(frozen=True, eq=False)
class PaperFit:
    """The state of ActiveGM (λ1 = 0, λ4 = 1) or of ActiveHungarian (λ1 = 1, λ4 = 0)."""

    target: Target
    transform: Transform
    matches: np.ndarray
    hungarian: bool
    start: FieldFit
    """The default method's fit, which chose the posture and the names in view."""
    weights: np.ndarray = field(default_factory=lambda: np.zeros(1))
    turn: int = 0

    turns = 6
    effort = 20

    @cached_property
    def costs(self) -> Costs:
        """The energy with the affine map and the modes held fixed."""
        atlas, scores = self.target.atlas, self.target.nuclei.scores
        from_image = self.target.probabilities is not None
        evidence = _SCORE_WEIGHT * (1 - scores) if from_image else np.zeros(len(scores))
        rewards = _MATCH_REWARD * np.sqrt(self.start.visible.clip(1e-4))[:, None]
        rewards[~self.start.living] = EXCLUDED
        springs = slice(0 if self.hungarian else None)
        return Costs(
            points=self.transform.to_atlas(self.target.nuclei.centres),
            expected=atlas.instance(self.weights),
            search=atlas.position_covariances,
            reach=_REACH,
            width=48 if from_image else 24,
            precisions=2 * self.hungarian * np.linalg.inv(atlas.position_covariances),
            tail=np.inf,
            pulls=np.zeros_like(atlas.mean),
            unary=[lambda rows: rewards + evidence[rows], partial(shape_costs, self.target)],
            pairs=atlas.neighbours[springs],
            couplings=np.linalg.inv(atlas.offset_covariances[springs]),
            springs=True,
        )

    def refitted(self, matches: np.ndarray) -> PaperFit:
        """Refit the affine map in the first turns, and the modes in the rest, by least squares."""
        atlas, costs = self.target.atlas, self.costs
        points = costs.points[matches]
        shift = np.broadcast_to(np.eye(3), (len(points), 3, 3))
        fit = replace(self, matches=matches, turn=self.turn + 1)
        if self.turn < _AFFINE_TURNS:
            linear = np.einsum("ab,nc->nabc", np.eye(3), points).reshape(-1, 3, 9)
            design = np.concatenate([linear, shift], axis=2)
            change = self._least_squares(design, costs.expected - points, matches)
            step = np.eye(4)
            step[:3] += np.column_stack([change[:9].reshape(3, 3), change[9:]])
            affine = self.transform.affine @ np.linalg.inv(step)
            return replace(fit, transform=replace(self.transform, affine=affine))
        modes = atlas.modes[:_MODES].transpose(1, 2, 0)
        weights = self._least_squares(modes, points - atlas.mean, matches)
        return replace(fit, weights=weights)

    def _least_squares(
        self, design: np.ndarray, wanted: np.ndarray, matches: np.ndarray
    ) -> np.ndarray:
        """Solve `design @ x = wanted` in the metrics of equations 4 and 5."""
        system = np.concatenate([design, wanted[..., None]], axis=2)
        matched = matches >= 0
        pairs = self.costs.pairs
        both = matched[pairs].all(axis=1)
        rows = np.concatenate([system[matched], system[pairs[both, 0]] - system[pairs[both, 1]]])
        # Springs cannot see a translation, so the paper always takes that from locDiff.
        location = np.linalg.inv(self.target.atlas.position_covariances[matched])
        metrics = np.concatenate([location * (self.hungarian or 1e-3), self.costs.couplings[both]])
        columns = system.shape[2]
        normal = rows.reshape(-1, columns).T @ (metrics @ rows).reshape(-1, columns)
        return np.linalg.lstsq(normal[:-1, :-1], normal[:-1, -1], rcond=None)[0]
