"""Learning the animal again from volumes whose points have been shared among its tracks."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import poisson

from nucleonym.recordings.tracking.animal import Animal, Sightings, carried
from nucleonym.recordings.tracking.assignment import Beliefs, believe
from nucleonym.recordings.tracking.clouds import FAR, Clouds
from nucleonym.recordings.tracking.parameters import TRACKING, Revision
from nucleonym.recordings.tracking.poses import Poses, annealed


def relearned(
    animal: Animal, clouds: Clouds, poses: Poses, trusted: np.ndarray, revision: Revision
) -> tuple[Animal, Poses]:
    """Return the animal that explains the `trusted` poses' volumes better, and all its poses."""
    some, beliefs = believe(animal, clouds, poses.take(trusted))
    seen = _sightings(beliefs)
    if revision == "add":
        points = some.points(clouds)
        seen = _with_gathered(_pruned(seen), points, _spare(beliefs, points), animal.clutter)
    elif revision == "join":
        seen = _pruned(_with_pieces_joined(seen, beliefs.errors))
    new, usual = (
        Animal.learned(seen, clouds.counts(some.volumes).mean()),
        beliefs.places.mean(axis=0),
    )
    centres = poses.to_volume(carried(new.mean, usual, animal.places(poses.weights) - usual))
    starts = Poses.fitted(new, poses.volumes, centres)
    return new, annealed(new, clouds, starts, TRACKING.from_own)


def _sightings(beliefs: Beliefs) -> Sightings:
    found, errors, masses = beliefs.found, beliefs.errors, beliefs.pulls.sum(axis=2)[..., None]
    usual = (masses * errors).sum(axis=0) / (masses.sum(axis=0) + 1e-9)
    around = beliefs.offsets - usual[:, None]
    return Sightings(
        centres=beliefs.places + usual + found[..., None] * (errors - usual),
        found=found,
        squares=((beliefs.pulls[..., None] * around).mT @ around).sum(axis=0),
    )


def _pruned(seen: Sightings) -> Sightings:
    """Drop the tracks that are rare, or that only take turns with a commoner one beside them."""
    shares, mean = seen.found.mean(axis=0), seen.centres.mean(axis=0)
    kept = shares > min(TRACKING.rarest, shares.max() / 2)
    together = seen.found.T @ seen.found / len(seen.found) / np.outer(shares, shares).clip(1e-9)
    reach, least_together = TRACKING.rivals
    rivals = (together < least_together) & (cdist(mean, mean) < reach) & (shares[:, None] > shares)
    kept &= ~rivals[kept].any(axis=0)
    return Sightings(seen.centres[:, kept], seen.found[:, kept], seen.squares[kept])


def _with_pieces_joined(seen: Sightings, errors: np.ndarray) -> Sightings:
    """Make one track of two that are the pieces of a nucleus which detection sometimes splits.

    Most volumes then have one point for the two, and it lies between their usual places.
    `errors` are (s, K, 3), from where each track is expected to its point.
    """
    centres, found, squares = (part.copy() for part in seen)
    shares, has_point = found.mean(axis=0), found > 0.5
    distances = cdist(*[centres.mean(axis=0)] * 2)
    reach, least_pull = TRACKING.pieces
    pairs = np.argwhere((distances < reach) & (shares[:, None] > shares))
    joined: set[int] = set()
    for main, piece in sorted(pairs, key=lambda pair: distances[tuple(pair)]):
        split = has_point[:, main] & has_point[:, piece]
        whole = has_point[:, main] & ~has_point[:, piece]
        if {main, piece} & joined or not 3 <= split.sum() < whole.sum():
            continue
        gap = (centres[split, piece] - centres[split, main]).mean(axis=0)
        pull = errors[whole, main].mean(axis=0) - errors[split, main].mean(axis=0)
        if pull @ gap > least_pull * gap @ gap:
            joined |= {main, piece}
            centres[split, main] = (centres[split, main] + centres[split, piece]) / 2
            squares[main] += split.sum() * np.outer(gap, gap) / 4
            found[:, piece] = 0
    return Sightings(centres, found, squares)


def _spare(beliefs: Beliefs, points: np.ndarray) -> np.ndarray:
    """Return (s, n) whether each of the (s, n, 3) points is real and probably has no track."""
    rows = beliefs.candidates + points.shape[1] * np.arange(len(points))[:, None, None]
    taken = np.bincount(rows.ravel(), beliefs.probabilities.ravel(), points[..., 0].size)
    return (taken.reshape(points.shape[:2]) < 0.5) & (points[..., 0] < FAR)


def _with_gathered(
    seen: Sightings, points: np.ndarray, is_spare: np.ndarray, clutter: float
) -> Sightings:
    """Add a track wherever spare points gather, once their volumes are unbent, beyond chance."""
    centres, mean, volumes = seen.centres, seen.centres.mean(axis=0), np.nonzero(is_spare)[0]
    each = zip(points, is_spare, centres, strict=True)
    unbent = np.concatenate([carried(own[spare], at, mean - at) for own, spare, at in each])
    near = KDTree(unbent).query_ball_point(unbent, TRACKING.gathering)
    by_chance = len(points) * clutter * 4 / 3 * np.pi * TRACKING.gathering**3
    least = max(TRACKING.rarest * len(points), poisson.isf(TRACKING.chance, by_chance), 1)
    free, places, found = np.ones(len(unbent), bool), [], []
    for peak in sorted(range(len(near)), key=lambda row: -len(near[row])):
        if free[peak] and len(near[peak]) > least:
            members = np.compress(free[near[peak]], near[peak])
            if len(set(volumes[members])) > least:
                places.append(unbent[members].mean(axis=0))
                found.append(np.isin(np.arange(len(points)), volumes[members]))
                free &= np.linalg.norm(unbent - places[-1], axis=1) > 2 * TRACKING.gathering
    new = np.reshape(found, (-1, len(points))).T
    pooled = seen.squares.sum(axis=0) / seen.found.sum()
    return Sightings(
        np.hstack([centres, carried(np.reshape(places, (-1, 3)), mean, centres - mean)]),
        np.hstack([seen.found, new]),
        np.concatenate([seen.squares, np.multiply.outer(new.sum(axis=0), pooled)]),
    )
