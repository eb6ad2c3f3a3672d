"""Solving the volumes around a user's corrections again."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from nucleonym.errors import InputError
from nucleonym.naming.pose.balancing import FREEDOM
from nucleonym.recordings.tracking.animal import Animal, Sightings, carried
from nucleonym.recordings.tracking.assignment import FREE, Decision, Hints, believe, decide
from nucleonym.recordings.tracking.clouds import Clouds
from nucleonym.recordings.tracking.parameters import TRACKING
from nucleonym.recordings.tracking.poses import Poses
from nucleonym.recordings.tracks import NO_TRACK, Tracks
from nucleonym.recordings.volumes import Volumes

_OUTLIER = 1.0  # spacings
_MOST_CORRELATION = 0.95
_MISSED = 5.0  # the cost of a volume without a track's point, which is that of a rare jump


def mend(volumes: Volumes, tracks: Tracks, pins: Mapping[int, int]) -> Tracks:
    """Return the tracks with these points settled, and the volumes around them mended.

    `pins` gives a track, or `NO_TRACK`, to rows of the volumes' nuclei. The number after the last
    track starts a new one. A pin replaces any earlier one of its track in its volume. Points that
    the pins do not bear on stay exactly as they were.
    """
    for row, track in pins.items():
        volume = volumes.volume_of[row]
        if fault := tracks.faults[volume]:
            raise InputError(f"This volume is marked as {fault!r}, so it has no tracks.")
        if not 0 <= track <= len(tracks) + 1:
            raise InputError(f"There is no track {track}.")
        if track > len(tracks):
            tracks = _with_new_track(volumes, tracks, row)
        kept = {
            other: its
            for other, its in tracks.pins.items()
            if its == NO_TRACK or (volumes.volume_of[other], its) != (volume, track)
        }
        tracks = _mended(volumes, tracks, row, kept | {row: track})
    return tracks


def _mended(volumes: Volumes, tracks: Tracks, row: int, pins: Mapping[int, int]) -> Tracks:
    """Solve the volume of a newly pinned row again, and carry what changes into those around it.

    The nuclei whose tracks change are expected to lie as far off in the other volumes. That holds
    up to the volume on either side at which the old tracks are rejoined most smoothly.
    """
    tracked, volume = np.flatnonzero(np.equal(tracks.faults, "")), volumes.volume_of[row]
    clouds, at = Clouds.of(volumes, tracked), np.searchsorted(tracked, volume)
    window = tracked[max(at - TRACKING.reach, 0) : at + TRACKING.reach + 1]
    at, rows = np.searchsorted(window, volume), list(map(volumes.rows, window))
    old = [tracks.ids[each] for each in rows]
    animal, correlation = _animal_of(clouds, tracks, window)
    poses = Poses.fitted(animal, window, tracks.expected[window] * clouds.to_spacings)

    own = poses.take(slice(at, at + 1))
    after, is_changed = _pinned_volume(animal, clouds, tracks, own, row, pins)
    moved = np.setdiff1d([old[at][is_changed], after.ids[is_changed]], NO_TRACK)
    drifts = np.zeros((len(animal), 3))
    drifts[moved - 1] = np.nan_to_num(_errors(clouds, tracks, own, [after.ids])[0, moved - 1])
    new = _solved(animal, clouds, poses, pins, drifts)
    new[at] = after

    paths = [
        _paths(animal, clouds, tracks, poses, ids, moved) for ids in (old, [n.ids for n in new])
    ]
    shares = np.empty(len(window))
    for side in (slice(at, None), slice(at, None, -1)):
        shares[side] = _shares_mended(paths[0][side], paths[1][side], correlation)
    columns = Decision(tracks.ids.copy(), tracks.confidence.copy(), tracks.alternatives.copy())
    for index in np.flatnonzero(shares > 0.5):
        was, now = old[index], new[index]._replace(confidence=new[index].confidence * shares[index])
        differs = (was != now.ids) & (np.isin(was, moved) | np.isin(now.ids, moved))
        taken = is_changed if index == at else _with_clashes(differs, was, now.ids)
        for column, values in zip(columns, now, strict=True):
            column[rows[index]][taken] = values[taken]
    columns.confidence[list(pins)] = 1
    return replace(tracks, pins=pins, **columns._asdict())


def _pinned_volume(
    animal: Animal, clouds: Clouds, tracks: Tracks, pose: Poses, row: int, pins: Mapping[int, int]
) -> tuple[Decision, np.ndarray]:
    """Return the tracks in the volume of a newly pinned row, and which points they change."""
    rows, still = np.r_[clouds.volumes.rows(pose.volumes[0])], np.zeros((len(animal), 3))
    [before], [after] = (_solved(animal, clouds, pose, each, still) for each in (tracks.pins, pins))
    # The track that lost the point may be too sure of its place to take the one that was freed.
    old, loser = tracks.ids[rows], tracks.ids[row]
    is_freed = (old == pins[row]) & (after.ids == NO_TRACK) & ~np.isin(rows, list(pins))
    if NO_TRACK not in (loser, pins[row]) and loser not in after.ids:
        after.ids[is_freed], after.confidence[is_freed] = loser, 0.5
    return after, _with_clashes((before.ids != after.ids) | (rows == row), old, after.ids)


def _solved(
    animal: Animal, clouds: Clouds, poses: Poses, pins: Mapping[int, int], drifts: np.ndarray
) -> list[Decision]:
    """Return the tracks of each posed volume, for nuclei that lie off by (K, 3) `drifts`."""
    volumes, counts = clouds.volumes, clouds.counts(poses.volumes)
    table = np.full((len(counts), counts.max()), FREE)
    for row, track in pins.items():
        volume = volumes.volume_of[row]
        if (is_own := poses.volumes == volume).any():
            table[is_own, row - volumes.starts[volume]] = track
    hints = Hints.none(animal, len(counts))
    beliefs = believe(animal, clouds, poses, Hints(hints.drifts + drifts, hints.presence, table))[1]
    return [decide(beliefs, index, count) for index, count in enumerate(counts)]


def _with_clashes(is_taken: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return which points of a volume must take their new track, so that none occurs twice."""
    while (clashes := ~is_taken & (old != NO_TRACK) & np.isin(old, new[is_taken])).any():
        is_taken = is_taken | clashes
    return is_taken


