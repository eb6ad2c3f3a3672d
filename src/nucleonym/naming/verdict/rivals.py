"""Choosing among the poses that survive the search, and the doubt that the others leave."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.stage_fit import fit_class
from nucleonym.naming.loop.turns import run_loop
from nucleonym.naming.parameters import VERDICT
from nucleonym.naming.pose.annealing import Annealer, Pose
from nucleonym.naming.sampling.marginals import Marginals, sample_once
from nucleonym.naming.target import Target
from nucleonym.naming.verdict.judgement import Accepted

_SAME_ANSWER = 0.5  # the share of equal matches; hard bodies reach little more in one pose
_CERTAIN = 20.0  # log odds
_NEGLIGIBLE = 1e-3  # the probability of a rival


class Doubt(NamedTuple):
    """How far the pose that gave the names is believed. By default it is certain."""

    genuine: float = 1.0
    """The probability that the body is a specimen of the atlas at all."""
    probability: float = 1.0
    """The probability that this pose is right, if any is."""
    rivals: tuple[tuple[float, np.ndarray], ...] = ()
    """The probability and the (N,) matches of each other pose that may be right."""
    mirrored_log_odds: float = 0.0
    """The log odds that the body is a mirror image, by its own nuclei and pins."""


def choose_pose(
    verdict: Accepted, on_chosen: Callable[[Target, Pose], None] = lambda *_: None
) -> tuple[FieldFit, Doubt]:
    """Return the start of the loop in the best pose of the likelier handedness, and the doubt.

    A body's nuclei tell its handedness at most as surely as the atlas's calibration allows.
    """
    target, poses = verdict.target, _different_answers(verdict.placement.poses)
    if len(poses) > 1 and VERDICT.trial_namings and not verdict.placement.named:
        poses = _different_answers([tried(target, pose)[0] for pose in poses])
    sides = [[pose for pose in poses if pose.transform.mirrored == side] for side in (False, True)]
    if all(sides):
        direct, mirrored = (side[0] for side in sides)
        of_pins = mirrored.pin_log_likelihood - direct.pin_log_likelihood
        own = mirrored.log_weight - direct.log_weight - of_pins
    else:
        own = np.inf if sides[1] else -np.inf
        of_pins = own if (target.pins >= 0).any() else 0.0
    most = target.expectation.asymmetry if target.mirrored is None else _CERTAIN
    log_odds = float(np.clip(most * np.tanh(own / most) + of_pins, -_CERTAIN, _CERTAIN))
    # The evidence of a batch cannot make a pose that was not found.
    shares = expit(np.multiply([-1, 1], log_odds + all(sides) * target.mirrored_prior))
    weighed = [
        (float(share * chance), pose)
        for share, side in sorted(zip(shares, sides, strict=True), key=lambda pair: -pair[0])
        if side
        for chance, pose in zip(softmax([pose.log_weight for pose in side]), side, strict=True)
    ]
    (probability, best), *others = weighed
    rivals = tuple((chance, pose.matches) for chance, pose in others if chance > _NEGLIGIBLE)
    on_chosen(target, best)
    genuine = float(expit(verdict.log_odds))
    return fit_class(target).placed(target, best), Doubt(genuine, probability, rivals, log_odds)


def tried(target: Target, pose: Pose, cycles: int = 2) -> tuple[Pose, Marginals]:
    """Name the nuclei quickly in one pose. Return the pose as that leaves it, and the marginals.

    The annealer's few modes leave out the fine structure that tells close rivals apart.
    """
    marginals = sample_once(run_loop(FieldFit.placed(target, pose), 1)[0], cycles)
    fit = marginals.fit
    scored = Annealer(target).scored(pose._replace(transform=fit.transform), fit.expected)
    named = scored._replace(displacements=fit.displacements, matches=fit.matches)
    return named._replace(trail=pose.trail), marginals


def _different_answers(poses: list[Pose]) -> list[Pose]:
    """Return the poses, best first, less those that name the nuclei as a better one does."""
    kept: list[Pose] = []
    for pose in sorted(poses, key=lambda pose: -pose.log_weight):
        named = pose.matches >= 0
        alike = (other for other in kept if other.transform.mirrored == pose.transform.mirrored)
        agreements = (np.sum((pose.matches == other.matches)[named]) for other in alike)
        if all(agreement < _SAME_ANSWER * named.sum() for agreement in agreements):
            kept.append(pose)
    return kept
