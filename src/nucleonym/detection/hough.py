"""The generalised Hough transform with scaled and rotated ellipsoids (section 2.2)."""

import itertools
from functools import cache

import numpy as np

from nucleonym.compiled import bare_kernel, in_parts, in_threads, int16_on_stack
from nucleonym.detection.evidence import Evidence
from nucleonym.detection.grid import RADIUS, resample
from nucleonym.detection.sphere import directions
from nucleonym.detection.tiles import CELL
from nucleonym.detection.windows import Window
from nucleonym.progress import Listener, ignore, portion

Sizes = tuple[tuple[float, float], ...]

_STAGE = "Finding nuclei"
# Each run's templates, as a long and a short semi-axis in typical radii.
_RUNS = (
    ((0.65, 0.65), (1.0, 0.6)),
    ((0.9, 0.9), (1.35, 0.78)),
    ((1.2, 1.2), (1.8, 0.85)),
    ((1.55, 1.55), (1.9, 1.9)),
)
# The axes and the body diagonals of a cube.
_ORIENTATIONS = np.array([*np.eye(3), *itertools.product([1], [1, -1], [1, -1])])
_POINTS = 40
# Unit gradients and normals are integers of these lengths, so that a template's votes fit 16 bits.
_GRADIENT, _NORMAL = 37, 20
# Votes are counted on a grid this much coarser than the working grid, with room for a template.
# A whole number of its voxels fit a cell, so that all tiles share it.
_COARSENING = CELL / 5
_MARGIN = int(np.max(_RUNS) * RADIUS / _COARSENING) + 2
# Votes are counted for this many consecutive voxels at once, so that they vectorise.
_CHUNK = 64
_CHUNKS_PER_PART = 1500
_DIMMEST = 0.04
# Gradients much weaker than this, per voxel, are not scaled up to unit length.
_SOFTENING = 0.01
_LEAST_SCORE = 0.35


def hough_ellipsoids(
    evidence: Evidence, window: Window | None = None, on_progress: Listener = ignore
) -> np.ndarray:
    """Return the (n, 4, 3) ellipsoids of all runs on the working grid, each run thinned greedily.

    A template's score is the mean, over its surface, of the inward normal times the image's
    unit gradient. The centres lie in the tile of the `window`, or anywhere by default.
    """
    accumulator = _Accumulator(window or evidence.grid.window(evidence.grid.whole), evidence.noise)
    shares = np.linspace(0, 1, len(_RUNS) + 1)
    votes = [
        accumulator.vote(sizes, portion(on_progress, *shares[k : k + 2]))
        for k, sizes in enumerate(_RUNS)
    ]
    runs = in_threads(lambda k: accumulator.peaks(_RUNS[k], *votes[k]), range(len(_RUNS)))
    return (np.concatenate(runs) * _COARSENING).astype(np.float32)


class _Accumulator:
    """The unit gradient on the coarse grid, and the voxels that are bright enough for a vote."""

    def __init__(self, window: Window, noise: float) -> None:
        low, high = np.divide(window.tile, _COARSENING)
        self._corner = np.rint(low) - _MARGIN
        axes = map(np.arange, self._corner, high.round(6) + _MARGIN)
        positions = [at * _COARSENING - first for at, first in zip(axes, window.low, strict=True)]
        coarse = resample(window.volume, positions, np.full(3, 0.6))
        self._shape = coarse.shape
        self._strides = np.array(coarse.strides) // coarse.itemsize
        self._field = np.zeros((3, coarse.size + _CHUNK), np.int8)
        _unit_gradient(coarse.ravel(), self._strides, _SOFTENING + noise / 2, self._field)

        foreground = np.zeros(coarse.shape, bool)
        inner = (slice(_MARGIN, -_MARGIN),) * 3
        foreground[inner] = coarse[inner] > max(_DIMMEST, 2 * noise)
        self._voxels = np.flatnonzero(foreground)
        starts, self._slots = np.empty_like(self._voxels), np.empty_like(self._voxels)
        self._starts = starts[: _cover(self._voxels, starts, self._slots)]

    def vote(self, sizes: Sizes, on_progress: Listener) -> tuple[np.ndarray, np.ndarray]:
        """Return the best score in each slot, and which of the templates of these sizes has it."""
        points, normals = _surfaces(sizes)
        offsets = points @ self._strides
        scores = np.zeros((len(self._starts), _CHUNK), np.int16)
        winners = np.zeros_like(scores)

        def vote(part: slice) -> None:
            _vote(self._field, self._starts[part], offsets, normals, scores[part], winners[part])

        in_parts(vote, len(scores), _CHUNKS_PER_PART, _STAGE, on_progress)
        return scores.ravel(), winners.ravel()

    def peaks(self, sizes: Sizes, scores: np.ndarray, winners: np.ndarray) -> np.ndarray:
        """Return, as (n, 4, 3), the best template at each peak that no better peak overlaps."""
        peaks = self._local_maxima(scores[self._slots], sizes[0][0] * RADIUS / _COARSENING)
        centres = (
            np.stack(np.unravel_index(self._voxels[peaks], self._shape), axis=1) + self._corner
        )
        shapes = _templates(sizes)[winners[self._slots[peaks]]]
        return np.concatenate([centres[:, None], shapes], axis=1)

    def _local_maxima(self, scores: np.ndarray, radius: float) -> np.ndarray:
        rows = np.flatnonzero(scores > _LEAST_SCORE * _POINTS * _GRADIENT * _NORMAL)
        volume, kept = np.zeros(self._field.shape[1], scores.dtype), np.ones(len(rows), bool)
        beside = np.array(sorted(_ball(1.5) @ self._strides, key=abs)[1:])
        _drop_slopes(self._voxels[rows], scores[rows], beside, volume, kept)
        rows = rows[kept][np.argsort(-scores[rows[kept]], kind="stable")]
        near, kept = _ball(radius) @ self._strides, np.zeros(len(rows), bool)
        _keep_apart(self._voxels[rows], near, np.zeros(len(volume), bool), kept)
        return rows[kept]


