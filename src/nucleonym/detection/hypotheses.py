"""Overlapping hypotheses of nuclei, in the whole image or near given places."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import expit

from nucleonym.detection.evidence import Evidence
from nucleonym.detection.fitter import refine, refine_once, worth_keeping
from nucleonym.detection.grid import RADIUS
from nucleonym.detection.hough import hough_ellipsoids
from nucleonym.detection.presence import appearances, probability
from nucleonym.detection.windows import NO_NUCLEI, Window
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, ignore, portion

# This many rounds of refining come before the halfway point, and as many after it.
_ROUNDS = 2
# Hypotheses that were still moving at halfway stay on as alternatives, with at most these log odds.
_ALTERNATIVE, _PENALTY = 0.5, 1.5
_SURE = 2.0  # log odds from which a hypothesis shows what nuclei look like there
_ROUNDS_NEARBY = 3
# Where a second look starts, and with what radius, in typical radii.
_OFFSETS = 0.6 * np.vstack([np.zeros((3, 3)), np.eye(3), -np.eye(3)])
_STARTING_RADII = np.array([0.7, 1.0, 1.5, *[0.8] * 6])


def find_hypotheses(evidence: Evidence, *, on_progress: Listener = ignore) -> Nuclei:
    """Return ellipsoids that may be nuclei, best first.

    Many overlap; see `conflicts` and `thin`.
    """
    return search(evidence, on_progress)[0]


def search(evidence: Evidence, on_progress: Listener = ignore) -> tuple[Nuclei, np.ndarray]:
    """Return what `find_hypotheses` does, and the `appearances` of those hypotheses."""
    found = evidence.grid.in_tiles(partial(_in_window, evidence), "Finding nuclei", on_progress)
    ellipsoids, log_odds, looks = map(np.concatenate, zip(*found, strict=True))
    rows = worth_keeping(ellipsoids, log_odds)  # seeds in two tiles may end on one nucleus
    ellipsoids, log_odds, looks = ellipsoids[rows], log_odds[rows], looks[rows]
    scores = probability(log_odds, looks, looks[log_odds > _SURE], evidence.noise)
    if not (scores > 0.5).any():
        raise InputError(NO_NUCLEI)
    rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return evidence.as_nuclei(ellipsoids[rows], scores[rows]), looks[rows]


def _in_window(evidence: Evidence, window: Window, report: Listener) -> tuple[np.ndarray, ...]:
    """Return the ellipsoids that grow from one tile's seeds, their log odds and appearances."""
    seeds = window.inward(hough_ellipsoids(evidence, window, portion(report, 0, 0.5)))
    refined = partial(refine, evidence.network, window.volume, evidence.noise)
    halfway, early_odds = refined(seeds, _ROUNDS, portion(report, 0.5, 0.85))
    final, late_odds = refined(halfway, _ROUNDS, portion(report, 0.85, 1))
    ellipsoids = window.outward(np.concatenate([final, halfway]))
    log_odds = np.concatenate([late_odds, np.minimum(early_odds - _PENALTY, _ALTERNATIVE)])
    rows = worth_keeping(ellipsoids, log_odds)
    return ellipsoids[rows], log_odds[rows], appearances(window, ellipsoids[rows])


def appearances_of(evidence: Evidence, nuclei: Nuclei) -> np.ndarray:
    """Return the (n, 2, 3) `appearances` of nuclei, read from the image."""
    ellipsoids, looks = evidence.on_grid(nuclei), np.empty((len(nuclei), 2, 3), np.float32)

    def read(window: Window, rows: np.ndarray) -> None:
        looks[rows] = appearances(window, ellipsoids[rows])

    evidence.grid.around(ellipsoids[:, 0], read)
    return looks


def look_near(
    evidence: Evidence,
    centres: ArrayLike,
    among: Nuclei | None = None,
    known: np.ndarray | None = None,
) -> Nuclei:
    """Return the best ellipsoid near each of (k, 3) voxel positions; its score may be very low.

    The score is 0 if it does not stand out from the noise, or not as the hypotheses `among` do.
    `known` are `appearances` that include theirs, which saves reading those from the image.
    """
    places = evidence.on_grid(Nuclei.at(centres))[:, 0]
    seeds = np.empty((len(places), len(_OFFSETS), 4, 3), np.float32)
    seeds[:, :, 0] = places[:, None] + RADIUS * _OFFSETS
    seeds[:, :, 1:] = RADIUS * _STARTING_RADII[:, None, None] * np.eye(3)
    ellipsoids = seeds.reshape(-1, 4, 3)
    log_odds, looks = np.empty(len(ellipsoids)), np.empty((len(ellipsoids), 2, 3), np.float32)

    def fit(window: Window, own: np.ndarray) -> None:
        rows = (own[:, None] * len(_OFFSETS) + np.arange(len(_OFFSETS))).ravel()
        fitted = window.inward(ellipsoids[rows])
        for _ in range(_ROUNDS_NEARBY):
            fitted, log_odds[rows] = refine_once(
                evidence.network, window.volume, evidence.noise, fitted
            )
        ellipsoids[rows] = window.outward(fitted)
        looks[rows] = appearances(window, ellipsoids[rows])

    evidence.grid.around(places, fit)
    sure = looks[:0]
    if among is not None:
        nuclei = among.take(among.scores > expit(_SURE))
        if known is None:
            sure = appearances_of(evidence, nuclei)
        elif len(known):
            tree = KDTree(known[:, 0], balanced_tree=False)
            sure = known[tree.query(evidence.on_grid(nuclei)[:, 0])[1]]
    scores = probability(log_odds, looks, sure, evidence.noise)
    fits = ellipsoids.reshape(seeds.shape)
    offsets = places[:, None, None] - fits[:, :, :1]
    reach = np.linalg.norm(offsets @ np.linalg.inv(fits[:, :, 1:]), axis=(2, 3))
    merit = np.log(scores.reshape(reach.shape) + 0.01) - 2 * reach**2
    rows = np.arange(len(places)) * len(_OFFSETS) + merit.argmax(axis=1)
    return evidence.as_nuclei(ellipsoids[rows], scores[rows])
