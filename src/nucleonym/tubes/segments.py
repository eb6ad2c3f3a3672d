"""The 2D segments of a stack: what both methods link.

A position in a slice is the complex number y + ix, in pixels of the finer of the slice's two axes.
That keeps the geometry short: an affine map is `c + a p + b conj(p)`, and a symmetric 2 × 2
matrix is a real `t` and a complex `e` that send p to `t p + e conj(p)`.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from skimage.measure import label

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.tubes.runs import Runs, bounds_of, concatenate

MAX_VOXELS = 2**33
MAX_SLICES = 50_000
MAX_SEGMENTS = 5_000_000


@dataclass(frozen=True)
class SliceGeometry:
    """The axis, voxel size and shape that say how the slices lie in the input."""

    axis: int
    """The input's axis along which the slices follow each other."""
    voxel_size: tuple[float, ...]
    """Physical size of a voxel, in the input's order of axes."""
    shape: tuple[int, ...] | None = None
    """The input's shape; None for points."""

    @classmethod
    def of(
        cls, axis: int, voxel_size: ArrayLike | None, shape: tuple | None = None
    ) -> SliceGeometry:
        """Check a user's axis and voxel size, and return their geometry."""
        if axis not in range(-3, 3):
            raise InputError(f"The stack axis must be 0, 1 or 2, not {axis}.")
        return cls(axis % 3, tuple(as_voxel_size(voxel_size).tolist()), shape)

    @property
    def across(self) -> list[int]:
        """The input's two axes that lie in a slice."""
        return [axis for axis in range(3) if axis != self.axis]

    @property
    def pixel(self) -> float:
        """The physical length of the shorter side of a pixel, which is the unit of positions."""
        return min(self.voxel_size[axis] for axis in self.across)

    @property
    def aspect(self) -> np.ndarray:
        """(2,) the sides of a pixel, in units of the shorter."""
        return np.take(self.voxel_size, self.across) / self.pixel

    def positions(self, indices: np.ndarray) -> np.ndarray:
        """Convert (n, 2) pixel indices to complex positions."""
        return (indices * self.aspect) @ np.array([1, 1j])

    def indices(self, positions: np.ndarray) -> np.ndarray:
        """Convert complex positions to (n, 2) pixel indices."""
        return np.column_stack([positions.real, positions.imag]) / self.aspect


