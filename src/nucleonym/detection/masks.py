"""From chosen ellipsoids to masks at the input's resolution."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.compiled import in_parts
from nucleonym.detection.evidence import Evidence
from nucleonym.detection.hypotheses import look_near
from nucleonym.detection.interpolation import OUTERMOST, paint, read_points
from nucleonym.detection.preparation import prepare
from nucleonym.detection.sphere import directions
from nucleonym.errors import InputError
from nucleonym.masks import Masks, encode_runs
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Listener, ignore
from nucleonym.settings import DetectionSettings

Box = tuple[slice, ...]

_STAGE = "Drawing masks"
_SLAB_VOXELS = 1_000_000
_SNAP_REACH = 4
# Below this score, or above this share of noise in the contrast, a click has found nothing.
_NOTHING, _ONLY_NOISE = 0.2, 0.2


def segment(
    evidence: Evidence, chosen: Nuclei, *, on_progress: Listener = ignore
) -> tuple[np.ndarray, Nuclei]:
    """`outline`, with the masks as an array."""
    masks, nuclei = outline(evidence, chosen, on_progress=on_progress)
    return masks.to_array(), nuclei


def outline(
    evidence: Evidence, chosen: Nuclei, *, on_progress: Listener = ignore
) -> tuple[Masks, Nuclei]:
    """Masks numbered by `chosen.ids`, which follow the image and do not overlap, and the nuclei.

    Every nucleus gets at least the voxel at its centre. The centres move half way to the centroids
    of the masks, which is nearer the truth than either.
    """
    rows, starts, lengths = _painted_runs(evidence, chosen, on_progress)
    middles = np.column_stack(np.unravel_index(starts, evidence.shape)).astype(float)
    middles[:, 2] += (lengths - 1) / 2
    # Starting from the centre keeps the count above zero.
    sums = [np.bincount(rows, lengths * column, len(chosen)) for column in middles.T]
    counts = np.bincount(rows, lengths, len(chosen)) + 1
    centroids = (chosen.centres + np.column_stack(sums)) / counts[:, None]
    masks = Masks.from_runs(evidence.shape, chosen.ids[rows], starts, lengths)
    return masks, chosen.replace(centres=(chosen.centres + centroids) / 2)


def _painted_runs(evidence: Evidence, chosen: Nuclei, on_progress: Listener) -> np.ndarray:
    """(3, runs) the row of `chosen`, the first voxel and the length of each run."""
    ellipsoids = evidence.on_grid(chosen)
    semi_axes = ellipsoids[:, 1:] @ evidence.to_input[:3, :3].T
    gauges = np.linalg.inv(semi_axes).swapaxes(1, 2)
    to_ball = np.dstack([gauges, -gauges @ chosen.centres[:, :, None]]).copy()
    reach = OUTERMOST * np.linalg.norm(semi_axes, axis=1)
    corners = np.stack([chosen.centres - reach, chosen.centres + reach], axis=1)
    boxes = np.ceil(corners).clip(0, evidence.shape).astype(np.int64)
    middles = np.rint(chosen.centres).clip(0, np.array(evidence.shape) - 1).astype(int)
    levels = _outline_levels(evidence, ellipsoids)
    to_grid = np.linalg.inv(evidence.to_input)[:3].copy()
    dtype = np.promote_types(np.min_scalar_type(len(chosen)), np.uint16)
    area, parts = evidence.shape[1] * evidence.shape[2], {}

    def draw(slab: slice) -> None:
        shape = (slab.stop - slab.start, *evidence.shape[1:])
        labels, depths = np.zeros(shape, dtype), np.zeros(shape, np.uint8)
        paint(evidence.volume, to_grid, to_ball, boxes, levels, slab.start, labels, depths)
        centred = np.flatnonzero((slab.start <= middles[:, 0]) & (middles[:, 0] < slab.stop))
        labels[tuple((middles[centred] - [slab.start, 0, 0]).T)] = centred + 1
        numbers, bounds, starts, lengths = encode_runs(labels)
        rows = np.repeat(numbers.astype(int) - 1, np.diff(bounds))
        parts[slab.start] = np.stack([rows, starts + slab.start * area, lengths])

    in_parts(draw, evidence.shape[0], max(1, _SLAB_VOXELS // area), _STAGE, on_progress)
    return np.hstack([parts[start] for start in sorted(parts)])


def snap(
    image: np.ndarray, point: ArrayLike, voxel_size: ArrayLike | None, radius: float
) -> tuple[Nuclei, Box, np.ndarray]:
    """The nucleus at a click, a box around it and its mask in the box; only the box is read.

    `radius` is that of a typical nucleus. Where the image shows nothing, it is a ball that size.
    """
    size = as_voxel_size(voxel_size)
    ball = Nuclei.at([np.asarray(point)], radii=radius, scores=0, voxel_size=size)
    centre, shape = ball.centres[0], np.array(image.shape)
    if (np.abs(centre - (shape - 1) / 2) > shape / 2).any():
        raise InputError("That point is outside the image.")
    reach = _SNAP_REACH * radius / size + 1
    low = np.floor(centre - reach).clip(0).astype(int)
    high = np.minimum(centre + reach + 1, shape).astype(int)
    box = tuple(map(slice, low.tolist(), high.tolist()))
    with suppress(InputError):  # a blank box
        evidence = prepare(image[box], size, DetectionSettings(radius=radius))
        found = look_near(evidence, [centre - low])
        if found.scores[0] > _NOTHING and evidence.noise < _ONLY_NOISE:
            labels, found = segment(evidence, found)
            return found.replace(centres=found.centres + low), box, labels > 0
    offsets = (np.moveaxis(np.mgrid[box], 0, -1) - centre) * size
    distances = np.linalg.norm(offsets, axis=-1)
    return ball, box, distances <= max(radius, distances.min())


def _outline_levels(evidence: Evidence, ellipsoids: np.ndarray) -> np.ndarray:
    """(n, 2) the brightness at which each outline is drawn, and the contrast across it."""
    shells = np.array([0.7, 1, 1.3], np.float32)[:, None, None] * directions(48)
    values = read_points(evidence.volume, ellipsoids, shells.reshape(-1, 3))
    # A low quantile, since neighbours brighten much of the surface.
    inside, surface, outside = np.quantile(values.reshape(-1, *shells.shape[:2]), 0.25, axis=2).T
    return np.stack([surface, np.abs(inside - outside)], axis=1).astype(float)
