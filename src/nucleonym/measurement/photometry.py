"""Reading the voxels in and around each nucleus, from which its intensities are worked out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.compiled import bare_kernel
from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore

# The background comes from a grid around each nucleus that reaches 2.5 of its radii each way.
_BACKGROUND_GRID = 2.5 * (np.argwhere(np.ones((8, 8, 8))) / 3.5 - 1)
_ENCLOSING = 40  # the nuclei among which the body's own glow is sampled
_SAMPLED_VOXELS = 128
_NEIGHBOURS = 10
_DECAY = 0.5  # radii over which a nucleus's light falls to 1/e outside its mask


class Readings(NamedTuple):
    """Of n nuclei in c channels. Voxels outside the masks are NaN where they hit another mask."""

    nearest: np.ndarray
    """(n, m) the ids of the nearest nuclei, its own first."""
    boxes: np.ndarray
    """(n, 2, 3) the first and the last z, y, x of `around` and `between`."""
    exposures: np.ndarray
    """(n, k, j) how near each sampled voxel is to each of the j `nearest` after the first."""
    means: np.ndarray
    """(n, c) within the mask."""
    sampled: np.ndarray
    """(n, c, k) voxels that are spread evenly over the mask."""
    around: np.ndarray
    """(n, c, g) a grid of voxels around the nucleus."""
    between: np.ndarray
    """(n, c, k) voxels among the `nearest`."""


@dataclass(eq=False)
class Photometer:
    """Reads one image. Given edited masks, it reads again only the nuclei that the edit touches."""

    channels: Sequence[np.ndarray] | np.ndarray
    _last: tuple[Nuclei, Masks, Readings] | None = None

    def read(self, nuclei: Nuclei, masks: Masks, on_progress: Listener = ignore) -> Readings:
        """Each of the nuclei must have a mask."""
        for image in self.channels:
            if image.shape != masks.shape:
                raise InputError(f"The image has the shape {image.shape}, its masks {masks.shape}.")
        ranks = np.arange(1, min(_ENCLOSING, len(nuclei)) + 1)
        nearest = KDTree(nuclei.physical).query(nuclei.physical, ranks)[1]
        stale, readings = np.ones(len(nuclei), bool), None
        if (last := self._last) is not None and last[2].nearest.shape[1] == len(ranks):
            stale, readings = _carried_over(*last, nuclei, masks, nearest)
        if readings is None or stale.all():
            readings = self._read_rows(nuclei, masks, nearest, stale, on_progress)
        elif stale.any():
            fresh = self._read_rows(nuclei, masks, nearest, stale, on_progress)
            for column, values in zip(readings, fresh, strict=True):
                column[stale] = values
        self._last = nuclei, masks, readings
        return readings

    def _read_rows(
        self, nuclei: Nuclei, masks: Masks, nearest: np.ndarray, rows: np.ndarray, report: Listener
    ) -> Readings:
        sizes, nearest = masks.volumes(nuclei.ids), nearest[rows]
        radii = np.cbrt(sizes * nuclei.voxel_size.prod() * 3 / (4 * np.pi))
        inside, sizes = masks.voxels(*nuclei.ids[rows].tolist()), sizes[rows]
        starts = np.cumsum(sizes) - sizes
        shares = (np.arange(_SAMPLED_VOXELS) + 0.5) / _SAMPLED_VOXELS
        sampled = starts[:, None] + (sizes[:, None] * shares).astype(int)
        points = np.stack(np.unravel_index(inside[sampled], masks.shape), axis=2)
        exposures = _exposures(nuclei, radii, nearest[:, 1 : _NEIGHBOURS + 1], points)

        reach, count = radii[rows, None, None] / nuclei.voxel_size, nearest.shape[1]
        grids = nuclei.centres[rows, None] + reach * _BACKGROUND_GRID
        # Convex combinations of centres lie inside the body, even for a nucleus at its surface.
        weights = np.random.default_rng(0).dirichlet(np.full(count, 2 / count), _SAMPLED_VOXELS)
        places = np.concatenate([grids.mT, (weights @ nuclei.centres[nearest]).mT], axis=2)
        places = np.rint(places).astype(int).clip(0, np.reshape(masks.shape, (3, 1)) - 1)
        outside = np.ravel_multi_index(tuple(places.swapaxes(0, 1)), masks.shape)
        is_empty = masks.owners(outside) == 0

        columns = []
        for number, image in enumerate(self.channels):
            report(Progress("Measuring intensities", number / len(self.channels)))
            values, others = _at(image, inside), np.where(is_empty, _at(image, outside), np.nan)
            split = np.split(others, [len(_BACKGROUND_GRID)], axis=1)
            columns.append((_means(values, starts), values[sampled], *split))
        boxes = np.stack([places.min(axis=2), places.max(axis=2)], axis=1)
        by_channel = (np.stack(column, axis=1) for column in zip(*columns, strict=True))
        return Readings(nuclei.ids[nearest], boxes, exposures, *by_channel)


def rows_of(ids: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each of the ids is `among` others; any row for one that is not."""
    order = np.argsort(among)
    return order[np.searchsorted(among[order[:-1]], ids)]


