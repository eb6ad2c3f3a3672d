"""Learning the animal again from volumes whose points have been shared among its tracks."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from nucleonym.recordings.tracking.animal import Animal, carried
from nucleonym.recordings.tracking.assignment import Beliefs, believe
from nucleonym.recordings.tracking.clouds import FAR, Clouds
from nucleonym.recordings.tracking.parameters import TRACKING
from nucleonym.recordings.tracking.poses import Poses

_RIVALS = 1.5  # spacings
_TOGETHER = 0.5  # of the share of the volumes that two independent tracks would both be in


def relearned(animal: Animal, clouds: Clouds, poses: Poses, *, keep_tracks: bool) -> Animal:
    """Return the animal that explains these posed volumes better.

    Unless told to `keep_tracks`, rare tracks are dropped and recurring spare points get one.
    """
    poses, beliefs = believe(animal, clouds, poses)
    points, found, errors = poses.points(clouds), beliefs.found, beliefs.errors
    masses = beliefs.pulls.sum(axis=2)[..., None]
    usual = (masses * errors).sum(axis=0) / (masses.sum(axis=0) + 1e-9)
    centres = beliefs.places + usual + found[..., None] * (errors - usual)
    around = beliefs.offsets - usual[:, None]
    squares = ((beliefs.pulls[..., None] * around).mT @ around).sum(axis=0)
    counts = found.sum(axis=0)
    if not keep_tracks:
        kept = _worth_keeping(centres.mean(axis=0), found)
        new, shares = _gathered(centres[:, kept], _spare(beliefs, points), points)
        centres = np.concatenate([centres[:, kept], new], axis=1)
        pooled = squares.sum(axis=0) / counts.sum()
        squares = np.concatenate([squares[kept], np.multiply.outer(shares * len(found), pooled)])
        counts = np.r_[counts[kept], shares * len(found)]
    return Animal.learned(centres, squares, counts, clouds.counts(poses.volumes).mean())


def _worth_keeping(mean: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Return (K,) whether each track is common, and does not just take turns with a commoner one.

    `found` is (s, K): the probability that each volume has a point for each track.
    """
    shares = found.mean(axis=0)
    kept = shares > TRACKING.rarest
    together = found.T @ found / len(found) / np.outer(shares, shares).clip(1e-9)
    rivals = (together < _TOGETHER) & (cdist(mean, mean) < _RIVALS) & (shares[:, None] > shares)
    return kept & ~rivals[kept].any(axis=0)


def _spare(beliefs: Beliefs, points: np.ndarray) -> np.ndarray:
    """Return (s, n) whether each point is real and probably has no track."""
    size = points[..., 0].size
    rows = beliefs.candidates + points.shape[1] * np.arange(len(points))[:, None, None]
    taken = np.bincount(rows.ravel(), beliefs.probabilities.ravel(), size)
    return (taken.reshape(points.shape[:2]) < 0.5) & (points[..., 0] < FAR)


def _gathered(
    centres: np.ndarray, is_spare: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the places at which spare points gather once their volumes are unbent.

    Return their (s, new, 3) centres in each volume, and the (new,) shares of the volumes.
    """
    mean, (volumes, rows) = centres.mean(axis=0), np.nonzero(is_spare)
    unbent = np.empty((len(rows), 3))
    for volume in np.unique(volumes):
        spare = points[volume, is_spare[volume]]
        unbent[volumes == volume] = carried(spare, centres[volume], mean - centres[volume])
    near = KDTree(unbent).query_ball_point(unbent, TRACKING.gathering)
    free, places, shares = np.ones(len(rows), bool), [], []
    least = max(TRACKING.rarest * len(centres), 2)
    for peak in sorted(range(len(near)), key=lambda row: -len(near[row])):
        members = [row for row in near[peak] if free[row]]
        if free[peak] and (count := len(set(volumes[members]))) > least:
            places.append(unbent[members].mean(axis=0))
            shares.append(count / len(centres))
            free &= np.linalg.norm(unbent - places[-1], axis=1) > 2 * TRACKING.gathering
    return carried(np.reshape(places, (-1, 3)), mean, centres - mean), np.array(shares)