@cache
def _templates(sizes: Sizes) -> np.ndarray:
    """Return the (t, 3, 3) symmetric matrices that take the unit sphere to each template."""
    long_axes = _ORIENTATIONS / np.linalg.norm(_ORIENTATIONS, axis=1, keepdims=True)
    matrices = [
        short * np.eye(3) + (long - short) * np.outer(direction, direction)
        for long, short in sizes
        for direction in long_axes[: 1 if long == short else None]
    ]
    return np.array(matrices) * RADIUS / _COARSENING


@cache
def _surfaces(sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
    """Return (t, p, 3) points on half of each template's surface, and their inward normals."""
    templates = _templates(sizes)
    points = np.rint(directions(_POINTS)[: _POINTS // 2] @ templates)
    normals = -points @ np.linalg.inv(templates @ templates)
    normals *= _NORMAL / np.linalg.norm(normals, axis=2, keepdims=True)
    return points.astype(np.int64), np.rint(normals).astype(np.int16)


@cache
def _ball(radius: float) -> np.ndarray:
    offsets = np.indices((2 * int(radius) + 1,) * 3).reshape(3, -1).T - int(radius)
    return offsets[np.linalg.norm(offsets, axis=1) <= radius]


@bare_kernel
def _cover(voxels: np.ndarray, starts: np.ndarray, slots: np.ndarray) -> int:
    """Lay chunks over sorted voxels. Fill their starts and each voxel's slot; return how many."""
    count = 0
    for row, voxel in enumerate(voxels):
        if count == 0 or voxel >= starts[count - 1] + _CHUNK:
            starts[count] = voxel
            count += 1
        slots[row] = (count - 1) * _CHUNK + voxel - starts[count - 1]
    return count


@bare_kernel
def _unit_gradient(
    values: np.ndarray, strides: np.ndarray, softening: float, field: np.ndarray
) -> None:
    plane, row, one = np.uint64(strides[0]), np.uint64(strides[1]), np.uint64(1)
    for i in range(plane, np.uint64(len(values)) - plane):
        z = values[i + plane] - values[i - plane]
        y = values[i + row] - values[i - row]
        x = values[i + one] - values[i - one]
        scale = np.float32(_GRADIENT) / (np.sqrt(z * z + y * y + x * x) + np.float32(2 * softening))
        field[0, i] = np.int32(np.rint(z * scale))
        field[1, i] = np.int32(np.rint(y * scale))
        field[2, i] = np.int32(np.rint(x * scale))


@bare_kernel
def _vote(
    field: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    normals: np.ndarray,
    scores: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Fill in the best score and template for each voxel of each chunk.

    Opposite points vote together. The difference of their gradients fits 8 bits.
    """
    total = int16_on_stack(_CHUNK)
    for chunk in range(len(starts)):
        for template in range(len(offsets)):
            for i in range(_CHUNK):
                total[i] = 0
            for point in range(offsets.shape[1]):
                ahead = np.uint64(starts[chunk] + offsets[template, point])
                behind = np.uint64(starts[chunk] - offsets[template, point])
                z = normals[template, point, 0]
                y = normals[template, point, 1]
                x = normals[template, point, 2]
                for j in range(np.uint64(_CHUNK)):
                    total[j] += (
                        z * np.int8(field[0, ahead + j] - field[0, behind + j])
                        + y * np.int8(field[1, ahead + j] - field[1, behind + j])
                        + x * np.int8(field[2, ahead + j] - field[2, behind + j])
                    )
            for i in range(_CHUNK):
                if total[i] > scores[chunk, i]:
                    scores[chunk, i] = total[i]
                    winners[chunk, i] = template


@bare_kernel
def _drop_slopes(
    voxels: np.ndarray, scores: np.ndarray, beside: np.ndarray, volume: np.ndarray, kept: np.ndarray
) -> None:
    """Clear `kept` for each voxel that has a better one beside it, or an equal one before it."""
    for row in range(len(voxels)):
        volume[voxels[row]] = scores[row]
    for row in range(len(voxels)):
        for k in range(len(beside)):
            if volume[voxels[row] + beside[k]] + (beside[k] < 0) > scores[row]:
                kept[row] = False
                break


@bare_kernel
def _keep_apart(voxels: np.ndarray, near: np.ndarray, seen: np.ndarray, kept: np.ndarray) -> None:
    """Mark in `kept` the voxels that have no kept one near them, going from the first on."""
    for rank in range(len(voxels)):
        if not seen[voxels[rank]]:
            kept[rank] = True
            for k in range(len(near)):
                seen[voxels[rank] + near[k]] = True
