"""The result of tracking one recording."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from nucleonym.recordings.traces import relative_change
from nucleonym.recordings.tracks import NO_TRACK, Tracks
from nucleonym.recordings.volumes import Volumes
from nucleonym.settings import Settings
from nucleonym.specimen import Source


class TrackNames(NamedTuple):
    """The names of K tracks."""

    names: np.ndarray
    """(K,) Python strings; a track that is only numbered has ""."""
    confidence: np.ndarray
    """(K,) the probability that the name is right; 1 for a track without one."""
    pinned: frozenset[int] = frozenset()
    """The tracks, numbered from 1, whose name or lack of one a user chose. Naming keeps them."""
    notes: tuple[str, ...] = ()
    """Sentences that tell the user where the names came from."""

    @classmethod
    def blank(cls, count: int, *notes: str) -> TrackNames:
        """Return the names of `count` tracks that are only numbered."""
        return cls(np.full(count, "", object), np.ones(count), notes=notes)

    @property
    def labels(self) -> list[str]:
        """The label of each track: its name, or else its number."""
        return [name or str(track) for track, name in enumerate(self.names, 1)]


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
    """Sentences that tell the user how the input was interpreted."""

    def with_tracks(self, tracks: Tracks) -> Recording:
        """Return the recording with corrected tracks. Any new track is only numbered."""
        old, new = self.names, TrackNames.blank(len(tracks) - len(self.tracks))
        names, confidence = (
            np.append(old.names, new.names),
            np.append(old.confidence, new.confidence),
        )
        return replace(self, tracks=tracks, names=old._replace(names=names, confidence=confidence))

    @cached_property
    def seconds(self) -> np.ndarray | None:
        """(T,) the time of each volume in seconds, if the input states the interval."""
        return None if self.interval is None else self.volumes.times * self.interval

    @cached_property
    def followed(self) -> np.ndarray:
        """The rising numbers of the tracks that have points. Corrections can leave one without."""
        return np.setdiff1d(self.tracks.ids, NO_TRACK)

    def by_track(self, values: np.ndarray) -> np.ndarray:
        """Return a value of each point as (K, T), with NaN where a track has no point."""
        table = np.full((len(self.tracks) + 1, len(self.volumes)), np.nan)
        table[self.tracks.ids, self.volumes.volume_of] = values
        return table[1:]

    @property
    def centres(self) -> np.ndarray:
        """(K, T, 3) the centre of each track in the input's coordinates; NaN in gaps."""
        return np.stack(list(map(self.by_track, self.volumes.nuclei.centres.T)), axis=-1)

    @cached_property
    def activity(self) -> np.ndarray:
        """(K, T) the relative change of the indicator; NaN in gaps, and without an indicator."""
        if not self.indicator:
            return np.full((len(self.tracks), len(self.volumes)), np.nan)
        levels = self.volumes.nuclei.features
        marker = self.by_track(levels[self.marker]) if self.marker else None
        indicator, confidence = map(self.by_track, (levels[self.indicator], self.tracks.confidence))
        return relative_change(indicator, marker, self.volumes.times, confidence)

    @property
    def activity_title(self) -> str:
        """What `activity` is, as in "relative change of GCaMP over RFP"."""
        titles = (title.removesuffix("_level") for title in (self.indicator, self.marker) if title)
        return "relative change of " + " over ".join(titles)

    @cached_property
    def confidence(self) -> np.ndarray:
        """(points,) the probability that both the track of a point and its name are right."""
        return self.tracks.confidence * np.append(1, self.names.confidence)[self.tracks.ids]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each nucleus at each time, as in `tracks.csv`.

        The columns are t, track, name, z, y, x, confidence, each channel's level, activity,
        track_confidence, name_confidence, id, and any other columns of the input.
        """
        nuclei, ids, volume_of = self.volumes.nuclei, self.tracks.ids, self.volumes.volume_of
        names = np.append("", self.names.names)[ids]
        first = {
            "t": self.volumes.times[volume_of],
            "track": pd.arrays.IntegerArray(ids.astype(np.int64), ids == NO_TRACK),
            "name": names,
            **dict(zip("zyx", nuclei.centres.T, strict=True)),
            "confidence": self.confidence,
        }
        of_names = np.append(1, self.names.confidence)[ids]
        last = {
            "activity": np.pad(self.activity, [(1, 0), (0, 0)], constant_values=np.nan)[
                ids, volume_of
            ],
            "track_confidence": self.tracks.confidence,
            "name_confidence": np.where(names == "", np.nan, of_names),
            "id": nuclei.ids,
        }
        own, taken = {}, {*first, *last}
        for feature in dict.fromkeys([*self.channels, *nuclei.features]):
            title = feature
            while title in taken:
                title = f"table_{title}"
            taken.add(title)
            own[title] = nuclei.features[feature]
        levels = dict(list(own.items())[: len(self.channels)])
        return pd.DataFrame(first | levels | last | own)

    @property
    def trace_table(self) -> pd.DataFrame:
        """A row for each track: track, name, name_confidence, and its activity at each `t`."""
        names = self.names
        about = {
            "track": np.arange(1, len(self.tracks) + 1),
            "name": names.names,
            "name_confidence": np.where(names.names == "", np.nan, names.confidence),
        }
        activity = pd.DataFrame(self.activity, columns=self.volumes.times)
        return pd.concat([pd.DataFrame(about), activity], axis=1)

    @property
    def volume_table(self) -> pd.DataFrame:
        """A row for each volume: t, seconds, nuclei, tracked, their mean confidence, and fault."""
        volumes, is_tracked = self.volumes, self.tracks.ids != NO_TRACK
        tracked = np.bincount(volumes.volume_of[is_tracked], minlength=len(volumes))
        sure = np.bincount(volumes.volume_of, is_tracked * self.tracks.confidence, len(volumes))
        columns = {
            "t": volumes.times,
            "seconds": np.nan if self.seconds is None else self.seconds,
            "nuclei": np.diff(volumes.starts),
            "tracked": tracked,
            "track_confidence": sure / np.where(tracked, tracked, np.nan),
            "fault": self.tracks.faults,
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        named = np.count_nonzero(self.names.names != "")
        return f"<Recording: {len(self.volumes)} volumes, {len(self.tracks)} tracks, {named} named>"
