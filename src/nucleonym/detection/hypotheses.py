"""Overlapping hypotheses of nuclei, in the whole image or near given places."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import expit

from nucleonym.compiled import in_threads
from nucleonym.detection.evidence import Evidence
from nucleonym.detection.fitter import improve
from nucleonym.detection.grid import RADIUS
from nucleonym.detection.hough import hough_ellipsoids
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore, portion

_STAGE = "Finding nuclei"
_BATCH = 256
_HOPELESS = 0.01
_SAME_PLACE = 0.25 * RADIUS
_SAME_SIZE = 0.2 * RADIUS
# Where a second look starts, and with what radius, in typical radii.
_OFFSETS = 0.6 * np.vstack([np.zeros((3, 3)), np.eye(3), -np.eye(3)])
_STARTING_RADII = np.array([0.7, 1.0, 1.5, *[0.8] * 6])


def find_hypotheses(evidence: Evidence, *, on_progress: Listener = ignore) -> Nuclei:
    """Ellipsoids that may be nuclei, best first. Many overlap; see `conflicts` and `thin`."""
    seeds = hough_ellipsoids(evidence, lambda done: on_progress(Progress(_STAGE, done / 2)))
    ellipsoids, scores = _fitted(evidence, seeds, portion(on_progress, 0.5, 1))
    rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > _HOPELESS)]
    if not len(rows):
        raise InputError(
            "No nuclei were found in the image. Choose the channel with the nuclear stain, "
            "in which nuclei are bright on a dark background."
        )
    rows = rows[_distinct(ellipsoids[rows])]
    return evidence.as_nuclei(ellipsoids[rows], scores[rows])


def look_near(evidence: Evidence, centres: ArrayLike) -> Nuclei:
    """The best ellipsoid near each of (k, 3) voxel positions; its score may be very low."""
    places = evidence.on_grid(Nuclei.at(centres))[:, 0]
    seeds = np.empty((len(places), len(_OFFSETS), 4, 3), np.float32)
    seeds[:, :, 0] = places[:, None] + RADIUS * _OFFSETS
    seeds[:, :, 1:] = RADIUS * _STARTING_RADII[:, None, None] * np.eye(3)
    ellipsoids, scores = _fitted(evidence, seeds.reshape(-1, 4, 3), ignore)
    fits = ellipsoids.reshape(seeds.shape)
    offsets = places[:, None, None] - fits[:, :, :1]
    reach = np.linalg.norm(offsets @ np.linalg.inv(fits[:, :, 1:]), axis=(2, 3))
    merit = np.log(scores.reshape(reach.shape) + _HOPELESS) - 2 * reach**2
    rows = np.arange(len(places)) * len(_OFFSETS) + merit.argmax(axis=1)
    return evidence.as_nuclei(ellipsoids[rows], scores[rows])


def _fitted(
    evidence: Evidence, seeds: np.ndarray, on_progress: Listener
) -> tuple[np.ndarray, np.ndarray]:
    ellipsoids, scores = np.empty_like(seeds), np.empty(len(seeds))

    def fit(first: int) -> None:
        on_progress(Progress(_STAGE, first / len(seeds)))
        rows = slice(first, first + _BATCH)
        fits = seeds[rows]
        for _ in range(3):
            fits, log_odds = improve(evidence.volume, evidence.noise, fits)
        ellipsoids[rows], scores[rows] = fits, expit(log_odds)

    in_threads(fit, range(0, len(seeds), _BATCH))
    return ellipsoids, scores


def _distinct(ellipsoids: np.ndarray) -> np.ndarray:
    """(n,) false where an earlier one has come to nearly the same place and size."""
    radii = np.linalg.norm(ellipsoids[:, 1:], axis=2)
    features = np.hstack([ellipsoids[:, 0] / _SAME_PLACE, radii / _SAME_SIZE / 2])
    distinct = np.ones(len(ellipsoids), bool)
    for earlier, later in sorted(KDTree(features).query_pairs(1)):
        distinct[later] &= not distinct[earlier]
    return distinct