def _paths(
    animal: Animal,
    clouds: Clouds,
    tracks: Tracks,
    poses: Poses,
    ids: list[np.ndarray],
    moved: np.ndarray,
) -> np.ndarray:
    """Return the (s, k, 3) whitened offsets of the `moved` tracks from where the others carry them.

    Their own expected places would not do, since those have learned the old tracks' mistakes.
    """
    expected = poses.to_animal(tracks.expected[poses.volumes] * clouds.to_spacings)
    mean, others = animal.mean, np.setdiff1d(np.arange(len(animal)), moved - 1)
    usual = carried(mean[moved - 1], mean[others], expected[:, others] - mean[others])
    offsets = (expected + _errors(clouds, tracks, poses, ids))[:, moved - 1] - usual
    return (animal.whitening(0)[moved - 1] @ offsets[..., None])[..., 0]


def _shares_mended(old: np.ndarray, new: np.ndarray, correlation: float) -> np.ndarray:
    """Return the (s,) probability that each volume has its new tracks, which the first does.

    `old` and `new` are the (s, k, 3) whitened paths of the tracks, with NaN for a missed point.
    They take Student-t steps, which are the smaller the greater their `correlation` in time.
    """

    def costs(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        steps = np.arange(len(earlier))[:, None, None]
        last_seen = np.maximum.accumulate(steps * np.isfinite(earlier), axis=0)
        jumps = later[1:] - np.nan_to_num(np.take_along_axis(earlier, last_seen, 0))[:-1]
        squared = np.square(jumps).sum(axis=2) / (2 - 2 * correlation)
        return np.nan_to_num((FREEDOM + 3) / 2 * np.log1p(squared / FREEDOM), nan=_MISSED).sum(
            axis=1
        )

    stay = costs(old, old)
    onward, back = costs(new, new) - stay + TRACKING.reluctance, costs(new, old) - stay
    # Past the last volume, the way back is taken to cost as much as just before it.
    totals = np.r_[0, np.cumsum(onward)] + np.r_[back, back[-1:].sum()]
    return np.cumsum(softmax(-totals)[::-1])[::-1]


def _errors(clouds: Clouds, tracks: Tracks, poses: Poses, ids: list[np.ndarray]) -> np.ndarray:
    """Return (s, K, 3) from where tracks were expected to the points with these ids, or NaN."""
    points = np.full((len(ids), len(tracks) + 1, 3), np.nan)
    for index, volume in enumerate(poses.volumes):
        points[index, ids[index]] = clouds.points(volume)
    return (points[:, 1:] - tracks.expected[poses.volumes] * clouds.to_spacings) @ poses.turns.mT


def _animal_of(clouds: Clouds, tracks: Tracks, window: np.ndarray) -> tuple[Animal, float]:
    """Learn the animal from the tracks in these volumes, so that it need not be stored.

    The correlation of a nucleus's errors from one volume to the next is returned too.
    """
    expected = tracks.expected[window] * clouds.to_spacings
    poses = Poses.rigid(tracks.shape / clouds.unit, window, expected)
    errors = _errors(clouds, tracks, poses, [tracks.ids[clouds.volumes.rows(v)] for v in window])
    sizes = np.linalg.norm(errors, axis=2)
    errors[~(sizes < _OUTLIER)] = 0
    squares = np.einsum("ska,skb->kab", errors, errors)
    seen = Sightings(poses.to_animal(expected) + errors, 1.0 * np.isfinite(sizes), squares)
    correlation = np.sum(errors[1:] * errors[:-1]) / (np.sum(errors**2) + 1e-9)
    return Animal.learned(seen, clouds.counts(window).mean()), min(correlation, _MOST_CORRELATION)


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
