"""A user's corrections to the tracks and names of one recording, with undo."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from psygnal import Signal

from nucleonym.archives import reading_archive
from nucleonym.atlas.cells import look_up
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.recordings.files.members import from_members, to_members
from nucleonym.recordings.files.saving import open_recording, save_recording
from nucleonym.recordings.recording import Recording, TrackNames
from nucleonym.recordings.tracking import mend
from nucleonym.recordings.tracks import NO_TRACK, Tracks
from nucleonym.review.files.autosave import RECORDING, Autosave, Recoverable
from nucleonym.review.files.project import check_unchanged, checksum
from nucleonym.review.history import History
from nucleonym.review.name_edits import LONGEST_NAME, NameTakenError
from nucleonym.specimen import Source, time_text

# The share of the shorter track's volumes in which one nucleus may be found twice.
_MOST_SHARED = 0.1


class _Values(NamedTuple):
    """Some values of an array, and their flat indices."""

    indices: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class _Patch:
    """What turns one recording into another. Whole states would take 20 MB for each edit."""

    names: TrackNames
    tracks: Mapping[str, Any]
    """The changes to each field of `Tracks`: the `_Values` that differ, or else the whole field."""

    @classmethod
    def between(cls, old: Recording, new: Recording) -> _Patch:
        tracks = {field.name: getattr(new.tracks, field.name) for field in fields(Tracks)}
        for name, after in tracks.items():
            before = getattr(old.tracks, name)
            if isinstance(after, np.ndarray) and after.shape == before.shape:
                indices = np.flatnonzero(after != before)
                indices = indices[~(np.isnan(after.flat[indices]) & np.isnan(before.flat[indices]))]
                tracks[name] = _Values(indices, after.flat[indices])
        return cls(new.names, tracks)

    def applied_to(self, recording: Recording) -> Recording:
        tracks = dict(self.tracks)
        for name, change in self.tracks.items():
            if isinstance(change, _Values):
                tracks[name] = getattr(recording.tracks, name).copy()
                tracks[name].flat[change.indices] = change.values
        return replace(recording, tracks=Tracks(**tracks), names=self.names)


@dataclass(frozen=True, eq=False)
class Edit:
    """One undo step."""

    description: str
    track: int
    """The track that the edit was about, or `NO_TRACK`."""
    row: int | None
    """The point that the edit was about; None for an edit of a whole track."""
    _forward: _Patch
    _backward: _Patch


class Corrections:
    """The one owner of a recording as corrected so far.

    Points are given by their rows, and tracks by their numbers from 1. Each edit is one undo
    step. An edit that is refused raises `InputError` and changes nothing.
    """

    changed = Signal()

    def __init__(self, recording: Recording, title: str = "recording") -> None:
        self.recording, self.title = recording, title
        self.path: Path | None = None
        """The file that the recording was opened from or last saved to."""
        self.path_checksum = ""
        self._history = History[Edit | None](None)
        self._saved: object = None
        """The last edit that the file holds."""

    @classmethod
    def open(cls, path: PathLike) -> Corrections:
        """Open a saved recording, to which `save` can write again."""
        path = Path(path).absolute()
        before = checksum(path)  # so that a save from elsewhere during the reading is noticed
        opened = cls(open_recording(path), path.stem)
        opened.path, opened.path_checksum = path, before
        return opened

    @classmethod
    def recover(cls, autosave: Recoverable) -> Corrections:
        """Return the work of an autosave, unsaved. Discard that once it is safe elsewhere."""
        members = autosave.members()
        with reading_archive(autosave.path, RECORDING):
            recovered = cls(from_members(members, autosave.path.parent), autosave.title)
        recovered.path, recovered.path_checksum = autosave.project, autosave.project_checksum
        recovered._saved = autosave
        return recovered

    @property
    def source(self) -> Source:
        return self.recording.source

    @property
    def last_edit(self) -> Edit | None:
        """The edit that `undo` would take back."""
        return self._history.current

    @property
    def can_redo(self) -> bool:
        return self._history.can_redo

    @property
    def unsaved(self) -> bool:
        """Whether there are corrections that no file holds."""
        return self.last_edit is not self._saved

    def autosave(self) -> Autosave:
        """Return a new autosave of this work, which `recover` can read."""
        return Autosave(self, RECORDING, lambda _, folder: to_members(self.recording, folder))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the recording. Only with `force` does it replace another window's save of it."""
        path = Path(path).absolute()
        if not force:
            check_unchanged(self, path)
        edit = self.last_edit
        save_recording(self.recording, path)
        self.path, self.path_checksum, self._saved = path, checksum(path), edit

    def relocate(self, source: Source) -> None:
        """Note that the data which were tracked have moved. This is no edit."""
        self.recording = replace(self.recording, source=source)

    def assign(self, row: int, track: int) -> None:
        """Give a point to a track, or to `NO_TRACK`, and solve the volumes around it again.

        Any other point of that volume gives the track up, even if it was pinned to it.
        """
        if track != NO_TRACK:
            self._check_track(track)
        self._pin(row, track)

    def confirm(self, row: int) -> None:
        """Pin a point to the track that it has, and solve the volumes around it again."""
        self._check_point(row)
        if row in self.recording.tracks.pins:
            raise InputError("This point is confirmed already.")
        self._pin(row, int(self.recording.tracks.ids[row]))

    def start_track(self, row: int) -> int:
        """Give a point a new track, and return its number."""
        self._pin(row, len(self.recording.tracks) + 1)
        return len(self.recording.tracks)

    def join(self, track: int, other: int) -> None:
        """Give all points of `other` to `track`, and its name too if `track` has none.

        In a volume that has both, the point of `other` is left without a track. If that is so in
        many volumes, they are two nuclei and are refused.
        """
        self._check_pair(track, other)
        old, tracks = self.recording, self.recording.tracks
        own, others = (np.flatnonzero(tracks.ids == each) for each in (track, other))
        volumes = old.volumes.volume_of[others]
        is_shared = np.isin(volumes, old.volumes.volume_of[own])
        if is_shared.sum() > _MOST_SHARED * min(len(own), len(others)):
            raise InputError(
                f"Tracks {track} and {other} are both seen in {is_shared.sum()} of the volumes, so "
                "they are two nuclei."
            )
        ids, expected = tracks.ids.copy(), tracks.expected.copy()
        ids[others] = np.where(is_shared, NO_TRACK, track)
        expected[volumes[~is_shared], track - 1] = expected[volumes[~is_shared], other - 1]
        alternatives = np.where(tracks.alternatives == other, track, tracks.alternatives)
        alternatives[alternatives == ids] = NO_TRACK
        pins = {row: int(ids[row]) for row in tracks.pins}
        joined = replace(tracks, ids=ids, expected=expected, alternatives=alternatives, pins=pins)
        names = _with_names(old.names, {other: ""}, old.names.pinned - {other})
        if not names.names[track - 1] and (name := old.names.names[other - 1]):
            names.names[track - 1] = name
            names.confidence[track - 1] = old.names.confidence[other - 1]
            is_pinned = other in old.names.pinned
            names = names._replace(
                pinned=names.pinned | {track} if is_pinned else names.pinned - {track}
            )
        description = f"Track {other} is now a part of track {track}."
        self._push(replace(old, tracks=joined, names=names), description, track, None)

    def rename(self, track: int, name: str, *, force: bool = False) -> None:
        """Give a track a name, or none, which is then sure.

        If another track has the name, this raises `NameTakenError`. With `force`, the other track
        loses it and shows its number.
        """
        self._check_track(track)
        name, old = self._spelled(name), self.recording.names
        owner = self.owner_of(name) or track
        if owner != track and not force:
            raise NameTakenError(f"{name} is the name of track {owner}.")
        names = _with_names(old, {owner: "", track: name}, old.pinned - {owner} | {track})
        lost = f" Track {owner} has lost that name." if owner != track else ""
        self._take(names, f"Track {track} is {name or 'only numbered'}.{lost}", track)

    def swap_names(self, track: int, other: int) -> None:
        """Exchange the names of two tracks, which are then both sure."""
        self._check_pair(track, other)
        old = self.recording.names
        swapped = {track: old.names[other - 1], other: old.names[track - 1]}
        names = _with_names(old, swapped, old.pinned | {track, other})
        self._take(names, f"Tracks {track} and {other} have swapped names.", track)

    def take_names(self, names: TrackNames) -> None:
        """Take the names that `name_tracks` gave the recording as it now is, as one edit."""
        if len(names.names) != len(self.recording.tracks):
            raise InputError("These names are of other tracks.")
        named = np.count_nonzero(names.names != "")
        description = " ".join([f"Naming again gave {named} tracks a name.", *names.notes])
        self._take(names, description, NO_TRACK)

    def owner_of(self, name: str) -> int:
        """Return the track with this name in any letter case, or `NO_TRACK`."""
        keys, key = list(map(name_key, self.recording.names.names)), name_key(name)
        return keys.index(key) + 1 if key and key in keys else NO_TRACK

    def undo(self) -> Edit | None:
        """Take back the last edit, and return it; None if there is none."""
        if (edit := self.last_edit) is not None:
            self._history.undo()
            self._become(edit._backward.applied_to(self.recording))
        return edit

    def redo(self) -> Edit | None:
        """Make the last edit that was undone again, and return it; None if there is none."""
        edit = self._history.redo() if self.can_redo else None
        if edit is not None:
            self._become(edit._forward.applied_to(self.recording))
        return edit

    def _pin(self, row: int, track: int) -> None:
        self._check_point(row)
        old = self.recording
        volumes, volume = old.volumes, old.volumes.volume_of[row]
        new = old.with_tracks(mend(volumes, old.tracks, {row: track}))
        given = f"is {new.names.labels[track - 1]}" if track != NO_TRACK else "has no track"
        others = int(np.delete(new.tracks.ids != old.tracks.ids, row).sum())
        mended = f" {others} other point{'s' * (others > 1)} changed track." if others else ""
        description = f"At t = {time_text(volumes.times[volume])}, this nucleus {given}.{mended}"
        self._push(new, description, track, row)

    def _take(self, names: TrackNames, description: str, track: int) -> None:
        self._push(replace(self.recording, names=names), description, track, None)

    def _push(self, new: Recording, description: str, track: int, row: int | None) -> None:
        patches = _Patch.between(self.recording, new), _Patch.between(new, self.recording)
        self._history.push(Edit(description, track, row, *patches))
        self._become(new)

    def _become(self, recording: Recording) -> None:
        self.recording = recording
        self.changed.emit()

    def _spelled(self, typed: str) -> str:
        """Return a name as another track or else the literature spells it: "aval" is AVAL."""
        name = " ".join(typed.split())
        if len(name) > LONGEST_NAME:
            raise InputError(f"A name may have at most {LONGEST_NAME} characters.")
        if name.isdecimal():
            raise InputError("A name cannot be a number, since tracks without a name show theirs.")
        known = [look_up(name).standard_name, *self.recording.names.names]
        return next((each for each in known[::-1] if name_key(each) == name_key(name)), name)

    def _check_track(self, track: int) -> None:
        if not 1 <= track <= len(self.recording.tracks):
            raise InputError(f"There is no track {track}.")

    def _check_pair(self, track: int, other: int) -> None:
        self._check_track(track)
        self._check_track(other)
        if track == other:
            raise InputError("Choose two different tracks.")

    def _check_point(self, row: int) -> None:
        if not 0 <= row < len(self.recording.tracks.ids):
            raise InputError(f"There is no point {row}.")


def _with_names(old: TrackNames, given: Mapping[int, str], pinned: frozenset[int]) -> TrackNames:
    """Return the names with those that are `given` to some tracks, which are sure."""
    names, confidence = old.names.copy(), old.confidence.copy()
    for track, name in given.items():
        names[track - 1], confidence[track - 1] = name, 1
    return old._replace(names=names, confidence=confidence, pinned=pinned)
