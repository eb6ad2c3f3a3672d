"""Ellipsoids as napari draws them: one mesh in 3D, and outlines on a slice."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nucleonym.nuclei import Nuclei

_MERIDIANS, _PARALLELS = 10, 7


@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """The surfaces (x - centre)ᵀ spread⁻¹ (x - centre) = 1, in a layer's data coordinates."""

    centres: np.ndarray
    """(n, 3) the centre of each ellipsoid."""
    spreads: np.ndarray
    """(n, 3, 3) symmetric matrices, whose eigenvalues are the squared semi-axes."""

    @classmethod
    def of(cls, nuclei: Nuclei) -> "Ellipsoids":
        """Return the ellipsoids of nuclei with known radii."""
        semi_axes = nuclei.axes * nuclei.radii[:, :, None] / nuclei.voxel_size
        return cls(nuclei.centres, semi_axes.mT @ semi_axes)

    @property
    def typical_radius(self) -> float:
        squares = np.trace(self.spreads, axis1=1, axis2=2) / 3
        return float(np.sqrt(np.median(squares[squares > 0])))

    def mesh(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a Surface layer's vertices, faces, and the value of each vertex's ellipsoid."""
        sphere, faces = _unit_sphere()
        squares, directions = np.linalg.eigh(self.spreads)
        # The symmetric root never mirrors the sphere, so the faces keep looking outwards.
        roots = directions * np.sqrt(squares.clip(0))[:, None] @ directions.mT
        vertices = self.centres[:, None] + sphere @ roots
        all_faces = faces + len(sphere) * np.arange(len(roots))[:, None, None]
        return vertices.reshape(-1, 3), all_faces.reshape(-1, 3), np.repeat(values, len(sphere))

    def depths(self, start: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Return (n,) how far along a line it enters each ellipsoid, or inf where it misses."""
        inverses, offsets = np.linalg.pinv(self.spreads, hermitian=True), self.centres - start
        slopes = inverses @ direction
        curvatures = (slopes @ direction).clip(1e-12)
        middles = (slopes * offsets).sum(axis=1) / curvatures
        closest = np.einsum("na,nab,nb->n", offsets, inverses, offsets) - curvatures * middles**2
        is_hit = (closest < 1) & (np.linalg.det(self.spreads) > 0)
        return np.where(is_hit, middles - np.sqrt((1 - closest).clip(0) / curvatures), np.inf)

    def sections(self, axis: int, position: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the ellipsoids that a slice cuts, and (k, 4, 3) corners of their ellipses."""
        depth = position - self.centres[:, axis]
        rows = np.flatnonzero(depth**2 < self.spreads[:, axis, axis])
        depth, spreads = depth[rows], self.spreads[rows]
        # A section is the ellipsoid conditioned on one coordinate, as a Gaussian would be.
        across = spreads[:, axis]
        slope = across / across[:, [axis]]
        flat = spreads - slope[:, :, None] * across[:, None, :]
        flat *= (1 - depth**2 / across[:, axis])[:, None, None]
        squares, directions = np.linalg.eigh(flat)
        semi_axes = (directions * np.sqrt(squares.clip(0))[:, None]).mT[:, 1:]
        middles = self.centres[rows] + slope * depth[:, None]
        corners = middles[:, None] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ semi_axes
        corners[..., axis] = position
        return rows, corners


@cache
def _unit_sphere() -> tuple[np.ndarray, np.ndarray]:
    from vispy.geometry import create_sphere

    sphere = create_sphere(_PARALLELS, _MERIDIANS)
    return sphere.get_vertices(), sphere.get_faces().astype(np.int64)
