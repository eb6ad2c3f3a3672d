"""The generalised Hough transform with scaled and rotated ellipsoids (section 2.2)."""

import itertools
from collections.abc import Callable

import numpy as np

from nucleonym.compiled import in_threads, kernel
from nucleonym.detection.evidence import Evidence
from nucleonym.detection.grid import RADIUS, resample
from nucleonym.detection.sphere import directions

# Each run's templates, as a long and a short semi-axis in typical radii.
_RUNS = (
    ((0.65, 0.65), (1.0, 0.6)),
    ((0.9, 0.9), (1.35, 0.78)),
    ((1.2, 1.2), (1.8, 0.85)),
    ((1.55, 1.55), (1.9, 1.9)),
)
# The axes, face diagonals and body diagonals of a cube.
_ORIENTATIONS = np.array(list(itertools.product((1, 0, -1), repeat=3))[:13])
_COARSENING = 1.4
_MARGIN = int(1.9 * RADIUS / _COARSENING) + 2
_POINTS = 40
_CHUNK = 64
_CHUNKS_PER_TASK = 2000
_DIMMEST = 0.04
_SOFTENING = 0.01
_LEAST_SCORE = 0.3
_SEPARATION = 1.0


def hough_ellipsoids(evidence: Evidence, on_fraction: Callable[[float], None]) -> np.ndarray:
    """(n, 4, 3) the union of the runs, each thinned greedily, on the working grid.

    A template's score is the mean, over its surface, of the inward normal times the image's
    unit gradient.
    """
    positions = [np.arange(-_MARGIN, n / _COARSENING + _MARGIN) for n in evidence.volume.shape]
    coarse = resample(evidence.volume, [p * _COARSENING for p in positions], np.full(3, 0.6))
    strides = np.array(coarse.strides) // coarse.itemsize
    field = np.zeros((3, coarse.size + _CHUNK), np.float32)
    _unit_gradient(coarse.ravel(), strides, _SOFTENING + evidence.noise / 2, field)

    foreground = np.zeros(coarse.shape, bool)
    inner = (slice(_MARGIN, -_MARGIN),) * 3
    foreground[inner] = coarse[inner] > max(_DIMMEST, 2 * evidence.noise)
    voxels = np.flatnonzero(foreground)
    starts = _chunk_starts(voxels)
    chunks = np.searchsorted(starts, voxels, side="right") - 1
    places = chunks * _CHUNK + voxels - starts[chunks]

    found = []
    for run, sizes in enumerate(_RUNS):
        templates = _templates(sizes)
        offsets, normals = _surfaces(templates, strides)
        scores = np.zeros((len(starts), _CHUNK), np.float32)
        winners = np.zeros((len(starts), _CHUNK), np.int32)

        def vote(first: int) -> None:
            part = slice(first, first + _CHUNKS_PER_TASK)
            _vote(field, starts[part], offsets, normals, scores[part], winners[part])
            on_fraction((run + first / len(starts)) / len(_RUNS))

        in_threads(vote, range(0, len(starts), _CHUNKS_PER_TASK))
        score = scores.ravel()[places]
        order = np.flatnonzero(score > _LEAST_SCORE)
        order = order[np.argsort(-score[order], kind="stable")]
        kept = np.zeros(len(order), bool)
        reach = _SEPARATION * sizes[0][0] * RADIUS / _COARSENING
        seen = np.zeros(coarse.size, np.uint8)
        _keep_peaks(voxels[order], _ball(1.5, strides), _ball(reach, strides), seen, kept)
        peaks = order[kept]
        centres = np.stack(np.unravel_index(voxels[peaks], coarse.shape), axis=1) - _MARGIN
        shapes = templates[winners.ravel()[places[peaks]]]
        found.append(np.concatenate([centres[:, None], shapes], axis=1) * _COARSENING)
    return np.concatenate(found).astype(np.float32)


def _templates(sizes: tuple[tuple[float, float], ...]) -> np.ndarray:
    """(t, 3, 3) symmetric matrices that take the unit sphere to each template."""
    long_axes = _ORIENTATIONS / np.linalg.norm(_ORIENTATIONS, axis=1, keepdims=True)
    matrices = [
        short * np.eye(3) + (long - short) * np.outer(direction, direction)
        for long, short in sizes
        for direction in long_axes[: 1 if long == short else None]
    ]
    return np.array(matrices) * RADIUS / _COARSENING


def _surfaces(templates: np.ndarray, strides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flat offsets (t, 32) of half of each surface, and the inward normals over 64."""
    points = np.rint(directions(_POINTS)[: _POINTS // 2] @ templates)
    normals = -points @ np.linalg.inv(templates @ templates)
    normals /= _POINTS * np.linalg.norm(normals, axis=2, keepdims=True)
    return points.astype(np.int64) @ strides, normals.astype(np.float32)


def _ball(radius: float, strides: np.ndarray) -> np.ndarray:
    offsets = np.indices((2 * int(radius) + 1,) * 3).reshape(3, -1).T - int(radius)
    return offsets[np.linalg.norm(offsets, axis=1) <= radius] @ strides


def _chunk_starts(voxels: np.ndarray) -> np.ndarray:
    """Stretches of equal length that cover the voxels, so that votes can be vectorised."""
    starts = np.empty_like(voxels)
    return starts[: _cover(voxels, starts)]


@kernel
def _cover(voxels: np.ndarray, starts: np.ndarray) -> int:
    count = 0
    for voxel in voxels:
        if count == 0 or voxel >= starts[count - 1] + _CHUNK:
            starts[count] = voxel
            count += 1
    return count


@kernel
def _unit_gradient(
    values: np.ndarray, strides: np.ndarray, softening: float, field: np.ndarray
) -> None:
    plane, row, one = np.uint64(strides[0]), np.uint64(strides[1]), np.uint64(1)
    for i in range(plane, np.uint64(len(values)) - plane):
        z = values[i + plane] - values[i - plane]
        y = values[i + row] - values[i - row]
        x = values[i + one] - values[i - one]
        scale = np.float32(1) / (np.sqrt(z * z + y * y + x * x) + np.float32(2 * softening))
        field[0, i], field[1, i], field[2, i] = z * scale, y * scale, x * scale


@kernel
def _vote(
    field: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    normals: np.ndarray,
    scores: np.ndarray,
    winners: np.ndarray,
) -> None:
    total = np.empty(_CHUNK, np.float32)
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
                        z * (field[0, ahead + j] - field[0, behind + j])
                        + y * (field[1, ahead + j] - field[1, behind + j])
                        + x * (field[2, ahead + j] - field[2, behind + j])
                    )
            for i in range(_CHUNK):
                if total[i] > scores[chunk, i]:
                    scores[chunk, i] = total[i]
                    winners[chunk, i] = template


@kernel
def _keep_peaks(
    voxels: np.ndarray, beside: np.ndarray, near: np.ndarray, seen: np.ndarray, kept: np.ndarray
) -> None:
    """Going from the best voxel down, keep those with no better one beside, nor a kept one near."""
    for rank, voxel in enumerate(voxels):
        if not seen[voxel]:
            kept[rank] = True
            for offset in near:
                seen[voxel + offset] = 1
        for offset in beside:
            seen[voxel + offset] = 1
