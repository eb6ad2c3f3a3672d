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
from nucleonym.detection.windows import Window
from nucleonym.errors import InputError
from nucleonym.masks import Masks, encode_runs, without_overlaps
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
    """Return what `outline` does, but with the masks as an array."""
    masks, nuclei = outline(evidence, chosen, on_progress=on_progress)
    return masks.to_array(), nuclei


def outline(
    evidence: Evidence, chosen: Nuclei, *, on_progress: Listener = ignore
) -> tuple[Masks, Nuclei]:
    """Return masks that follow the image and do not overlap, and the nuclei.

    The masks are numbered by `chosen.ids`. Every nucleus gets at least the voxel at its centre. The
    centres move half way to the centroids of the masks, which is nearer the truth than either.
    """
    rows, starts, lengths = _painted_runs(evidence, chosen, on_progress)
    # Two tiles may disagree on a voxel, if a nucleus reaches beyond the margin of one.
    kept, starts, lengths = without_overlaps(starts, lengths)
    rows = rows[kept]
    middles = np.column_stack(np.unravel_index(starts, evidence.shape)).astype(float)
    middles[:, 2] += (lengths - 1) / 2
    # Starting from the centre keeps the count above zero.
    sums = [np.bincount(rows, lengths * column, len(chosen)) for column in middles.T]
    counts = np.bincount(rows, lengths, len(chosen)) + 1
    centroids = (chosen.centres + np.column_stack(sums)) / counts[:, None]
    masks = Masks.from_runs(evidence.shape, chosen.ids[rows], starts, lengths)
    return masks, chosen.replace(centres=(chosen.centres + centroids) / 2)


def _painted_runs(evidence: Evidence, chosen: Nuclei, on_progress: Listener) -> np.ndarray:
    """Return (3, runs): the row of `chosen`, the first voxel and the length of each run."""
    ellipsoids = evidence.on_grid(chosen)
    semi_axes = ellipsoids[:, 1:] @ evidence.to_input[:3, :3].T
    gauges = np.linalg.inv(semi_axes).swapaxes(1, 2)
    reach = OUTERMOST * np.linalg.norm(semi_axes, axis=1)
    corners = np.stack([chosen.centres - reach, chosen.centres + reach], axis=1)
    middles = np.rint(chosen.centres).clip(0, np.array(evidence.shape) - 1).astype(int)
    boxes = np.ceil(corners).clip(0, evidence.shape).astype(np.int64)
    lows, highs = np.minimum(boxes[:, 0], middles), np.maximum(boxes[:, 1], middles + 1)
    to_grid, parts = np.linalg.inv(evidence.to_input)[:3], [np.empty((3, 0), np.int64)]

    def draw(window: Window, own: np.ndarray) -> None:
        low, high = lows[own].min(axis=0), highs[own].max(axis=0)
        # Nuclei of other tiles are painted too, so that they take the voxels that are theirs.
        rows = np.flatnonzero(((lows < high) & (highs > low)).all(axis=1))
        to_ball = np.dstack([gauges[rows], gauges[rows] @ (low - chosen.centres[rows])[:, :, None]])
        to_window = np.column_stack([to_grid[:, :3], to_grid @ [*low, 1] - window.low])
        levels = _outline_levels(window, ellipsoids[rows])
        within, centres = boxes[rows].clip(low, high) - low, middles[rows] - low
        shape, slabs = high - low, {}

        def draw_slab(slab: slice) -> None:
            corner, size = [slab.start, 0, 0], (slab.stop - slab.start, *shape[1:])
            dtype = np.promote_types(np.min_scalar_type(len(rows)), np.uint16)
            labels, depths = np.zeros(size, dtype), np.zeros(size, np.uint8)
            paint(
                window.volume,
                to_window.copy(),
                to_ball.copy(),
                within,
                levels,
                slab.start,
                labels,
                depths,
            )
            centred = np.flatnonzero(((centres >= corner) & (centres - corner < size)).all(axis=1))
            labels[tuple((centres[centred] - corner).T)] = centred + 1
            numbers, bounds, starts, lengths = encode_runs(labels)
            firsts = np.unravel_index(starts, size) + (low + corner)[:, None]
            owners = np.repeat(rows[numbers.astype(int) - 1], np.diff(bounds))
            runs = np.stack([owners, np.ravel_multi_index(tuple(firsts), evidence.shape), lengths])
            slabs[slab.start] = runs[:, np.isin(owners, own, kind="table")]

        in_parts(draw_slab, shape[0], max(1, _SLAB_VOXELS // shape[1:].prod()), _STAGE, ignore)
        parts.append(np.hstack([slabs[start] for start in sorted(slabs)]))

    evidence.grid.around(ellipsoids[:, 0], draw, _STAGE, on_progress)
    return np.hstack(parts)


def snap(
    image: np.ndarray, point: ArrayLike, voxel_size: ArrayLike | None, radius: float
) -> tuple[Nuclei, Box, np.ndarray]:
    """Return the nucleus at a click, a box around it, and its mask within the box.

    Only the box is read. `radius` is that of a typical nucleus. Where the image shows nothing, the
    nucleus is a ball of that size.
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


def _outline_levels(window: Window, ellipsoids: np.ndarray) -> np.ndarray:
    """Return (n, 2): the brightness at which each outline is drawn, and the contrast across it."""
    shells = np.array([0.7, 1, 1.3], np.float32)[:, None, None] * directions(48)
    values = read_points(window.volume, window.inward(ellipsoids), shells.reshape(-1, 3))
    # The quantile is low, since neighbours brighten much of the surface.
    inside, surface, outside = np.quantile(values.reshape(-1, *shells.shape[:2]), 0.25, axis=2).T
    return np.stack([surface, np.abs(inside - outside)], axis=1).astype(float)
