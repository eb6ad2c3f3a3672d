"""Masks as immutable runs.

Work on them follows the foreground and not the image, and an edit shares every mask that it leaves.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RUN_DTYPE = np.dtype("<i8")
NO_VOXELS = np.empty(0, np.int64)
_PIECE = 2**18


class RunLengths(NamedTuple):
    """The runs of n masks, by id and then in reading order."""

    ids: np.ndarray
    """(n,) ascending, without 0."""
    bounds: np.ndarray
    """(n + 1,) mask i has the runs from `bounds[i]` to `bounds[i + 1]`."""
    starts: np.ndarray
    """(runs,) the first voxel of each run, as an index into the flattened array."""
    lengths: np.ndarray
    """(runs,) the number of voxels in each run."""

    @property
    def volumes(self) -> np.ndarray:
        """(n,) the number of voxels in each mask."""
        return np.diff(np.append(0, self.lengths.cumsum())[self.bounds])

    def voxels(self, row: int) -> np.ndarray:
        """Return the indices of one mask's voxels in the flattened array."""
        own = slice(*self.bounds[row : row + 2])
        return expand_runs(self.starts[own], self.lengths[own])


def encode_runs(labels: np.ndarray) -> RunLengths:
    """Return the runs of equal ids along the last axis.

    Flatten `labels` to let them go on past a row's end.
    """
    flat = labels.reshape(-1)
    # The array is scanned in pieces that stay in the cache, so that a large image needs no second
    # array of its size.
    changes = [np.zeros(1, np.int64)]
    for start in range(1, flat.size, _PIECE):
        piece = flat[start - 1 : start + _PIECE]
        changes.append(start + np.flatnonzero(piece[1:] != piece[:-1]))
    edges = np.concatenate([*changes, [flat.size]])
    runs = np.flatnonzero(flat[edges[:-1]])
    starts, stops = edges[runs], edges[runs + 1]
    _, starts, lengths = _cut_at_rows(starts, stops - starts, labels.shape[-1])
    order = np.argsort(flat[starts], kind="stable")
    ids, firsts = np.unique(flat[starts[order]], return_index=True)
    return RunLengths(ids, np.append(firsts, len(order)), starts[order], lengths[order])


