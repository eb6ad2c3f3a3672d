"""From the nuclei of each volume to tracks: learn the animal, pose it in each, share the points."""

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
from nucleonym.recordings.tracking.poses import Poses, adopted, evidence
from nucleonym.recordings.tracks import Tracks
from nucleonym.recordings.volumes import Volumes

_EMPTY, _NO_FIT = "empty", "does not fit"
_STRETCH = 500  # volumes whose beliefs are held at once
_TRIAL_VOLUMES = 12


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
    poses = _fitting(animal, clouds, poses)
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
    rounds, sample = TRACKING.rounds, evenly(usable, TRACKING.first_sample)
    animal = _first_animal(clouds, sample)
    poses = search.from_axes(animal, clouds, sample)
    for done, (size, share) in enumerate(rounds):
        listener(Progress("Learning the animal", (done / len(rounds)) ** 2))
        fitting = _fitting(animal, clouds, poses) if share == 1 else poses
        best = np.argsort(-fitting.scores)[: max(round(share * len(fitting.scores)), 2)]
        is_last, former = done + 1 == len(rounds), animal
        animal = relearned(animal, clouds, fitting.take(np.sort(best)), keep_tracks=is_last)
        sample = np.union1d(sample, evenly(usable, size)) if not is_last else usable
        poses = search.follow(animal, clouds, adopted(animal, former, clouds, poses), sample)
    return animal, poses


def _first_animal(clouds: Clouds, sample: np.ndarray) -> Animal:
    """Return the animal of the volume that fits the others best, among a few with many points."""
    by_count = sample[np.argsort(clouds.counts(sample), kind="stable")]
    full = by_count[len(sample) // 2 : len(sample) - len(sample) // 5]
    animals = [Animal.like(clouds.points(volume)) for volume in evenly(full, TRACKING.references)]
    others = evenly(sample, _TRIAL_VOLUMES)
    return max(animals, key=lambda each: np.median(search.from_axes(each, clouds, others).scores))


def _fitting(animal: Animal, clouds: Clouds, poses: Poses) -> Poses:
    """Return the poses of the volumes that show this animal."""
    fits = evidence(animal, clouds, poses) > TRACKING.least_evidence
    if np.count_nonzero(fits) < 2:
        raise PoorFitError(
            "The volumes do not show the same nuclei, so they cannot be tracked. Check that they "
            "are time points of one animal, and that the voxel size is right."
        )
    return poses.take(fits)
