"""A posture: the map between a straightened body and the body as it lies."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.compiled import kernel
from nucleonym.errors import InputError
from nucleonym.nuclei import as_voxel_size

_SAMPLES = 128


@dataclass(frozen=True, eq=False)
class Posture:
    """A midline with a cross-section at each of m samples. Build one with `Posture.along`.

    The straightened point (z, y, x) lies at `centres[k] + z * axes[k, 0] + y * axes[k, 1]`, where
    k = x / `step`. Samples are interpolated, and past the ends the body runs straight on.
    Straightened coordinates are physical, and have the handedness of the input.
    """

    centres: np.ndarray
    """(m, 3) the midline, in physical coordinates."""
    axes: np.ndarray
    """(m, 2, 3) the directions of straightened z and y; a flattened body's are not orthonormal."""
    radii: np.ndarray
    """(m,) the body's radii. Where it touches itself, a point is assigned to the nearer surface."""
    step: float
    voxel_size: np.ndarray
    """(3,) physical length of a step of 1 in the input's coordinates."""

    @classmethod
    def along(
        cls,
        midline: ArrayLike,
        voxel_size: ArrayLike | None = None,
        *,
        y_directions: ArrayLike | None = None,
        radii: ArrayLike = 0.0,
    ) -> Posture:
        """Return the posture that keeps lengths, along a (k, 3) polyline of the input.

        `y_directions` (physical) and `radii` are given for each vertex. Without directions, the
        cross-section is carried along without turning: a rotation-minimising frame.
        """
        size = as_voxel_size(voxel_size)
        vertices = as_polyline(midline) * size
        arc = np.append(0, np.linalg.norm(np.diff(vertices, axis=0), axis=1).cumsum())
        samples, step = np.linspace(0, arc[-1], _SAMPLES, retstep=True)
        places = np.interp(samples, arc, np.arange(len(arc)))
        centres = _interpolate(vertices, places)
        tangents = _tangents(centres)
        if y_directions is None:
            y_axes = _parallel_transport(tangents)
        else:
            y_axes = _interpolate(np.broadcast_to(y_directions, vertices.shape), places)
        z_axes = _unit(np.cross(y_axes, tangents))
        axes = np.stack([z_axes, np.cross(tangents, z_axes)], axis=1)
        widths = _interpolate(np.broadcast_to(radii, len(arc)), places)
        return cls(centres, axes, widths, float(step), size)

    @property
    def length(self) -> float:
        """The straightened x of the last sample; that of the first is 0."""
        return self.step * (len(self.centres) - 1)

    @property
    def positions(self) -> np.ndarray:
        """(m,) the straightened x of each sample."""
        return self.step * np.arange(len(self.centres))

    @property
    def midline(self) -> np.ndarray:
        """(m, 3) the midline in the input's coordinates."""
        return self.centres / self.voxel_size

    def to_input(self, points: np.ndarray) -> np.ndarray:
        """Return (..., 3) straightened points in the input's coordinates."""
        places = points[..., 2] / self.step
        axes = _interpolate(self.axes, places.clip(0, len(self.axes) - 1))
        across = points[..., :1] * axes[..., 0, :] + points[..., 1:2] * axes[..., 1, :]
        return (_interpolate(self.centres, places) + across) / self.voxel_size

    def from_input(self, points: np.ndarray) -> np.ndarray:
        """Straighten (..., 3) points that are nearer to the midline than it is to itself."""
        physical = np.ascontiguousarray(np.reshape(points, (-1, 3)) * self.voxel_size)
        straight = np.empty_like(physical)
        by_axis, gaps = self.centres.T.copy(), np.empty(len(self.centres))
        _straighten(physical, by_axis, self.axes, self._normals, self.radii, gaps, straight)
        return (straight * [1, 1, self.step]).reshape(np.shape(points))

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Return the (n,) physical distances of input points from the midline or its ends."""
        z, y, x = self.from_input(points).T
        return np.sqrt(z**2 + y**2 + (x - x.clip(0, self.length)) ** 2)

    def log_volumes(self, positions: np.ndarray) -> np.ndarray:
        """Return the log of the factor by which `to_input` scales volumes, at straightened x."""
        areas = np.linalg.norm(np.cross(self.axes[:, 0], self.axes[:, 1]), axis=1)
        paces = np.linalg.norm(np.gradient(self.centres, axis=0), axis=1) / self.step
        logs = np.log(areas * paces / self.voxel_size.prod() + 1e-300)
        return np.interp(positions, self.positions, logs)

    def adjusted(self, shifts: np.ndarray, matrices: np.ndarray) -> Posture:
        """Return the posture whose point (z, y) is this one's shift + (z, y) @ matrix.

        There are (m, 2) shifts and (m, 2, 2) matrices. Sections stay normal to the midline.
        """
        centres = self.centres + np.einsum("ma,mab->mb", shifts, self.axes)
        axes, tangents = matrices @ self.axes, _tangents(centres)[:, None]
        axes -= (axes * tangents).sum(axis=2, keepdims=True) * tangents
        return replace(self, centres=centres, axes=axes)

    def rolled(self, angles: np.ndarray) -> Posture:
        """Return the posture with its sections turned about the midline by (m,) angles."""
        cos, sin = np.cos(angles), np.sin(angles)
        turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
        return self.adjusted(np.zeros((len(turns), 2)), turns)

    @cached_property
    def _normals(self) -> np.ndarray:
        return _unit(np.cross(self.axes[:, 0], self.axes[:, 1]))


def as_polyline(midline: ArrayLike, flat_too: bool = False) -> np.ndarray:
    """Return a midline's (k, 3) finite vertices without repeats, or (k, 2) ones if allowed."""
    try:
        vertices = np.array(midline, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"A midline must be numbers: {error}.") from error
    widths = (2, 3) if flat_too else (3,)
    if vertices.ndim != 2 or vertices.shape[1] not in widths or not np.isfinite(vertices).all():
        raise InputError("A midline needs a row of three finite numbers, z, y, x, for each point.")
    vertices = vertices[(np.diff(vertices, axis=0, prepend=np.inf) != 0).any(axis=1)]
    if len(vertices) < 2:
        raise InputError("A midline needs at least two different points.")
    return vertices


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-300)