@dataclass(frozen=True, eq=False)
class Segments:
    """Segments sorted by slice, then by y. Build them with `from_masks` or `from_points`."""

    geometry: SliceGeometry
    slices: np.ndarray
    """(n,) each segment's index along the stack axis."""
    positions: np.ndarray
    """(n,) each segment's centre y + ix, in pixels."""
    radii: np.ndarray
    """(n,) the radius, in pixels, of the disc of the same area; 0 for points."""
    widths: np.ndarray
    """(n,) mean semi-axis of the ellipse of the same moments: the `t` of its matrix."""
    elongations: np.ndarray
    """(n,) the `e` of that matrix: half the semi-axes' difference, at twice the ellipse's angle."""
    cropped: np.ndarray
    """(n,) whether the edge of the slice's field of view cuts the segment."""
    runs: Runs | None = None
    """The segments' pixels; None for points."""
    input_rows: np.ndarray | None = None
    """(n,) each point's row in the input; None for masks."""

    def __len__(self) -> int:
        return len(self.slices)

    @cached_property
    def stride(self) -> int:
        """The number of slices from one level to the next: n if only every nth has segments."""
        steps = np.diff(np.unique(self.slices))
        return int(np.gcd.reduce(steps)) if len(steps) >= 3 else 1

    @cached_property
    def levels(self) -> np.ndarray:
        """(n,) each segment's slice, counted in strides from the first that holds any."""
        return (self.slices - self.slices[0]) // self.stride

    @cached_property
    def counts(self) -> np.ndarray:
        """(levels,) how many segments each level holds."""
        return np.bincount(self.levels)

    @cached_property
    def bounds(self) -> np.ndarray:
        """(levels + 1,) level k has the segments from `bounds[k]` to `bounds[k + 1]`."""
        return bounds_of(self.counts)

    @cached_property
    def areas(self) -> np.ndarray:
        """(n,) each segment's area, in square pixels."""
        return np.pi * self.radii**2

    def rows_in(self, level: int) -> np.ndarray:
        """Return the indices of the segments in one level."""
        return np.arange(self.bounds[level], self.bounds[level + 1])

    def shared_area(self, moved: np.ndarray, fixed: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Return the area that each `moved` segment shares with its `fixed` one, once shifted."""
        assert self.runs is not None
        return (
            self.runs.shared(moved, fixed, self.geometry.indices(shifts))
            * self.geometry.aspect.prod()
        )

    def values_in(self, labels: np.ndarray) -> np.ndarray:
        """Return (n,) the value at each segment's first pixel, in an array shaped as the input."""
        assert self.runs is not None
        row, column, _ = self.runs.spans[self.runs.bounds[:-1]].T
        return np.moveaxis(labels, self.geometry.axis, 0)[self.slices, row, column]

    def paint(self, labels: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
        """Write `values` at the segments `rows`, ascending, in an array of the input's shape."""
        assert self.runs is not None
        planes = np.moveaxis(labels, self.geometry.axis, 0)
        slices, counts = np.unique(self.slices[rows], return_counts=True)
        bounds = bounds_of(counts)
        for index, start, stop in zip(slices, bounds[:-1], bounds[1:], strict=True):
            self.runs.take(rows[start:stop]).paint(planes[index], values[start:stop])


def as_stack(data: ArrayLike, axis: int) -> np.ndarray:
    """Check that `data` is a 3D stack within the size limits, and return it slices first."""
    shape = np.shape(data)
    if len(shape) != 3 or 0 in shape or shape[axis] < 2:
        raise InputError(
            f"Tubes need one 3D stack with at least two slices, but this has the shape {shape}."
        )
    if shape[axis] > MAX_SLICES or np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"The shape {shape} is past the limit of {MAX_SLICES:,} slices and "
            f"{MAX_VOXELS:,} voxels. Crop the stack, or bin it."
        )
    stack = np.asarray(data)
    if stack.dtype.kind not in "buif":
        raise InputError(f"The stack must hold numbers, not {stack.dtype}.")
    return np.moveaxis(stack, axis, 0)


def from_masks(
    masks: ArrayLike,
    axis: int = 0,
    voxel_size: ArrayLike | None = None,
    *,
    on_progress: Listener = ignore,
) -> Segments:
    """Make a segment of each id in each slice or, in a binary mask, of each connected patch."""
    geometry = SliceGeometry.of(axis, voxel_size, np.shape(masks))
    stack = detection.as_masks(as_stack(masks, geometry.axis))
    binary = detection.is_binary(stack)
    parts, total = [], 0
    for index, plane in enumerate(stack):
        on_progress(Progress("Measuring segments", index / len(stack)))
        parts.append(Runs.encode(label(plane, connectivity=1) if binary else plane))
        total += len(parts[-1].bounds) - 1
        _check_count(total)
    if total == 0:
        raise InputError("The masks are empty, so there is nothing to link.")
    slices = np.repeat(np.arange(len(parts)), [len(part.bounds) - 1 for part in parts])
    runs = concatenate(parts)
    pixels, centres, covariances = runs.moments()
    scattered = len(runs.spans) > 0.8 * pixels.sum() and pixels.mean() > 20
    if scattered and not detection.holds_masks(stack):
        raise InputError(
            "This looks like a raw image, not masks: its values are scattered over single pixels. "
            "Have its dots found first."
        )
    order = np.lexsort([centres[:, 0], slices])
    height, width = geometry.aspect
    yy, xx, yx = (covariances[order] * [height**2, width**2, height * width]).T
    # The semi-axes are twice the covariance's square root, which has a closed form in 2D.
    widths = np.sqrt(yy + xx + 2 * np.sqrt(np.maximum(yy * xx - yx**2, 0)))
    # The field may lie anywhere in a padded slice; its edge is longer than a disc's flat side.
    borders = np.concatenate([part.border_pixels() for part in parts]).max(axis=1)
    return Segments(
        geometry,
        slices,
        positions=geometry.positions(centres[order]),
        radii=np.sqrt(pixels[order] * height * width / np.pi),
        widths=widths,
        elongations=(yy - xx + 2j * yx) / widths,
        cropped=(borders > 2.2 * pixels**0.25)[order],
        runs=runs.take(order),
    )


def from_points(points: ArrayLike, axis: int = 0, voxel_size: ArrayLike | None = None) -> Segments:
    """Make segments without size at (n, 3) voxel indices."""
    geometry = SliceGeometry.of(axis, voxel_size)
    centres = Nuclei.at(points).centres
    _check_count(len(centres))
    slices = np.rint(centres[:, geometry.axis])
    between = np.flatnonzero(np.abs(centres[:, geometry.axis] - slices) > 0.01)
    if len(between):
        raise InputError(
            f"The point in row {between[0]} lies between two slices, at "
            f"{centres[between[0], geometry.axis]:g}. Give voxel indices, and check the stack axis."
        )
    if len(slices) == 0 or not 0 < np.ptp(slices) < MAX_SLICES:
        raise InputError(f"Tubes need points that span from 2 to {MAX_SLICES:,} slices.")
    positions = geometry.positions(centres[:, geometry.across])
    order = np.lexsort([positions.real, slices])
    zeros = np.zeros(len(order))
    return Segments(
        geometry,
        slices[order].astype(np.int64),
        positions[order],
        radii=zeros,
        widths=zeros,
        elongations=zeros + 0j,
        cropped=zeros > 0,
        input_rows=order,
    )


def _check_count(count: int) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(f"The stack has more than {MAX_SEGMENTS:,} segments, the limit. Crop it.")
