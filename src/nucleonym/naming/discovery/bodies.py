"""Parting the nuclei of a field into bodies when there is no atlas to judge by."""

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import is_elongated, is_flat, spacing
from nucleonym.atlas.training_set import FEWEST_NAMES
from nucleonym.naming.discovery.reference import along_midline
from nucleonym.nuclei import Nuclei
from nucleonym.posture import linked_groups

# In spacings. The ganglia of one head lie up to 10 apart, and a slender body has no such gaps.
_APART, _SLENDER_APART = 12.0, 4.0
_SCRAP = 0.03  # of a body's nuclei, such as the tip of its tail


def split_bodies(nuclei: Nuclei) -> list[Nuclei]:
    """The largest groups that lie apart, less debris. Animals that touch stay together."""
    points = nuclei.physical
    if len(nuclei) <= FEWEST_NAMES or not (unit := spacing(points)):
        return [nuclei]
    groups = linked_groups(points, _SLENDER_APART * unit)
    large = _largest(groups)
    if len(large) == 1 or not all(_is_slender(nuclei.take(rows)) for rows in large):
        return [nuclei.take(rows) for rows in _largest(linked_groups(points, _APART * unit))]
    trees = [KDTree(points[rows]) for rows in large]
    for scrap in (rows for rows in groups if len(rows) < _SCRAP * len(groups[0])):
        gaps = [tree.query(points[scrap])[0].min() for tree in trees]
        if min(gaps) < _APART * unit:
            large[np.argmin(gaps)] = np.union1d(large[np.argmin(gaps)], scrap)
    return [nuclei.take(rows) for rows in large]


def _largest(groups: list[np.ndarray]) -> list[np.ndarray]:
    return [rows for rows in groups if len(rows) > 0.6 * len(groups[0])]


def _is_slender(nuclei: Nuclei) -> bool:
    return not is_flat(nuclei.centres) and is_elongated(along_midline(nuclei).centres)
