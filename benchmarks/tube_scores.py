"""How well found tubes agree with true ones."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LinkScore:
    """A link joins two consecutive segments of one tube."""

    right: int
    false: int
    missed: int
    whole_tubes: float
    """The share of true tubes, of two segments or more, whose segments are found exactly."""

    @property
    def errors(self) -> int:
        """False and missed links."""
        return self.false + self.missed

    @property
    def f1(self) -> float:
        """The harmonic mean of the links' precision and recall."""
        return 2 * self.right / (2 * self.right + self.errors) if self.errors else 1.0


def score_tubes(found: np.ndarray, truth: np.ndarray) -> LinkScore:
    """Compare masks of tubes, slices first. Each id in each slice of `truth` is one segment."""
    true_ids, found_ids = [], []
    for found_plane, true_plane in zip(found, truth, strict=True):
        inside = true_plane > 0
        pairs = true_plane[inside].astype(np.int64) << 32 | found_plane[inside].astype(np.int64)
        pairs, pixels = np.unique(pairs, return_counts=True)
        pairs = pairs[np.lexsort([-pixels, pairs & 0xFFFFFFFF == 0])]
        ids, commonest = np.unique(pairs >> 32, return_index=True)
        true_ids.append(ids)
        found_ids.append(pairs[commonest] & 0xFFFFFFFF)
    return score_ids(np.concatenate(found_ids), np.concatenate(true_ids))


def score_ids(found: np.ndarray, truth: np.ndarray) -> LinkScore:
    """Compare the tube ids of segments that are sorted by slice. A found id of 0 is no tube."""
    found = np.where(found > 0, found, -np.arange(1, len(found) + 1))
    found_next, true_next = _successors(found), _successors(truth)
    right = int(((found_next == true_next) & (true_next >= 0)).sum())
    _, tubes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    entered = np.isin(np.arange(len(found)), np.setdiff1d(found_next, true_next))
    faults = np.bincount(tubes, (found_next != true_next) | entered)
    return LinkScore(
        right,
        false=int((found_next >= 0).sum()) - right,
        missed=int((true_next >= 0).sum()) - right,
        whole_tubes=float(np.mean(faults[sizes > 1] == 0)) if (sizes > 1).any() else 1.0,
    )


def _successors(ids: np.ndarray) -> np.ndarray:
    order = np.argsort(ids, kind="stable")
    same = ids[order[1:]] == ids[order[:-1]]
    successors = np.full(len(ids), -1)
    successors[order[:-1][same]] = order[1:][same]
    return successors


def mixed_tubes(tubes, objects) -> int:
    """How many tubes hold segments of several of the `objects`."""
    pairs = np.unique([tubes.ids, tubes.segments.values_in(objects)], axis=1)
    return int(np.sum(np.bincount(pairs[0]) > 1))
