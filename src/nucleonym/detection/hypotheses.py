"""Overlapping hypotheses of nuclei, in the whole image or near given places."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from nucleonym.detection.evidence import Evidence
from nucleonym.detection.fitter import pruned, refine, refine_once
from nucleonym.detection.grid import RADIUS
from nucleonym.detection.hough import hough_ellipsoids
from nucleonym.detection.presence import highest_probability
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore, portion

# Before and after the halfway point.
_ROUNDS = 2
# Hypotheses that were still moving at halfway stay on as alternatives, with at most these log odds.
_ALTERNATIVE, _PENALTY = 0.5, 1.5
_SURE = 2.0  # log odds from which a hypothesis shows what nuclei look like there
_ROUNDS_NEARBY = 3
# Where a second look starts, and with what radius, in typical radii.
_OFFSETS = 0.6 * np.vstack([np.zeros((3, 3)), np.eye(3), -np.eye(3)])
_STARTING_RADII = np.array([0.7, 1.0, 1.5, *[0.8] * 6])


def find_hypotheses(evidence: Evidence, *, on_progress: Listener = ignore) -> Nuclei:
    """Ellipsoids that may be nuclei, best first. Many overlap; see `conflicts` and `thin`."""
    seeds = hough_ellipsoids(evidence, portion(on_progress, 0, 0.5))
    volume, noise = evidence.volume, evidence.noise
    halfway, early_odds = refine(volume, noise, seeds, _ROUNDS, portion(on_progress, 0.5, 0.85))
    final, late_odds = refine(volume, noise, halfway, _ROUNDS, portion(on_progress, 0.85, 1))
    early_odds = np.minimum(early_odds - _PENALTY, _ALTERNATIVE)
    ellipsoids, log_odds = pruned(np.concatenate([final, halfway]), np.r_[late_odds, early_odds])
    limits = highest_probability(volume, noise, ellipsoids, ellipsoids[log_odds > _SURE])
    scores = np.minimum(expit(log_odds), limits)
    if not (scores > 0.5).any():
        raise InputError(
            "No nuclei were found in the image. Choose the channel with the nuclear stain."
        )
    rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return evidence.as_nuclei(ellipsoids[rows], scores[rows])


def look_near(evidence: Evidence, centres: ArrayLike, among: Nuclei | None = None) -> Nuclei:
    """The best ellipsoid near each of (k, 3) voxel positions; its score may be very low.

    The score is 0 if it does not stand out from the noise, or not as the hypotheses `among` do.
    """
    places = evidence.on_grid(Nuclei.at(centres))[:, 0]
    seeds = np.empty((len(places), len(_OFFSETS), 4, 3), np.float32)
    seeds[:, :, 0] = places[:, None] + RADIUS * _OFFSETS
    seeds[:, :, 1:] = RADIUS * _STARTING_RADII[:, None, None] * np.eye(3)
    ellipsoids = seeds.reshape(-1, 4, 3)
    for _ in range(_ROUNDS_NEARBY):
        ellipsoids, log_odds = refine_once(evidence.volume, evidence.noise, ellipsoids)
    sure = ellipsoids[:0]
    if among is not None:
        sure = evidence.on_grid(among.take(among.scores > expit(_SURE)))
    limits = highest_probability(evidence.volume, evidence.noise, ellipsoids, sure)
    scores = np.minimum(expit(log_odds), limits)
    fits = ellipsoids.reshape(seeds.shape)
    offsets = places[:, None, None] - fits[:, :, :1]
    reach = np.linalg.norm(offsets @ np.linalg.inv(fits[:, :, 1:]), axis=(2, 3))
    merit = np.log(scores.reshape(reach.shape) + 0.01) - 2 * reach**2
    rows = np.arange(len(places)) * len(_OFFSETS) + merit.argmax(axis=1)
    return evidence.as_nuclei(ellipsoids[rows], scores[rows])
