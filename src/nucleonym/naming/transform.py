"""The map between an atlas and a specimen, and refitting it to matches."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nucleonym.atlas.alignment import fit_affine, transform
from nucleonym.posture import Posture, refit_posture


@dataclass(frozen=True, eq=False)
class Transform:
    """From atlas coordinates to the input's: an affine map, and then any posture."""

    affine: np.ndarray
    """(4, 4) into the straightened coordinates of `warp`, or else into the input's."""
    warp: Posture | None = None

    @property
    def mirrored(self) -> bool:
        """Whether it reverses handedness."""
        return bool(np.linalg.det(self.affine) < 0)

    def to_input(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points of the atlas in the input's coordinates."""
        straight = transform(self.affine, points)
        return straight if self.warp is None else self.warp.to_input(straight)

    def to_atlas(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_input`."""
        straight = points if self.warp is None else self.warp.from_input(points)
        return transform(self._inverse, straight)

    def jacobians(self, points: np.ndarray) -> np.ndarray:
        """(n, 3, 3) the linear part of `to_input` at (n, 3) points of the atlas."""
        if self.warp is None:
            return np.broadcast_to(self.affine[:3, :3], (len(points), 3, 3))
        step = self.warp.step / np.linalg.norm(self.affine[:3, 2]) / 2
        ahead, behind = (self.to_input(points[:, None] + s * np.eye(3)) for s in (step, -step))
        return (ahead - behind).mT / (2 * step)

    def refitted(
        self, model: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> tuple[Transform, np.ndarray]:
        """The map under which (N, 3) targets lie nearest to the model, by weighted least squares.

        Targets are given in this map's atlas frame, and are returned in the new one's.
        """
        # A faint pull toward no change keeps the map invertible when next to nothing matches.
        pull = 1e-3 * max(weights.mean(), 0.01) ** 2
        anchored = (targets * weights[:, None] + pull * model) / (weights[:, None] + pull)
        affine = self.affine @ fit_affine(model, anchored, weights + pull)
        straight, warp = transform(self.affine, targets), self.warp
        if warp is not None:
            warp, straight = refit_posture(warp, transform(affine, model), straight, weights)
        refitted = Transform(affine, warp)
        return refitted, transform(refitted._inverse, straight)

    def simplified(self, points: np.ndarray, tolerance: float) -> Transform:
        """An affine map, if one is this close to it at (n, 3) points of the atlas; else itself."""
        affine = fit_affine(points, self.to_input(points), np.ones(len(points)))
        errors = np.linalg.norm(self.to_atlas(transform(affine, points)) - points, axis=1)
        return Transform(affine) if np.quantile(errors, 0.95) < tolerance else self

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.affine)