def _tangents(centres: np.ndarray) -> np.ndarray:
    return _unit(np.gradient(centres, axis=0))


def _interpolate(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the rows at fractional row numbers, linearly, and also past the ends."""
    below = places.astype(int).clip(0, len(values) - 2)
    shares = (places - below).reshape(*places.shape, *[1] * (values.ndim - 1))
    return values[below] + shares * np.diff(values, axis=0)[below]


def _parallel_transport(tangents: np.ndarray) -> np.ndarray:
    normals = np.empty_like(tangents)
    normal = np.eye(3)[1 if abs(tangents[0, 1]) < 0.9 else 2]
    for k, tangent in enumerate(tangents):
        normal = normal - (normal @ tangent) * tangent
        normal = normals[k] = normal / (np.sqrt(normal @ normal) or 1.0)
    return normals


@kernel
def _straighten(
    points: np.ndarray,
    centres: np.ndarray,
    axes: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    gaps: np.ndarray,
    straight: np.ndarray,
) -> None:
    """Fill `straight` with each point's z, y and fractional sample number.

    The `centres` are (3, m), so that the `gaps` from a point to the surface vectorise.
    """
    last = len(radii) - 2
    for i in range(len(points)):
        z, y, x = points[i, 0], points[i, 1], points[i, 2]
        for sample in range(len(radii)):
            dz, dy, dx = z - centres[0, sample], y - centres[1, sample], x - centres[2, sample]
            gaps[sample] = np.sqrt(dz * dz + dy * dy + dx * dx) - radii[sample]
        k, least = 0, np.inf
        for sample in range(len(radii)):
            if gaps[sample] < least:
                k, least = sample, gaps[sample]
        k = min(k, last)

        # Move on to the two sections that the point lies between.
        before = after = 0.0
        for _ in range(8):
            before = after = 0.0
            for a in range(3):
                before += (points[i, a] - centres[a, k]) * normals[k, a]
                after += (points[i, a] - centres[a, k + 1]) * normals[k + 1, a]
            if before < 0 and k > 0:
                k -= 1
            elif after > 0 and k < last:
                k += 1
            else:
                break
        share = min(max(before / max(before - after, 1e-300), 0.0), 1.0)
        beyond = 0.0
        if (before < 0 and k == 0) or (after > 0 and k == last):
            share, pace = (0.0 if before < 0 and k == 0 else 1.0), 0.0
            for a in range(3):
                pace += (centres[a, k + 1] - centres[a, k]) ** 2
            beyond = (after if share else before) / np.sqrt(pace)

        zz = zy = yy = z = y = 0.0
        for a in range(3):
            offset = points[i, a] - centres[a, k] - share * (centres[a, k + 1] - centres[a, k])
            u = axes[k, 0, a] + share * (axes[k + 1, 0, a] - axes[k, 0, a])
            v = axes[k, 1, a] + share * (axes[k + 1, 1, a] - axes[k, 1, a])
            zz, zy, yy, z, y = zz + u * u, zy + u * v, yy + v * v, z + u * offset, y + v * offset
        determinant = zz * yy - zy * zy
        straight[i, 0] = (yy * z - zy * y) / determinant
        straight[i, 1] = (zz * y - zy * z) / determinant
        straight[i, 2] = k + share + beyond
