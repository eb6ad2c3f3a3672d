"""Solving the volumes around a user's corrections again."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nucleonym.errors import InputError
from nucleonym.recordings.tracking.animal import Animal, Sightings, carried
from nucleonym.recordings.tracking.assignment import FREE, Hints, believe, decide
from nucleonym.recordings.tracking.clouds import Clouds
from nucleonym.recordings.tracking.parameters import TRACKING
from nucleonym.recordings.tracking.poses import Poses
from nucleonym.recordings.tracks import NO_TRACK, Tracks
from nucleonym.recordings.volumes import Volumes

_REACH = 3  # in units of `pin_memory`
_CONTEXT = 100  # volumes on either side, from which the animal is learned
_CHANGE = 0.05  # of a confidence, below which a point is left as it was
_OUTLIER = 1.0  # spacings


def mend(volumes: Volumes, tracks: Tracks, pins: Mapping[int, int]) -> Tracks:
    """Return the tracks with these points settled, and the volumes around them solved again.

    `pins` gives a track, or `NO_TRACK`, to rows of the volumes' nuclei. The number after the last
    track starts a new one. A pin replaces any earlier one of its track in its volume. Points that
    the pins do not bear on stay exactly as they were.
    """
    if not pins:
        return tracks
    for row, track in pins.items():
        if fault := tracks.faults[volumes.volume_of[row]]:
            raise InputError(f"This volume is marked as {fault!r}, so it has no tracks.")
        if not 0 <= track <= len(tracks) + 1:
            raise InputError(f"There is no track {track}.")
        if track > len(tracks):
            tracks = _with_new_track(volumes, tracks, row)
    taken = {(volumes.volume_of[row], track) for row, track in pins.items() if track != NO_TRACK}
    if len(taken) < sum(track != NO_TRACK for track in pins.values()):
        raise InputError("Two nuclei of one volume cannot have the same track.")
    earlier = tracks.pins
    kept = {r: k for r, k in earlier.items() if (volumes.volume_of[r], k) not in taken}
    tracks = replace(tracks, pins={**kept, **pins})
    tracked = np.flatnonzero(np.equal(tracks.faults, ""))
    reach, clouds = round(_REACH * TRACKING.pin_memory), Clouds.of(volumes, tracked)
    pinned = np.searchsorted(tracked, volumes.volume_of[list(pins)])
    near = np.unique((pinned[:, None] + np.arange(-reach, reach + 1)).clip(0, len(tracked) - 1))
    for stretch in np.split(near, np.flatnonzero(np.diff(near) > 1) + 1):
        context = tracked[max(stretch[0] - _CONTEXT, 0) : stretch[-1] + _CONTEXT]
        animal = _animal_of(clouds, tracks, context)
        tracks = _solved(animal, clouds, tracks, tracked[stretch], earlier)
    return tracks


def _solved(
    animal: Animal, clouds: Clouds, tracks: Tracks, stretch: np.ndarray, earlier: Mapping[int, int]
) -> Tracks:
    """Solve some volumes with the `earlier` pins and with the present, and take what differs."""
    poses = Poses.fitted(animal, stretch, tracks.expected[stretch] * clouds.to_spacings)
    before, after = (
        believe(animal, clouds, poses, _hints(animal, clouds, tracks, poses, pins))[1]
        for pins in (earlier, tracks.pins)
    )
    columns = tracks.ids.copy(), tracks.confidence.copy(), tracks.alternatives.copy()
    for index, rows in enumerate(map(clouds.volumes.rows, stretch)):
        old, new = (decide(beliefs, index, rows.stop - rows.start) for beliefs in (before, after))
        is_pinned = np.array([row in tracks.pins for row in range(rows.start, rows.stop)])
        new[1][is_pinned], shown = 1, tracks.ids[rows]
        changed = is_pinned | (old[0] != new[0]) | (np.abs(old[1] - new[1]) > _CHANGE)
        while (clashes := ~changed & (shown > 0) & np.isin(shown, new[0][changed])).any():
            changed |= clashes
        for column, values in zip(columns, new, strict=True):
            column[rows][changed] = values[changed]
    return replace(tracks, ids=columns[0], confidence=columns[1], alternatives=columns[2])


def _hints(
    animal: Animal, clouds: Clouds, tracks: Tracks, poses: Poses, pins: Mapping[int, int]
) -> Hints:
    """Return the pins of the posed volumes, and their pull on the volumes beside them.

    A pinned point shows how far its nucleus lies from where it was expected. The same is expected
    in the volumes around it, less and less. A track that lost the point is moved away in turn.
    """
    volumes, hints = clouds.volumes, Hints.none(animal, len(poses.volumes))
    table = np.full((len(poses.volumes), clouds.counts(poses.volumes).max()), FREE)
    weights = np.zeros(hints.presence.shape)
    for row, track in pins.items():
        volume = volumes.volume_of[row]
        gaps = np.abs(poses.volumes - volume)
        table[gaps == 0, row - volumes.starts[volume]] = track
        if track != NO_TRACK:
            error = volumes.nuclei.centres[row] - tracks.expected[volume, track - 1]
            error = (error * clouds.to_spacings) @ poses.turns[gaps.argmin()].T
            pull = np.exp(-gaps / TRACKING.pin_memory)
            hints.drifts[:, track - 1] += pull[:, None] * error
            weights[:, track - 1] += pull
    return hints._replace(drifts=hints.drifts / weights.clip(1)[..., None], pins=table)


def _animal_of(clouds: Clouds, tracks: Tracks, context: np.ndarray) -> Animal:
    """Learn the animal from the tracks in these volumes, so that it need not be stored."""
    volumes, expected = clouds.volumes, tracks.expected[context] * clouds.to_spacings
    errors, found = np.zeros_like(expected), np.zeros(expected.shape[:2])
    for index, volume in enumerate(context):
        ids = tracks.ids[volumes.rows(volume)]
        own = ids[ids > 0] - 1
        errors[index, own] = clouds.points(volume)[ids > 0] - expected[index, own]
        found[index, own] = 1
    poses = Poses.rigid(tracks.shape / clouds.unit, context, expected)
    errors = errors @ poses.turns.mT * (np.linalg.norm(errors, axis=2) < _OUTLIER)[..., None]
    squares = np.einsum("ska,skb->kab", errors, errors)
    points = clouds.counts(context).mean()
    return Animal.learned(Sightings(poses.to_animal(expected) + errors, found, squares), points)


def _with_new_track(volumes: Volumes, tracks: Tracks, row: int) -> Tracks:
    """Return the tracks with one more, which is expected to move along with those near a point."""
    volume, size = volumes.volume_of[row], volumes.nuclei.voxel_size
    tracked = np.flatnonzero(np.equal(tracks.faults, ""))
    unit = Clouds.of(volumes, tracked).unit
    shape, centres = tracks.shape / unit, tracks.expected[tracked] * size / unit
    poses, own = Poses.rigid(shape, tracked, centres), np.searchsorted(tracked, volume)
    bent = poses.to_animal(centres)
    point = poses.take(slice(own, own + 1)).to_animal(volumes.nuclei.physical[None, [row]] / unit)
    place = carried(point[0], bent[own], shape - bent[own])
    path = np.full((len(volumes), 1, 3), np.nan, tracks.expected.dtype)
    path[tracked] = poses.to_volume(carried(place, shape, bent - shape)) * unit / size
    expected = np.concatenate([tracks.expected, path], axis=1)
    return replace(tracks, expected=expected, shape=np.r_[tracks.shape, place * unit])
