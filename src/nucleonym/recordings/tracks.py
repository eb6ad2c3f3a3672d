"""Which points of a recording are the same nucleus."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

NO_TRACK = 0


@dataclass(frozen=True, eq=False)
class Tracks:
    """K tracks, numbered from 1, through the points of T volumes. It holds plain values only."""

    ids: np.ndarray
    """(points,) the track of each point, or `NO_TRACK`. A volume has each track at most once."""
    confidence: np.ndarray
    """(points,) the probability that the track, or having none, is right."""
    alternatives: np.ndarray
    """(points,) the next likeliest track of each point, or `NO_TRACK`."""
    expected: np.ndarray
    """(T, K, 3) where each track lies by the others, in input coordinates; NaN after a fault."""
    shape: np.ndarray
    """(K, 3) the physical centres of the tracks in the animal's mean posture."""
    faults: tuple[str, ...]
    """Why each volume was not tracked, such as "blurred" or "does not fit"; "" if it was."""
    pins: Mapping[int, int] = field(default_factory=dict)
    """The track, or `NO_TRACK`, that a user gave to some points, by their rows."""

    def __len__(self) -> int:
        return len(self.shape)
