"""Where the body of an animal that was named in part would go on."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym import posture
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.grouping import SMALLEST_GROUP, Grouping

OUTSIDE = 3.0
"""Spacings from an animal's nuclei, past which another is not in its body."""
_DRIFT = 0.9  # of an extrapolated midline, over its length


class Animal(NamedTuple):
    """Some rows of a field, and their names."""

    rows: np.ndarray
    result: Annotation

    @property
    def named(self) -> int:
        return int(np.count_nonzero(self.result.nuclei.names != ""))

    @property
    def sure(self) -> float:
        """How many names are expected to be right."""
        return float(self.result.confidence[self.result.nuclei.names != ""].sum())


def lies_ahead(field: Grouping, animal: Animal, rows: np.ndarray) -> bool:
    """Whether a piece lies where the animal expects the names that it lacks."""
    result = animal.result
    if len(rows) > min(1.2 * (len(field.atlas.names) - animal.named), len(animal.rows)):
        return False
    unplaced = ~np.isin(field.atlas.names, result.nuclei.names.astype(str))  # sorts, so is quick
    places = result.expected[unplaced] * field.nuclei.voxel_size
    beyond = KDTree(field.points[animal.rows]).query(places)[0]
    beyond *= np.isin(field.atlas.names, result.out_of_view)[unplaced]
    distances = KDTree(field.points[rows]).query(places)[0]
    return bool((distances < OUTSIDE * field.spacing + _DRIFT * beyond).any())


def extended_midline(field: Grouping, animal: Animal, rows: np.ndarray) -> np.ndarray:
    """An animal's midline, carried on through a piece from the end that is nearer to it."""
    line, points = animal.result.posture.centres, field.points[rows]
    if len(rows) >= 3 * SMALLEST_GROUP:
        points = posture.geodesic_midline(points, field.radius).centres
    else:
        points = points.mean(axis=0, keepdims=True)
    gaps = np.linalg.norm(line[[0, -1], None] - points[[0, -1]], axis=2)
    at_tail, from_last = np.unravel_index(gaps.argmin(), gaps.shape)
    onward = points[::-1] if from_last else points
    return np.vstack([line, onward] if at_tail else [onward[::-1], line]) / field.nuclei.voxel_size
