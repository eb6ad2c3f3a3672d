"""Laying a straightened worm on a slide: bent, rolled, twisted and flattened.

This is deliberately not the model of `nucleonym.posture`. Its cross-sections deform nonlinearly
and lean, and its length changes with the curvature. Lengths are in voxels of 0.12 µm.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

_SAMPLES = 1001
BODY_RADIUS = 48.0
_COARSE = 4  # voxels between the places at which an image's map is computed exactly


@dataclass(frozen=True, eq=False)
class Bend:
    """A map from a straight worm, which lies along x, to one that lies in the y, x plane."""

    headings: np.ndarray
    """The direction of the midline in radians, at even steps from the lowest x to the highest."""
    start: np.ndarray
    """(3,) where the straight worm's axis begins."""
    length: float
    roll: float = 0.0
    """The roll about the axis at the start of the body, in radians."""
    twist: float = 0.0
    """The further roll from the start to the end, in radians."""
    flattening: float = 0.0
    """The share of the body's height that the cover slip takes away, mostly at top and bottom."""
    stretch: float = 0.0
    """How much a bend lengthens the midline: 0 not at all, and 1 as much as the outer side."""

    @classmethod
    def of(cls, points: np.ndarray, headings: np.ndarray, **effects: float) -> Bend:
        """Return the bend of the straight worm that has these (n, 3) centres."""
        low, high = points.min(axis=0), points.max(axis=0)
        return cls(headings, np.append((low + high)[:2] / 2, low[2]), high[2] - low[2], **effects)

    @cached_property
    def _along(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Straight x, heading, curvature and (y, x) of the midline, a little past both ends."""
        x = np.linspace(-0.06, 1.06, _SAMPLES) * self.length
        headings = np.interp(x, np.linspace(0, self.length, len(self.headings)), self.headings)
        headings = ndimage.gaussian_filter1d(headings, 8, mode="nearest")
        curvatures = np.gradient(headings, x)
        steps = (x[1] - x[0]) * (1 + self.stretch * BODY_RADIUS * np.abs(curvatures))
        directions = np.column_stack([np.sin(headings), np.cos(headings)])
        return x, headings, curvatures, np.cumsum(steps[:, None] * directions, axis=0)

    @property
    def midline(self) -> np.ndarray:
        """(m, 3) points of the bent midline, from the straight worm's lowest x to its highest."""
        return self.apply(self.start + np.outer(np.linspace(0, self.length, 200), [0, 0, 1]))

    @property
    def clearance(self) -> float:
        """The least distance between parts of the midline that are far apart along it."""
        midline = self.midline
        first, second = np.triu_indices(len(midline), len(midline) // 5)
        return float(np.linalg.norm(midline[first] - midline[second], axis=1).min())

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Map (n, 3) points of the straight worm into the bent worm."""
        grid, headings, curvatures, midline = self._along
        z, y, x = (points - self.start).T
        z, y = _rotated(z, y, self._roll_at(x))
        z, y = self._flattened(z), y * (1 + self.flattening / 2)
        curvature = np.interp(x, grid, curvatures)
        x = x + self._lean(x) * y
        y = y + self.stretch * curvature * y**2  # the stretched side thins, and the other bulges
        heading = np.interp(x, grid, headings)
        centre_y, centre_x = (np.interp(x, grid, column) for column in midline.T)
        return np.column_stack([z, centre_y + y * np.cos(heading), centre_x - y * np.sin(heading)])

    def invert(self, points: np.ndarray) -> np.ndarray:
        """Map (n, 3) points near the bent midline back into the straight worm."""
        grid, headings, curvatures, midline = self._along
        nearest = KDTree(midline).query(points[:, 1:])[1]
        offsets = points[:, 1:] - midline[nearest]
        leaning, y = _rotated(offsets[:, 1], offsets[:, 0], -headings[nearest])
        leaning, bulged, x = leaning + grid[nearest], y, grid[nearest]
        for _ in range(4):
            y = bulged - (self.stretch * np.interp(x, grid, curvatures) * y**2).clip(-20, 20)
            x = leaning - self._lean(x) * y
        heights = np.linspace(-20, 20, 2001) * BODY_RADIUS
        z = np.interp(points[:, 0], self._flattened(heights), heights)
        z, y = _rotated(z, y / (1 + self.flattening / 2), -self._roll_at(x))
        return np.column_stack([z, y, x]) + self.start

    def _roll_at(self, x: np.ndarray) -> np.ndarray:
        share = (x / self.length).clip(0, 1)
        return self.roll + self.twist * (share - np.sin(2 * np.pi * share) / 10)  # unevenly

    def _flattened(self, z: np.ndarray) -> np.ndarray:
        return z - self.flattening * (z - 0.35 * BODY_RADIUS * np.tanh(z / BODY_RADIUS))

    def _lean(self, x: np.ndarray) -> np.ndarray:
        """Return the shear of the sections at x.

        As in a short beam, it follows the change of curvature.
        """
        grid, _, curvatures, _ = self._along
        shear = self.stretch * BODY_RADIUS**2 * np.gradient(curvatures, grid)
        return np.interp(x, grid, shear.clip(-0.1, 0.1))


def random_headings(rng: np.random.Generator) -> np.ndarray:
    """Return a random posture's headings in radians: a curl of up to 300°, and a few waves."""
    along = np.linspace(0, 1, 101)
    headings = rng.uniform(-1, 1) * np.radians(300) * along + rng.uniform(0, 2 * np.pi)
    for waves in (0.5, 1, 1.5, 2, 3):
        headings += rng.normal(0, 0.4 / max(waves, 1) ** 1.3) * np.sin(
            2 * np.pi * (waves * along + rng.random())
        )
    return headings


def headings_of(curve: np.ndarray, covered: tuple[float, float] = (0.0, 1.0)) -> np.ndarray:
    """Return the headings of a body whose `covered` part follows a (k, 2) y, x curve.

    The rest of the body is straight.
    """
    steps = np.diff(curve, axis=0)
    arc = np.linalg.norm(steps, axis=1).cumsum()
    places = np.interp(arc, arc[[0, -1]], covered)
    return np.interp(np.linspace(0, 1, 101), places, np.unwrap(np.arctan2(*steps.T)))


def bend_image(
    image: np.ndarray, bend: Bend, *, z_step: int = 1, blur: float = 0.0, order: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bent stack, and the place of its first voxel in the coordinates of `bend.apply`.

    It is blurred along z by `blur` voxels, as a microscope would after the roll, and then only
    every `z_step`-th slice is kept. The rest of the slide is 0. Masks need `order` 0.
    """
    reach = 0.55 * max(image.shape[:2])
    origin = np.floor(bend.midline.min(axis=0) - reach * np.array([1, 1.5, 1.5]))
    shape = np.ceil(bend.midline.max(axis=0) - origin + reach * np.array([1, 1.5, 1.5])).astype(int)
    slide = np.indices(shape[1:] // _COARSE + 2).reshape(2, -1).T * _COARSE + origin[1:]
    near = KDTree(bend._along[3]).query(slide, distance_upper_bound=reach + 2 * _COARSE)[0] < np.inf
    near_grid = near.reshape(shape[1:] // _COARSE + 2)
    inner = ndimage.binary_erosion(near_grid, np.ones((3, 3)))
    pixels = np.nonzero(inner.repeat(_COARSE, 0).repeat(_COARSE, 1)[: shape[1], : shape[2]])
    on_grid = np.divide(pixels, _COARSE)

    values = np.empty((shape[0], len(pixels[0])), image.dtype)
    sources = np.zeros((3, *near_grid.shape))
    for z in range(shape[0]):
        plane = np.column_stack([np.full(near.sum(), origin[0] + z), slide[near]])
        sources[:, near_grid] = bend.invert(plane).T
        places = [ndimage.map_coordinates(source, on_grid, order=1) for source in sources]
        values[z] = ndimage.map_coordinates(image, places, order=order)
    if blur:
        values = ndimage.gaussian_filter1d(values, blur, axis=0)
    bent = np.zeros((len(values[::z_step]), *shape[1:]), image.dtype)
    bent[:, pixels[0], pixels[1]] = values[::z_step]
    return bent, origin


def _rotated(a: np.ndarray, b: np.ndarray, angle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return a * np.cos(angle) - b * np.sin(angle), a * np.sin(angle) + b * np.cos(angle)
