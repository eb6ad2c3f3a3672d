"""Finding the pose of every volume, from the volumes beside it and from principal axes."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from nucleonym.recordings.tracking.animal import Animal
from nucleonym.recordings.tracking.clouds import Clouds
from nucleonym.recordings.tracking.parameters import TRACKING
from nucleonym.recordings.tracking.poses import Poses, annealed

_GAIN = 0.02  # of the score, for which a volume's neighbours are posed again


def follow(animal: Animal, clouds: Clouds, known: Poses, volumes: np.ndarray) -> Poses:
    """Return a pose for each of these rising `volumes`, given those of some.

    Poses spread both ways in time, for as long as they improve on what is there. Volumes that still
    fit poorly are searched afresh, and any better pose that is found spreads in turn.
    """
    good = TRACKING.good_score * np.median(known.scores)
    poses = _spread(animal, clouds, known, known, volumes, good)
    if not len(poor := np.setdiff1d(volumes, poses.volumes[poses.scores >= good])):
        return poses
    poses, improved = _improved(poses, from_axes(animal, clouds, poor))
    return _spread(animal, clouds, poses, improved, volumes, good)


def from_axes(animal: Animal, clouds: Clouds, volumes: np.ndarray) -> Poses:
    """Return the best pose of each volume, starting from its principal axes in every roll."""
    angles = np.arange(TRACKING.rolls) * 2 * np.pi / TRACKING.rolls
    ways = Rotation.from_euler("zx", list(product(angles, (0, np.pi)))).as_matrix()
    (own_centre, own_axes), starts = _principal_axes(animal.mean), []
    for volume in volumes:
        centre, axes = _principal_axes(clouds.points(volume))
        turns, count = own_axes @ ways @ axes.T, len(ways)
        at_rest = np.zeros((count, len(animal.modes))), np.zeros(count)
        starts.append(Poses(np.full(count, volume), turns, centre - own_centre @ turns, *at_rest))
    return _best_annealed(animal, clouds, Poses.joined(starts), TRACKING.from_afar)


def _spread(
    animal: Animal, clouds: Clouds, poses: Poses, front: Poses, volumes: np.ndarray, good: float
) -> Poses:
    """Return the poses once those of the `front` have spread to the volumes that score poorly."""
    while True:
        beside = np.searchsorted(volumes, front.volumes) + np.array([[-1], [1]])
        targets = volumes[beside.clip(0, len(volumes) - 1)]
        is_open = ~np.isin(targets, poses.volumes[poses.scores >= good])
        is_open &= targets != front.volumes
        if not is_open.any():
            return poses
        others = front.take(np.nonzero(is_open)[1])
        starts = [
            others._replace(volumes=targets[is_open]),
            _carried(clouds, others, targets[is_open]),
        ]
        found = _best_annealed(animal, clouds, Poses.joined(starts), TRACKING.from_near)
        poses, front = _improved(poses, found)


def _improved(poses: Poses, found: Poses) -> tuple[Poses, Poses]:
    """Return the best pose of each volume, and those of the `found` that are new or much better."""
    before = np.full(max(poses.volumes[-1], found.volumes[-1]) + 1, -np.inf)
    before[poses.volumes] = poses.scores + _GAIN * np.abs(poses.scores)
    return Poses.joined([poses, found]).best(), found.take(found.scores > before[found.volumes])


def _best_annealed(animal: Animal, clouds: Clouds, starts: Poses, blurs: Sequence[float]) -> Poses:
    """Return the best pose of each volume. Only the better half of its starts go to the end."""
    rough = annealed(animal, clouds, starts, blurs[: len(blurs) // 2])
    rough = rough.take(np.lexsort((-rough.scores, rough.volumes)))
    first, last = (np.searchsorted(rough.volumes, rough.volumes, s) for s in ("left", "right"))
    finalists = rough.take(np.arange(len(first)) < (first + last) / 2)
    return annealed(animal, clouds, finalists, blurs[len(blurs) // 2 :]).best()


def _carried(clouds: Clouds, others: Poses, volumes: np.ndarray) -> Poses:
    """Return poses of other volumes, moved and turned with the long axis of the points."""
    turns, shifts = others.turns.copy(), others.shifts.copy()
    for row, pair in enumerate(zip(others.volumes, volumes, strict=True)):
        (before, old), (after, new) = (_principal_axes(clouds.points(each)) for each in pair)
        old, new = old[:, 2], new[:, 2] * np.copysign(1, old[:, 2] @ new[:, 2])
        turn = Rotation.from_quat([*np.cross(old, new), 1 + old @ new]).as_matrix().T
        turns[row], shifts[row] = turns[row] @ turn, (shifts[row] - before) @ turn + after
    return others._replace(volumes=volumes, turns=turns, shifts=shifts)


def _principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre, and a rotation whose columns are the axes, the longest last."""
    centre = points.mean(axis=0)
    axes = np.linalg.eigh((points - centre).T @ (points - centre))[1]
    return centre, axes * np.sign(np.linalg.det(axes))
