"""Linking nuclei into tracks: learn the animal, pose it in each volume, and share the points."""

from itertools import accumulate

import numpy as np

from nucleonym.errors import InputError, PoorFitError
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.recordings.tracking import search
from nucleonym.recordings.tracking.animal import Animal
from nucleonym.recordings.tracking.assignment import believe, decide
from nucleonym.recordings.tracking.clouds import Clouds, evenly
from nucleonym.recordings.tracking.continuity import hints_from_neighbours
from nucleonym.recordings.tracking.learning import relearned
from nucleonym.recordings.tracking.parameters import TRACKING
from nucleonym.recordings.tracking.poses import Poses, evidence
from nucleonym.recordings.tracks import Tracks
from nucleonym.recordings.volumes import Volumes

_EMPTY, _NO_FIT = "empty", "does not fit"
_NOT_ONE_ANIMAL = (
    "The volumes do not show the same nuclei, so they cannot be tracked. Check that they are time "
    "points of one animal, and that the voxel size is right."
)
_STRETCH = 500  # volumes whose beliefs are held at once
_TRIAL_VOLUMES = 10


def link(volumes: Volumes, *, on_progress: Listener = ignore) -> Tracks:
    """Follow the nuclei of one animal through its volumes. Only their centres are used.

    Raises:
        InputError: under two volumes have nuclei, or they have too many.
        PoorFitError: the volumes do not show the same nuclei.
    """
    faults = np.array(volumes.faults, object)
    faults[(faults == "") & (np.diff(volumes.starts) < TRACKING.fewest_nuclei)] = _EMPTY
    usable = np.flatnonzero(faults == "")
    _check_size(np.diff(volumes.starts)[usable])
    clouds = Clouds.of(volumes, usable)
    animal, poses = _learned(clouds, usable, portion(on_progress, 0, 0.8))
    poses = poses.take(_fitting(animal, clouds, poses, TRACKING.least_share))
    faults[np.setdiff1d(usable, poses.volumes)] = _NO_FIT

    ids, alternatives = np.zeros((2, len(volumes.nuclei)), np.int64)
    confidence = np.zeros(len(ids))
    expected = np.full((len(volumes), len(animal), 3), np.nan, "f4")
    for rows in np.array_split(np.arange(len(poses.volumes)), len(poses.volumes) // _STRETCH + 1):
        on_progress(Progress("Following the nuclei", 0.8 + 0.2 * rows[0] / len(poses.volumes)))
        stretch, beliefs = believe(animal, clouds, poses.take(rows))
        stretch, beliefs = believe(animal, clouds, stretch, hints_from_neighbours(animal, beliefs))
        expected[stretch.volumes] = stretch.to_volume(beliefs.places) / clouds.to_spacings
        for row, points in enumerate(map(volumes.rows, stretch.volumes)):
            decided = decide(beliefs, row, points.stop - points.start)
            ids[points], confidence[points], alternatives[points] = decided
    return Tracks(ids, confidence, alternatives, expected, animal.mean * clouds.unit, tuple(faults))


def _check_size(counts: np.ndarray) -> None:
    if len(counts) < 2:
        raise InputError(
            f"Tracking needs two volumes with {TRACKING.fewest_nuclei} nuclei or more, and this "
            f"recording has {len(counts)}."
        )
    if counts.max() > TRACKING.most_nuclei:
        raise InputError(
            f"A volume has {counts.max():,} nuclei, and at most {TRACKING.most_nuclei:,} can be "
            "tracked. Crop the recording to one animal."
        )


def _learned(clouds: Clouds, usable: np.ndarray, listener: Listener) -> tuple[Animal, Poses]:
    """Return the animal, and its pose in each of the `usable` volumes."""
    first, animal = _first_animal(clouds, usable)
    # The volumes beside the first have its posture, and lead on to others step by step.
    at, size = np.searchsorted(usable, first), TRACKING.rounds[0].volumes // 2
    beside = usable[max(at - size // 2, 0) :][:size]
    spread = (evenly(usable, each.volumes - size) for each in TRACKING.rounds)
    samples = [*accumulate(spread, np.union1d, initial=beside), usable][1:]
    poses = search.from_axes(animal, clouds, samples[0])
    for done, (_, share, revision) in enumerate(TRACKING.rounds):
        listener(Progress("Learning the animal", (done / len(samples)) ** 2))
        trusted = _fitting(animal, clouds, poses, share)
        animal, poses = relearned(animal, clouds, poses, trusted, revision)
        poses = search.follow(animal, clouds, poses, samples[done + 1])
    return animal, poses


def _first_animal(clouds: Clouds, usable: np.ndarray) -> tuple[int, Animal]:
    """Return a volume with many points that fits the others well, and the animal that it shows.

    Later animals have learned from the volumes that judge them, so a few random ones would pass.
    """
    by_count = usable[np.argsort(clouds.counts(usable), kind="stable")]
    full, trials = by_count[len(usable) // 2 : len(usable) - len(usable) // 5], []
    for first in evenly(full, TRACKING.references):
        animal, at = Animal.like(clouds.points(first)), np.searchsorted(usable, first)
        others = np.r_[
            evenly(usable, _TRIAL_VOLUMES), usable[at - 1], usable[(at + 1) % len(usable)]
        ]
        poses = search.from_axes(animal, clouds, np.setdiff1d(others, first))
        trials.append((evidence(animal, clouds, poses), first, animal))
    if max(trial[0].max() for trial in trials) < TRACKING.least_evidence:
        raise PoorFitError(_NOT_ONE_ANIMAL)
    return max(trials, key=lambda trial: trial[0].mean())[1:]


def _fitting(animal: Animal, clouds: Clouds, poses: Poses, share: float) -> np.ndarray:
    """Return (s,) whether each pose has this share of the evidence of the better ones."""
    each = evidence(animal, clouds, poses)
    usual = np.quantile(each, 0.75, method="lower")
    fits = each > max(share * usual, TRACKING.least_evidence)
    if np.count_nonzero(fits) < 2:
        raise PoorFitError(_NOT_ONE_ANIMAL)
    return fits