def _carried_over(
    old: Nuclei, old_masks: Masks, read: Readings, new: Nuclei, masks: Masks, nearest: np.ndarray
) -> tuple[np.ndarray, Readings]:
    """Which of the new nuclei must be read again, and the readings that hold for the others."""
    rows, redrawn = rows_of(new.ids, old.ids), masks.differing(old_masks)
    readings = Readings(*(column[rows] for column in read))
    before, after = _shapes(old.take(rows)), _shapes(new)
    changed = ~np.isclose(before, after, 0, 0, equal_nan=True).all(axis=1)
    changed |= np.isin(new.ids, list(redrawn))
    stale = (changed[nearest] | (new.ids[nearest] != readings.nearest)).any(axis=1)
    for version in (old_masks, masks):
        starts, stops = np.transpose([(s.start, s.stop) for s in version.only(redrawn).box])
        stale |= ((readings.boxes[:, 0] < stops) & (readings.boxes[:, 1] >= starts)).all(axis=1)
    return stale | (old.voxel_size != new.voxel_size).any(), readings


def _shapes(nuclei: Nuclei) -> np.ndarray:
    return np.hstack([nuclei.centres, nuclei.radii, nuclei.axes.reshape(-1, 9)])


def _exposures(
    nuclei: Nuclei, radii: np.ndarray, neighbours: np.ndarray, voxels: np.ndarray
) -> np.ndarray:
    """(n, k, j) how near each of (n, k, 3) voxels is to each of (n, j) neighbours."""
    semi_axes = np.where(np.isnan(nuclei.radii), radii[:, None], nuclei.radii)
    to_ball = np.ascontiguousarray(nuclei.axes / semi_axes[:, :, None] * nuclei.voxel_size)
    distances = np.empty((*voxels.shape[:2], neighbours.shape[1]), np.float32)
    centres, rows = np.ascontiguousarray(nuclei.centres), np.ascontiguousarray(neighbours)
    _distances_in_radii(voxels, rows, centres, to_ball, distances)
    return np.exp((1 - distances).clip(max=0) / _DECAY)


@bare_kernel
def _distances_in_radii(
    voxels: np.ndarray,
    neighbours: np.ndarray,
    centres: np.ndarray,
    to_ball: np.ndarray,
    out: np.ndarray,
) -> None:
    for n in range(len(out)):
        for j in range(out.shape[2]):
            centre, m = centres[neighbours[n, j]], to_ball[neighbours[n, j]]
            for k in range(out.shape[1]):
                z, y = voxels[n, k, 0] - centre[0], voxels[n, k, 1] - centre[1]
                x, squared = voxels[n, k, 2] - centre[2], 0.0
                for axis in range(3):
                    squared += (m[axis, 0] * z + m[axis, 1] * y + m[axis, 2] * x) ** 2
                out[n, k, j] = np.sqrt(np.float32(squared))


def _means(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Of the finite values from each start to the next; NaN if there are none."""
    imaged = np.isfinite(values)
    counts = np.add.reduceat(imaged, starts, dtype=int)
    sums = np.add.reduceat(np.where(imaged, values, 0), starts, dtype=float)
    return sums / np.where(counts, counts, np.nan)


def _at(image: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    flat = image.reshape(-1) if image.flags.c_contiguous else image.flat
    return flat[voxels].astype(np.float32)
