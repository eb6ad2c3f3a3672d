"""Building an atlas: learning its statistics, and then calibrating it by cross-validation.

Specimens are named by atlases that have not seen them: whole, damaged, and made into decoys. A
decoy, or "stranger", has a specimen's shape but not its cells.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nucleonym.atlas import Atlas, AtlasInfo, TrainingSet
from nucleonym.atlas.alignment import can_align, is_flat, spacing
from nucleonym.atlas.calibration import Calibration, Expectation, fit_claims
from nucleonym.atlas.model import uncalibrated_atlas
from nucleonym.atlas.training_set import FEWEST_NAMES
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError
from nucleonym.naming.parameters import SAMPLING
from nucleonym.naming.pose.annealing import Pose
from nucleonym.naming.pose.search import Placement, find_pose
from nucleonym.naming.sampling.marginals import Marginals
from nucleonym.naming.series_training import build_developing_atlas as build_developing_atlas
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform
from nucleonym.naming.verdict.judgement import net_evidence
from nucleonym.naming.verdict.rivals import tried
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore, portion

_FOLDS = 3
_MOST_TRIALS, _MOST_NUCLEI = 8, 1200  # in each fold
_KEPT, _SPOILT = 0.7, 0.05  # shares of a damaged specimen: left by a crop, and lost or false
_PRIOR_TRIALS = 3  # the weight of the default spread of evidence


class _Trial(NamedTuple):
    """How one specimen fared."""

    damaged: bool
    evidence: float
    margin: float
    """The log likelihood, per nucleus, of the true handedness over the other; 0 if damaged."""
    accuracy: float
    claims: np.ndarray
    """The probability of each name that the model gave to a nucleus with a true name."""
    right: np.ndarray
    """Whether each of those names is the true one."""


def build_atlas(
    training: TrainingSet,
    base: Atlas | None = None,
    info: AtlasInfo | None = None,
    inpaint_from: Nuclei | None = None,
    *,
    calibration: Calibration | None = None,
    on_progress: Listener = ignore,
) -> Atlas:
    """Learn an atlas from checked specimens, or adapt `base` to them. Every interface does this.

    An adapted atlas keeps the calibration of its base. A new one is cross-validated, unless its
    `calibration` is given.
    """
    learning = portion(on_progress, 0, 0.3)
    atlas = uncalibrated_atlas(training, base, info, inpaint_from, on_progress=learning)
    if base is None and calibration is None:
        calibration = _calibrate(training, inpaint_from, portion(on_progress, 0.3, 1))
    return replace(atlas, calibration=calibration or atlas.calibration)


def _calibrate(training: TrainingSet, complete: Nuclei | None, listener: Listener) -> Calibration:
    """Return what to expect of an atlas of these specimens, from atlases of two thirds of them."""
    folds = [fold for first in range(_FOLDS) if (fold := training.usable[first::_FOLDS])]
    cases = []
    for done, fold in enumerate(folds):
        listener(Progress("Setting limits by cross-validation", done / len(folds) / 2))
        try:
            atlas = uncalibrated_atlas(training.without(fold), inpaint_from=complete)
        except InputError:  # the rest share too few names to be aligned
            continue
        count = np.clip(_MOST_NUCLEI // atlas.usual_count, 1, _MOST_TRIALS)
        chosen = fold[:: int(np.ceil(len(fold) / count))]
        cases += [(atlas, _with_usable_names(training, index, atlas)) for index in chosen]
    listener(Progress("Setting limits by cross-validation", 0.5))
    if (with_features := _expectation(cases)) is None:
        return Calibration()
    plain = [(atlas, nuclei.replace(features={})) for atlas, nuclei in cases]
    by_position = _expectation(plain) if training.features else None
    return Calibration(
        with_features=with_features, by_position=by_position or with_features, specimens=len(cases)
    )


def _with_usable_names(training: TrainingSet, index: int, atlas: Atlas) -> Nuclei:
    """Return a specimen, unpinned, with only those names that passed the label check."""
    nuclei, sound = training.specimens[index], np.isfinite(training.centres[index, :, 0])
    names = np.full(len(nuclei), "", object)
    names[training.rows[index, sound]] = np.array(training.names, object)[sound]
    return nuclei.replace(names=names, pinned=np.zeros(len(nuclei), bool))


def _expectation(cases: list[tuple[Atlas, Nuclei]]) -> Expectation | None:
    """Return how these specimens fare, each with its own atlas; None if none can be aligned."""
    plan = [(*case, False) for case in cases] + [(*case, True) for case in cases[::3]]
    trials = [trial for trial in in_threads(lambda each: _trial(*each), plan) if trial]
    if not (whole := [trial for trial in trials if not trial.damaged]):
        return None
    evidence = float(np.median([trial.evidence for trial in whole]))
    squares = sum((trial.evidence - evidence) ** 2 for trial in trials)
    squares += _PRIOR_TRIALS * (0.2 * evidence) ** 2 + 1e-3
    strangers = in_threads(lambda case: _chance(*case), cases[:: -(-len(cases) // _FOLDS)])
    claims, right = (np.concatenate(each) for each in zip(*(t[-2:] for t in trials), strict=True))
    chance, (slope, intercept) = float(np.mean(strangers)), fit_claims(claims, right)
    # Real bodies of another kind are evenly spaced, unlike jittered decoys. Only features count
    # against them.
    has_features = any(Target(nuclei, atlas).has_features for atlas, nuclei in cases)
    return Expectation(
        evidence=evidence,
        spread=np.sqrt(squares / (len(trials) - 1 + _PRIOR_TRIALS)),
        chance=max(chance, chance / 2 if has_features else 0.0),
        accuracy=float(np.mean([trial.accuracy for trial in whole])),
        asymmetry=_asymmetry(np.array([trial.margin for trial in whole])),
        slope=slope,
        intercept=intercept,
    )


def _trial(atlas: Atlas, truth: Nuclei, damaged: bool) -> _Trial | None:
    """Name a specimen from its true pose, and see how much worse its mirror image fits."""
    truth = _damaged(truth) if damaged else truth
    known = np.flatnonzero(np.isin(truth.names, atlas.names))
    names = np.array([atlas.index(name) for name in truth.names[known]], int)
    if len(known) < FEWEST_NAMES or not can_align(atlas.mean[names], truth.centres[known]):
        return None
    target, true = Target(truth, atlas), Transform.from_names(atlas, names, truth.take(known))

    def named_from(start: Transform) -> tuple[Placement, Pose, Marginals]:
        placement = find_pose(replace(target, mirrored=start.mirrored), [start])
        assert placement is not None
        return placement, *tried(target, placement.poses[0], SAMPLING.cycles[0])

    placement, pose, marginals = named_from(true)
    mirror_image = pose if damaged else named_from(true.after(atlas.body.reflection))[1]
    margin = (pose.log_likelihood - mirror_image.log_likelihood) / len(pose.points)
    given, claims = marginals.labels
    right, scored = given == truth.names, truth.names != ""
    judged, evidence = scored & (given != ""), net_evidence(placement)
    return _Trial(damaged, evidence, margin, right[scored].mean(), claims[judged], right[judged])


def _damaged(nuclei: Nuclei) -> Nuclei:
    """Return a specimen with one end cropped, a few nuclei lost, and as many false ones."""
    rng, points = np.random.default_rng(len(nuclei)), nuclei.physical
    along = points @ np.linalg.eigh(np.cov(points.T))[1][:, 2] * rng.choice([1, -1])
    kept = nuclei.take((along <= np.quantile(along, _KEPT)) & (rng.random(len(along)) > _SPOILT))
    false = _jittered(kept.take(rng.random(len(kept)) < _SPOILT), spacing(points), rng)
    return kept.extended(false)


def _chance(atlas: Atlas, nuclei: Nuclei) -> float:
    """Return the net evidence of a decoy, which has a specimen's shape but not its cells."""
    rng = np.random.default_rng(len(nuclei))
    stranger = _jittered(nuclei, 0.5 * spacing(nuclei.physical), rng)
    order = rng.permutation(len(nuclei))
    stranger = stranger.replace(features=stranger.take(order).features)
    target = Target(stranger, atlas)
    placement = None if is_flat(stranger.centres) else find_pose(target)
    return net_evidence(placement) if placement else 0.0


def _jittered(nuclei: Nuclei, deviation: float, rng: np.random.Generator) -> Nuclei:
    """Return the nuclei without names, each moved at random by a physical standard deviation."""
    moves = rng.normal(0, deviation, nuclei.centres.shape) / nuclei.voxel_size
    return nuclei.replace(centres=nuclei.centres + moves, names=np.full(len(nuclei), "", object))


def _asymmetry(margins: np.ndarray) -> float:
    """Return `Expectation.asymmetry`: the square of a cautious mean margin, in standard deviations.

    If margins are Gaussian, that is half the log odds of a typical specimen.
    """
    deviation = np.sqrt(np.square(margins - margins.mean()).sum() / max(len(margins) - 1, 1))
    separation = margins.mean() / np.hypot(deviation, 0.1 * margins.mean() + 1e-9)
    cautious = separation - 2 / np.sqrt(len(margins))
    return float(np.clip(cautious, 1, 4) ** 2)