@dataclass(frozen=True)
class Masks:
    """Masks that do not overlap. Voxels are given as sorted indices into the flattened stack."""

    shape: tuple[int, ...]
    runs: Mapping[int, bytes]
    """For each id, the first voxel and the length of each of its runs."""

    @classmethod
    def from_array(cls, labels: np.ndarray) -> Masks:
        ids, bounds, starts, lengths = encode_runs(labels.ravel())
        pieces = np.split(np.column_stack([starts, lengths]).astype(RUN_DTYPE), bounds)[1:-1]
        return cls(labels.shape, {int(i): p.tobytes() for i, p in zip(ids, pieces, strict=True)})

    @classmethod
    def from_runs(
        cls, shape: tuple[int, ...], ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray
    ) -> Masks:
        """Build masks from each run's id, first voxel and length, in reading order for each id."""
        order = np.argsort(ids, kind="stable")
        return cls._of_rows(shape, ids[order], starts[order], lengths[order])

    @property
    def dtype(self) -> np.dtype:
        """The smallest type from uint16 up that has room for every id and one more."""
        return np.promote_types(np.uint16, np.min_scalar_type(max(self.runs, default=0) + 1))

    @property
    def box(self) -> tuple[slice, ...]:
        """The smallest box of the stack that holds every mask."""
        starts, lengths = runs_of(b"".join(self.runs.values())).T
        if not len(starts):
            return (slice(0, 0),) * len(self.shape)
        first, last = self.coordinates(starts), self.coordinates(starts + lengths - 1)
        low, high = first.min(axis=0), last.max(axis=0) + 1
        # A run that goes on past the end of a row or a plane spans all of the later axes.
        wraps = np.append(False, (first != last).any(axis=0).cumsum()[:-1] > 0)
        low, high = np.where(wraps, 0, low), np.where(wraps, self.shape, high)
        return tuple(map(slice, low.tolist(), high.tolist()))

    def cropped(self, box: tuple[slice, ...]) -> Masks:
        """Return the masks within a box, as a stack of the box's shape."""
        shape = tuple(part.stop - part.start for part in box)
        return self.moved([-part.start for part in box], shape)

    def moved(self, offset: ArrayLike, shape: tuple[int, ...]) -> Masks:
        """Return the masks shifted by whole voxels into a stack of `shape`, and clipped to it."""
        return self._moved_by_slice(np.broadcast_to(offset, (self.shape[0], len(shape))), shape)

    def with_slices_moved(self, offsets: np.ndarray) -> Masks:
        """Return the masks with each slice shifted by its row of (slices, 2) whole y and x."""
        return self._moved_by_slice(np.pad(offsets, [(0, 0), (1, 0)]), self.shape)

    def _moved_by_slice(self, offsets: np.ndarray, shape: tuple[int, ...]) -> Masks:
        ids, starts, lengths = self._rows()
        places = self.coordinates(starts)
        places += offsets[places[:, 0]]
        stops = (places[:, -1] + lengths).clip(max=shape[-1])
        places[:, -1] = places[:, -1].clip(0)
        lengths = stops - places[:, -1]
        kept = ((places >= 0) & (places < shape)).all(axis=1) & (lengths > 0)
        starts = np.ravel_multi_index(tuple(places[kept].T), shape)
        return self._of_rows(shape, ids[kept], starts, lengths[kept])

    def to_array(self) -> np.ndarray:
        labels = np.zeros(self.shape, self.dtype)
        self.repaint(labels, Masks(self.shape, {}))
        return labels

    def repaint(self, labels: np.ndarray, shown: Masks) -> None:
        """Turn `labels`, a contiguous array that holds `shown`, into these masks."""
        changed = self.differing(shown)
        flat = labels.reshape(-1)
        for id in changed:
            flat[shown.voxels(id)] = 0
        for id in changed & self.runs.keys():
            flat[self.voxels(id)] = id

    def differing(self, other: Masks) -> set[int]:
        """Return the ids whose masks are not the same in both."""
        return {id for id, _ in self.runs.items() ^ other.runs.items()}

    def volumes(self, ids: np.ndarray) -> np.ndarray:
        """Return the (n,) number of voxels in the mask of each id; 0 for an unknown id."""
        own = [self.runs.get(id, b"") for id in ids.tolist()]
        bounds = np.cumsum([0, *map(len, own)]) // (2 * RUN_DTYPE.itemsize)
        return RunLengths(ids, bounds, *runs_of(b"".join(own)).T).volumes

    def voxels(self, *ids: int) -> np.ndarray:
        """Return the flat voxel indices of these ids' masks in turn; none for an unknown id."""
        return expand_runs(*runs_of(b"".join(self.runs.get(id, b"") for id in ids)).T)

    def coordinates(self, voxels: np.ndarray) -> np.ndarray:
        """Return the (k, 3) z, y, x of flat voxel indices."""
        return np.column_stack(np.unravel_index(voxels, self.shape))

    def voxels_at(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the flat indices of those (k, 3) whole z, y, x that lie inside the stack."""
        inside = ((coordinates >= 0) & (coordinates < self.shape)).all(axis=1)
        return np.unique(np.ravel_multi_index(tuple(coordinates[inside].T), self.shape))

    def owners(self, voxels: np.ndarray) -> np.ndarray:
        """Return the id of the mask at each flat voxel index, or 0 for background."""
        runs = runs_of(b"".join(self.runs.values()))
        counts = [len(own) // (2 * RUN_DTYPE.itemsize) for own in self.runs.values()]
        ids = np.repeat(np.array([0, *self.runs], np.int64), [1, *counts])
        starts, lengths = np.vstack([[-1, 0], runs]).T
        order = np.argsort(starts, kind="stable")
        run = order[np.searchsorted(starts[order], voxels, "right") - 1]
        return np.where(voxels < starts[run] + lengths[run], ids[run], 0)

    def painted(self, voxels_of: Mapping[int, np.ndarray]) -> Masks:
        """Return a copy in which these ids have these voxels, taken from other masks if need be."""
        claimed = np.concatenate([NO_VOXELS, *voxels_of.values()])
        losers = set(np.unique(self.owners(claimed)).tolist()) - {0, *voxels_of}
        rest = {id: np.setdiff1d(self.voxels(id), claimed, assume_unique=True) for id in losers}
        runs = {**self.runs, **{id: _encode(own) for id, own in {**rest, **voxels_of}.items()}}
        return replace(self, runs={id: own for id, own in runs.items() if own})

    def without(self, ids: Iterable[int]) -> Masks:
        dropped = set(ids)
        return replace(self, runs={id: own for id, own in self.runs.items() if id not in dropped})

    def only(self, ids: Iterable[int]) -> Masks:
        return replace(self, runs={id: self.runs[id] for id in ids if id in self.runs})

    def disjoint(self) -> Masks:
        """Return a copy without overlaps: shared voxels go to the run that starts first."""
        ids, starts, lengths = self._rows()
        kept, starts, lengths = without_overlaps(starts, lengths)
        return self._of_rows(self.shape, ids[kept], starts, lengths)

    def _rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the id, start and length of every run, after cutting runs at the ends of rows."""
        counts = [len(own) // (2 * RUN_DTYPE.itemsize) for own in self.runs.values()]
        ids = np.repeat(np.array(list(self.runs), np.int64), counts)
        starts, lengths = runs_of(b"".join(self.runs.values())).T
        run, starts, lengths = _cut_at_rows(starts, lengths, self.shape[-1])
        return ids[run], starts, lengths

    @classmethod
    def _of_rows(
        cls, shape: tuple[int, ...], ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray
    ) -> Masks:
        """Build masks from the output of `_rows`.

        Adjoining runs are merged, so that equal masks have equal bytes.
        """
        new = np.diff(ids, prepend=0) != 0
        apart = np.flatnonzero(new | (starts != np.roll(starts + lengths, 1)))
        joined = np.column_stack([starts[apart], np.add.reduceat(lengths, apart)])
        pieces = np.split(joined.astype(RUN_DTYPE), np.flatnonzero(new[apart]))[1:]
        return cls(shape, {int(i): p.tobytes() for i, p in zip(ids[new], pieces, strict=True)})


def runs_of(encoded: bytes) -> np.ndarray:
    """Return the (k, 2) first voxel and length of each run in a mask's bytes."""
    return np.frombuffer(encoded, RUN_DTYPE).reshape(-1, 2)


def expand_runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return `arange(start, start + length)` for each run, concatenated."""
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


def without_overlaps(
    starts: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each overlap to the run that starts first.

    Returns whether anything is left of each run, and the starts and lengths of those that remain.
    """
    order, stops, starts = np.argsort(starts, kind="stable"), starts + lengths, starts.copy()
    taken = np.append(0, np.maximum.accumulate(stops[order])[:-1])
    starts[order] = np.maximum(starts[order], taken[: len(order)])
    kept = starts < stops
    return kept, starts[kept], (stops - starts)[kept]


def _cut_at_rows(
    starts: np.ndarray, lengths: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut runs at the ends of rows, and return each piece's run, start and length."""
    stops = starts + lengths
    spans = (stops - 1) // width - starts // width + 1
    run = np.repeat(np.arange(len(starts)), spans)
    rows = starts[run] // width + np.arange(len(run)) - (spans.cumsum() - spans)[run]
    starts = np.maximum(starts[run], rows * width)
    return run, starts, np.minimum(stops[run], (rows + 1) * width) - starts


def _encode(voxels: np.ndarray) -> bytes:
    firsts = np.flatnonzero(np.diff(voxels, prepend=-2) != 1)
    lengths = np.diff(firsts, append=len(voxels))
    return np.column_stack([voxels[firsts], lengths]).astype(RUN_DTYPE).tobytes()
