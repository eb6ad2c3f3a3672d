"""The result of tracking one recording."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nucleonym.recordings.tracks import Tracks
from nucleonym.recordings.volumes import Volumes
from nucleonym.settings import Settings
from nucleonym.specimen import Source


class TrackNames(NamedTuple):
    """The names of K tracks."""

    names: np.ndarray
    """(K,) Python strings; a track that is only numbered has ""."""
    confidence: np.ndarray
    """(K,) the probability that the name is right; 1 for a track without one."""


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """The nuclei of every volume, with their tracks, names and traces."""

    volumes: Volumes
    tracks: Tracks
    names: TrackNames
    channels: tuple[str, ...] = ()
    """The features of `volumes.nuclei` that hold the level of each channel."""
    marker: str = ""
    """The one of `channels` that does not change with activity; "" if there is none."""
    indicator: str = ""
    """The one of `channels` that shows activity; "" if there is none."""
    interval: float | None = None
    """The seconds for a step of 1 in `volumes.times`, if the input states them."""
    source: Source = field(default_factory=Source)
    settings: Settings = field(default_factory=Settings)
    notes: tuple[str, ...] = ()
    """What a user should know about how the input was taken."""
