"""The map between an atlas and a specimen, and refitting it to matches."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import fit_affine, fit_affine_robustly, transform
from nucleonym.atlas.straightening import fit_posture
from nucleonym.nuclei import Nuclei
from nucleonym.posture import Posture, refit_posture
from nucleonym.slice_shifts import SliceShifts

_STRAIGHT = 0.6  # spacings from an affine map, within which a body needs no posture


@dataclass(frozen=True, eq=False)
class Transform:
    """The map from atlas coordinates to the input's: an affine map, and then any posture."""

    affine: np.ndarray
    """(4, 4) the map from the atlas to `warp`'s straightened coordinates, or else the input's."""
    warp: Posture | None = None
    slice_shifts: SliceShifts | None = None
    """The shifts of the input's slices, if `affine` and `warp` lead into a registered copy of it.

    Only a finished result has them.
    """

    @classmethod
    def from_names(cls, atlas: Atlas, names: np.ndarray, nuclei: Nuclei) -> Transform:
        """Fit the map to nuclei that mostly are the cells at these positions of `atlas.names`."""
        model = atlas.mean[names]
        if not atlas.body.has_midline or np.ptp(model[:, 2]) < 2 * np.ptp(atlas.mean[:, :2]):
            return cls(fit_affine_robustly(model, nuclei.centres))
        affine, posture = fit_posture(model, nuclei.physical)
        return cls(affine, replace(posture, voxel_size=nuclei.voxel_size))

    @property
    def mirrored(self) -> bool:
        """Whether the map reverses handedness."""
        return self._determinant < 0

    def after(self, move: np.ndarray) -> Transform:
        """Return the map that first moves the atlas by a (4, 4) affine map, and then does this."""
        return Transform(self.affine @ move, self.warp)

    def to_input(self, points: np.ndarray) -> np.ndarray:
        """Return (..., 3) points of the atlas in the input's coordinates."""
        posed = self._posed(points)
        return posed if self.slice_shifts is None else self.slice_shifts.points_in_file(posed)

    def to_atlas(self, points: np.ndarray) -> np.ndarray:
        """Return (..., 3) points of the input in the atlas's coordinates."""
        if self.slice_shifts is not None:
            points = self.slice_shifts.points_in_register(points)
        straight = points if self.warp is None else self.warp.from_input(points)
        return transform(self._inverse, straight)

    def jacobians(self, points: np.ndarray) -> np.ndarray:
        """Return the (n, 3, 3) linear part of `to_input` at (n, 3) points of the atlas."""
        if self.warp is None:
            return np.broadcast_to(self.affine[:3, :3], (len(points), 3, 3))
        step = self.warp.step / np.linalg.norm(self.affine[:3, 2]) / 2
        ahead, behind = (self._posed(points[:, None] + s * np.eye(3)) for s in (step, -step))
        return (ahead - behind).mT / (2 * step)

    def scale(self, points: np.ndarray, voxel_size: np.ndarray) -> float:
        """Return the mean physical length of one unit of the atlas, at (n, 3) of its points."""
        log_volume = np.log(abs(self._determinant) * voxel_size.prod() + 1e-300)
        if self.warp is not None:
            log_volume += self.warp.log_volumes(transform(self.affine, points)[:, 2]).mean()
        return float(np.exp(log_volume / 3))

    def reposed(
        self, model: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> tuple[Transform, np.ndarray]:
        """Refit the posture alone, if there is one.

        The arguments and the result are as in `refitted`.
        """
        if self.warp is None:
            return self, targets
        model, targets = transform(self.affine, model), transform(self.affine, targets)
        warp, moved = refit_posture(self.warp, model, targets, weights)
        return Transform(self.affine, warp), transform(self._inverse, moved)

    def refitted(
        self, model: np.ndarray, targets: np.ndarray, weights: np.ndarray, anchors: float = 0.0
    ) -> tuple[Transform, np.ndarray]:
        """Return the map that brings (N, 3) targets nearest to the model, by least squares.

        Targets are given in this map's atlas frame, and are returned in the new one's. The
        present map weighs as much as `anchors` targets.
        """
        # A faint pull toward no change keeps the map invertible when next to nothing matches.
        pull = 1e-3 * max(weights.mean(), 0.01) ** 2 + anchors / len(model)
        anchored = (targets * weights[:, None] + pull * model) / (weights[:, None] + pull)
        change = fit_affine(model, anchored, weights + pull)
        moved = transform(np.linalg.inv(change), targets)
        return self.after(change).reposed(model, moved, weights)

    def simplified(self, points: np.ndarray, spacing: float) -> Transform:
        """Return an affine map if one is close to this at (n, 3) atlas points; else this map."""
        affine = fit_affine(points, self.to_input(points), np.ones(len(points)))
        errors = np.linalg.norm(self.to_atlas(transform(affine, points)) - points, axis=1)
        return Transform(affine) if np.quantile(errors, 0.95) < _STRAIGHT * spacing else self

    def _posed(self, points: np.ndarray) -> np.ndarray:
        straight = transform(self.affine, points)
        return straight if self.warp is None else self.warp.to_input(straight)

    @cached_property
    def _determinant(self) -> float:
        return float(np.linalg.det(self.affine))

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.affine)
