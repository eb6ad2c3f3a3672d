"""Recognising nuclei by their place, since other programs renumber masks and rows."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from nucleonym.errors import InputError
from nucleonym.masks import Masks
from nucleonym.review.snapshot import Snapshot

# Nuclei further apart than this many typical radii were not merged on purpose.
_FURTHEST_MERGED = 5.0


def renumbered_masks(now: Snapshot, labels: np.ndarray) -> Masks:
    """Return `labels` as masks, in which each that lies on a reviewed mask takes that mask's id."""
    assert now.masks is not None
    new = Masks.from_array(labels)
    if not new.differing(now.masks):
        return new
    overlaps = _overlaps(now.masks, labels)
    covered = overlaps[overlaps["share"] > 0.5]
    for value, ids in covered[covered.duplicated("new", keep=False)].groupby("new")["old"]:
        places = now.nuclei.physical[now.among(ids)]
        if len(places) and np.ptp(places, axis=0).max() > _FURTHEST_MERGED * now.radius:
            raise InputError(
                f"The id {value} is on {len(ids)} nuclei that lie apart. Each needs its own, so "
                "save masks with 16 bits or more."
            )
    sizes = covered["new"].map(lambda id: len(new.voxels(id)))
    if 2 * np.count_nonzero(covered["voxels"] > sizes / 2) < len(new.runs):
        raise InputError("These masks do not lie on the nuclei that were named.")

    unchanged = covered[covered["old"] == covered["new"]]
    rest = overlaps[
        ~overlaps["old"].isin(unchanged["old"]) & ~overlaps["new"].isin(unchanged["new"])
    ]
    rest = rest[rest["share"] > 0.25].drop_duplicates("old").drop_duplicates("new")
    pairs = pd.concat([unchanged, rest])
    found = dict(zip(pairs["new"].tolist(), pairs["old"].tolist(), strict=True))
    ids = _completed(list(new.runs), found, now.last_id)
    return Masks(new.shape, dict(zip(ids, new.runs.values(), strict=True)))


def ids_by_place(
    centres: np.ndarray, ids: np.ndarray, known: np.ndarray, known_ids: np.ndarray, within: float
) -> np.ndarray | None:
    """Return for each centre the id of the `known` centre `within` reach, or else an unused id.

    The result is None if most centres have no such partner.
    """
    distances, nearest = KDTree(known).query(centres)
    rows = np.argsort(distances, kind="stable")[: np.count_nonzero(distances < within)]
    rows = rows[np.unique(nearest[rows], return_index=True)[1]]
    if 2 * len(rows) < len(centres):
        return None
    found = dict(zip(ids[rows].tolist(), known_ids[nearest[rows]].tolist(), strict=True))
    return np.array(_completed(ids.tolist(), found, int(known_ids.max())), np.int64)


def _overlaps(masks: Masks, labels: np.ndarray) -> pd.DataFrame:
    """Return the `voxels` that each `old` and `new` mask share, most first, and their `share`.

    The share is of the old mask's voxels.
    """
    rows = []
    for id in masks.runs:
        under = labels.flat[masks.voxels(id)]
        values, counts = np.unique(under[under != 0], return_counts=True)
        rows += [(id, int(v), n, n / len(under)) for v, n in zip(values, counts, strict=True)]
    table = pd.DataFrame(rows, columns=["old", "new", "voxels", "share"])
    return table.sort_values("voxels", ascending=False, kind="stable")


def _completed(ids: list[int], found: dict[int, int], last_id: int) -> list[int]:
    """Return each id as it was `found`. The others get unused ids if any was renumbered."""
    if all(given == own for given, own in found.items()):
        return ids
    unused = iter(range(last_id + 1, last_id + 1 + len(ids)))
    return [found[id] if id in found else next(unused) for id in ids]
